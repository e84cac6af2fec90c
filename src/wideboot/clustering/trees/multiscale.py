"""The multiscale bootstrap (Shimodaira 2002, 2004), with the fit and conventions of pvclust."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from wideboot.arrays import Flags, Floats, Integers
from wideboot.errors import InputError

LEAST_SCALES = 3
_SMALLEST, _LARGEST = 0.5, 1.4  # pvclust's range of relative sizes
_MAX_SCALES = _MAX_RATIO = 100
_EXTREME = 0.001  # a frequency this near 0 or 1 says too little about its normal quantile

# How many scales to spread over pvclust's range, or the relative sizes themselves.
type Scales = int | Sequence[float]


def sample_sizes(scales: Scales, n_observations: int) -> list[int]:
    """The distinct sizes to draw, in rising order. The data's own is always among them."""
    if isinstance(scales, str) or not isinstance(scales, Sequence):
        if scales != 1 and scales not in range(LEAST_SCALES, _MAX_SCALES + 1):
            raise InputError(
                f"scales must be 1, a number from {LEAST_SCALES} to {_MAX_SCALES}, "
                f"or a list of relative sizes; got {scales!r}"
            )
        ratios = np.linspace(_SMALLEST, _LARGEST, int(scales))
        ratios[np.abs(ratios - 1).argmin()] = 1
    else:
        ratios = np.unique([*scales, 1.0])
        if not (ratios.min() > 0 and ratios.max() <= _MAX_RATIO):
            raise InputError(f"each scale must be above 0 and at most {_MAX_RATIO}")
    sizes = sorted({max(1, math.floor(n_observations * ratio + 1e-9)) for ratio in ratios})
    if len(ratios) > 1 and len(sizes) < LEAST_SCALES:
        raise InputError(
            f"AU needs {LEAST_SCALES} different sample sizes, but these scales give {len(sizes)}; "
            "use more, or --scales 1"
        )
    return sizes


def fit(hits: Integers, n_trees: Integers, ratios: Floats) -> dict[str, Floats]:
    """AU, SI and the fitted BP of each clade, from `hits[clade, scale]` in `n_trees[scale]`.

    With too few usable scales, a clade's values are all 0 or all 1, and the rest are 0.
    """
    frequencies = hits[:, n_trees > 0] / n_trees[n_trees > 0]
    ratios, n_trees = ratios[n_trees > 0], n_trees[n_trees > 0]
    usable = (frequencies > _EXTREME) & (frequencies < 1 - _EXTREME)
    fitted = usable.sum(axis=1) >= LEAST_SCALES
    found = _fit_curves(frequencies[fitted], usable[fitted], n_trees, ratios)
    columns: dict[str, Floats] = {name: np.zeros(len(hits)) for name in found}
    for name, column in columns.items():
        if name in ("au", "si", "bp_fitted"):
            column[:] = frequencies.mean(axis=1) >= 0.5 if len(ratios) >= LEAST_SCALES else np.nan
        column[fitted] = found[name]
    return columns


def _density(z: Floats) -> Floats:
    return np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)


def _fit_curves(
    frequencies: Floats, usable: Flags, n_trees: Integers, ratios: Floats
) -> dict[str, Floats]:
    """Weighted least squares of z = v sqrt(r) + c / sqrt(r): a distance and a curvature."""
    shares = np.where(usable, frequencies, 0.5)
    z = -ndtri(shares)
    weights = usable * n_trees * _density(z) ** 2 / (shares * (1 - shares))
    design = np.column_stack([np.sqrt(ratios), 1 / np.sqrt(ratios)])
    covariance = np.linalg.inv(np.einsum("cs,si,sj->cij", weights, design, design))
    v, c = np.einsum("cij,sj,cs->ic", covariance, design, weights * z)

    def error(*gradient: Floats) -> Floats:
        return np.sqrt(
            np.einsum("ic,cij,jc->c", np.array(gradient), covariance, np.array(gradient))
        )

    au, selected = ndtr(c - v), ndtr(-c)
    with np.errstate(all="ignore"):  # a wild curvature can leave no chance of being selected
        si = 1 - ndtr(v - c) / selected
        by_v, by_c = _density(v - c) / selected, ndtr(v - c) * _density(c) / selected**2
        si_error = np.where((si > 0) & (si < 1), error(by_v, by_c - by_v), 0)
    misfit = (weights * (z - np.column_stack([v, c]) @ design.T) ** 2).sum(axis=1)
    return {
        "au": au,
        "au_se": error(_density(v - c), -_density(v - c)),
        "si": np.clip(np.nan_to_num(si), 0, 1),
        "si_se": si_error,
        "bp_fitted": ndtr(-v - c),
        "bp_fitted_se": error(_density(v + c), _density(v + c)),
        "v": v,
        "c": c,
        "fit_p_value": chdtrc(usable.sum(axis=1) - 2, misfit),
    }
