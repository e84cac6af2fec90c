"""Each replicate's best variants, found exactly without sorting the rest.

A replicate keeps a floor that its K-th best score is known to reach. Blocks report only the scores
that reach it, and the floor rises as they come in. Ties go to file order, and undefined scores
come last, so the answer does not depend on the order of the blocks.
"""

import math
from typing import NamedTuple

import numpy as np

from wideboot.arrays import Floats, Integers, as_slice, batches, reused
from wideboot.execution import Runtime
from wideboot.inference.quantiles import select
from wideboot.jit import helper, kernel
from wideboot.simd import below, lowest_bit

NOBODY = -1  # fills the list of a replicate in which no score is defined
BYTES_PER_PLACE = 28  # two slots of score and variant, and the sorted list
_SORTED_PLACES = 1 << 17  # in a task


class Candidates(NamedTuple):
    replicate: Integers
    variant: Integers
    score: Floats

    @classmethod
    def room_for(cls, size: int) -> Candidates:
        """Pages that are never written cost nothing, so this can allow for the worst case."""
        where = reused("candidates", (2, size), np.int32)
        return cls(where[0], where[1], reused("their scores", (size,), float))

    def first(self, size: int) -> Candidates:
        return Candidates._make(column[:size].copy() for column in self)


@helper
def reaching(scores: Floats, floors: Floats, offset: int) -> np.uint64:
    """A bit for each of up to 64 scores from `offset`: set unless it is below its floor."""
    if offset + 64 <= len(floors):
        return ~below(scores, offset, floors, 64)
    word = np.uint64(0)
    for bit in range(len(floors) - offset):
        word |= np.uint64(not scores[offset + bit] < floors[offset + bit]) << np.uint64(bit)
    return word


@helper
def offer(
    replicate: int, variant: int, score: float, floors: Floats, out: Candidates, size: int
) -> int:
    """Append one score if it reaches its floor; return the new size."""
    score = -math.inf if math.isnan(score) else score
    out.replicate[size], out.variant[size], out.score[size] = replicate, variant, score
    return size + (score >= floors[replicate])


@helper
def nominate(scores: Floats, floors: Floats, variant: int, out: Candidates, size: int) -> int:
    """Offer one variant's score in every replicate."""
    for offset in range(0, len(floors), 64):
        word = reaching(scores, floors, offset)
        while word:
            replicate = offset + lowest_bit(word)
            size = offer(replicate, variant, scores[replicate], floors, out, size)
            word &= word - np.uint64(1)
    return size


@kernel
def _nominate_rows(scores: Floats, floors: Floats, variants: Integers, out: Candidates) -> int:
    size = 0
    for row in range(len(scores)):
        size = nominate(scores[row], floors, variants[row], out, size)
    return size


def nominees(scores: Floats, variants: Integers, floors: Floats) -> Candidates:
    """From `scores[variant, replicate]`, in which NaN counts as minus infinity."""
    room = Candidates.room_for(scores.size)
    return room.first(_nominate_rows(scores, floors, variants, room))


@helper
def _keep_best(scores: Floats, variants: Integers, size: int, top: int, scratch: Floats) -> float:
    """Move the best `top` of the first `size` entries to the front; return the worst kept score."""
    for index in range(size):
        scratch[index] = -scores[index]
    floor = -select(scratch, size, top - 1)
    better = tied = 0
    for index in range(size):
        better += scores[index] > floor
        scratch[tied] = variants[index]
        tied += scores[index] == floor
    last_tied = select(scratch, tied, top - better - 1)
    kept = 0
    for index in range(size):
        score, variant = scores[index], variants[index]
        scores[kept], variants[kept] = score, variant
        kept += (score > floor) | ((score == floor) & (variant <= last_tied))
    return floor


@kernel
def _admit(
    new: Candidates,
    scores: Floats,
    variants: Integers,
    sizes: Integers,
    floors: Floats,
    top: int,
    trim: bool,
) -> None:
    replicates, new_variants, new_scores = new
    scratch = np.empty(scores.shape[1] + 1)
    for index in range(len(replicates)):
        row = replicates[index]
        if new_scores[index] >= floors[row]:
            size = sizes[row]
            scores[row, size], variants[row, size] = new_scores[index], new_variants[index]
            sizes[row] += 1
            if sizes[row] == scores.shape[1]:
                floors[row] = _keep_best(scores[row], variants[row], size + 1, top, scratch)
                sizes[row] = top
    for row in range(len(sizes) if trim else 0):
        if sizes[row] >= top:
            floors[row] = _keep_best(scores[row], variants[row], sizes[row], top, scratch)
            sizes[row] = top


class Leaders:
    """The running top K of a batch of replicates."""

    def __init__(self, n_replicates: int, top: int, n_variants: int) -> None:
        slots = min(2 * top, n_variants + 1)
        self.top = top
        self.floors = np.full(n_replicates, -np.inf)
        self._scores = np.empty((n_replicates, slots))
        self._variants = np.empty((n_replicates, slots), np.int32)
        self._sizes = np.zeros(n_replicates, np.int64)

    def admit(self, new: Candidates, *, trim: bool = False) -> None:
        """`trim` raises every floor now; otherwise that waits until its row is full."""
        _admit(new, self._scores, self._variants, self._sizes, self.floors, self.top, trim)

    def trim(self) -> None:
        self.admit(Candidates.room_for(0), trim=True)

    def candidates(self) -> Candidates:
        """Those in the lists now."""
        self.trim()
        replicate, slot = np.nonzero(np.arange(self.top) < self._sizes[:, None])
        at = replicate.astype(np.int32), slot
        return Candidates(at[0], self._variants[at], self._scores[at])

    def clear(self) -> None:
        """Empty the lists. The floors stay, so the same scores must be offered again."""
        self._sizes[:] = 0

    def lists(self, runtime: Runtime) -> Integers:
        """`[replicate, place]`: the variants from best to K-th best."""
        self.trim()
        lists = np.empty((len(self.floors), self.top), np.int32)

        def sort(batch: range) -> None:
            rows = as_slice(batch)
            scores, variants = self._scores[rows, : self.top], self._variants[rows, : self.top]
            lists[rows] = best_first(scores, variants)
            lists[rows][scores.max(axis=1) == -np.inf] = NOBODY

        tasks = list(batches(range(len(lists)), _SORTED_PLACES // self.top))
        list(runtime.map(sort, tasks, total=len(tasks), label="Sorting"))
        return lists


def best_first(scores: Floats, variants: Integers) -> Integers:
    """Sort each row of `variants` by falling score, then by file order. Scores must not be NaN."""
    # Two vectorised sorts are several times faster than one stable or lexical sort.
    order = np.argsort(-scores, axis=-1)
    ordered = np.take_along_axis(scores, order, axis=-1)
    keys = np.zeros(scores.shape, np.int64)
    np.cumsum(ordered[..., 1:] != ordered[..., :-1], axis=-1, out=keys[..., 1:])
    keys <<= 32
    keys |= np.take_along_axis(variants, order, axis=-1)
    keys.sort(axis=-1)
    return keys.astype(np.int32)


def ranking(scores: Floats, top: int) -> Integers:
    """The best `top` variants of one scan, by the same rules."""
    scores = np.where(np.isnan(scores), -np.inf, scores)
    top = min(top, len(scores))
    contenders = np.flatnonzero(scores >= np.partition(scores, -top)[-top])
    return best_first(scores[contenders], contenders)[:top].astype(np.intp)
