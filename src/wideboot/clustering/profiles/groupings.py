"""Ways to put the selected genes' profiles into clusters, in the data and in each replicate."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wideboot.arrays import Flags, Floats, Integers
from wideboot.clustering.flat.matching import by_size, overlaps, partners
from wideboot.clustering.flat.pam import nearest_medoid, pam
from wideboot.clustering.flat.spaces import square_form
from wideboot.clustering.linkage import cut, link
from wideboot.errors import InputError, some_of
from wideboot.formats.design import read_design
from wideboot.formats.matrix import read_matrix, repeated

NONE = -1  # the label of a gene in no cluster
DISTANCES = ("correlation", "euclidean")
type Clusterer = Callable[[Floats], ArrayLike]


def mean_profiles(profiles: Floats, members: Flags) -> Floats:
    """For each row of `members[cluster, gene]`. An empty cluster's is flat."""
    return (members / np.maximum(members.sum(axis=1, keepdims=True), 1)) @ profiles


def standardised(profiles: Floats) -> Floats:
    """Profiles whose dot products are their correlations. A flat one correlates with nothing."""
    centred = profiles - profiles.mean(axis=-1, keepdims=True)
    lengths = np.sqrt(np.square(centred).sum(axis=-1, keepdims=True))
    return centred / np.where(lengths > 0, lengths, np.inf)


class Templates(ABC):
    """Each gene joins the template that it correlates with best, if that is good enough.

    Profiles are `[..., gene, level]`, and shapes are `[..., template, level]`.
    """

    names: Sequence[str]
    least: float  # correlation
    anchors: Integers = np.empty(0, np.intp)  # the genes that the shapes depend on, sorted

    @abstractmethod
    def shapes(self, anchors: Floats) -> Floats:
        """From the anchors' profiles."""

    def assign(self, profiles: Floats, shapes: Floats) -> Integers:
        correlations = np.ascontiguousarray(standardised(profiles)) @ standardised(shapes).mT
        return np.where(correlations.max(axis=-1) > self.least, correlations.argmax(axis=-1), NONE)


class AnyShape(Templates):
    """No clustering: all the selected genes are one set."""

    names = ("selected",)

    def shapes(self, anchors: Floats) -> Floats:
        return np.zeros((*anchors.shape[:-2], 1, anchors.shape[-1]))

    def assign(self, profiles: Floats, shapes: Floats) -> Integers:
        return np.zeros_like(profiles[..., 0], np.intp)


class GivenTemplates(Templates):
    def __init__(self, source: Any, levels: Sequence[str], least: float) -> None:
        """`source` maps names to profiles, or is a matrix with a column named for each level."""
        if isinstance(source, Mapping):
            if wrong := [name for name, row in source.items() if np.shape(row) != (len(levels),)]:
                raise InputError(
                    f"template {some_of(wrong)} needs a value for {some_of(levels, 12)}"
                )
            self.names, self._given = list(map(str, source)), read_matrix([*source.values()]).values
        else:
            matrix = read_matrix(source, columns=levels)
            self.names, self._given = matrix.row_names, matrix.values
        self.least = least
        if twice := repeated(self.names):
            raise InputError(f"more than one template is named {some_of(twice)}")
        if (flat := ~(np.ptp(self._given, axis=1) > 0)).any():
            names = some_of(np.array(self.names)[flat])
            raise InputError(f"template {names} is flat or has a missing value")

    def shapes(self, anchors: Floats) -> Floats:
        return np.broadcast_to(self._given, (*anchors.shape[:-2], *self._given.shape))


class GeneTemplates(Templates):
    """Templates that are mean profiles of named genes, and so vary between replicates."""

    def __init__(self, source: Any, items: Sequence[str], usable: Flags, least: float) -> None:
        """`source` maps names to genes, or is a table with the columns `template` and `item`."""
        if isinstance(source, Mapping):
            lists = {
                name: [genes] if isinstance(genes, str) else genes for name, genes in source.items()
            }
            if empty := [name for name, genes in lists.items() if not len(genes)]:
                raise InputError(f"template {some_of(empty)} names no gene")
            pairs = [(name, gene) for name, genes in lists.items() for gene in genes]
            source = {"template": [pair[0] for pair in pairs], "item": [pair[1] for pair in pairs]}
        table = read_design(source, ["template", "item"], "template_genes")
        rows: dict[str, list[int]] = {gene: [] for gene in table.columns["item"]}
        for row, item in enumerate(items):
            if item in rows and usable[row]:
                rows[item].append(row)
        if absent := [gene for gene, found in rows.items() if not found]:
            raise InputError(
                f"{table.source}: no gene with a whole profile is named {some_of(absent)}"
            )
        templates = table.factor("template")
        self.names, self.least = templates.levels, least
        members = np.zeros((len(self.names), len(items)), bool)
        for code, gene in zip(templates.codes, table.columns["item"], strict=True):
            members[code, rows[gene]] = True
        self.anchors = np.flatnonzero(members.any(axis=0))
        self._members = members[:, self.anchors]

    def shapes(self, anchors: Floats) -> Floats:
        return mean_profiles(anchors, self._members)


@dataclass(frozen=True)
class Reclustering:
    """Cluster each replicate afresh, and pair its clusters with the observed ones by overlap."""

    clusterer: Clusterer

    def assign(self, profiles: Floats) -> Integers:
        """Clusters are numbered from the largest."""
        labels = np.asarray(self.clusterer(profiles.copy()))
        if labels.shape != (len(profiles),):
            raise InputError(
                f"the clusterer must return a label for each of {len(profiles):,} profiles; "
                f"got shape {labels.shape}"
            )
        return by_size(labels)

    def recurs(self, profiles: Floats, labels: Integers) -> Flags:
        found = self.assign(profiles)
        return np.asarray(partners(overlaps(labels, found[None]))[0, labels] == found)


def hierarchical(profiles: Floats, k: int, distance: str, linkage: str) -> Integers:
    return cut(link(_distances(profiles, distance), linkage, overwrite=True), [k])[0]


def around_medoids(profiles: Floats, k: int, distance: str, linkage: str) -> Integers:
    """PAM, which has no use for the linkage."""
    square = square_form(_distances(profiles, distance), len(profiles))
    return nearest_medoid(square, pam(square, k))


def _distances(profiles: Floats, distance: str) -> Floats:
    from scipy.spatial.distance import pdist  # slow to import

    if distance == "correlation":
        return pdist(standardised(profiles) * np.sqrt(0.5), "sqeuclidean")  # 1 - correlation
    return pdist(profiles)
