"""The variants that a bag uses: how often, to what effect, and whether chance explains them."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import ndtr

from wideboot.association.bonb.bag import Bag
from wideboot.association.bonb.training import Fitted
from wideboot.association.permutations import permutation_p_values
from wideboot.association.scan import Scan
from wideboot.results import share_with_error

LEAST_FREQUENCY = 0.05  # of a biomarker among the classifiers, as in the paper


def marker_table(
    scan: Scan, fitted: Sequence[Fitted], permutations: int, alpha: float, seed: int
) -> pl.DataFrame:
    """A row for each variant in use, most often chosen first.

    Significance is that of the attribute score, against the best score of any variant under each
    permutation of the labels. That allows for the whole search, as refitting the bag to each
    permutation would, but a permutation costs one replicate rather than B.
    """
    study, attributes = scan.study, Bag([member.classifier for member in fitted]).attributes
    used, uses = np.unique(attributes, return_counts=True)
    p_value = np.full(len(used), np.nan)
    if permutations:
        p_value = permutation_p_values(scan, permutations, seed)[1][used]
    figures = {
        "variant": used,
        **share_with_error("selection_frequency", uses, len(fitted)),
        "odds_ratio": np.exp(scan.observed.effect[used]),
        "statistic": scan.observed.statistic[used],
        "family_wise_p_value": p_value,
    }
    is_frequent = pl.col("selection_frequency") >= LEAST_FREQUENCY
    is_biomarker = is_frequent & (pl.col("family_wise_p_value") <= alpha)
    utility = np.concatenate([member.utilities for member in fitted])
    utilities = _utilities(pl.DataFrame({"variant": attributes, "utility": utility}))
    return (
        study.variants[used]
        .select("id", pl.exclude("id"))
        .hstack(pl.DataFrame(figures, nan_to_null=True))
        .with_columns(biomarker=is_biomarker if permutations else pl.lit(None, pl.Boolean))
        .join(utilities, on="variant", how="left")
        .sort(pl.col("selection_frequency").neg(), pl.col("statistic").neg(), "variant")
        .drop("variant")
    )


def _utilities(uses: pl.DataFrame) -> pl.DataFrame:
    """Each variant's median utility, and the paper's one-sided Wilcoxon signed-rank test of it."""
    nonzero = pl.col("utility").filter(pl.col("utility") != 0)
    signed_ranks = nonzero.abs().rank() * nonzero.sign()
    table = (
        uses.drop_nans()
        .group_by("variant")
        .agg(
            median_utility=pl.col("utility").median(),
            z=signed_ranks.sum() / (signed_ranks**2).sum().sqrt(),
        )
    )
    p_value = pl.Series("wilcoxon_p_value", ndtr(-table["z"].to_numpy()), nan_to_null=True)
    return table.drop("z").with_columns(p_value)
