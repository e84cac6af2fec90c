"""The tables of a `Subset`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Array, Floats, Integers
from wideboot.clustering.flat.tables import mean_with_error
from wideboot.clustering.subsets.recurrence import Outcome, Reselection
from wideboot.results import share_with_error


def _ratio(part: Array, whole: Any) -> Floats:
    return part / np.where(np.asarray(whole) > 0, whole, np.nan)


def item_table(
    names: Sequence[str], study: Reselection, counts: Integers, n_resamples: int
) -> pl.DataFrame:
    labels = study.labels
    in_own = np.where(labels >= 0, counts[np.arange(len(labels)), labels], np.nan)
    return pl.DataFrame(
        {
            "item": names,
            "cluster": labels + 1,
            **share_with_error("reappearance", counts.sum(axis=1), n_resamples),
            **share_with_error("same_cluster", in_own, n_resamples),
            "mean": study.sampling.means,
            "standard_error": study.sampling.standard_errors,
            "variance": study.sampling.observed.covariance.diagonal(),
            **{
                f"reappearance_{cluster + 1}": counts[:, cluster] / n_resamples
                for cluster in range(study.n_clusters)
            },
        }
    )


def cluster_table(names: Sequence[str], study: Reselection, outcomes: Outcome) -> pl.DataFrame:
    sizes = np.bincount(study.observed.labels, minlength=study.n_clusters)
    recovered, medoids = outcomes.recovered[:, :-1], study.observed.medoids
    named = None if medoids is None else [names[medoid] for medoid in medoids]
    return pl.DataFrame(
        {
            "cluster": np.arange(study.n_clusters) + 1,
            "size": sizes,
            "medoid": pl.Series(named or [None] * len(sizes), dtype=pl.String),
            **mean_with_error("sensitivity", _ratio(recovered, sizes)),
            **mean_with_error("ppv", _ratio(recovered, outcomes.sizes[:, :-1])),
            "empty_replicates": (outcomes.sizes[:, :-1] == 0).sum(axis=0),
        }
    )


def replicate_table(outcomes: Outcome, n_selected: int, counts_extremes: bool) -> pl.DataFrame:
    sizes = outcomes.sizes.sum(axis=1)
    extreme = outcomes.extreme * (1.0 if counts_extremes else np.nan)
    return pl.DataFrame(
        {
            "selected": sizes,
            "sensitivity": outcomes.shared / n_selected,
            "ppv": _ratio(outcomes.shared, sizes),
            "extreme_share": _ratio(extreme, sizes),
            "any_extreme": np.sign(extreme),
            "max_mean_error": outcomes.mean_error,
            "max_correlation_error": outcomes.correlation_error,
        }
    )


def overall(by_replicate: pl.DataFrame, level: float) -> dict[str, Any]:
    found: dict[str, Any] = {"empty_replicates": int((by_replicate["selected"] == 0).sum())}
    for name in ("sensitivity", "ppv", "extreme_share", "any_extreme"):
        columns = mean_with_error(name, by_replicate.select(name).to_numpy())
        found |= {key: float(values[0]) for key, values in columns.items()}
    for name in ("max_mean_error", "max_correlation_error"):
        found[name] = by_replicate[name].drop_nans().quantile(level, "linear")
    return found
