"""Weighted logistic and linear fits. Designs have a row per term and a column per subject.

Fits come in batches, as `designs[fit]` and `weights[fit]`, either of which may have one entry for
all. No fit depends on the others in its batch.
"""

from typing import NamedTuple

import numpy as np

from wideboot.arrays import Flags, Floats, Integers
from wideboot.inference.special import vector_expit
from wideboot.jit import borrowing, fused, reduction

_STEPS = 100
_CONVERGED = 1e-12  # Newton's decrement, which is in units of chi-square
_LONGEST_STEP = 4.0  # of any subject's log odds
CHUNK = 256  # subjects whose part of a design stays in the nearest cache
SEPARATED = 1e-9  # a fitted variance this small means a probability of 0 or 1


class Fit(NamedTuple):
    coefficients: Floats
    mean: Floats  # [subject]
    variance: Floats  # [subject], up to `dispersion`
    inverse: Floats  # of the information matrix, also up to `dispersion`
    dispersion: float
    degrees: float  # left for the residuals
    converged: bool
    separated: bool


def fit_linear(designs: Floats, trait: Floats, weights: Floats, offset: Floats) -> list[Fit]:
    fits = np.arange(max(len(designs), len(weights)))
    informations, scores = _sums(designs, fits, weights, weights * (trait - offset))
    inverses, ranks = _pseudo_inverses(informations)
    coefficients = np.matvec(inverses, scores)
    means = offset + np.vecmat(coefficients, designs)
    degrees, variances = weights.sum(axis=1) - ranks, np.ones_like(means)
    dispersions = np.vecdot(weights, (trait - means) ** 2) / np.maximum(degrees, 1)
    usable = (degrees >= 2) & (dispersions * degrees > 1e-20 * np.vecdot(weights, trait**2))
    facts = dispersions, degrees, usable, np.zeros(len(fits), bool)
    return _each_fit(coefficients, means, variances, inverses, *facts)


class _Subjects(NamedTuple):
    """`[fit, subject]`, at the current coefficients."""

    linear: Floats
    mean: Floats
    variance: Floats
    stiffness: Floats  # the variance, times the weights
    residual: Floats  # also times the weights


def fit_logistic(
    designs: Floats,
    is_case: Floats,
    weights: Floats,
    offset: Floats,
    starts: Floats,
    *,
    firth: bool = False,
) -> list[Fit]:
    """By Newton's method. Under separation the means converge although the coefficients do not.

    Firth's (1993) penalty keeps the coefficients finite even then.
    """
    n_fits, n_terms = starts.shape
    coefficients, now = np.zeros((n_fits, n_terms)), _Subjects(*np.empty((5, n_fits, len(offset))))
    inverses, ranks = np.empty((n_fits, n_terms, n_terms)), np.empty(n_fits)
    now.linear[:], open_fits, steps, longest = offset, np.arange(n_fits), starts.copy(), np.inf
    for _ in range(_STEPS):
        _move(designs, is_case, weights, open_fits, steps, longest, coefficients, now)
        informations, scores = _sums(designs, open_fits, now.stiffness, now.residual)
        stiffened, ranks[open_fits] = _pseudo_inverses(informations)
        inverses[open_fits] = stiffened
        if firth:
            leverage = now.stiffness * (inverses @ designs * designs).sum(axis=1)
            # The penalty acts as extra weight. Without it here, steps overshoot for rare alleles.
            stiffness = now.stiffness + leverage * now.variance
            residual = now.residual + leverage * (0.5 - now.mean)
            informations, scores = _sums(designs, open_fits, stiffness, residual)
            stiffened, _ = _pseudo_inverses(informations)
        steps = np.matvec(stiffened, scores)
        goes_on = ~(np.vecdot(scores, steps) < _CONVERGED)
        open_fits, steps, longest = open_fits[goes_on], steps[goes_on], _LONGEST_STEP
        if not len(open_fits):
            break
    is_certain, is_drawn = now.variance < SEPARATED, weights > 0
    converged = (is_drawn & ~is_certain).any(axis=1)
    converged[open_fits] = False
    degrees, separated = weights.sum(axis=1) - ranks, (is_drawn & is_certain).any(axis=1)
    facts = np.ones(n_fits), degrees, converged, separated
    return _each_fit(coefficients, now.mean, now.variance, inverses, *facts)


def _each_fit(*columns: Floats | Flags) -> list[Fit]:
    fields = (column.tolist() if column.ndim == 1 else column for column in columns)
    return list(map(Fit._make, zip(*fields, strict=True)))


def _pseudo_inverses(informations: Floats) -> tuple[Floats, Integers]:
    """And the ranks: a replicate may leave out every subject of a rare category."""
    values, vectors = np.linalg.eigh(informations)
    kept = values > 1e-14 * np.maximum(values[:, -1:], 0)
    return vectors / np.where(kept, values, np.inf)[:, None] @ vectors.mT, kept.sum(axis=1)


@reduction
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@fused
def add_terms(design: Floats, start: int, coefficients: Floats, sign: float, out: Floats) -> None:
    """Add or subtract a combination of the terms, for the subjects from `start`."""
    for term in range(len(design)):
        values, coefficient = design[term, start : start + len(out)], sign * coefficients[term]
        for index in range(len(out)):
            out[index] += coefficient * values[index]


def _sums(
    designs: Floats, fits: Integers, stiffness: Floats, residual: Floats
) -> tuple[Floats, Floats]:
    """The lower triangle of each of these fits' information, and its score."""
    n_terms = designs.shape[1]
    informations, scores = np.zeros((len(fits), n_terms, n_terms)), np.zeros((len(fits), n_terms))
    _add_sums(designs, fits, stiffness, residual, np.empty(CHUNK), informations, scores)
    return informations, scores


@borrowing
def _add_sums(
    designs: Floats,
    fits: Integers,
    stiffness: Floats,
    residual: Floats,
    room: Floats,
    informations: Floats,
    scores: Floats,
) -> None:
    for row, fit in enumerate(fits):
        design, own = designs[fit % len(designs)], fit % len(residual)
        for start in range(0, design.shape[1], CHUNK):
            span = slice(start, start + CHUNK)
            for term in range(len(design)):
                values, weights = design[term, span], stiffness[own, span]
                weighted = room[: len(values)]
                for subject in range(len(values)):
                    weighted[subject] = values[subject] * weights[subject]
                scores[row, term] += dot(values, residual[own, span])
                for other in range(term + 1):
                    informations[row, term, other] += dot(weighted, design[other, span])


@borrowing
def _move(
    designs: Floats,
    is_case: Floats,
    weights: Floats,
    fits: Integers,
    steps: Floats,
    longest: float,
    coefficients: Floats,
    now: _Subjects,
) -> None:
    """Take each fit's step, or as much of it as moves no log odds by more than `longest`."""
    for row, fit in enumerate(fits):
        linear, mean, variance = now.linear[fit], now.mean[fit], now.variance[fit]
        stiffness, residual = now.stiffness[fit], now.residual[fit]
        own, change, n_long, length = weights[fit % len(weights)], residual, 0, 1.0
        change[:] = 0.0
        add_terms(designs[fit % len(designs)], 0, steps[row], 1.0, change)
        for subject in range(len(change)):
            n_long += abs(change[subject]) > longest
        for subject in range(len(change) if n_long else 0):
            length = min(length, longest / abs(change[subject]))
        for term in range(steps.shape[1]):
            coefficients[fit, term] += length * steps[row, term]
        for subject in range(len(linear)):
            linear[subject] += length * change[subject]
        for subject in range(len(linear)):
            mean[subject] = vector_expit(linear[subject])
        for subject in range(len(linear)):
            variance[subject] = mean[subject] * (1 - mean[subject])
            stiffness[subject] = own[subject] * variance[subject]
            residual[subject] = own[subject] * (is_case[subject] - mean[subject])
