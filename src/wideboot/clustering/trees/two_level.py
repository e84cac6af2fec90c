"""The two-level bootstrap of Efron, Halloran and Holmes (1996), for one clade.

BP is the right confidence only if the boundary between data that give the clade and data that do
not is flat. Resampling from points on that boundary measures how far it curves.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from wideboot.arrays import Floats, Integers
from wideboot.resampling import Given, Multinomial, Replicates, Strata
from wideboot.resampling.mixture import Mixture

LEAST_FIRST_LEVEL = 2000
_BOUNDARY_POINTS = 50
_SECOND_LEVEL = 400
_HALVINGS = 12
N_TREES = LEAST_FIRST_LEVEL + _BOUNDARY_POINTS * (_HALVINGS + _SECOND_LEVEL)

# For named sets of replicates: 1 for each that has the clade, 0 if it lacks it, NaN if it fails.
type Verdicts = Callable[[Mapping[str, Replicates]], Floats]


class TwoLevel(NamedTuple):
    """All NaN if every first-level replicate has the clade, or none has."""

    confidence: float = math.nan
    standard_error: float = math.nan
    z0: float = math.nan  # the boundary's curvature; far from 0, the correction is doubtful
    acceleration: float = math.nan


def two_level(verdicts: Verdicts, n_observations: int, n_resamples: int, seed: int) -> TwoLevel:
    """The corrected confidence of a clade that the data themselves give."""
    n_first = max(n_resamples, LEAST_FIRST_LEVEL)
    first = Multinomial(Strata.single(n_observations), n_first, seed, "first level")
    has_clade = verdicts({"first level": first})
    lacking = np.flatnonzero(has_clade == 0)[:_BOUNDARY_POINTS]
    if not len(lacking) or not (has_clade == 1).any():
        return TwoLevel()
    parents = np.concatenate([first.counts(range(b, b + 1)) for b in lacking]).astype(np.int64)
    shares = _boundary(verdicts, parents)
    second = {
        f"boundary {point}": Mixture(parent, _SECOND_LEVEL, seed, f"boundary {point}", share=share)
        for point, (parent, share) in enumerate(zip(parents, shares, strict=True))
    }
    at_boundary = verdicts(second).reshape(len(parents), _SECOND_LEVEL)
    if not ((at_boundary == 0).any() and (at_boundary == 1).any()):
        return TwoLevel()

    directions = parents[(parents != 1).any(axis=1)] - 1.0
    skewness = (directions**3).sum(axis=1) / (directions**2).sum(axis=1) ** 1.5
    acceleration = float(skewness.mean() / 6)
    (z, z_error), (z0, z0_error) = _quantile(has_clade[:, None]), _quantile(at_boundary)
    stretch = 1 + acceleration * (z - z0)
    corrected = (z - z0) / stretch - z0
    error = math.hypot(z_error / stretch**2, z0_error * (1 + 1 / stretch**2))
    density = math.exp(-(corrected**2) / 2) / math.sqrt(2 * math.pi)
    return TwoLevel(float(ndtr(corrected)), density * error, z0, acceleration)


def _boundary(verdicts: Verdicts, parents: Integers) -> Floats:
    """For each parent, the share of the way from the data to it at which the clade is lost.

    Trees depend only on the counts' proportions, so fractional weights are scaled to whole ones.
    """
    unit = 1 << _HALVINGS
    kept = np.zeros(len(parents), int)
    for halving in range(1, _HALVINGS + 1):
        trial = kept + (unit >> halving)
        counts = Given(unit + trial[:, None] * (parents - 1), parents.shape[1])
        kept = np.where(verdicts({f"halving {halving}": counts}) == 1, trial, kept)
    return (kept + 0.5) / unit


def _quantile(outcomes: Floats) -> tuple[float, float]:
    """The normal quantile of the share of ones, and its error. Rows are independent."""
    share, n_defined = np.nanmean(outcomes), np.count_nonzero(~np.isnan(outcomes))
    between_rows = np.sum(np.nansum(outcomes - share, axis=1) ** 2) / n_defined**2
    z = float(ndtri(share))
    variance = max(between_rows, share * (1 - share) / n_defined)
    return z, math.sqrt(2 * math.pi * variance) * math.exp(z**2 / 2)
