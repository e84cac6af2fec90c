"""The tables of a `Stability`, and the Monte Carlo errors that `subset` reports too."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from wideboot.arrays import Floats, Integers
from wideboot.clustering.flat.recurrence import Tally
from wideboot.clustering.flat.reference import Verdict
from wideboot.results import share_with_error

DISSOLVED, RECOVERED = 0.5, 0.75  # Jaccard at most the first, or above the second


def mean_with_error(name: str, replicates: Floats) -> dict[str, Floats]:
    """The columns' means over the replicates that define them, and the Monte Carlo errors."""
    n = np.count_nonzero(~np.isnan(replicates), axis=0)
    mean = np.nansum(replicates, axis=0) / np.where(n > 0, n, np.nan)
    squares = np.nansum((replicates - mean) ** 2, axis=0)
    return {name: mean, f"{name}_se": np.sqrt(squares / np.where(n > 1, n * (n - 1.0), np.nan))}


def k_table(
    ks: Sequence[int],
    tally: Tally,
    separation: Floats,
    verdict: Verdict | None,
    n_resamples: int,
) -> pl.DataFrame:
    means = [mean_with_error("jaccard", each.mean(axis=1, keepdims=True)) for each in tally.jaccard]
    table = pl.concat(map(pl.DataFrame, means)).select(
        pl.Series("k", ks),
        pl.Series("pac", tally.pac),
        pl.all(),
        pl.Series("separation", separation),
        pl.Series("undefined", [n_resamples - len(each) for each in tally.jaccard]),
    )
    if verdict is None:
        return table
    for name in ("pac", "jaccard", "separation"):
        table = table.with_columns(_summarised(name, getattr(verdict.gaussian, name)))
    flat = verdict.flat
    return table.with_columns(*_summarised("valley", flat.valley), valley=flat.own_valley)


def _summarised(name: str, references: Floats) -> list[pl.Series]:
    return [
        pl.Series(f"reference_{name}", references.mean(axis=0)),
        pl.Series(f"reference_{name}_min", references.min(axis=0)),
        pl.Series(f"reference_{name}_max", references.max(axis=0)),
    ]


def cluster_table(ks: Sequence[int], observed: Integers, tally: Tally) -> pl.DataFrame:
    return pl.concat(
        pl.DataFrame(
            {
                "k": k,
                "cluster": np.arange(jaccard.shape[1]) + 1,
                "size": np.bincount(labels),
                **mean_with_error("jaccard", jaccard),
                **share_with_error("dissolved", (jaccard <= DISSOLVED).sum(axis=0), len(jaccard)),
                **share_with_error("recovered", (jaccard > RECOVERED).sum(axis=0), len(jaccard)),
            }
        )
        for k, labels, jaccard in zip(ks, observed, tally.jaccard, strict=True)
    )


def item_table(
    ks: Sequence[int], names: Sequence[str], observed: Integers, tally: Tally
) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "k": np.repeat(ks, len(names)),
            "item": pl.concat([pl.Series(names, dtype=pl.String)] * len(ks)),
            "cluster": observed.ravel() + 1,
            **share_with_error("confidence", tally.returned.ravel(), tally.present.ravel()),
        }
    )
