"""`wideboot.subset`: would I select and group the same variables again?"""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from wideboot.arrays import Floats
from wideboot.clustering.flat import pairs
from wideboot.clustering.flat.classes import described, path_of
from wideboot.clustering.flat.pairs import DEFAULT_PAIR_ITEMS
from wideboot.clustering.subsets import tables
from wideboot.clustering.subsets.bernstein import bernstein_sample_size
from wideboot.clustering.subsets.covariance import Covariance
from wideboot.clustering.subsets.measurements import Measurements, measure
from wideboot.clustering.subsets.recurrence import Reselection
from wideboot.clustering.subsets.result import Subset
from wideboot.clustering.subsets.rules import (
    Custom,
    Rule,
    ScreenAndCluster,
    Thresholds,
    check_finite,
)
from wideboot.clustering.subsets.sampling import Nonparametric, Parametric, Sampling
from wideboot.errors import InputError, check_choice, check_count, check_fraction
from wideboot.execution import Runtime
from wideboot.execution.blas import one_blas_thread
from wideboot.files import StrPath
from wideboot.resampling import (
    DEFAULT_RESAMPLES,
    Given,
    Multinomial,
    Replicates,
    Rng,
    Strata,
    restored_to_input,
    seed_from,
)
from wideboot.results import Run

BOOTSTRAPS = ("parametric", "nonparametric")


@one_blas_thread()
def subset(
    data: Any,
    *,
    rule: Callable[[Floats, Covariance], ArrayLike] | None = None,
    groups: Any = None,
    column: str | None = None,
    baseline: object = None,
    layer: str | None = None,
    features: str | None = None,
    transform: str | None = None,
    truncate: float | None = None,
    bootstrap: str | None = None,
    extreme: float | None = None,
    tolerance: float | None = None,
    pair_items: int = DEFAULT_PAIR_ITEMS,
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    rng: Rng = None,
    replicates: StrPath | ArrayLike | None = None,
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
    executor: Any = None,
    **thresholds: Any,
) -> Subset:
    """Select and cluster variables by a rule, and apply the whole rule to every replicate.

    Parameters
    ----------
    data
        A file with a row per variable; or an array, frame or AnnData with a column per variable.
        `features` ("rows" or "columns") says otherwise; `layer` is AnnData's.
    rule
        Instead of thresholds, a function of the means and a `Covariance` that gives each variable a
        cluster from 1 (0 for none), or True or False.
    groups
        Two groups of samples: a table (with `column`), a mapping, or one for each sample. Means are
        then differences from the `baseline` group, by default the first.
    transform
        "none", "log2" or "logcpm". Values are then clipped to ±`truncate`.
    bootstrap
        "parametric" (the default, unless `replicates` are given) or "nonparametric".
    extreme
        A selected variable whose observed mean is below this is an extreme false positive. The
        default is half the threshold.
    tolerance
        The error in means that the sample size is for; by default half the threshold.
    pair_items
        Co-occurrence and correlation errors use at most so many selected variables.
    **thresholds
        First `min_mean` or `min_abs_mean`, raised by `sd_quantile`, `min_variance` and
        `min_correlation`; then PAM with `k`, `distance` and `medoids` ("refit" or "fixed"); then
        `max_distance` and `min_silhouette`.
    """
    settings = Thresholds(**thresholds)
    if (rule is None) == (settings == Thresholds()):
        raise InputError(
            "give a threshold such as --min-abs-mean or, in Python, a rule instead of thresholds"
        )
    if rule is not None and not callable(rule):
        raise InputError(f"rule must be a function of the means and covariances; got {rule!r}")
    check_finite("extreme", extreme)
    check_finite("tolerance", tolerance)
    bootstrap = bootstrap or BOOTSTRAPS[replicates is not None]
    check_choice("bootstrap", bootstrap, BOOTSTRAPS)
    if bootstrap == "parametric" and replicates is not None:
        raise InputError("the parametric bootstrap draws no counts, so it cannot use --replicates")
    check_fraction("confidence_level", confidence_level)
    check_count("pair_items", pair_items, least=2)
    runtime, seed = Runtime.of(threads, memory, progress, executor), seed_from(rng)
    preparation: dict[str, Any] = {
        "layer": layer,
        "features": features,
        "transform": transform,
        "truncate": truncate,
        "column": column,
        "baseline": baseline,
    }
    measured = measure(data, groups=groups, **preparation)
    counts = _counts(measured, replicates, n_resamples, seed)
    n_resamples = counts.n_resamples
    sampling: Sampling
    if bootstrap == "parametric":
        sampling = Parametric(measured.groups, seed)
    else:
        sampling = Nonparametric(measured.groups, counts)

    sd_ratio = (1 - len(measured.groups) / measured.record["samples"]) ** 0.5
    chooser: Rule = Custom(rule) if rule else ScreenAndCluster(settings, sd_ratio, runtime)
    observed, effects = chooser.apply(sampling.observed), settings.effects(sampling.means)
    n_selected = len(observed.variables)
    if not n_selected:
        raise InputError(
            f"the rule selects none of the {len(effects):,} variables; their "
            f"{'differences' if groups is not None else 'means'} run from "
            f"{sampling.means.min():.3g} to {sampling.means.max():.3g}, and their variances up to "
            f"{sampling.observed.covariance.diagonal().max():.3g}"
        )
    if settings.cut:
        extreme = settings.cut - abs(settings.cut) / 2 if extreme is None else extreme
        tolerance = abs(settings.cut) / 2 if tolerance is None else tolerance
    sample_size = _sample_size(sampling, tolerance, confidence_level)
    tracked = observed.variables[pairs.tracked_items(n_selected, pair_items, seed)]
    is_extreme = effects < (-np.inf if extreme is None else extreme)
    is_extreme[observed.variables] = False
    n_clusters = max(settings.k, int(observed.labels.max()) + 1)
    study = Reselection(sampling, chooser, observed, n_clusters, tracked, is_extreme)

    per_thread = 16 * len(tracked) ** 2 + 4 * sampling.factor.nbytes
    per_thread += 16 * n_selected**2 if settings.medoids == "refit" and settings.k > 1 else 0
    shared = n_resamples * (1000 + 6 * len(tracked)) + 24 * len(tracked) ** 2
    runtime = runtime.fitted(shared, per_thread, f"reselecting {n_selected:,} variables")
    if rule and not threads:  # a function may keep state
        runtime = replace(runtime, threads=1)
    appearances, outcomes = study.tally(n_resamples, runtime)

    names = measured.usable_names
    items = tables.item_table(names, study, appearances, n_resamples)
    by_replicate = tables.replicate_table(outcomes, n_selected, extreme is not None)
    options = {
        **({"rule": getattr(rule, "__name__", "custom")} if rule else asdict(settings)),
        "groups": described(groups),
        **preparation,
        "bootstrap": bootstrap,
        "extreme": extreme,
        "tolerance": tolerance,
        "pair_items": pair_items,
        "n_resamples": n_resamples,
        "confidence_level": confidence_level,
        "rng": seed,
        "replicates": described(replicates),
    }
    files = tuple(filter(None, map(path_of, (data, groups, replicates))))
    return Subset(
        Run(options, measured.record, files),
        None if bootstrap == "parametric" else counts,
        pl.DataFrame({"item": measured.names})
        .join(items, on="item", how="left", maintain_order="left")
        .with_columns(pl.col("cluster").fill_null(0)),
        tables.cluster_table(names, study, outcomes),
        by_replicate,
        [names[variable] for variable in tracked],
        pairs.both_present(outcomes.tracked) / n_resamples,
        pairs.together(outcomes.tracked) / n_resamples,
        {
            "selected": n_selected,
            **tables.overall(by_replicate, confidence_level),
            "bernstein_sample_size": sample_size,
        },
    )


def _counts(
    measured: Measurements, given: StrPath | ArrayLike | None, n_resamples: int | None, seed: int
) -> Replicates:
    """Of the input's samples. Each group is resampled by itself."""
    group_of = measured.group_of
    if given is not None:
        return Given(given, len(group_of), n_resamples)
    kept = np.flatnonzero(group_of >= 0)
    n_resamples = DEFAULT_RESAMPLES if n_resamples is None else n_resamples
    drawn = Multinomial(Strata.of(group_of[kept]), n_resamples, seed)
    return restored_to_input(drawn, kept, len(group_of))


def _sample_size(sampling: Sampling, tolerance: float | None, level: float) -> int | None:
    """For each group. A difference is a mean over pairs, whose bounds and variances add."""
    if tolerance is None:
        return None
    groups = sampling.groups
    bounds = [abs(group.residuals).max(axis=1) for group in groups]
    return bernstein_sample_size(
        len(sampling.means),
        tolerance=tolerance,
        bound=float(np.sum(bounds, axis=0).max()),
        variance=float(np.sum([group.variances for group in groups], axis=0).max()),
        confidence_level=level,
    )
