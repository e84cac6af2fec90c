"""`wideboot.importance_bootstrap`: the tails of one statistic, from far fewer replicates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from wideboot.arrays import Floats
from wideboot.errors import InputError, check_choice, check_count, check_fraction
from wideboot.inference.engine import ALTERNATIVES
from wideboot.inference.result import ConfidenceInterval
from wideboot.inference.targets import Target, target_of
from wideboot.inference.weighted_tails import Estimate, LowerTail
from wideboot.resampling import DEFAULT_RESAMPLES, Rng, seed_from
from wideboot.resampling.importance import Importance, stratum_means, tilted

_TURNS = 20  # replicates in a cycle of tilts
_UNTILTED = 2  # of those. They bound the weights, should the tilt suit the statistic badly.
_PILOTS, _PILOT_RESAMPLES = 4, 100


@dataclass(frozen=True, eq=False)
class ImportanceResult:
    """Only the weighted replicates describe the ordinary bootstrap; by themselves they lean."""

    estimate: float  # the statistic of the data themselves
    confidence_interval: ConfidenceInterval  # by the percentile method
    monte_carlo_error: ConfidenceInterval  # the standard error of each end, from B being finite
    n_undefined: int  # replicates that gave NaN, and were left out
    n_resamples: int
    seed: int
    bootstrap_distribution: Floats = field(repr=False)
    weights: Floats = field(repr=False)
    replicates: Importance = field(repr=False)

    def quantile(self, level: float) -> Estimate:
        """Of the ordinary bootstrap distribution. It is precise only near a tail aimed at."""
        check_fraction("level", level)
        if level <= 0.5:
            return LowerTail(self.bootstrap_distribution, self.weights).quantile(level)
        value, error = LowerTail(-self.bootstrap_distribution, self.weights).quantile(1 - level)
        return Estimate(-value, error)

    def probability_below(self, value: float) -> Estimate:
        """That an ordinary replicate is at most `value`."""
        return LowerTail(self.bootstrap_distribution, self.weights).probability(value)

    def probability_above(self, value: float) -> Estimate:
        """That an ordinary replicate is at least `value`."""
        return LowerTail(-self.bootstrap_distribution, self.weights).probability(-value)


def importance_bootstrap(
    data: Sequence[ArrayLike],
    statistic: Callable[..., float] | str,
    *,
    n_resamples: int = DEFAULT_RESAMPLES,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    towards: float | None = None,
    paired: bool = False,
    strata: ArrayLike | None = None,
    influence: ArrayLike | None = None,
    rng: Rng = None,
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
) -> ImportanceResult:
    """Bootstrap one number, drawing most replicates from the tails that matter.

    Parameters
    ----------
    data, statistic, paired
        As for `wideboot.bootstrap`, with observations along the first axis. The statistic may also
        be "log_odds_ratio", for one variant's `(copies of the effect allele, is_case)`.
    confidence_level, alternative
        The interval whose ends are aimed at. One end ("less" or "greater") gains twice as much as
        each of two.
    towards
        Aim at this value of the statistic instead, for the probability of passing it.
    strata
        A label for each observation; each stratum is resampled by itself. For "log_odds_ratio",
        cases and controls are always apart.
    influence
        Each observation's influence value, to spare the jackknife.
    """
    check_count("n_resamples", n_resamples, least=_TURNS)
    check_fraction("confidence_level", confidence_level)
    check_choice("alternative", alternative, ALTERNATIVES)
    if towards is not None and not (isinstance(towards, Real) and math.isfinite(towards)):
        raise InputError(f"towards must be a value of the statistic; got {towards!r}")
    seed = seed_from(rng)
    target = target_of(
        data, statistic, paired, strata, threads=threads, memory=memory, progress=progress
    )
    estimate = target.estimate
    if not math.isfinite(estimate):
        raise InputError(f"the statistic of the data themselves is {estimate}")

    effects = _effects(target, influence)
    tail = (1 - confidence_level) / (2 if alternative == "two-sided" else 1)
    reach = -ndtri(tail) * math.sqrt((effects**2).sum())
    shifts = {"two-sided": [-reach, reach], "greater": [-reach], "less": [reach]}[alternative]
    if towards is not None:
        shifts = [_shift_to(towards, target, effects, seed)]
    tilts = [tilted(effects, target.strata, shift) for shift in shifts]
    chances = [np.ones(len(effects))] * _UNTILTED + tilts * ((_TURNS - _UNTILTED) // len(tilts))
    scheme = Importance(target.strata, n_resamples, seed, chances=np.array(chances))

    values = target.under(scheme)
    weights = np.exp(scheme.log_weights(range(n_resamples)))
    lower, upper = LowerTail(values, weights), LowerTail(-values, weights)
    if np.isnan(values).all() or lower.defined_weight < n_resamples / 2:
        raise InputError("the statistic is undefined in most replicates")
    unbounded = Estimate(-math.inf, 0.0)
    low = unbounded if alternative == "less" else lower.quantile(tail)
    high = unbounded if alternative == "greater" else upper.quantile(tail)
    return ImportanceResult(
        estimate,
        ConfidenceInterval(low.value, -high.value),
        ConfidenceInterval(low.monte_carlo_error, high.monte_carlo_error),
        int(np.isnan(values).sum()),
        n_resamples,
        seed,
        values,
        weights,
        scheme,
    )


def _effects(target: Target, influence: ArrayLike | None) -> Floats:
    """What one more copy of each observation adds to the statistic."""
    strata = target.strata
    sizes = strata.sizes[strata.labels]
    if influence is None:
        left_out = target.leaving_out_each()
        # An observation without which the statistic is undefined gets no tilt.
        defined = np.isfinite(left_out)
        influence = np.where(defined, (sizes - 1) * (target.estimate - left_out), 0.0)
    values = np.asarray(influence, float)
    if values.shape != sizes.shape or not np.isfinite(values).all():
        raise InputError(f"influence needs a finite number for each of {len(sizes):,} observations")
    return (values - stratum_means(values, strata)) / sizes


def _shift_to(value: float, target: Target, effects: Floats, seed: int) -> float:
    """The shift that centres replicates on `value`. Pilot runs correct for the statistic's bend."""
    shift = distance = value - target.estimate
    for turn in range(_PILOTS):
        chances = tilted(effects, target.strata, shift)
        pilot = Importance(target.strata, _PILOT_RESAMPLES, seed, f"pilot {turn}", chances=chances)
        values = target.under(pilot)
        if np.isnan(values).all():
            break
        moved = float(np.nanmedian(values)) - target.estimate
        if moved * distance > 0:
            shift *= min(max(distance / moved, 0.5), 2.0)
    return shift
