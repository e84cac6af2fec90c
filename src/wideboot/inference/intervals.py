"""Bias, standard error and confidence interval from a statistic's replicates."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from wideboot.arrays import Floats
from wideboot.errors import check_choice, check_fraction
from wideboot.inference.quantiles import SPARE, quantile
from wideboot.inference.special import normal_cdf, normal_quantile
from wideboot.jit import helper, kernel, reduction

METHODS = ("percentile", "basic", "normal", "bca")
PERCENTILE, BASIC, NORMAL, BCA = range(len(METHODS))

# The columns of a summary.
BIAS, STANDARD_ERROR, LOW, HIGH, UNDEFINED = range(5)
SUMMARY_WIDTH = 5


class IntervalRule(NamedTuple):
    method: int
    tail: float  # the probability beyond each end
    z: float  # its normal quantile, which is negative
    variance_ratio: float  # of the scheme; see `Replicates.variance_ratio`

    @classmethod
    def of(
        cls, method: str, confidence_level: float, variance_ratio: float = 1.0, *, sides: int = 2
    ) -> IntervalRule:
        """With `sides=1`, each end is by itself a one-sided bound at the confidence level."""
        check_choice("the interval method", str(method).lower(), METHODS)
        check_fraction("the confidence level", confidence_level)
        tail = (1 - confidence_level) / sides
        return cls(METHODS.index(method.lower()), tail, float(ndtri(tail)), variance_ratio)


MOMENTS_ONLY = IntervalRule.of("normal", 0.95)  # for bias and standard error: it finds no quantile


@reduction
def _moments(values: Floats, centre: float) -> tuple[float, float]:
    total = squares = 0.0
    for index in range(len(values)):
        deviation = values[index] - centre
        total += deviation
        squares += deviation * deviation
    return total, squares


@helper
def _squeeze_out_nan(values: Floats) -> int:
    """Move the other values to the front, and return their number."""
    size = 0
    for index in range(len(values)):
        value = values[index]
        values[size] = value
        size += not math.isnan(value)
    return size


@helper
def _share_below(values: Floats, observed: float) -> float:
    """A tie counts as half, as in SciPy: counts tie often."""
    halves = 0
    for index in range(len(values)):
        halves += int(values[index] < observed) + int(values[index] <= observed)
    return halves / (2 * len(values))


@helper
def summarise_row(
    values: Floats,
    observed: float,
    acceleration: float,
    rule: IntervalRule,
    scratch: Floats,
    out: Floats,
) -> None:
    """Summarise one statistic's replicates into `out`. NaNs are counted, then squeezed out."""
    n_resamples = len(values)
    centre = values[0]  # near the mean, so that the sum of squares does not cancel
    total, squares = _moments(values, centre)
    if math.isnan(total):
        values = values[: _squeeze_out_nan(values)]
        centre = values[0] if len(values) else math.nan
        total, squares = _moments(values, centre)
    size = len(values)
    out[UNDEFINED] = n_resamples - size
    if size == 0 or math.isnan(observed):
        out[BIAS] = out[STANDARD_ERROR] = out[LOW] = out[HIGH] = math.nan
        return
    mean = centre + total / size
    spread = math.sqrt(max(squares - total * total / size, 0.0) / (size - 1))
    scale = math.sqrt(rule.variance_ratio)
    out[BIAS] = (mean - observed) * rule.variance_ratio
    out[STANDARD_ERROR] = spread * scale if size > 1 else math.nan

    z0 = normal_quantile(_share_below(values, observed)) if rule.method == BCA else 0.0
    for end in (LOW, HIGH):
        level, z = (rule.tail, rule.z) if end == LOW else (1.0 - rule.tail, -rule.z)
        if rule.method == BCA:
            z = z0 + (z0 + z) / (1.0 - acceleration * (z0 + z))
            level = normal_cdf(z)
        if rule.method == NORMAL:
            out[end] = observed - out[BIAS] + z * out[STANDARD_ERROR]
        elif math.isnan(level):
            out[end] = math.nan
        else:
            limit = quantile(values, level, z, mean, spread, scratch)
            if rule.method == BASIC:
                out[LOW + HIGH - end] = observed - (limit - observed) * scale
            else:
                out[end] = limit if scale == 1.0 else observed + (limit - observed) * scale


@kernel
def _summarise_rows(
    values: Floats,
    observed: Floats,
    slopes: Floats,
    rule: IntervalRule,
    preserve: bool,
    out: Floats,
) -> None:
    scratch, copy = np.empty(values.shape[1] + SPARE), np.empty(values.shape[1])
    for row in range(len(values)):
        replicates = values[row]
        if preserve:
            for index in range(len(copy)):
                copy[index] = replicates[index]
            replicates = copy
        summarise_row(replicates, observed[row], slopes[row], rule, scratch, out[row])


def summarise(
    values: Floats,
    observed: Floats,
    rule: IntervalRule,
    acceleration: Floats | None = None,
    *,
    preserve: bool = False,
) -> Floats:
    """A summary row for each row of `values[variable, replicate]`.

    It may rearrange the values unless told to `preserve` them. Only BCa needs `acceleration`.
    The normal interval is centred on the bias-corrected estimate.
    """
    if acceleration is None:
        acceleration = np.zeros(len(values))
    arrays = (np.require(array, float, ["C", "W"]) for array in (values, observed, acceleration))
    values, observed, acceleration = arrays
    out = np.empty((len(values), SUMMARY_WIDTH))
    _summarise_rows(values, observed, acceleration, rule, preserve, out)
    return out
