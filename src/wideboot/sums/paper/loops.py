"""The paper's three loops over `genotypes[variant, subject]`, one code per byte.

A table is a row of four cells for each group, and `offsets[subject]` is where the subject's group
starts: the paper's Y. Each loop fills `out[replicate, variant, group, code]` for the first three
codes. Indices are unsigned, so that Numba adds no test for negative ones.
"""

from typing import NamedTuple

import numpy as np

from wideboot.arrays import Integers
from wideboot.jit import helper, kernel

N_CODES = 4
_TOGETHER = 2  # variants; alone, most additions would wait for an earlier one to the same cell


class _Listed(NamedTuple):
    """The paper's tmpInd, tmpVal and tmpY."""

    subjects: Integers
    counts: Integers
    offsets: Integers


@kernel
def _room_for(size: int) -> _Listed:
    return _Listed(np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32))


@helper
def _list_unique(own: Integers, inherited: Integers, offsets: Integers, listed: _Listed) -> int:
    """List the counts that a histogram adds to those it inherits, and return their number."""
    size = 0
    for subject in range(len(offsets)):
        at = np.uintp(size)
        listed.subjects[at], listed.counts[at] = subject, own[subject]
        listed.offsets[at] = offsets[subject]
        size += own[subject] != inherited[subject]
    return size


@helper
def _add_listed(genotypes: Integers, listed: _Listed, size: int, tables: Integers) -> None:
    subjects, counts, offsets = listed
    for first in range(0, len(genotypes) if size else 0, _TOGETHER):
        calls, table = genotypes[first:], tables[first:]
        for index in range(size):
            subject, offset, count = subjects[index], offsets[index], counts[index]
            for variant in range(_TOGETHER):
                if variant < len(calls):
                    table[variant, np.uintp(offset + calls[variant, subject])] += count


@helper
def _add_draws(genotypes: Integers, draws: Integers, offsets: Integers, tables: Integers) -> None:
    for first in range(0, len(genotypes), _TOGETHER):
        calls, table = genotypes[first:], tables[first:]
        for index in range(len(draws)):
            subject, offset = draws[index], offsets[draws[index]]
            for variant in range(_TOGETHER):
                if variant < len(calls):
                    table[variant, np.uintp(offset + calls[variant, subject])] += 1


@helper
def _copy(source: Integers, target: Integers) -> None:
    for variant in range(source.shape[0]):
        for cell in range(source.shape[1]):
            target[variant, cell] = source[variant, cell]


@helper
def _report(tables: Integers, out: Integers) -> None:
    for variant in range(out.shape[0]):
        for group in range(out.shape[1]):
            for code in range(N_CODES - 1):
                out[variant, group, code] = tables[variant, N_CODES * group + code]


@kernel
def classic_bootstrap(
    genotypes: Integers, offsets: Integers, counts: Integers, out: Integers
) -> None:
    """Add one for each draw.

    Draws are listed in rounds: everyone's first, then everyone's second, and so on. Side by side,
    a subject's draws would each wait for the one before to update the same cell.
    """
    n_subjects = len(offsets)
    draws, remaining = np.empty(2 * n_subjects, np.uint32), np.empty(n_subjects, np.uint32)
    for replicate in range(len(out)):
        tables = np.zeros((len(genotypes), N_CODES * out.shape[2]), np.uint32)
        for subject in range(n_subjects):
            remaining[subject] = subject
        n_remaining, size, done = n_subjects, 0, 0
        while n_remaining:
            first = size
            for index in range(n_remaining):
                subject = remaining[index]
                draws[size] = remaining[size - first] = subject
                size += counts[replicate, subject] > done
            n_remaining, done = size - first, done + 1
            if size > n_subjects or not n_remaining:  # an ordinary replicate is added all at once
                _add_draws(genotypes, draws[:size], offsets, tables)
                size = 0
        _report(tables, out[replicate])


@kernel
def histogram_bootstrap(
    genotypes: Integers, offsets: Integers, counts: Integers, out: Integers
) -> None:
    """Add each drawn subject once, with its count."""
    listed, nothing = _room_for(len(offsets)), np.zeros(len(offsets), counts.dtype)
    for replicate in range(len(out)):
        tables = np.zeros((len(genotypes), N_CODES * out.shape[2]), np.uint32)
        size = _list_unique(counts[replicate], nothing, offsets, listed)
        _add_listed(genotypes, listed, size, tables)
        _report(tables, out[replicate])


@kernel
def tree_bootstrap(
    genotypes: Integers,
    offsets: Integers,
    histograms: Integers,
    parents: Integers,
    order: Integers,
    height: int,
    out: Integers,
) -> None:
    """Add each node's unique elements, in depth-first `order`.

    The paper's recursion, on a stack of tables: a left child gets a copy of its parent's tables,
    and the right child then takes over the original.
    """
    listed = _room_for(len(offsets))
    stack = np.zeros((height + 1, len(genotypes), N_CODES * out.shape[2]), np.uint32)
    top = 0
    for node in order:
        size = _list_unique(histograms[node], histograms[parents[node]], offsets, listed)
        _add_listed(genotypes, listed, size, stack[top])
        if node < len(out):
            _report(stack[top], out[node])
            top -= 1
        else:
            _copy(stack[top], stack[top + 1])
            top += 1
