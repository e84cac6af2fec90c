"""Resampling schemes: small, picklable recipes for the count vectors of any replicate."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wideboot.arrays import Integers, batches
from wideboot.errors import check_count
from wideboot.resampling import samplers
from wideboot.resampling.stream import root_key

DEFAULT_RESAMPLES = 1000
MAX_RESAMPLES = 10_000_000
_BATCH_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Strata:
    """A partition of observations, each part of which is resampled by itself."""

    labels: Integers  # 0, 1, ... in the sorted order of the user's labels

    @classmethod
    def of(cls, labels: ArrayLike) -> Strata:
        return cls(np.unique(np.asarray(labels), return_inverse=True)[1])

    @classmethod
    def single(cls, n_observations: int) -> Strata:
        return cls(np.zeros(n_observations, np.intp))

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.labels)

    @cached_property
    def members(self) -> Integers:
        """All observations, stratum by stratum."""
        return np.argsort(self.labels, kind="stable")

    @cached_property
    def bounds(self) -> Integers:
        return np.concatenate([[0], np.cumsum(self.sizes)])


class Replicates(ABC):
    """A set of replicates. Each is a vector of counts, one for each observation."""

    n_resamples: int

    @property
    @abstractmethod
    def n_observations(self) -> int: ...

    @abstractmethod
    def counts(self, replicates: range) -> Integers:
        """A uint32 row for each of these consecutive replicates."""

    @property
    def variance_ratio(self) -> float:
        """A statistic's sampling variance, divided by its variance over these replicates."""
        return 1.0

    @property
    def is_sequential(self) -> bool:
        """Whether a replicate is cheap only just after the one before it."""
        return False

    def in_batches(self, replicates: range | None = None) -> Iterator[tuple[range, Integers]]:
        """The counts of these replicates (default: all), a few megabytes at a time."""
        if replicates is None:
            replicates = range(self.n_resamples)
        for batch in batches(replicates, _BATCH_CELLS // self.n_observations):
            yield batch, self.counts(batch)

    def narrow_counts(self, replicates: range, run: Callable[..., Any] = map) -> Integers:
        """Like `counts`, in the smallest type that holds them: usually a byte each.

        `run` maps a function over batches in order, perhaps on threads.
        """

        def draw(batch: range) -> Integers:
            counts = self.counts(batch)
            return counts.astype(np.min_scalar_type(counts.max()))

        out = np.empty((len(replicates), self.n_observations), np.uint8)
        pieces = list(batches(replicates, _BATCH_CELLS // 4 // self.n_observations))
        drawn = (map if self.is_sequential else run)(draw, pieces)
        for batch, counts in zip(pieces, drawn, strict=True):
            out = out.astype(np.promote_types(out.dtype, counts.dtype), copy=False)
            out[batch.start - replicates.start :][: len(batch)] = counts
        return out


@dataclass(frozen=True, eq=False)
class Drawn(Replicates):
    strata: Strata
    n_resamples: int
    seed: int
    purpose: str = "counts"  # replicates of different purposes are independent

    def __post_init__(self) -> None:
        check_count("n_resamples", self.n_resamples, most=MAX_RESAMPLES)

    @property
    def n_observations(self) -> int:
        return len(self.strata.labels)

    def counts(self, replicates: range) -> Integers:
        out = np.zeros((len(replicates), self.n_observations), np.uint32)
        self._draw(root_key(self.seed, self.purpose), replicates.start, out)
        return out

    @abstractmethod
    def _draw(self, root: np.uint64, first: int, out: Integers) -> None: ...


@dataclass(frozen=True, eq=False)
class Multinomial(Drawn):
    """Draws with replacement: the ordinary bootstrap or, given `sizes`, m out of n."""

    sizes: Integers | None = None  # draws from each stratum

    @property
    def variance_ratio(self) -> float:
        return 1.0 if self.sizes is None else int(self.sizes.sum()) / self.n_observations

    def _draw(self, root: np.uint64, first: int, out: Integers) -> None:
        strata = self.strata
        sizes = strata.sizes if self.sizes is None else self.sizes
        samplers.with_replacement(root, first, strata.members, strata.bounds, sizes, out)


@dataclass(frozen=True, eq=False)
class Subsample(Drawn):
    """Draws without replacement. As 0/1 vectors, these also serve as permutations of labels."""

    sizes: Integers = field(kw_only=True)  # draws from each stratum

    @property
    def variance_ratio(self) -> float:
        drawn = int(self.sizes.sum())
        return drawn / (self.n_observations - drawn)

    def _draw(self, root: np.uint64, first: int, out: Integers) -> None:
        strata = self.strata
        samplers.without_replacement(root, first, strata.members, strata.bounds, self.sizes, out)


@dataclass(frozen=True, eq=False)
class Poisson(Drawn):
    """Independent counts with mean 1, so that totals vary and strata play no part."""

    def _draw(self, root: np.uint64, first: int, out: Integers) -> None:
        samplers.poisson(root, first, out)


@dataclass(frozen=True, eq=False)
class Balanced(Drawn):
    """Each observation appears exactly `n_resamples` times over the whole set."""

    # Replicate b depends on all before it, so the urn is kept where the last draw left it.
    _urns: dict[int, Integers] = field(default_factory=dict, init=False, repr=False)

    @property
    def is_sequential(self) -> bool:
        return True

    def _draw(self, root: np.uint64, first: int, out: Integers) -> None:
        members, bounds = self.strata.members, self.strata.bounds
        left = self._urns.pop(first, None)
        if left is None:
            left = np.full(self.n_observations, self.n_resamples, np.int64)
            for skipped in batches(range(first), _BATCH_CELLS // self.n_observations):
                unused = np.zeros((len(skipped), self.n_observations), np.uint32)
                samplers.from_urn(root, skipped.start, members, bounds, left, unused)
        samplers.from_urn(root, first, members, bounds, left, out)
        self._urns.clear()
        self._urns[first + len(out)] = left


@dataclass(frozen=True, eq=False)
class Spread(Replicates):
    """Each observation takes the count of its unit, such as its family; unit -1 means zero."""

    units: Replicates
    unit_of: Integers

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_resamples", self.units.n_resamples)

    @property
    def n_observations(self) -> int:
        return len(self.unit_of)

    @property
    def variance_ratio(self) -> float:
        return self.units.variance_ratio

    @property
    def is_sequential(self) -> bool:
        return self.units.is_sequential

    def counts(self, replicates: range) -> Integers:
        counts = self.units.counts(replicates).take(self.unit_of, axis=1)
        counts[:, self.unit_of < 0] = 0
        return counts


def restored_to_input(replicates: Replicates, kept: Integers, n_input: int) -> Replicates:
    """Replicates of the observations `kept`, in the input's order, with zeros for the rest."""
    if len(kept) == n_input and np.array_equal(kept, np.arange(n_input)):
        return replicates
    unit_of = np.full(n_input, -1)
    unit_of[kept] = np.arange(len(kept))
    return Spread(replicates, unit_of)
