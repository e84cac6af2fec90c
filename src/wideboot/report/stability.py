"""The summary and page of `stability`."""

import math
from functools import partial

import polars as pl

from wideboot.clustering.flat.reference import LEVEL, flat_count
from wideboot.clustering.flat.result import Stability
from wideboot.errors import some_of
from wideboot.report._flat import listed, matrix_notes, shown
from wideboot.report.page import HALF, Page, Plot, Section
from wideboot.report.wording import counted, percent

_STABLE, _UNTRUSTWORTHY = 0.85, 0.6  # Hennig's guides for a mean Jaccard
_METHODS = {"kmeans": "k-means", "pam": "PAM"}


def sentences(result: Stability) -> list[str]:
    options, data, k = result.run.options, result.run.data, result.shown_k
    row = result.k.row(by_predicate=pl.col("k") == k, named=True)
    jaccard, sizes = result.clusters.filter(k=k).select("jaccard", "size")
    lines = [
        *_what_was_done(result),
        _verdict(result),
    ]
    if row["undefined"] < options["n_resamples"]:
        lines.append(
            f"At k = {k}, clusters hold {listed(sizes)} items, mean Jaccard is "
            f"{row['jaccard']:.2f} and {percent(row['pac'])} of pairs are ambiguous. "
            f"Stable clusters ({_STABLE} or more): {(jaccard >= _STABLE).sum()}; "
            f"untrustworthy (below {_UNTRUSTWORTHY}): {(jaccard < _UNTRUSTWORTHY).sum()}."
        )
    if _beats_gaussian(result) and (sizes == 1).any():
        alone = result.items.filter(k=k).filter(pl.len().over("cluster") == 1)["item"]
        lines.append(f"Alone in a cluster, so outliers rather than groups: {some_of(alone)}.")
    if "agreement" in row:
        low, high = row["agreement_ci_lower"], row["agreement_ci_upper"]
        level = f"{100 * options['confidence_level']:g}%"
        interval = (
            "" if math.isnan(low) else f" ({level} interval {percent(low)} to {percent(high)})"
        )
        lines.append(f"Agreement with the known classes is {percent(row['agreement'])}{interval}.")
    if n_unlabelled := data["items_without_label"]:
        lines.append(f"Clustered but not compared: {counted(n_unlabelled, 'item')} with no class.")
    if n_undefined := max(result.k["undefined"]):
        lines.append(
            f"Left out up to {counted(n_undefined, 'replicate')} with an undefined distance or "
            "fewer items than k."
        )
    if len(result.consensus_items) < data["items"]:
        lines.append(f"Consensus and PAC use {len(result.consensus_items):,} random items.")
    if data["missing_values"]:
        missing = counted(data["missing_values"], "missing value")
        filled = ", but imputed to compare with the references" if options["references"] else ""
        lines.append(f"Left out {missing} pair by pair{filled}.")
    return lines + matrix_notes(result)


def _what_was_done(result: Stability) -> list[str]:
    options, data = result.run.options, result.run.data
    method = _METHODS.get(options["method"], options["method"])
    method = f"{options['linkage']} linkage" if options["linkage"] else method
    kept = f", on the {data['features_kept']:,} most variable" if options["most_variable"] else ""
    drawn = f"{options['subsample']:.0%} of " if options["subsample"] else ""
    return [
        f"Clustered the {data['items']:,} {data['clustered']} by {method} on "
        f"{options['distance']} distance{kept and kept + ' features'}, for k = "
        f"{', '.join(map(str, options['k']))}.",
        f"Resampled {drawn}the {data['resampled']} {counted(options['n_resamples'], 'time')}.",
    ]


def _beats_gaussian(result: Stability) -> bool:
    return result.separation_p_value is not None and result.separation_p_value <= LEVEL


def _verdict(result: Stability) -> str:
    if result.p_value is None:
        return "No k is recommended without references: stable clusters need not be real."
    n_references = result.run.options["references"]
    gaussian = f"{n_references:,} Gaussian clouds (p = {result.separation_p_value:.2g})"
    flat = f"{flat_count(n_references):,} flat clouds (p = {result.valley_p_value:.2g})"
    if not _beats_gaussian(result):
        return (
            f"Recommended k = 1: the data split no better than {gaussian}, however stable a split "
            "may look."
        )
    if result.p_value > LEVEL:
        return (
            f"Recommended k = 1: the data split better than {gaussian}, but the valleys between "
            f"clusters are not clearly deeper than in {flat}. One skewed, flat or heavy-tailed "
            "cloud looks like this, and so do clusters that overlap much or have few items."
        )
    choice = "This is the finest of the most stable splits."
    if len(result.run.options["k"]) == 1:
        choice = "No other k was tried, so this shows only that there is more than one cluster."
    return (
        f"Recommended k = {result.recommended_k}: the data split better than {gaussian} and, at "
        f"some k, have deeper valleys between clusters than {flat}. {choice}"
    )


def page(result: Stability) -> Page:
    methods = (
        f"{' '.join(_what_was_done(result))} Each replicate was reclustered (seed "
        f"{result.run.options['rng']}), and each cluster scored by its largest Jaccard "
        "coefficient with a replicate's clusters, after Hennig (2007). Consensus, after Monti et "
        "al. (2003), is the share of the replicates holding two items that put them together."
    )
    if result.p_value is not None:
        methods += (
            " The share of the sum of squares within clusters was compared, over all k, with that "
            "of Gaussian references with the data's covariance. The fall in density between "
            "neighbouring clusters, with that share, was compared with that of uniform references. "
            "More than one cluster was recommended only if both tests passed at 5%."
        )
    references = [
        "Hennig C (2007). Cluster-wise assessment of cluster stability. Computational Statistics "
        "and Data Analysis 52:258-271.",
        "Monti S, Tamayo P, Mesirov J, Golub T (2003). Consensus clustering. Machine Learning "
        "52:91-118.",
    ]
    sections = [_choice(result), _clusters(result), *_classes(result)]
    return Page("Do these clusters come back?", sections, methods, references)


def _choice(result: Stability) -> Section:
    from wideboot.plot.flat import stability_by_k

    captions = {
        "jaccard": "Higher is more stable, but data without clusters can be stable too.",
        "separation": "-log of the share of the sum of squares within clusters. Real clusters "
        "rise above the Gaussian references, but so can one cloud of another shape.",
        "valley": "How far the items thin out between neighbouring clusters. One cloud of any "
        "shape seldom rises above the flat references.",
    }
    plots = [
        Plot(partial(stability_by_k, result, measure), caption, HALF)
        for measure, caption in captions.items()
        if measure in result.k.columns
    ]
    table = shown(
        result.k,
        "k.tsv",
        k="k",
        jaccard="Mean Jaccard",
        jaccard_se="Monte Carlo error",
        reference_jaccard="Reference Jaccard",
        pac="PAC",
        reference_pac="Reference PAC",
        agreement="Agreement with classes",
    )
    text = "PAC is the share of pairs that are together in between 10% and 90% of replicates."
    return Section("How many clusters?", text, [*plots, table])


def _clusters(result: Stability) -> Section:
    from wideboot.plot.flat import consensus

    k = result.shown_k
    caption = "Dark blocks on a white ground are clusters that come back."
    clusters = shown(
        result.clusters.filter(k=k),
        "clusters.tsv",
        cluster="Cluster",
        size="Size",
        jaccard="Jaccard",
        jaccard_se="Monte Carlo error",
        dissolved="Dissolved",
        recovered="Recovered",
    )
    doubtful = shown(
        result.items.filter(k=k).sort("confidence", maintain_order=True),
        "items.tsv",
        10,
        item="Least certain items",
        cluster="Cluster",
        confidence="Confidence",
        confidence_se="Monte Carlo error",
    )
    return Section(
        f"The clusters at k = {k}",
        "A cluster is dissolved in a replicate if its Jaccard is at most 0.5, and recovered if "
        "it is above 0.75. Confidence is how often an item, when drawn, returns to its cluster.",
        [Plot(partial(consensus, result, k), caption, (6.4, 5.2)), clusters, doubtful],
    )


def _classes(result: Stability) -> list[Section]:
    if result.confusion is None:
        return []
    headings = {
        "class": "Class",
        "assigned": "In the cluster of",
        "count": "Items",
        "share": "Share",
        "boot_ci_lower": "Lower",
        "boot_ci_upper": "Upper",
    }
    can_occur = pl.col("assigned").is_not_null() | (pl.col("count") + pl.col("boot_se") > 0)
    cells = result.confusion.filter(can_occur, k=result.shown_k).with_columns(
        pl.col("assigned").fill_null("(no class)")
    )
    text = "Each replicate is reclustered, and each class matched to one cluster by overlap."
    return [Section("Against the known classes", text, [shown(cells, "confusion.tsv", **headings)])]
