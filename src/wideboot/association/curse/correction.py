"""Corrected effects, their intervals, and the size of a study that would replicate them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtri

from wideboot.arrays import Floats, Integers
from wideboot.association.curse import conditional, shrinkage
from wideboot.association.curse.br_squared import br_squared
from wideboot.association.leaders import ranking
from wideboot.association.model import Model, chi_square_of
from wideboot.association.scan import Scan
from wideboot.errors import InputError, check_choice, check_count, check_fraction

FROM_SCAN = {
    "blend": shrinkage.blend,
    "fiqt": shrinkage.fiqt,
    "npmle": shrinkage.npmle,
    "empirical-bayes": shrinkage.empirical_bayes,
}
FROM_CUTOFF = {
    "conditional": conditional.conditional_mean,
    "conditional-mode": conditional.conditional_mode,
}
FROM_REPLICATES = ("br2", "br2-oob")
METHODS = (*FROM_SCAN, *FROM_CUTOFF, *FROM_REPLICATES)


@dataclass(frozen=True)
class Correction:
    method: str
    threshold: float
    top: int  # this many of the best hits are corrected even if they miss the threshold
    confidence_level: float
    power: float
    replication_alpha: float

    def __post_init__(self) -> None:
        check_choice("correction", self.method, METHODS)
        check_count("correct_top", self.top, least=0)
        for name in ("threshold", "power", "replication_alpha"):
            check_fraction(name, getattr(self, name))
        if self.power <= self.replication_alpha:
            raise InputError("power must exceed replication_alpha")

    def critical_score(self, model: Model) -> float:
        """The score whose p-value is the threshold."""
        log_p = np.log(self.threshold)
        return float({0: np.inf, 1: chi_square_of(log_p), 2: -2 * log_p}[model.degrees])


def corrected_effects(
    scan: Scan, lists: Integers, hits: Integers, rule: Correction, clustering: float
) -> pl.DataFrame:
    """A row for each hit; those that are neither significant nor among the top stay empty.

    `clustering` is how much related subjects widen the standard errors.
    """
    observed, critical = scan.observed, rule.critical_score(scan.model)
    n_chosen = max(rule.top, int((observed.score >= critical).sum()))
    chosen = hits[:n_chosen]
    chosen = chosen[~np.isnan(observed.score[chosen])]
    size, lower, upper = np.full((3, len(chosen)), np.nan)
    naive, error = np.abs(observed.effect[chosen]), observed.standard_error[chosen]
    if len(chosen) and rule.method in FROM_REPLICATES:
        size = br_squared(scan, lists, chosen, out_of_bag=rule.method == "br2-oob")
    if len(chosen) and scan.model.degrees:
        every_z, cutoff = _selection(scan, chosen, critical)
        every_z, cutoff = every_z / clustering, cutoff / clustering
        z = every_z[chosen]
        # The scale on which the test's own z is the naive estimate.
        usual = error * clustering
        error = np.divide(naive, z, out=error, where=naive * z > 0)
        if rule.method in FROM_SCAN:
            size = error * FROM_SCAN[rule.method](z, every_z[~np.isnan(every_z)])
        elif rule.method in FROM_CUTOFF:
            size = error * FROM_CUTOFF[rule.method](z, cutoff)
        threshold = -ndtri(rule.threshold / 2) / clustering
        limits = (threshold, len(every_z), rule.confidence_level)
        lower, upper = error * conditional.corrected_interval(z, cutoff, size / error, *limits)
        # That scale is too fine for a large odds ratio, whose table has a nearly empty cell.
        tail_z = ndtri((1 + rule.confidence_level) / 2)
        lower = np.minimum(lower, np.maximum(naive - tail_z * usual, 0))
        upper += tail_z * np.maximum(usual - error, 0)
    with np.errstate(divide="ignore"):
        reach = ndtri(rule.power) - ndtri(rule.replication_alpha / 2)
        needed = np.ceil(observed.n[chosen] * (error * reach / size) ** 2)

    sign = np.where(observed.effect[chosen] < 0, -1, 1)
    lower, upper = np.sort([sign * lower, sign * upper], axis=0)
    columns = {
        f"corrected_{scan.model.effect}": scan.model.on_own_scale(sign * size),
        "corrected_ci_lower": scan.model.on_own_scale(lower),
        "corrected_ci_upper": scan.model.on_own_scale(upper),
        "replication_n": needed,
    }
    blank = np.full(len(hits) - len(chosen), np.nan)
    return pl.DataFrame({name: np.r_[values, blank] for name, values in columns.items()})


def _selection(scan: Scan, chosen: Integers, critical: float) -> tuple[Floats, Floats]:
    """Every variant's |z|, and the value that each chosen one had to exceed.

    A hit that misses the threshold was chosen for beating the best variant that was not.
    """
    observed = scan.observed
    score = observed.score[chosen]
    runners_up = observed.score[ranking(observed.score, len(chosen) + 1)[len(chosen) :]]
    to_beat = np.where(score >= critical, critical, np.nansum(runners_up))
    if scan.model.degrees == 1:
        return np.sqrt(observed.score), np.sqrt(to_beat)
    # The allelic effect is one of two degrees of freedom, and had to make up what the other lacked.
    z = np.abs(observed.effect / observed.standard_error)
    return z, np.sqrt(np.maximum(0, z[chosen] ** 2 - (score - to_beat)))
