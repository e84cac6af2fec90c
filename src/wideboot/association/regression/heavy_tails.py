"""P-values for a trait that is far from normal, where a few extreme carriers make a huge t.

The score is taken as a sum of genotypes times draws from the observed residuals, and its tail is
found by a saddlepoint approximation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from wideboot.arrays import Floats

_SKEWED, _HEAVY_TAILED = 0.5, 1.0  # a skewness and an excess kurtosis
_RESIDUAL_BINS, _GENOTYPE_BINS = 2048, 64
_TILTS = 1e-3 * np.sinh(np.linspace(-11, 11, 1201))  # per standard deviation; dense near 0
_HALVINGS = 30


@dataclass(frozen=True, eq=False)
class Residuals:
    """Their distribution, in units of their standard deviation."""

    skewness: float
    cumulants: Floats  # [derivative, tilt] of the generating function: over tilt², over tilt, plain

    @classmethod
    def unless_normal(cls, residuals: Floats) -> Residuals | None:
        z = residuals / residuals.std()
        skewness, kurtosis = np.mean(z**3), np.mean(z**4) - 3
        chance = 4 * np.sqrt(6 / len(z))  # four standard errors of a skewness
        if abs(skewness) < max(_SKEWED, chance) and kurtosis < max(_HEAVY_TAILED, 2 * chance):
            return None
        sizes, values = _binned(z, _RESIDUAL_BINS)
        tilts = np.where(np.abs(_TILTS) < 1e-6, 1e-6, _TILTS)
        exponents = np.outer(tilts, values[sizes > 0])
        largest = exponents.max(axis=1)
        weights = np.exp(exponents - largest[:, None]) * sizes[sizes > 0] / len(z)
        total, first, second = ((weights * values[sizes > 0] ** k).sum(axis=1) for k in range(3))
        mean = first / total
        # Divided like this they are nearly flat, so that interpolation loses little.
        table = [(largest + np.log(total)) / tilts**2, mean / tilts, second / total - mean**2]
        return cls(float(skewness), np.array(table))

    def log_p(self, binned: Floats, z: Floats) -> Floats:
        """Twice the tail beyond each `z`, given each variant's `binned_genotypes`."""
        sizes, values = binned[:, 0], binned[:, 1] * np.sign(z)[:, None]
        z = np.abs(z)

        def derivative(order: int, tilt: Floats) -> Floats:
            flat = np.interp(tilt[:, None] * values, _TILTS, self.cumulants[order])
            return (sizes * values**2 * flat).sum(axis=1) * tilt ** (2 - order)

        low, high = np.zeros(len(z)), _TILTS[-1] / np.abs(values).max(axis=1)
        for _ in range(_HALVINGS):
            tilt = (low + high) / 2
            is_short = derivative(1, tilt) < z
            low, high = np.where(is_short, tilt, low), np.where(is_short, high, tilt)
        root = np.sqrt(2 * (tilt * z - derivative(0, tilt)))
        with np.errstate(divide="ignore", invalid="ignore"):
            shift = np.log(tilt * np.sqrt(derivative(2, tilt)) / root) / root
        # At the very end of the score's range there is no saddlepoint to refine the root with.
        return np.log(2) + log_ndtr(-root - np.where(np.abs(shift) < 1, shift, 0))


def binned_genotypes(adjusted: Floats) -> Floats:
    """`[(sizes, values), bin]` of centred genotypes, scaled to a sum of squares of 1."""
    sizes, values = _binned(adjusted, _GENOTYPE_BINS)
    return np.array([sizes, values / np.sqrt((sizes * values**2).sum())])


def _binned(values: Floats, n_bins: int) -> tuple[Floats, Floats]:
    """The size and the mean of each of these bins of equal width."""
    index = ((values - values.min()) * ((n_bins - 1) / np.ptp(values))).astype(np.intp)
    sizes = np.bincount(index, minlength=n_bins).astype(float)
    return sizes, np.bincount(index, values, n_bins) / np.maximum(sizes, 1)
