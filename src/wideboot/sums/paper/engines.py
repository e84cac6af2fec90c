"""The paper's loops, behind the interface of the vector engines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wideboot.arrays import Integers
from wideboot.jit import kernel
from wideboot.sums.layout import sum_type
from wideboot.sums.paper.construction import build
from wideboot.sums.paper.loops import (
    N_CODES,
    classic_bootstrap,
    histogram_bootstrap,
    tree_bootstrap,
)
from wideboot.sums.paper.nodes import Nodes
from wideboot.sums.tallies import Tallies, unpack_codes

_FOUR_CODES = unpack_codes(np.arange(256, dtype=np.uint8)[None], 4 * 256).view(np.uint32)[0]


def unpacked(codes: Integers) -> Integers:
    """One code per byte. At small B, `unpack_codes` would cost more than the counting."""
    packed = codes.view(np.uint8)
    fours = np.empty(packed.shape, np.uint32)
    _look_up(_FOUR_CODES, packed.ravel(), fours.ravel())
    return fours.view(np.uint8)


@kernel
def _look_up(table: Integers, keys: Integers, out: Integers) -> None:
    for index in range(len(keys)):
        out[index] = table[keys[index]]


@dataclass(frozen=True, eq=False)
class LoopCounter:
    loop: Callable[..., None]
    offsets: Integers
    replicates: tuple[Any, ...]  # in the form that the loop takes
    totals: Integers  # [group, replicate]

    def tally(self, codes: Integers) -> Tallies:
        return self.tally_bytes(unpacked(codes))

    def tally_bytes(self, genotypes: Integers) -> Tallies:
        """From one code per byte, as the paper holds its data."""
        n_groups, n_replicates = self.totals.shape
        dtype = self.totals.dtype
        tables = np.empty((n_replicates, len(genotypes), n_groups, N_CODES - 1), dtype)
        self.loop(genotypes, self.offsets, *self.replicates, tables)
        implied = np.full((n_groups, len(genotypes)), N_CODES - 1, np.uint8)
        return Tallies(np.ascontiguousarray(tables.transpose(2, 1, 3, 0)), implied, self.totals)


@dataclass(frozen=True)
class PaperEngine:
    name: str  # "classic", "histogram" or "tree"
    arrange: Callable[[Integers], Nodes] = lambda counts: build(counts, "greedy")

    def prepare(
        self, counts: Integers, groups: Integers, n_groups: int, n_additive: int = 0
    ) -> LoopCounter:
        counts = counts.astype(np.min_scalar_type(counts.max()), order="C")
        counts[:, groups < 0] = 0
        offsets = N_CODES * groups.clip(0).astype(np.uint32)
        sums = [counts.compress(groups == group, axis=1).sum(axis=1) for group in range(n_groups)]
        totals = np.array(sums, sum_type(np.array(sums)))
        if self.name == "tree":
            nodes = self.arrange(counts)
            tree = (nodes.histograms, nodes.parents, nodes.depth_first(), nodes.depths.max())
            return LoopCounter(tree_bootstrap, offsets, tree, totals)
        loop = classic_bootstrap if self.name == "classic" else histogram_bootstrap
        return LoopCounter(loop, offsets, (counts,), totals)

    def bytes_per_variable(self, n_observations: int) -> int:
        return 2 * n_observations

    def prompt_variables(self, cells_each: int) -> int:
        return max(8, 10**9 // cells_each)
