"""`wideboot.bootstrap_means`: any smooth function g of the means of h(X)."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wideboot.arrays import Array, Floats
from wideboot.errors import InputError
from wideboot.execution import Runtime
from wideboot.files import StrPath
from wideboot.inference.engine import Request
from wideboot.inference.missing import unmasked
from wideboot.inference.result import BootstrapResult, bootstrapped
from wideboot.inference.weighted import Form, WeightedStatistic
from wideboot.resampling import DEFAULT_RESAMPLES, Rng, seed_from
from wideboot.resampling.units import Units
from wideboot.sums.moments import Moments

MAX_FEATURES = 200  # the delta method sums every product of two
_STEP = 1e-5  # of numerical derivatives, in standard errors of a mean


def bootstrap_means(
    X: Any,
    h: Callable[[Array], Any],
    g: Callable[[Floats], Any],
    *,
    gradient: Callable[[Floats], Any] | None = None,
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    method: str = "studentized",
    simultaneous: bool = False,
    strata: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    rng: Rng = None,
    replicates: StrPath | ArrayLike | None = None,
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
) -> BootstrapResult:
    """Intervals for g(mean of h(X)), with the delta-method error recomputed in each replicate.

    Parameters
    ----------
    X
        The data, with a row for each observation.
    h
        Called once, on all of X as an array. It returns k features of each row: an n x k array for
        one statistic, or a tuple of k arrays of shape n x p for p statistics.
    g
        Maps a vector `m` of k means to a number, or to a few. If it uses only `m[0]`, `m[1]`, ...
        and NumPy's elementwise functions, it is called on many replicates at once.
    gradient
        Maps `m` to g's k derivatives. The default is central differences.

    The other keywords are those of `wideboot.bootstrap`; `n_resamples` defaults to 1000.
    """
    request = Request.of(method, confidence_level, alternative, simultaneous)
    runtime, seed = Runtime.of(threads, memory, progress), seed_from(rng)
    features, shape = _features(unmasked(X), h)
    if n_resamples is None and replicates is None:
        n_resamples = DEFAULT_RESAMPLES
    units = Units.of(
        features[0].shape[-1],
        n_resamples,
        seed,
        strata=strata,
        groups=groups,
        replicates=replicates,
    )
    form = _UsersForm(g, gradient, features)
    statistic = WeightedStatistic(form, features, units, range(units.scheme.n_resamples), request)
    return bootstrapped(statistic, (*form.shape, *shape), request, runtime, seed)


def _features(data: Array, h: Callable[[Array], Any]) -> tuple[list[Floats], tuple[int, ...]]:
    """Each feature as `[variable, observation]`, and the shape of the variables."""
    if data.ndim == 0 or len(data) < 2:
        raise InputError("X needs two or more rows, one for each observation")
    returned = h(data)
    if isinstance(returned, tuple | list):
        parts = [np.asarray(unmasked(part), float) for part in returned]
    else:
        array = np.asarray(unmasked(returned), float)
        parts = list(np.moveaxis(array, 1, 0)) if array.ndim > 1 else [array]
    if not parts or any(part.shape[:1] != (len(data),) or not part.size for part in parts):
        raise InputError(f"each feature of h must have {len(data):,} rows, one for each row of X")
    if len(parts) > MAX_FEATURES:
        raise InputError(
            f"h gives {len(parts):,} features, and the limit is {MAX_FEATURES}; "
            "for a statistic of each column, return a tuple such as (X, X**2)"
        )
    try:
        parts = list(np.broadcast_arrays(*(np.moveaxis(part, 0, -1) for part in parts)))
    except ValueError:
        raise InputError("the features of h must have the same number of columns") from None
    return [part.reshape(-1, len(data)) for part in parts], parts[0].shape[:-1]


class _UsersForm(Form):
    reports_error = True

    @np.errstate(all="ignore")
    def __init__(
        self,
        g: Callable[[Floats], Any],
        gradient: Callable[[Floats], Any] | None,
        features: Sequence[Floats],
    ) -> None:
        self.n_features = len(features)
        points = _trial_points(features)
        self.shape = np.shape(g(points[:, 0, 0]))
        self._g = _on_many(g, points)
        self._gradient = None
        if gradient is not None:
            found, wanted = np.shape(gradient(points[:, 0, 0])), (*self.shape, len(features))
            if math.prod(found) != math.prod(wanted):
                raise InputError(f"gradient must return shape {wanted}; got {found}")
            self._gradient = _on_many(gradient, points)

    def features(self, samples: Sequence[Floats]) -> Floats:
        return np.stack(samples)

    def value(self, means: Floats, sizes: Floats) -> Floats:
        return self._g(means).reshape(-1, *means.shape[1:])

    def gradient(self, means: Floats, sizes: Floats, moments: Moments) -> Floats:
        if self._gradient is not None:
            return self._gradient(means).reshape(-1, *means.shape)
        slopes, moved = [], means.copy()
        for feature, step in enumerate(_STEP * moments.standard_errors()):
            moved[feature] = above = means[feature] + step
            rise = self.value(moved, sizes).copy()
            moved[feature] = below = means[feature] - step
            rise -= self.value(moved, sizes)
            moved[feature] = means[feature]
            slopes.append(np.where(above == below, 0.0, rise / (above - below)))
        return np.stack(slopes, axis=1)


def _trial_points(features: Sequence[Floats]) -> Floats:
    """Six vectors, `[feature, 2, 3]`, near the means of a variable that has no missing value."""
    means = np.stack([feature.mean(axis=-1) for feature in features])
    typical = means[:, np.isfinite(means).all(axis=0).argmax()]
    nudges = np.sin(np.arange(6.0 * len(features))).reshape(-1, 2, 3)
    return typical[:, None, None] * (1 + 1e-6 * nudges)


def _on_many(function: Callable[[Floats], Any], points: Floats) -> Callable[[Floats], Floats]:
    """`function` of each vector along the first axis: in one call, if that gives the same."""
    one_by_one = partial(np.apply_along_axis, partial(_at_once, function), 0)
    expected = one_by_one(points)
    try:
        found = _at_once(function, points).reshape(expected.shape)
    except TypeError, ValueError, IndexError:
        return one_by_one
    same = np.allclose(found, expected, rtol=1e-12, atol=0, equal_nan=True)
    return partial(_at_once, function) if same else one_by_one


def _at_once(function: Callable[[Floats], Any], means: Floats) -> Floats:
    values = function(means)
    if isinstance(values, tuple | list):  # a gradient's entries may be plain constants
        values = np.broadcast_arrays(*values, means[0])[:-1]
    return np.asarray(values, float)
