"""What one sample's replicates draw: its observations, or whole groups of them, by stratum."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from wideboot.arrays import Floats, Integers
from wideboot.errors import InputError
from wideboot.files import StrPath
from wideboot.resampling.draws import ordered_indices
from wideboot.resampling.schemes import Multinomial, Replicates, Strata
from wideboot.resampling.stored import Given


@dataclass(frozen=True, eq=False)
class Units:
    """The same replicates as counts, for weighted sums, or as indices, for any other statistic."""

    scheme: Replicates  # of the units
    strata: Strata  # of the units
    groups: Strata | None  # of the observations; None if each is a unit by itself
    seed: int
    purpose: str

    @classmethod
    def of(
        cls,
        n_observations: int,
        n_resamples: int | None,
        seed: int,
        *,
        strata: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        replicates: StrPath | ArrayLike | None = None,
        purpose: str = "counts",
    ) -> Units:
        """`n_resamples` may be None only with `replicates`, and then means all of them."""
        layers = Strata.single(n_observations)
        if replicates is not None:
            if strata is not None or groups is not None:
                raise InputError("give either replicates, or strata and groups to draw them by")
            return cls(Given(replicates, n_observations, n_resamples), layers, None, seed, purpose)
        if strata is not None:
            layers = _partition("strata", strata, n_observations)
        bundles = None if groups is None else _partition("groups", groups, n_observations)
        if bundles is not None:
            of_group = layers.labels[bundles.members[bundles.bounds[:-1]]]
            split = np.flatnonzero(of_group[bundles.labels] != layers.labels)
            if len(split):
                name = np.asarray(groups)[split[0]]
                raise InputError(f"group {str(name)!r} lies in more than one stratum")
            layers = Strata(of_group)
        if len(layers.sizes) == len(layers.labels):
            raise InputError("nothing to resample: no stratum has two observations or groups")
        assert n_resamples is not None
        return cls(Multinomial(layers, n_resamples, seed, purpose), layers, bundles, seed, purpose)

    def __len__(self) -> int:
        return len(self.strata.labels)

    def totals(self, values: Floats) -> Floats:
        """Each unit's sum of `values`, whose last axis is the observations."""
        if self.groups is None:
            return values
        return np.add.reduceat(values[..., self.groups.members], self.groups.bounds[:-1], axis=-1)

    def drawn(self, replicates: range) -> list[Integers] | Integers:
        """Each replicate's units: a matrix, or a list if the user's counts set the sizes."""
        if isinstance(self.scheme, Given):
            return [np.repeat(np.arange(len(self)), row) for row in self.scheme.counts(replicates)]
        return ordered_indices(self.seed, self.purpose, replicates, self.strata)

    def redrawn(self, units: Integers, replicate: int, times: int) -> Integers:
        """Replicates of the replicate that drew `units`, for a nested bootstrap."""
        strata = self.strata if len(units) == len(self) else Strata.single(len(units))
        nested = range(replicate * times, (replicate + 1) * times)
        return units[ordered_indices(self.seed, f"nested {self.purpose}", nested, strata)]

    def leaving_out(self, omitted: range) -> Integers:
        """A row of all the other units for each omitted one.

        Strata keep their positions, on which a statistic may rely, so there the stratum's first
        unit stands in. That shifts a stratum's jackknife values alike, and centring undoes it.
        """
        if len(self.strata.sizes) > 1:
            left_out = np.array(omitted)[:, None]
            stand_ins = self.strata.members[self.strata.bounds[self.strata.labels[left_out]]]
            return np.where(np.arange(len(self)) == left_out, stand_ins, np.arange(len(self)))
        places = np.arange(len(self) - 1)
        return places + (places >= np.array(omitted)[:, None])

    def observations(self, drawn: list[Integers] | Integers) -> list[Integers] | Integers:
        """The observations in each row of units: a matrix, or a list if their numbers may vary."""
        return drawn if self.groups is None else list(_members(self.groups, drawn))


def _members(groups: Strata, drawn: list[Integers] | Integers) -> Iterator[Integers]:
    for units in drawn:
        sizes = groups.sizes[units]
        shifts = np.repeat(groups.bounds[units + 1] - np.cumsum(sizes), sizes)
        yield groups.members[shifts + np.arange(len(shifts))]


def _partition(name: str, labels: ArrayLike, n_observations: int) -> Strata:
    array = np.asarray(labels)
    if array.shape != (n_observations,):
        raise InputError(
            f"{name} needs a label for each of the {n_observations:,} observations; "
            f"got shape {array.shape}"
        )
    try:
        if not (array != array).any():
            return Strata.of(array)
    except TypeError:  # None or a frame's NA among the labels
        pass
    raise InputError(f"{name} has missing labels, or labels of mixed types")
