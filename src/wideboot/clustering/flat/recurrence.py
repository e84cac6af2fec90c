"""Recluster every replicate, and tally how the observed clusters fare."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wideboot.arrays import Floats, Integers, batches
from wideboot.clustering.flat import pairs
from wideboot.clustering.flat.confusion import confusion_shares
from wideboot.clustering.flat.matching import (
    ABSENT,
    LABEL,
    best_jaccard,
    by_size,
    overlaps,
    partners,
)
from wideboot.clustering.flat.methods import OBSERVED, Method
from wideboot.clustering.flat.spaces import Pairwise, Points
from wideboot.clustering.flat.valleys import deepest_valley
from wideboot.execution import Runtime
from wideboot.resampling import Replicates, uniforms

AMBIGUOUS = (0.1, 0.9)  # a pair's consensus strictly between these counts towards PAC
_TASK_NANOSECONDS = 1e8
_MAX_BATCH = 256
_LEAST_TASKS = 4  # so that a reference's few replicates share the cores too


@dataclass(frozen=True)
class Tally:
    """Each list has an entry for each k."""

    jaccard: list[Floats]  # [replicate, cluster], without the undefined replicates
    present: Integers  # [k, item]: the replicates that clustered the item
    returned: Integers  # and those that put it in the partner of its own cluster
    consensus: list[Floats]  # [tracked item, tracked item]; NaN if never drawn together
    confusion: Floats | None  # [replicate, k, class, assigned]

    @property
    def mean_jaccard(self) -> Floats:
        return np.array([each.mean() if each.size else np.nan for each in self.jaccard])

    @property
    def pac(self) -> Floats:
        """The proportion of ambiguously clustered pairs, among those ever drawn together."""
        low, high = AMBIGUOUS
        shares = []
        for square in self.consensus:
            n_pairs = np.count_nonzero(square >= 0) - np.count_nonzero(square.diagonal() >= 0)
            n_ambiguous = np.count_nonzero((square > low) & (square < high))
            shares.append(n_ambiguous / n_pairs if n_pairs else np.nan)
        return np.array(shares)


@dataclass(frozen=True)
class _Part:
    jaccard: list[Floats]
    present: Integers
    returned: Integers
    tracked: Integers  # labels, as [k, replicate, tracked item]
    confusion: list[Floats]


@dataclass(frozen=True, eq=False)
class Reclustering:
    space: Pairwise | Points
    method: Method
    ks: Sequence[int]
    replicates: Replicates
    of_items: bool  # whether the counts are of items, or of features
    tracked: Integers
    seed: int
    classes: Integers | None = None

    @cached_property
    def observed(self) -> Integers:
        """The data's own labels, as `[k, item]`."""
        layout = self.space.layout
        found = self.method.cluster(layout, np.arange(len(layout)), self.ks, OBSERVED)
        return np.array([by_size(labels) for labels in found])

    def separation(self) -> Floats:
        """For each k, -log of the share of the sum of squares that stays within clusters."""
        scatter = self.space.scatter
        within = [
            sum(scatter(np.flatnonzero(labels == cluster)) for cluster in range(labels.max() + 1))
            for labels in self.observed
        ]
        tiny = np.finfo(float).tiny
        total = scatter(np.arange(self.observed.shape[1])) + tiny
        return -np.log(np.maximum((np.array(within) + tiny) / total, np.finfo(float).eps))

    def valley(self) -> Floats:
        """For each k, how far the items thin out between neighbouring clusters."""
        return np.array([deepest_valley(self.space, labels) for labels in self.observed])

    def tally(self, runtime: Runtime, label: str) -> Tally:
        size = int(_TASK_NANOSECONDS / self.method.nanoseconds(self.space.layout, self.ks))
        if not self.of_items:
            cells = self.replicates.n_observations * len(self.space.layout) ** 2
            size = min(size, int(10 * _TASK_NANOSECONDS / cells))
        n_resamples = self.replicates.n_resamples
        size = min(size, _MAX_BATCH, -(-n_resamples // _LEAST_TASKS))
        tasks = list(batches(range(n_resamples), size))
        present, returned = np.zeros((2, *self.observed.shape), np.int64)
        jaccard, tracked, confusion = [], [], []
        for part in runtime.spread(self._part, tasks, total=len(tasks), label=label):
            present += part.present
            returned += part.returned
            jaccard.append(part.jaccard)
            tracked.append(part.tracked)
            confusion.append(part.confusion)
        return Tally(
            [np.concatenate(pieces) for pieces in zip(*jaccard, strict=True)],
            present,
            returned,
            _consensus(np.concatenate(tracked, axis=1)),
            None if self.classes is None else np.concatenate(confusion, axis=1).swapaxes(0, 1),
        )

    def _part(self, batch: range) -> _Part:
        counts = self.replicates.counts(batch)
        labels = self._labels(batch, counts)
        jaccard, returned, confusion = [], [], []
        for own, found in zip(self.observed, labels, strict=True):
            tables = overlaps(own, found)
            jaccard.append(best_jaccard(tables)[tables.any(axis=(1, 2))])
            returned.append((partners(tables)[:, own] == found).sum(axis=0))
            if self.classes is not None:
                weights = counts if self.of_items else None
                confusion.append(confusion_shares(self.classes, found, weights))
        present = (labels != ABSENT).sum(axis=1)
        return _Part(jaccard, present, np.array(returned), labels[..., self.tracked], confusion)

    def _labels(self, batch: range, counts: Integers) -> Integers:
        """As `[k, replicate, item]`. An undefined replicate leaves every item absent."""
        n_items = self.observed.shape[1]
        labels = np.full((len(self.ks), len(batch), n_items), ABSENT, LABEL)
        everyone = np.arange(n_items)
        # Shuffled, or else tied distances would fall the same way each time, and look stable.
        shuffles = self.method.ties_by_order
        orders = uniforms(self.seed, "order", batch, n_items).argsort() if shuffles else None
        for row, (replicate, weights) in enumerate(zip(batch, counts, strict=True)):
            items = everyone if orders is None else orders[row]
            if self.of_items:  # once each, as in `clusterboot`: copies would cluster together
                layout, items = self.space.layout, items.compress(weights[items] > 0)
            elif weights.any() and (reweighted := self.space.under(weights)) is not None:
                layout = reweighted
            else:
                continue
            if ks := [k for k in self.ks if k <= len(items)]:
                labels[: len(ks), row, items] = self.method.cluster(layout, items, ks, replicate)
        return labels


def _consensus(labels: Integers) -> list[Floats]:
    squares, presence, drawn = list[Floats](), None, np.empty(0)
    for of_k in labels:
        if presence is None or not np.array_equal(presence, of_k == ABSENT):
            presence, both = of_k == ABSENT, pairs.both_present(of_k)
            drawn = np.where(both > 0, both, np.nan)
        squares.append(pairs.together(of_k) / drawn)
    return squares
