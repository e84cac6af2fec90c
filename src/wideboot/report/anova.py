"""The words and the page for an `anova` result."""

from functools import partial

import polars as pl

from wideboot.clustering.profiles.result import AnovaResult
from wideboot.errors import some_of
from wideboot.report.page import HALF, Page, Plot, Section, Table
from wideboot.report.wording import TRANSFORMS, counted, matrix_oddities

_CLUSTERS_PER_PLOT = 4
_MAX_PLOTTED = 12
_FEW_DEGREES = 4  # with fewer, a gene's residuals take too few values to stand for its errors
_TAIL_REPLICATES = 2  # beyond each end of the filter's interval, for that end to mean anything


def _level(share: float) -> str:
    return f"{100 * share:g}%"


def _is_clustered(result: AnovaResult) -> bool:
    options = result.run.options
    return (
        _has_templates(result) or bool(options["k"]) or options["method"] not in ("hclust", "pam")
    )


def _has_templates(result: AnovaResult) -> bool:
    return "templates" in result.run.options or "template_genes" in result.run.options


def sentences(result: AnovaResult) -> list[str]:
    options, data, found = result.run.options, result.run.data, result.headline()
    by_chance = found["genes"] * (1 - options["filter_level"] ** (len(result.levels) - 1))
    lines = [
        f"Compared {counted(len(result.levels) - 1, 'level')} of {options['contrast']} with "
        f"level {options['baseline']} for {counted(found['genes'], 'gene')} in {data['columns']:,} "
        f"samples ({counted(data['degrees_of_freedom'], 'residual degree')} of freedom).",
        f"Selected {counted(found['selected'], 'gene')} with a {_level(options['filter_level'])} "
        f"interval that excludes 0; chance alone gives up to about {by_chance:,.0f}.",
    ]
    often = (
        f"in at least {_level(options['stable_level'])} of "
        f"{counted(options['n_resamples'], 'replicate')}"
    )
    if _is_clustered(result):
        noun = "template" if _has_templates(result) else "cluster"
        lines.append(
            f"Assigned {found['clustered']:,} of them to {counted(len(result.clusters), noun)}. "
            f"Stable, with the same {noun} {often}: {found['stable']:,}."
        )
    else:
        lines.append(f"Stable, selected again {often}: {found['stable']:,}.")
    return lines + _transformation(result) + _cautions(result)


def _transformation(result: AnovaResult) -> list[str]:
    formula = TRANSFORMS.get(result.run.options["transform"])
    return [f"Values were taken as {formula}."] if formula else []


def _cautions(result: AnovaResult) -> list[str]:
    options, data = result.run.options, result.run.data
    lines = [
        f"No profile for {counted(number, 'gene')}: {reason.removeprefix('with ')}."
        for reason, number in data["genes_without_profile"].items()
        if number
    ]
    if data["missing_values"]:
        lines.append(f"Left out {counted(data['missing_values'], 'missing value')}, gene by gene.")
    if data["empty_samples"]:
        lines.append(f"These samples have no values: {some_of(data['empty_samples'])}.")
    if data["ignored_columns"]:
        lines.append(f"Ignored, as not in the design: {some_of(data['ignored_columns'])}.")
    lines += matrix_oddities({**data, "ignored_columns": ()})
    if options["residuals"] == "pooled":
        lines.append("Pooled residuals make the noisier genes' intervals too narrow.")
    elif data["degrees_of_freedom"] < _FEW_DEGREES or data["genes_with_endless_intervals"]:
        lines.append(
            "Some genes have too few distinct residuals for reliable intervals, and "
            f"{data['genes_with_endless_intervals']:,} have endless ones; see --residuals pooled."
        )
    if options["n_resamples"] * (1 - options["filter_level"]) / 2 < _TAIL_REPLICATES:
        lines.append("So few replicates make the filter too lenient; raise -B.")
    return lines


def page(result: AnovaResult) -> Page:
    return Page(
        "Which gene contrasts and profiles survive the noise?",
        [_profiles(result), _genes(result), _diagnostics(result)],
        _methods(result),
        [
            "Kerr MK, Churchill GA (2001). Bootstrapping cluster analysis: assessing the "
            "reliability of conclusions from microarray experiments. PNAS 98:8961-8965."
        ],
    )


def _profiles(result: AnovaResult) -> Section:
    from wideboot.plot.profiles import gene_profiles

    names = result.clusters.filter(pl.col("size") > 0)["cluster"].head(_MAX_PLOTTED).to_list()
    caption = "Stable genes are blue and the others grey; large clusters show an even sample."
    if _is_clustered(result):
        caption += f" Orange is the {'template' if _has_templates(result) else 'mean profile'}."
    plots = [
        Plot(partial(gene_profiles, result, names[start : start + _CLUSTERS_PER_PLOT]), caption)
        for start in range(0, len(names), _CLUSTERS_PER_PLOT)
    ]
    table = result.clusters.rename(lambda name: name.replace("_", " ").capitalize())
    text = "A gene's profile is its difference from the baseline at each level."
    if not _is_clustered(result):
        text += " Give templates, or -k, to sort the selected genes by the shape of their profiles."
    return Section("Profiles", text, [*plots, Table(table, "clusters.tsv")])


def _genes(result: AnovaResult) -> Section:
    ranked = (
        result.items.with_columns(largest=abs(result.profiles).max(axis=1))
        .drop_nulls("cluster")
        .sort("reappearance", "largest", descending=True, maintain_order=True)
    )
    headings = {
        "item": "Gene",
        "cluster": "Cluster",
        "largest": "Largest absolute difference",
        "residual_sd": "Residual SD",
        "reappearance": "Reappearance",
        "reappearance_se": "Monte Carlo error",
    }
    return Section(
        "The most stable genes",
        "Reappearance is the share of replicates in which a gene passes the filter and joins the "
        "same cluster. It measures how well the data fix that answer, not whether it is true.",
        [Table(ranked.select(*headings).rename(headings), "items.tsv", limit=15)],
    )


def _diagnostics(result: AnovaResult) -> Section:
    from wideboot.plot import profiles as plots

    captions = {
        plots.profile_stability: "The number of stable genes at any threshold.",
        plots.residuals_by_fit: "A funnel or a curve suggests another transformation.",
        plots.residual_spread: "If the curves differ, genes do not share one variance.",
        plots.residual_quantiles: "The bootstrap does not need normal errors. Tails that are heavy "
        "only in pooled units come from unequal variances.",
    }
    return Section(
        "Stability and residuals",
        "The bootstrap assumes that a gene's errors are independent and alike in all samples.",
        [Plot(partial(draw, result), caption, HALF) for draw, caption in captions.items()],
    )


def _methods(result: AnovaResult) -> str:
    options = result.run.options
    drawn = {
        "gene": "from each gene's own residuals, with the same draw for all genes; intervals are "
        "studentized",
        "pooled": "from the residuals of all genes; intervals are percentile intervals",
    }
    text = (
        f"{'After subtracting the mean of each sample, a' if options['centre'] else 'A'} linear "
        f"model in {', '.join([*options['terms'], *options['covariates']])} was fitted to each "
        f"gene. The errors of {options['n_resamples']:,} bootstrap replicates (seed "
        f"{options['rng']}) were drawn, after correction for leverage, "
        f"{drawn[options['residuals']]}. "
        f"Genes were selected if a {_level(options['filter_level'])} interval excluded 0. "
    )
    if _has_templates(result):
        text += (
            "Each was assigned to the template that its profile correlated with best, if above "
            f"{options['min_correlation']:g}. "
        )
    elif _is_clustered(result):
        method = "PAM" if options["method"] == "pam" else f"{options['linkage']} linkage"
        how = f"{method} on {options['distance']} distance"
        text += (
            f"Their profiles were clustered by {how if options['k'] else options['method']}, "
            "and each replicate's clusters were matched to the observed ones by largest overlap. "
        )
    text += (
        "After Kerr and Churchill (2001), a gene is stable if its result recurred in at least "
        f"{_level(options['stable_level'])} of replicates, with intervals of the observed width."
    )
    return " ".join([*_transformation(result), text])
