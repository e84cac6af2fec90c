"""Sums of counts over bit planes, under all replicates.

A plane is a set of observations, one bit each, low bits first, in uint64 words: the carriers of a
genotype, or the sites at which two sequences differ. Bits past the last observation must be zero.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from wideboot.arrays import Flags, Integers, aligned
from wideboot.errors import InputError, check_choice
from wideboot.jit import cpu_features
from wideboot.sums import tile_products
from wideboot.sums.carrier_rows import sum_carrier_rows
from wideboot.sums.codes import STRIP
from wideboot.sums.layout import Weights
from wideboot.sums.subset_rows import sum_subset_rows
from wideboot.sums.subset_sums import Geometry, sum_subsets
from wideboot.sums.tile_products import sum_tiles, tiles_are_permitted


@dataclass(frozen=True)
class VectorUnit:
    """An instruction set and its kernel for dense planes, which takes them in strips."""

    name: str
    feature: str | None
    sum_dense: Callable[..., None] | None
    strip: int
    break_even: float  # the density of set bits above which that kernel beats carrier rows
    overhead: int = 0  # of a call to it, in planes

    @classmethod
    def of_subsets(
        cls, name: str, feature: str, geometry: Geometry, break_even: float
    ) -> VectorUnit:
        return cls(name, feature, partial(sum_subsets, geometry), STRIP, break_even)

    @property
    def prompt_cells(self) -> int:
        """Observations x variables x replicates that take about half a second."""
        return int(4e10 / min(self.break_even, 0.3))

    @property
    def takes_pairs(self) -> bool:
        """Whether a plane and twice another cost it no more than one plane."""
        return self.sum_dense is sum_tiles

    @property
    def available(self) -> bool:
        has_it = self.feature is None or self.feature in cpu_features()
        return has_it and (self.sum_dense is not sum_tiles or tiles_are_permitted())

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers need not have the caller's CPU."""
        return _or_fastest, (self.name,)


VECTOR_UNITS = {  # fastest first
    unit.name: unit
    for unit in (
        VectorUnit("amx", "amx-int8", sum_tiles, tile_products.STRIP, 0.04),
        VectorUnit.of_subsets("vbmi", "avx512vbmi", Geometry(64, 6, tile=8), 0.1),
        VectorUnit("rows", None, sum_subset_rows, STRIP, 0.14, 100),
        VectorUnit.of_subsets("avx512", "avx512bw", Geometry(64, 4, tile=32), 0.13),
        VectorUnit.of_subsets("avx2", "avx2", Geometry(32, 4, tile=32), 0.15),
        VectorUnit("carriers", None, None, 1, 1.0),
    )
}


def vector_unit(name: str = "auto") -> VectorUnit:
    """The unit of that name, or for "auto" the fastest that this CPU has."""
    check_choice("engine", name, ["auto", *VECTOR_UNITS])
    usable = [key for key, unit in VECTOR_UNITS.items() if unit.available]
    if name != "auto" and name not in usable:
        raise InputError(f"this CPU cannot run the {name} engine; it can run {', '.join(usable)}")
    return VECTOR_UNITS[usable[0] if name == "auto" else name]


def _or_fastest(name: str) -> VectorUnit:
    return vector_unit(name if VECTOR_UNITS[name].available else "auto")


def pack_planes(members: Flags) -> Integers:
    """Planes from `members[plane, observation]`."""
    n_planes, n_observations = members.shape
    packed = np.zeros((n_planes, -(-n_observations // 64) * 8), np.uint8)
    packed[:, : -(-n_observations // 8)] = np.packbits(members, axis=1, bitorder="little")
    return packed.view(np.uint64)


def _are_dense(sizes: Integers, unit: VectorUnit, length: int) -> Flags:
    """Which planes, or pairs of them, go to the unit's kernel instead of to carrier rows.

    A strip costs the same however full it is, so the densest fill whole strips, for as long as a
    strip saves more than it costs.
    """
    is_dense = np.zeros(len(sizes), bool)
    if unit.sum_dense and sizes.max(initial=0) > unit.break_even * length:
        # Sorting keys is several times faster than `argsort`.
        keys = np.sort(sizes.astype(np.int64) << 32 | np.arange(len(sizes)))[::-1]
        strip = unit.strip
        carriers = np.add.reduceat(keys >> 32, np.arange(0, len(sizes), strip))
        savings = np.maximum(carriers / (unit.break_even * length) - strip, 0)
        if savings.sum() > unit.overhead:
            is_dense[keys[: strip * np.count_nonzero(savings)].astype(np.int32)] = True
    return is_dense


def sum_planes(
    planes: Integers,
    weights: Weights,
    unit: VectorUnit,
    *,
    sizes: Integers | None = None,
    pairs: Integers | None = None,
    out: Integers | None = None,
) -> Integers:
    """`out[plane, replicate]`: the total count of each plane's observations.

    Rows are `weights.width` long; columns past the last replicate are undefined. Pass each plane's
    number of set bits as `sizes` if it is known. Some thousand planes a call reach full speed.

    A unit that `takes_pairs` may move twice the sums of planes `pairs[1]` into those of `pairs[0]`.
    """
    if out is None:
        out = aligned((len(planes), weights.width), weights.dtype)
    if sizes is None:
        sizes = np.bitwise_count(planes).sum(axis=1)
    length, is_left = 64 * planes.shape[1], np.ones(len(planes), bool)
    passes: list[tuple[Callable[..., None] | None, Integers]] = []
    if pairs is not None:
        once, twice = pairs[:, _are_dense(sizes[pairs].sum(axis=0), unit, length)]
        passes.append((partial(sum_tiles, doubled=twice), once))
        is_left[once] = is_left[twice] = False
    is_dense = _are_dense(sizes * is_left, unit, length) & is_left
    passes.append((unit.sum_dense, np.flatnonzero(is_dense)))
    passes.append((sum_carrier_rows, np.flatnonzero(is_left & ~is_dense)))
    if not weights.segments:
        out[:] = 0
    for index, segment in enumerate(weights.segments):
        work = (segment.first_word, segment.digits, segment.shift, index == 0, out)
        for add_up, chosen in passes:
            if add_up and len(chosen):
                add_up(planes, chosen, *work, weights.n_replicates)
    return out
