"""`wideboot.bootstrap`: SciPy's interface, for any statistic of any number of variables."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wideboot.arrays import Array, Floats
from wideboot.errors import InputError, check_count
from wideboot.execution import Runtime
from wideboot.files import StrPath
from wideboot.inference.copied import CopiedStatistic, Function
from wideboot.inference.engine import Request, Statistic
from wideboot.inference.forms import recognise
from wideboot.inference.medians import MEDIANS, Medians
from wideboot.inference.missing import unmasked
from wideboot.inference.result import BootstrapResult, bootstrapped
from wideboot.inference.weighted import WeightedStatistic
from wideboot.resampling import Rng, seed_from
from wideboot.resampling.units import Units

SCIPY_RESAMPLES = 9999


def bootstrap(
    data: Sequence[ArrayLike],
    statistic: Function | str,
    *,
    n_resamples: int = SCIPY_RESAMPLES,
    batch: int | None = None,
    vectorized: bool | None = None,
    paired: bool = False,
    axis: int = 0,
    confidence_level: float = 0.95,
    alternative: str = "two-sided",
    method: str = "BCa",
    bootstrap_result: Any = None,
    rng: Rng = None,
    random_state: Rng = None,
    simultaneous: bool = False,
    standard_error: Function | None = None,
    strata: Any = None,
    groups: Any = None,
    replicates: StrPath | ArrayLike | None = None,
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
) -> BootstrapResult:
    """Confidence intervals for a statistic. Up to `random_state`, as `scipy.stats.bootstrap`.

    NumPy's `mean`, `var`, `std`, `cov` and `corrcoef`, their `nan` versions, and the names "mean",
    "var", "std", "cov" and "corr" are computed from weighted sums, and `median` and `nanmedian`
    from one sort. Other callables get copies.

    Parameters
    ----------
    method
        Also "studentized" and "normal".
    simultaneous
        Studentized intervals that cover all the statistic's values together.
    standard_error
        Called like `statistic`, to studentize it. The default is the delta method for weighted
        sums, and a nested bootstrap otherwise.
    strata
        A label for each observation; each stratum is resampled by itself.
    groups
        A label for each observation; groups are drawn whole. For samples that are not paired,
        `strata` and `groups` hold one such array for each sample.
    replicates
        Your own counts, a row for each replicate, or their `.npy` file.
    threads
        Default: every core, but one for a statistic that is not vectorized, because such functions
        often share a model or other state between calls.
    memory
        In MiB.
    """
    if simultaneous and str(method).lower() == "bca":  # SciPy's default, so not the caller's choice
        method = "studentized"
    request = Request.of(method, confidence_level, alternative, simultaneous)
    if vectorized not in (True, False, None) or paired not in (True, False):
        raise InputError("`vectorized` and `paired` must be True or False")
    if not (callable(statistic) or isinstance(statistic, str)):
        raise TypeError("`statistic` must be callable")
    if rng is not None and random_state is not None:
        raise TypeError("give `rng` or its older name `random_state`, not both")
    seed = seed_from(random_state if rng is None else rng)
    samples = _samples(data, _whole(axis), paired)
    batch = None if batch is None else _count("batch", batch, least=1)

    earlier = _earlier_replicates(bootstrap_result, request, replicates)
    first = 0 if earlier is None else earlier.shape[-1]
    total: int | None = first + _count("n_resamples", n_resamples, least=0 if first else 1)
    if replicates is not None and n_resamples == SCIPY_RESAMPLES:
        total = None
    units = _units(samples[:1] if paired else samples, total, seed, strata, groups, replicates)
    drawn = range(first, units[0].scheme.n_resamples)

    form = recognise(statistic, len(samples), paired)
    real = all(sample.dtype.kind in "biuf" for sample in samples)
    job: Statistic
    if form is not None and real and standard_error is None:
        runtime = Runtime.of(threads, memory, progress)
        flat = [sample.reshape(-1, sample.shape[-1]) for sample in samples]
        job = WeightedStatistic(form, flat, units[0], drawn, request)
        shape = (*form.shape, *samples[0].shape[:-1])
    elif isinstance(statistic, str):
        raise InputError(f"the statistic {statistic!r} needs numbers, and takes no standard_error")
    else:
        if vectorized is None:
            vectorized = _takes_axis(statistic)
        runtime = Runtime.of(1 if threads is None and not vectorized else threads, memory, progress)
        is_plain = real and len(samples) == 1 and standard_error is None
        is_median = is_plain and any(statistic is median for median in MEDIANS)
        job = (Medians if is_median else CopiedStatistic)(
            statistic,
            standard_error,
            samples,
            units,
            drawn,
            vectorized=vectorized,
            batch=batch,
            studentized=request.studentized,
            runtime=runtime,
        )
        shape = job.shape
    if earlier is not None and earlier.shape[:-1] != shape:
        raise InputError(f"`bootstrap_result` is of shape {earlier.shape[:-1]}, not {shape}")
    return bootstrapped(job, shape, request, runtime, seed, earlier)


def _whole(value: Any) -> Any:
    """SciPy takes 1e4 for 10000."""
    return (
        int(value)
        if isinstance(value, float | np.floating | np.integer) and value % 1 == 0
        else value
    )


def _count(name: str, value: Any, least: int) -> int:
    check_count(name, _whole(value), least)
    return int(value)


def _takes_axis(function: Function) -> bool:
    try:
        return "axis" in inspect.signature(function).parameters
    except ValueError:  # a builtin such as max
        return False


def _samples(data: Sequence[ArrayLike], axis: int, paired: bool) -> list[Array]:
    """The samples with their observations last, and their other axes broadcast together."""
    if not hasattr(data, "__len__") or not len(data):
        raise InputError("`data` must be a sequence of one or more samples, such as (x,)")
    arrays = list(map(unmasked, data))
    if not all(array.ndim for array in arrays):
        raise InputError("`data` must be a sequence of samples: for one sample x, pass (x,)")
    ndim = max(array.ndim for array in arrays)
    if not isinstance(axis, int) or not -ndim <= axis < ndim:
        raise InputError(f"`axis` must be an integer from {-ndim} to {ndim - 1}; got {axis!r}")
    if ndim > 1:
        arrays = [np.moveaxis(array[(None,) * (ndim - array.ndim)], axis, -1) for array in arrays]
        try:
            shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
        except ValueError:
            raise InputError("the samples must have matching shapes, except along `axis`") from None
        if not math.prod(shape):
            raise InputError("the samples hold no variables")
        arrays = [np.broadcast_to(array, (*shape, array.shape[-1])) for array in arrays]
    lengths = [array.shape[-1] for array in arrays]
    if min(lengths) < 2:
        raise InputError("each sample in `data` must contain two or more observations along `axis`")
    if paired and len(set(lengths)) > 1:
        raise InputError(f"paired samples must have the same length along `axis`; got {lengths}")
    return arrays


def _earlier_replicates(result: Any, request: Request, replicates: object) -> Floats | None:
    if result is None:
        return None
    if not hasattr(result, "bootstrap_distribution"):
        raise InputError("`bootstrap_result` must have the attribute `bootstrap_distribution`")
    if request.studentized or replicates is not None:
        raise InputError(
            "`bootstrap_result` cannot extend studentized intervals or given replicates"
        )
    earlier = np.asarray(result.bootstrap_distribution, float)
    return earlier if earlier.size else None


def _units(
    samples: Sequence[Array],
    n_resamples: int | None,
    seed: int,
    strata: Any,
    groups: Any,
    replicates: StrPath | ArrayLike | None,
) -> list[Units]:
    """How to draw each of these independent samples."""
    if replicates is not None and len(samples) > 1:
        raise InputError("given replicates need one sample, or paired samples")

    def for_each_sample(name: str, labels: Any) -> Sequence[Any]:
        if labels is None or len(samples) == 1:
            return [labels] * len(samples)
        if len(labels) != len(samples):
            raise InputError(f"{name} needs an array of labels for each of {len(samples)} samples")
        return labels

    layers, bundles = for_each_sample("strata", strata), for_each_sample("groups", groups)
    return [
        Units.of(
            sample.shape[-1],
            n_resamples,
            seed,
            strata=layers[index],
            groups=bundles[index],
            replicates=replicates,
            purpose=f"sample {index}" if index else "counts",
        )
        for index, sample in enumerate(samples)
    ]
