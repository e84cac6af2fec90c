"""The engines that count genotypes, by name."""

from dataclasses import dataclass

import numpy as np

from wideboot.arrays import Integers, reused
from wideboot.errors import check_choice
from wideboot.sums.gather import Gather, gather_planes
from wideboot.sums.layout import SEGMENT, Weights, sum_type
from wideboot.sums.neighbours import sum_linked_planes
from wideboot.sums.planes import VECTOR_UNITS, VectorUnit, sum_planes, vector_unit
from wideboot.sums.tallies import Counter, Engine, Tallies, count_codes, member_masks

PAPER_ENGINES = ("classic", "histogram", "tree")
_FEW_REPLICATES = 3  # would leave nearly all the lanes of the planes' kernels empty


@dataclass(frozen=True)
class VectorEngine:
    """Splits codes into bit planes, and sums each plane with the kernel that suits its density."""

    unit: VectorUnit

    def prepare(
        self, counts: Integers, groups: Integers, n_groups: int, n_additive: int = 0
    ) -> Counter:
        members = [groups == group for group in range(n_groups)]
        if len(counts) <= _FEW_REPLICATES:
            return _MaskCounter.of(counts * np.array(members)[:, None])
        weights = [Weights.of(counts, chosen) for chosen in members]
        return _PlaneCounter(self.unit, list(map(Gather.of, members)), weights, n_additive)

    def bytes_per_variable(self, n_observations: int) -> int:
        return n_observations + 3 * min(n_observations, SEGMENT) // 4

    def prompt_variables(self, cells_each: int) -> int:
        return max(128, self.unit.prompt_cells // cells_each)


@dataclass(frozen=True)
class _PlaneCounter:
    unit: VectorUnit
    gathers: list[Gather]
    weights: list[Weights]
    n_additive: int

    def tally(self, codes: Integers) -> Tallies:
        n_groups, n_variables, width = len(self.weights), len(codes), self.weights[0].width
        dtype = np.result_type(*(weights.dtype for weights in self.weights))
        sums = reused("tallies", (n_groups, n_variables, 3, width), dtype)
        implied = np.empty((n_groups, n_variables), np.uint8)
        sizes = np.empty((n_variables, 3), np.int64)
        for group, (gather, weights) in enumerate(zip(self.gathers, self.weights, strict=True)):
            planes = reused("planes", (n_variables, 3, -(-gather.size // 64)), np.uint64)
            folds = group < self.n_additive and self.unit.takes_pairs
            gather_planes(codes, gather, folds, planes, sizes, implied[group])
            flat = planes.reshape(3 * n_variables, planes.shape[2])
            out = sums[group].reshape(-1, width)
            if folds:
                pairs = _rarer_allele(implied[group])
                sum_planes(flat, weights, self.unit, sizes=sizes.ravel(), pairs=pairs, out=out)
            else:
                sum_linked_planes(flat, weights, self.unit, sizes.ravel(), out)
        totals = np.array([weights.totals for weights in self.weights], dtype)
        return Tallies(sums, implied, totals)


def _rarer_allele(implied: Integers) -> Integers:
    """The planes with one copy and with two, given which homozygote has no plane."""
    return 3 * np.arange(len(implied)) + np.where(implied == 0, [[1], [2]], [[2], [0]])


@dataclass(frozen=True)
class _MaskCounter:
    """Each binary digit of a replicate's counts marks a set of observations to count."""

    masks: Integers  # [group x replicate x digit, word]
    totals: Integers

    @classmethod
    def of(cls, counts: Integers) -> _MaskCounter:
        """From `counts[group, replicate, observation]`."""
        places = np.arange(max(1, int(counts.max()).bit_length()), dtype=counts.dtype)
        digits = counts[:, :, None] >> places[:, None] & 1
        masks = member_masks(digits.reshape(-1, counts.shape[2]) > 0)
        totals = counts.sum(axis=2, dtype=np.int64)
        return cls(masks, totals.astype(sum_type(totals)))

    def tally(self, codes: Integers) -> Tallies:
        found = count_codes(codes, self.masks).reshape(len(codes), *self.totals.shape, -1, 4)
        sums = np.einsum("vgrdc,d->gvcr", found[..., :3], 1 << np.arange(found.shape[3]))
        implied = np.full(sums.shape[:2], 3, np.uint8)
        return Tallies(sums.astype(self.totals.dtype, order="C"), implied, self.totals)


def engine_named(name: str) -> Engine:
    check_choice("engine", name, ["auto", *VECTOR_UNITS, *PAPER_ENGINES])
    if name in PAPER_ENGINES:
        from wideboot.sums.paper.engines import PaperEngine  # kept off the default path

        return PaperEngine(name)
    return VectorEngine(vector_unit(name))
