"""`wideboot.anova`: which gene contrasts and profile clusters survive the noise?"""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.clustering.linkage import LINKAGES
from wideboot.clustering.profiles import groupings
from wideboot.clustering.profiles.groupings import (
    DISTANCES,
    NONE,
    Clusterer,
    Reclustering,
    Templates,
)
from wideboot.clustering.profiles.measurements import read_measurements, sample_levels, varying
from wideboot.clustering.profiles.model import build, columns_of, is_within
from wideboot.clustering.profiles.recurrence import Filter, Recurrence
from wideboot.clustering.profiles.result import AnovaResult, Residuals
from wideboot.clustering.profiles.tables import Clusters, cluster_table, contrast_table, item_table
from wideboot.clustering.transforms import transformed
from wideboot.errors import InputError, check_choice, check_count, check_fraction
from wideboot.execution import Runtime
from wideboot.formats.design import read_design
from wideboot.formats.matrix import Matrix
from wideboot.inference import engine
from wideboot.inference.contrasts import Contrasts
from wideboot.inference.least_squares import Fit
from wideboot.inference.residual_schemes import Pooled, Rows, Scheme
from wideboot.resampling import DEFAULT_RESAMPLES, Rng, seed_from
from wideboot.resampling.schemes import MAX_RESAMPLES
from wideboot.results import Run

_LARGEST_LOG = 100  # no instrument's logarithms come near this
_METHODS = {"gene": "studentized", "pooled": "percentile"}  # for each source of residuals
_CLUSTERERS = {"hclust": groupings.hierarchical, "pam": groupings.around_medoids}


def anova(
    data: Any,
    design: Any,
    *,
    contrast: str,
    terms: Sequence[str] = (),
    covariates: Sequence[str] = (),
    baseline: object = None,
    layer: str | None = None,
    transform: str | None = None,
    residuals: str = "gene",
    centre: bool = True,
    filter_level: float = 0.99,
    templates: Any = None,
    template_genes: Any = None,
    min_correlation: float = 0.9,
    k: int | None = None,
    method: str | Clusterer = "hclust",
    distance: str = "correlation",
    linkage: str = "average",
    stable_level: float = 0.95,
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    rng: Rng = None,
    replicates: None = None,
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
    executor: Any = None,
) -> AnovaResult:
    """Fit one linear model to every gene, and bootstrap its residuals.

    Parameters
    ----------
    data
        Log measurements: a file with a column for each sample, or an array, frame or AnnData.
    design
        A file, frame or mapping of columns. Its first column names the samples.
    contrast
        The factor whose levels are compared with `baseline` (default: the first).
    terms
        The model's factors; "a:b" crosses two. `covariates` are its numeric columns.
    layer
        One of AnnData's layers, or "raw", in place of X.
    transform
        "log2" or "logcpm", if the data are not logarithms yet; "none" if they only look raw.
    residuals
        Draw errors from each "gene"'s own residuals, or from all of them "pooled".
    centre
        Subtract each sample's mean over genes first.
    filter_level
        A gene is selected if an interval at this level excludes 0.
    templates
        Profiles to assign genes to: a matrix with a column for each level, or a mapping.
    template_genes
        Or the genes whose mean profile is each template: a table or a mapping.
    min_correlation
        With its template, for a gene to be assigned.
    k
        Or recluster each replicate into so many clusters, by `method`, `distance` and `linkage`.
    method
        "hclust" or "pam"; or, without `k`, a function from genes x levels to labels.
    stable_level
        A gene is stable if this share of replicates repeats its cluster.
    """
    check_choice("residuals", residuals, _METHODS)
    check_fraction("confidence_level", confidence_level)
    check_fraction("filter_level", filter_level)
    check_fraction("min_correlation", min_correlation, inclusive=True)
    check_fraction("stable_level", stable_level, inclusive=True)
    n_resamples = DEFAULT_RESAMPLES if n_resamples is None else n_resamples
    check_count("n_resamples", n_resamples, most=MAX_RESAMPLES)
    if replicates is not None:
        raise InputError("anova resamples residuals, so it cannot use counts given as replicates")
    clusterer = _clusterer(k, method, distance, linkage)
    if sum(way is not None for way in (templates, template_genes, clusterer)) > 1:
        raise InputError("choose one of --templates, --template-genes and -k")
    runtime, seed = Runtime.of(threads, memory, progress, executor), seed_from(rng)
    covariates = _listed(covariates)
    terms = [term for term in _listed(terms) if not is_within(term, contrast)] + [contrast]
    if both := set(terms) & set(covariates):
        raise InputError(f"{min(both)!r} cannot be both a factor and a covariate")

    table = read_design(design, [*columns_of(terms), *covariates])
    model = build(table, terms, covariates, contrast, baseline)
    if (k or 0) > len(model.levels) == 2 and distance == "correlation":
        raise InputError(
            f"with two levels, profiles only rise or fall, so correlation cannot make {k} "
            "clusters; use -k 2 or --distance euclidean"
        )
    matrix = read_measurements(data, table, layer)
    matrix = replace(matrix, values=_as_logarithms(matrix, transform))
    values = _prepared(matrix, centre)
    fit = Fit(model.matrix, values, model.contrasts)
    fitted = fit.degrees_of_freedom > 0
    whole = fitted & ~np.isnan(fit.estimates).any(axis=0)
    if not whole.any():
        raise InputError(f"{matrix.source}: no gene has enough values to estimate every contrast")
    shapes: Templates = groupings.AnyShape()
    if templates is not None:
        shapes = groupings.GivenTemplates(templates, model.levels, min_correlation)
    elif template_genes is not None:
        shapes = groupings.GeneTemplates(template_genes, matrix.row_names, whole, min_correlation)

    n_varying = int(fit.present.any(axis=1).sum())
    lost_to_centring = n_varying / (n_varying - 1) if centre else 1.0  # of the residuals' variance
    scheme: Scheme
    if residuals == "gene":
        scheme = Rows(fit, seed, n_resamples)
    else:
        scheme = Pooled(fit, seed, common_variance=True, inflation=math.sqrt(lost_to_centring))
    request = engine.Request(_METHODS[residuals], (confidence_level, filter_level))
    summary = engine.run(Contrasts(scheme, n_resamples), request, runtime)

    estimates, profiles = fit.estimates.T, model.profiles(fit.estimates.T)
    screen = Filter(summary.low[1].T - estimates, summary.high[1].T - estimates)
    selected = screen.passes(estimates)
    genes = np.flatnonzero(selected & whole)
    if clusterer is not None:
        runtime = _for_reclustering(runtime, len(genes), k, serial=callable(method) and not threads)
    recurrence = Recurrence(scheme, model, screen, n_resamples, runtime)
    clusters = _clusters(
        shapes if clusterer is None else Reclustering(clusterer), profiles, genes, recurrence
    )
    items = item_table(matrix.row_names, fit, selected, clusters, stable_level, n_resamples)

    sources = {
        "data": data,
        "design": design,
        "templates": templates,
        "template_genes": template_genes,
    }
    files = {
        name: Path(path) for name, path in sources.items() if isinstance(path, str | os.PathLike)
    }
    options = {
        name: str(files.get(name, "in memory"))
        for name, source in sources.items()
        if source is not None
    } | {
        "layer": layer,
        "transform": transform,
        "terms": terms,
        "covariates": covariates,
        "contrast": contrast,
        "baseline": model.levels[model.baseline],
        "residuals": residuals,
        "centre": centre,
        "filter_level": filter_level,
        "min_correlation": min_correlation,
        "k": k,
        "method": method if isinstance(method, str) else "a Python function",
        "distance": distance,
        "linkage": linkage,
        "stable_level": stable_level,
        "n_resamples": n_resamples,
        "confidence_level": confidence_level,
        "rng": seed,
    }
    record = matrix.record() | {
        "levels": dict(model.term_levels),
        "range": [float(np.nanmin(matrix.values)), float(np.nanmax(matrix.values))],
        "empty_samples": np.array(table.names)[~fit.present.any(axis=0)].tolist(),
        "degrees_of_freedom": fit.complete.degrees_of_freedom,
        "genes_without_profile": {
            "constant or empty": len(values) - n_varying,
            "with too many missing values": n_varying - int(whole.sum()),
        },
        "genes_with_endless_intervals": int(
            np.isinf(summary.high[1] - summary.low[1]).any(0).sum()
        ),
    }
    pooled = np.average(fit.variances[fitted], weights=fit.degrees_of_freedom[fitted])
    return AnovaResult(
        Run(options, record, tuple(files.values())),
        None,
        contrast_table(items["item"], model, summary),
        items,
        cluster_table(clusters, stable_level),
        model.levels,
        profiles,
        clusters.centres,
        Residuals.of(fit, values),
        float(pooled * lost_to_centring),
    )


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _clusterer(
    k: int | None, method: str | Clusterer, distance: str, linkage: str
) -> Clusterer | None:
    if callable(method):
        if k is not None:
            raise InputError("a function given as method chooses its own clusters; leave out k")
        return method
    check_choice("method", method, _CLUSTERERS)
    check_choice("distance", distance, DISTANCES)
    check_choice("linkage", linkage, LINKAGES)
    if k is None:
        return None
    check_count("k", k, least=2)
    return partial(_CLUSTERERS[method], k=k, distance=distance, linkage=linkage)


def _as_logarithms(matrix: Matrix, transform: str | None) -> Floats:
    values = matrix.values
    if transform is None and (values > _LARGEST_LOG).any() and not (values < 0).any():
        raise InputError(
            f"{matrix.source}: values reach {np.nanmax(values):,.0f}, so they look like raw counts "
            "or intensities; choose --transform logcpm, log2 or none"
        )
    return transformed(values, transform or "none", matrix)


def _prepared(matrix: Matrix, centre: bool) -> Floats:
    """The values to fit. Constant genes become missing, so that they change no other gene."""
    kept = varying(matrix.values)
    if centre and kept.sum() < 2:
        raise InputError(f"{matrix.source}: centring needs two genes that vary; try --no-centre")
    values = np.where(kept[:, None], matrix.values, np.nan)
    return values - sample_levels(values[kept]) if centre else values


def _for_reclustering(runtime: Runtime, n_genes: int, k: int | None, serial: bool) -> Runtime:
    """As many threads as have room for distances; one for a function that may keep state."""
    if n_genes < (k or 2):
        raise InputError(
            f"{n_genes:,} genes pass the filter, too few for {k or 2} clusters; "
            "lower -k or --filter-level"
        )
    runtime = runtime.fitted(0, 12 * n_genes**2 if k else 0, f"clustering {n_genes:,} genes")
    return replace(runtime, threads=1) if serial else runtime


def _clusters(
    grouping: Templates | Reclustering, profiles: Floats, genes: Integers, recurrence: Recurrence
) -> Clusters:
    """Cluster these genes, and count how often each returns."""
    labels = np.full(len(profiles), NONE)
    if isinstance(grouping, Templates):
        shapes = grouping.shapes(profiles[grouping.anchors])
        labels[genes] = grouping.assign(profiles[genes], shapes)
        return Clusters(grouping.names, shapes, labels, recurrence.of_templates(grouping, labels))
    labels[genes] = grouping.assign(profiles[genes])
    numbers = np.arange(labels.max() + 1)
    means = groupings.mean_profiles(profiles[genes], labels[genes] == numbers[:, None])
    names = [str(number + 1) for number in numbers]
    return Clusters(names, means, labels, recurrence.of_clusters(grouping, labels))
