"""What is counted in each batch of replicate trees. Tallies are whole numbers, and add up."""

from dataclasses import dataclass, fields

import numpy as np

from wideboot.arrays import Integers
from wideboot.clustering.trees.clades import Clades
from wideboot.clustering.trees.groups import cut_forest, times_together
from wideboot.clustering.trees.tree import Forest


@dataclass(frozen=True, eq=False)
class Tally:
    n_trees: int
    n_failed: int
    hits: Integers  # [clade]
    moves: Integers  # [sum or sum of squares, clade] of transfer distances, if asked for
    together: Integers  # [pair], if asked for
    forests: list[Forest]  # if asked for

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Survey:
    """The questions to ask of replicate trees."""

    clades: Clades
    transfer: bool = False
    n_groups: int | None = None
    keep_trees: bool = False

    def tally(self, forest: Forest, n_failed: int = 0) -> Tally:
        moves = together = np.zeros(0, int)
        if self.transfer:
            each = self.clades.moves_to(forest).astype(np.int64)
            moves = np.array([each.sum(axis=0), (each**2).sum(axis=0)])
        if self.n_groups:
            together = times_together(cut_forest(forest, self.n_groups, self.clades.rooted))
        hits = self.clades.found_in(forest).sum(axis=0)
        return Tally(len(forest), n_failed, hits, moves, together, [forest] * self.keep_trees)
