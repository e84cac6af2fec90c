"""Exact score tests of variants against one fit of the null model."""

import math
from typing import NamedTuple

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.association.regression.fitting import CHUNK, Fit, add_terms, dot
from wideboot.association.regression.null import NullModel
from wideboot.association.skewness import excess_of
from wideboot.formats.genotypes import DOSAGE_UNIT, MISSING_DOSAGE
from wideboot.inference.special import normal_log_cdf
from wideboot.jit import helper, kernel, reduction

# What is found for each variant. The last three are only for the observed data.
CALLED, MEAN, SPREAD, SCORE, INFORMATION, THIRD, ACCELERATION, SADDLEPOINT = range(8)
_EXPLAINED = 1e-9  # a variant with less of its variance left follows from the covariates
_POOR_NORMAL = 0.05  # skewness changes the normal log p-value by this much


class Weighted(NamedTuple):
    """A fit, as the score test needs it."""

    design: Floats
    analysed: Floats
    mean: Floats
    residual: Floats  # times the weights
    variance: Floats  # times the weights
    inverse: Floats

    @classmethod
    def of(cls, null: NullModel, weights: Floats, fit: Fit) -> Weighted:
        residual, variance = weights * (null.trait - fit.mean), weights * fit.variance
        # With a mean of 0, `THIRD` is the sum of the genotypes' cubes, which a linear model needs.
        mean = np.zeros(len(weights)) if null.is_linear else fit.mean
        return cls(null.design, null.analysed, mean, residual, variance, fit.inverse)


@reduction
def _totals(dosages: Integers, analysed: Floats) -> tuple[float, float]:
    called = total = 0.0
    for index in range(len(dosages)):
        weight = analysed[index] * (dosages[index] != MISSING_DOSAGE)
        called += weight
        total += weight * dosages[index]
    return called, total


@helper
def _centred(dosages: Integers, mean: float, analysed: Floats, out: Floats) -> None:
    for index in range(len(out)):
        weight = analysed[index] * (dosages[index] != MISSING_DOSAGE)
        out[index] = weight * (dosages[index] / DOSAGE_UNIT - mean)


@helper
def _called_and_mean(dosages: Integers, analysed: Floats) -> tuple[float, float]:
    called, total = _totals(dosages, analysed)
    return called, total / max(called, 1.0) / DOSAGE_UNIT


@kernel
def centre(dosages: Integers, analysed: Floats, out: Floats) -> None:
    """Copies less their mean, which a missing call is given."""
    _centred(dosages, _called_and_mean(dosages, analysed)[1], analysed, out)


@reduction
def _add_squares(g: Floats, residual: Floats, variance: Floats, found: Floats) -> None:
    """Also multiplies `g` by the variance."""
    spread = score = information = 0.0
    for index in range(len(g)):
        value, weighted = g[index], g[index] * variance[index]
        spread += value * value
        score += value * residual[index]
        information += value * weighted
        g[index] = weighted
    found[SPREAD] += spread
    found[SCORE] += score
    found[INFORMATION] += information


@reduction
def _add_cubes(g: Floats, mean: Floats, residual: Floats, variance: Floats, sums: Floats) -> None:
    """The score's third null cumulant; the sums of squares and cubes of its subjects' terms."""
    third = squares = cubes = 0.0
    for index in range(len(g)):
        third += variance[index] * (1 - 2 * mean[index]) * g[index] * g[index] * g[index]
        term = residual[index] * g[index]
        squares += term * term
        cubes += term * term * term
    sums[0] += third
    sums[1] += squares
    sums[2] += cubes


@helper
def _saddlepoint(adjusted: Floats, fit: Weighted, score: float, information: float) -> float:
    """The log of twice the tail beyond `score` (Dey et al. 2017); NaN without a saddlepoint."""
    low, high = (0.0, math.inf) if score > 0 else (-math.inf, 0.0)
    tilt = math.copysign(min(abs(score) / information, 1.0), score)
    for _ in range(60):
        value = slope = curvature = 0.0
        for index in range(len(adjusted)):
            g, mean = adjusted[index], fit.mean[index]
            raised = mean * math.exp(min(tilt * g, 500.0))
            total = 1 - mean + raised
            value += math.log(total) - tilt * g * mean
            slope += g * (raised / total - mean)
            curvature += g * g * (raised / total) * (1 - mean) / total
        if (score - slope) ** 2 < 1e-10 * curvature:
            root = math.sqrt(2 * (tilt * score - value))
            z = root + math.log(abs(tilt) * math.sqrt(curvature) / root) / root
            return math.log(2.0) + normal_log_cdf(-z) if abs(z - root) < 1 else math.nan
        low, high = (tilt, high) if slope < score else (low, tilt)
        tilt += max(-2.0, min((score - slope) / curvature, 2.0))
        tilt = tilt if low < tilt < high else (low + high) / 2
    return math.nan


@kernel
def score_variants(dosages: Integers, fit: Weighted, out: Floats) -> Floats:
    """Fill `out` as far as `INFORMATION`, and return each variant's regression on the design.

    Subjects go a chunk at a time, so that their part of the design stays in the nearest cache.
    """
    design, analysed, _, residual, variance, inverse = fit
    overlaps, room = np.zeros((len(out), len(design))), np.empty(CHUNK)
    for variant in range(len(out)):
        found = out[variant]
        found[CALLED], found[MEAN] = _called_and_mean(dosages[variant], analysed)
        found[SPREAD] = found[SCORE] = found[INFORMATION] = 0.0
    for start in range(0, len(analysed), CHUNK):
        stop = min(start + CHUNK, len(analysed))
        g = room[: stop - start]
        for variant in range(len(out)):
            _centred(dosages[variant, start:stop], out[variant, MEAN], analysed[start:stop], g)
            _add_squares(g, residual[start:stop], variance[start:stop], out[variant])
            for term in range(len(design)):
                overlaps[variant, term] += dot(design[term, start:stop], g)
    coefficients = np.empty_like(overlaps)
    for variant in range(len(out)):
        for term in range(len(design)):
            coefficients[variant, term] = dot(inverse[term], overlaps[variant])
        unadjusted = out[variant, INFORMATION]
        information = unadjusted - dot(coefficients[variant], overlaps[variant])
        out[variant, INFORMATION] = information if information > _EXPLAINED * unadjusted else np.nan
    return coefficients


@kernel
def add_skewness(
    dosages: Integers, fit: Weighted, coefficients: Floats, with_saddlepoint: bool, out: Floats
) -> None:
    """Fill the rest of `out`, after `score_variants`."""
    design, analysed, mean, residual, variance, _ = fit
    sums, whole = np.zeros((len(out), 3)), np.empty(len(analysed))
    for start in range(0, len(analysed), CHUNK):
        stop = min(start + CHUNK, len(analysed))
        g = whole[: stop - start]
        for variant in range(len(out)):
            _centred(dosages[variant, start:stop], out[variant, MEAN], analysed[start:stop], g)
            add_terms(design, start, coefficients[variant], -1.0, g)
            _add_cubes(
                g, mean[start:stop], residual[start:stop], variance[start:stop], sums[variant]
            )
    for variant in range(len(out)):
        found, (third, squares, cubes) = out[variant], sums[variant]
        found[THIRD], found[SADDLEPOINT] = third, math.nan
        found[ACCELERATION] = cubes / (6 * squares**1.5) if squares else 0.0
        chi_square = found[SCORE] ** 2 / found[INFORMATION]
        excess = excess_of(found[SCORE], found[INFORMATION], third)
        if with_saddlepoint and chi_square > 4 and chi_square * excess / 6 > _POOR_NORMAL:
            _centred(dosages[variant], found[MEAN], analysed, whole)
            add_terms(design, 0, coefficients[variant], -1.0, whole)
            found[SADDLEPOINT] = _saddlepoint(whole, fit, found[SCORE], found[INFORMATION])
