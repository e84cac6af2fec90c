"""`wideboot.regression`: intervals for the coefficients of many responses on one design."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wideboot.arrays import Floats
from wideboot.errors import InputError, check_choice, some_of
from wideboot.execution import Runtime
from wideboot.files import StrPath
from wideboot.inference.contrasts import Contrasts
from wideboot.inference.engine import Request
from wideboot.inference.least_squares import Fit, Projection
from wideboot.inference.missing import unmasked
from wideboot.inference.residual_schemes import Cases, Pooled, Rows, Scheme, Wild
from wideboot.inference.result import BootstrapResult, bootstrapped
from wideboot.resampling import DEFAULT_RESAMPLES, Rng, seed_from
from wideboot.resampling.draws import WILD_WEIGHTS
from wideboot.resampling.units import Units

SCHEMES = ("rows", "pooled", "cases", "wild")
METHODS = ("studentized", "percentile", "basic", "normal")


def regression(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    contrasts: ArrayLike | None = None,
    resample: str = "rows",
    wild_weights: str = "rademacher",
    method: str = "studentized",
    simultaneous: bool = False,
    alternative: str = "two-sided",
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    rng: Rng = None,
    replicates: StrPath | ArrayLike | None = None,
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
) -> BootstrapResult:
    """Least squares of each column of Y on X. Results are `[coefficient, response]`.

    Parameters
    ----------
    X
        The n x q design, used as given: include a column of ones for an intercept.
    Y
        n x p responses. Each is fitted on the rows where it is not NaN.
    contrasts
        Rows of q weights, to estimate instead of the coefficients.
    resample
        Whole "rows" of residuals; residuals "pooled" over responses, in units of their own SD;
        "cases", which are rows of X and Y together; or "wild" weights on residuals.
    wild_weights
        "rademacher", "mammen" or "normal".
    replicates
        Your own counts, for "cases" only.

    The other keywords are those of `wideboot.bootstrap`; `n_resamples` defaults to 1000.
    """
    check_choice("resample", resample, SCHEMES)
    check_choice("wild_weights", wild_weights, WILD_WEIGHTS)
    check_choice("method", str(method).lower(), METHODS)
    request = Request.of(method, confidence_level, alternative, simultaneous)
    runtime, seed = Runtime.of(threads, memory, progress), seed_from(rng)
    if replicates is not None and resample != "cases":
        raise InputError(f"replicates are counts, which resample={resample!r} does not draw")
    design, responses = _numbers("X", X), _numbers("Y", Y)
    design = design.reshape(len(design), -1)
    if len(design) != len(responses):
        raise InputError(f"X has {len(design):,} rows, but Y has {len(responses):,}")
    weights = _estimable(design, contrasts, list(getattr(X, "columns", range(design.shape[1]))))
    if n_resamples is None and replicates is None:
        n_resamples = DEFAULT_RESAMPLES
    counts = Units.of(len(design), n_resamples, seed, replicates=replicates).scheme

    by_response = responses.reshape(len(design), -1).T
    by_response = np.where(np.isinf(by_response).any(axis=1, keepdims=True), np.nan, by_response)
    fit = Fit(design, by_response, weights.reshape(-1, design.shape[1]))
    scheme: Scheme
    match resample:
        case "rows":
            scheme = Rows(fit, seed, counts.n_resamples)
        case "pooled":
            scheme = Pooled(fit, seed, common_variance=False)
        case "wild":
            scheme = Wild(fit, seed, wild_weights)
        case _:
            scheme = Cases(fit, counts)
    shape = (*weights.shape[:-1], *responses.shape[1:])
    return bootstrapped(Contrasts(scheme, counts.n_resamples), shape, request, runtime, seed)


def _numbers(name: str, given: Any) -> Floats:
    try:
        array = np.array(unmasked(given), float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only numbers: {error}") from None
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"{name} must be a vector or a matrix; got shape {array.shape}")
    return array


def _estimable(design: Floats, contrasts: ArrayLike | None, names: Sequence[object]) -> Floats:
    """The contrasts' weights, if the design can estimate them and their errors."""
    if not np.isfinite(design).all():
        row, column = np.argwhere(~np.isfinite(design))[0]
        raise InputError(f"X is missing or infinite in row {row}, column {str(names[column])!r}")
    weights = np.eye(len(names)) if contrasts is None else _numbers("contrasts", contrasts)
    if weights.shape[-1] != len(names) or not np.isfinite(weights).all():
        raise InputError(f"each contrast needs {len(names)} weights, one for each column of X")
    projection = Projection.of(design, np.atleast_2d(weights))
    if not projection.degrees_of_freedom:
        raise InputError(f"X fits its {len(design):,} rows exactly, so there are no residuals")
    if not projection.estimable.all():
        aliased = ~Projection.of(design, np.eye(len(names))).estimable
        cause = f"columns {some_of(np.array(names)[aliased])} of X are collinear"
        if contrasts is None:
            raise InputError(f"{cause}; drop one, or ask for contrasts that can be estimated")
        failed = some_of(np.flatnonzero(~projection.estimable))
        raise InputError(f"contrast {failed} cannot be estimated: {cause}")
    return weights
