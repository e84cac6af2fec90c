"""Scores and effects from a score test's two sums, alike for the data and for replicates."""

import math
from typing import NamedTuple

import numpy as np

from wideboot.arrays import Floats
from wideboot.association.skewness import guarded
from wideboot.inference.special import vector_log
from wideboot.jit import kernel


class Calibration(NamedTuple):
    """What the observed data say about each variant; replicates borrow it."""

    lean: Floats  # third cumulant over information: the skewness, as it affects the effect
    is_guarded: bool
    stretch: Floats  # takes the guarded chi-square to the one with the exact p-value
    per_allele: Floats  # 2 where haploid calls are coded 0 and 2, else 1

    def of(self, variants: np.ndarray) -> Calibration:
        return Calibration(
            self.lean[variants], self.is_guarded, self.stretch[variants], self.per_allele[variants]
        )


@kernel
def finish(
    is_linear: bool,
    calibration: Calibration,
    dispersion: Floats,
    degrees: Floats,
    score: Floats,
    information: Floats,
) -> None:
    """Turn `score[variant, replicate]` into scores, and `information` into effects, in place."""
    for variant in range(len(score)):
        scores, effects = score[variant], information[variant]
        lean, stretch = calibration.lean[variant], calibration.stretch[variant]
        per_allele = calibration.per_allele[variant]
        for at in range(len(scores) if is_linear else 0):
            slope = scores[at] / effects[at]
            left = max(1 - slope * scores[at] / (dispersion[at] * degrees[at]), 1e-300)
            # The chi-square with nearly the p-value of Student's t.
            chi_square = -stretch * (degrees[at] - 1.5) * vector_log(left)
            scores[at] = math.nan if math.isnan(slope) else chi_square
            effects[at] = slope * per_allele
        for at in range(len(scores) if is_linear and calibration.is_guarded else 0):
            scores[at] = guarded(scores[at], effects[at] / per_allele * lean)
        for at in range(0 if is_linear else len(scores)):
            step = scores[at] / effects[at]
            excess = step * lean if calibration.is_guarded else 0.0
            scores[at] = stretch * guarded(step * scores[at], excess)
            # One Newton step overshoots badly for rare alleles in unbalanced studies. Solve the
            # matching Poisson model instead, with half a count added to keep it finite.
            step /= 1 + lean * lean / (2 * effects[at])
            x = max(step * lean, -0.99)
            shrinkage = vector_log(1 + x) / x if abs(x) > 1e-6 else 1.0
            effects[at] = step * shrinkage * per_allele
