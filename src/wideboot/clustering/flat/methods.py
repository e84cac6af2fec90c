"""The clusterers, behind one interface: some items of a layout in, labels for each k out."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.clustering import chain
from wideboot.clustering.distances import Distance
from wideboot.clustering.flat import pam
from wideboot.clustering.flat.kmeans import kmeans
from wideboot.clustering.flat.matching import MAX_CLUSTERS
from wideboot.clustering.flat.spaces import Pairwise, Points, condensed_among, square_among
from wideboot.clustering.linkage import cut, link
from wideboot.errors import InputError
from wideboot.resampling.stream import State, root_key

METHODS = ("kmeans", "pam", "hclust")
_K_NAMES = ("n_clusters", "n_components")
OBSERVED = -1  # in place of a replicate's number
_OBSERVED_EFFORT = 10  # every replicate is judged against this one clustering, so try harder


class Method(ABC):
    needs_points = False
    takes_k = True
    ties_by_order = True  # whether the order of the items may settle a tie

    def space(self, values: Floats, names: Sequence[str], distance: Distance) -> Pairwise | Points:
        if self.needs_points:
            return Points(values, names, distance, rotate=isinstance(self, KMeans))
        return Pairwise(values, names, distance)

    @abstractmethod
    def cluster(
        self, layout: Floats, items: Integers, ks: Sequence[int], replicate: int
    ) -> Integers:
        """The labels `[k, item]`. The ks ascend, and none exceeds the items."""

    def hasty(self) -> Method:
        """The same, but trying no harder on the data than this does on a replicate."""
        return self

    def nanoseconds(self, layout: Floats, ks: Sequence[int]) -> float:
        """Roughly, for one replicate; it only sets the size of tasks."""
        return layout.size * sum(ks)


@dataclass(frozen=True)
class Hierarchical(Method):
    linkage: str

    def cluster(
        self, layout: Floats, items: Integers, ks: Sequence[int], replicate: int
    ) -> Integers:
        if chain.serves(self.linkage, len(items)):
            return cut(chain.link_squares(square_among(layout, items)[None], self.linkage)[0], ks)
        return cut(link(condensed_among(layout, items), self.linkage, overwrite=True), ks)


class Medoids(Method):
    def cluster(
        self, layout: Floats, items: Integers, ks: Sequence[int], replicate: int
    ) -> Integers:
        square = square_among(layout, items)
        start = pam.greedy_medoids(square, ks[-1])
        return np.array([pam.nearest_medoid(square, pam.exchanged(square, start[:k])) for k in ks])


@dataclass(frozen=True)
class KMeans(Method):
    n_starts: int
    root: State
    needs_points = True
    ties_by_order = False

    def cluster(
        self, layout: Floats, items: Integers, ks: Sequence[int], replicate: int
    ) -> Integers:
        n_starts = self.n_starts * (_OBSERVED_EFFORT if replicate == OBSERVED else 1)
        return np.array([kmeans(layout, items, k, n_starts, self.root, replicate) for k in ks])

    def hasty(self) -> Method:
        return KMeans(-(-self.n_starts // _OBSERVED_EFFORT), self.root)

    def nanoseconds(self, layout: Floats, ks: Sequence[int]) -> float:
        return (layout.size + 20 * len(layout)) * sum(ks) * self.n_starts


class Estimator(Method):
    """The user's own: an object with `fit_predict`, or a function of the points and k."""

    needs_points = True

    def __init__(self, prototype: Any, seed: int) -> None:
        self._prototype, self._seed = prototype, seed
        self._is_function = not hasattr(prototype, "fit_predict")
        if isinstance(prototype, type) or (self._is_function and not callable(prototype)):
            raise InputError(
                f"method must be one of {', '.join(METHODS)}, an instance with fit_predict, "
                f"or a function of the points and k; got {prototype!r}"
            )
        last = _steps(prototype)[-1]
        self._k_name = next((name for name in _K_NAMES if hasattr(last, name)), None)
        self.takes_k = self._is_function or self._k_name is not None

    def cluster(
        self, layout: Floats, items: Integers, ks: Sequence[int], replicate: int
    ) -> Integers:
        rows = []
        for k in ks:
            labels = np.asarray(self._fit(layout[items], k, replicate))
            found, codes = np.unique(labels, return_inverse=True)
            if labels.shape != items.shape or len(found) > MAX_CLUSTERS:
                raise InputError(
                    f"the clusterer must give each of {len(items):,} items one of at most "
                    f"{MAX_CLUSTERS:,} labels; got shape {labels.shape} with {len(found):,} labels"
                )
            rows.append(codes)
        return np.array(rows)

    def nanoseconds(self, layout: Floats, ks: Sequence[int]) -> float:
        return (2e7 + 100 * layout.size) * len(ks)

    def _fit(self, points: Floats, k: int, replicate: int) -> Any:
        if self._is_function:
            return self._prototype(points, k)
        estimator = copy.deepcopy(self._prototype)
        for step in _steps(estimator):
            if getattr(step, "random_state", 0) is None:
                step.random_state = int(root_key(self._seed, f"estimator {replicate}")) >> 32
        if self._k_name:
            setattr(_steps(estimator)[-1], self._k_name, k)
        return estimator.fit_predict(points)


def _steps(estimator: Any) -> list[Any]:
    """Those of a pipeline, whose last one clusters; or else the estimator alone."""
    return [step for _, step in getattr(estimator, "steps", [("", estimator)])]
