"""`wideboot.stability`: do these k clusters come back, and is there more than one?"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wideboot.arrays import Floats
from wideboot.clustering.distances import Distance
from wideboot.clustering.flat import methods, reference, tables
from wideboot.clustering.flat.classes import described, path_of, read_classes
from wideboot.clustering.flat.confusion import confusion_tables
from wideboot.clustering.flat.imputation import completed
from wideboot.clustering.flat.matching import MAX_CLUSTERS
from wideboot.clustering.flat.methods import METHODS, Method
from wideboot.clustering.flat.pairs import DEFAULT_PAIR_ITEMS, tracked_items
from wideboot.clustering.flat.recurrence import Reclustering
from wideboot.clustering.flat.reference import DEFAULT_REFERENCES
from wideboot.clustering.flat.result import Stability
from wideboot.clustering.flat.spaces import POINT_DISTANCES
from wideboot.clustering.items import Items, check_magnitude, load_items
from wideboot.clustering.linkage import LINKAGES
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
    Spread,
    Strata,
    Subsample,
    restored_to_input,
    seed_from,
)
from wideboot.resampling.stream import root_key
from wideboot.results import Run

_DEFAULT_MAX_K = 8
_REFERENCE_RESAMPLES = 50  # for each; they draw the comparison, and the test does not use them
_MAX_REFERENCES = _MAX_STARTS = 10_000
_MAX_CLASSES = 100
_LEAST_ITEMS = 4


@one_blas_thread()
def stability(
    data: Any,
    *,
    method: Any = "kmeans",
    k: int | Iterable[int] | None = None,
    distance: Distance | None = None,
    linkage: str | None = None,
    n_starts: int = 10,
    cluster: str | None = None,
    layer: str | None = None,
    features: str | None = None,
    transform: str | None = None,
    most_variable: int | None = None,
    resample: str = "items",
    subsample: float | None = None,
    references: int = DEFAULT_REFERENCES,
    labels: Any = None,
    column: str | None = None,
    pair_items: int = DEFAULT_PAIR_ITEMS,
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    rng: Rng = None,
    replicates: StrPath | ArrayLike | None = None,
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
    executor: Any = None,
) -> Stability:
    """Cluster one axis of a matrix for each k, recluster resamples, and recommend a k.

    Parameters
    ----------
    data
        A path, an array, a frame or an AnnData object. `cluster`, `layer`, `features`, `transform`,
        `most_variable`, `distance` and `linkage` are as in `hclust`.
    method
        "kmeans", "pam" or "hclust"; an object with `fit_predict`, such as scikit-learn's; or a
        function from a row per item, and k, to labels.
    k
        One number of clusters, or several. The default is 2 to 8.
    distance
        By default "correlation" for PAM and hclust, and otherwise "euclidean".
    linkage
        Of the method "hclust"; by default "average".
    n_starts
        Of k-means, in each replicate.
    resample
        The "items" that are clustered, or the "features" that describe them.
    subsample
        Draw this share without replacement, as ConsensusClusterPlus draws 0.8.
    references
        Gaussian data sets without clusters to compare with, beside as many flat ones or 39 if that
        is more; 0 skips the recommendation.
    labels
        Known classes: a table of items and classes, a mapping, or one for each item. `column`
        chooses among a table's columns.
    pair_items
        With more items than this, consensus and PAC use a random sample of them.
    """
    check_choice("resample", resample, ("items", "features"))
    check_fraction("confidence_level", confidence_level)
    check_count("pair_items", pair_items, least=2)
    if references != 0:
        check_count("references, unless 0,", references, DEFAULT_REFERENCES, _MAX_REFERENCES)
    if subsample is not None and (labels is not None or replicates is not None):
        raise InputError("--subsample cannot be used with --labels or --replicates")
    if column is not None and labels is None:
        raise InputError("--column needs --labels")
    if linkage is not None and method != "hclust":
        raise InputError("--linkage needs --method hclust")
    linkage = linkage or "average"
    runtime, seed = Runtime.of(threads, memory, progress, executor), seed_from(rng)
    clusterer = _method(method, linkage, n_starts, seed)
    if distance is None:
        distance = "euclidean" if clusterer.needs_points else "correlation"
    preparation: dict[str, Any] = {
        "cluster": cluster,
        "layer": layer,
        "features": features,
        "transform": transform,
        "most_variable": most_variable,
    }
    items = load_items(data, **preparation)
    _check_items(items, clusterer, distance)
    names, of_items = items.names, resample == "items"
    ks = _ks(k, items.values, clusterer)
    classes = None if labels is None else read_classes(labels, names, column, "labels")
    if classes and len(classes.levels) > _MAX_CLASSES:
        raise InputError(f"labels are limited to {_MAX_CLASSES} classes, not {len(classes.levels)}")
    codes = None if classes is None else classes.codes
    n_units = len(names) if of_items else len(items.values)
    drawn, in_input = _replicates(items, of_items, subsample, replicates, n_resamples, seed)
    tracked = tracked_items(len(names), pair_items, seed)
    n_cells = 0 if classes is None else (len(classes.levels) + 1) ** 2
    kept = drawn.n_resamples * (len(ks) * (4 * len(tracked) + 16 * n_cells) + 16 * sum(ks))
    kept += 24 * len(ks) * len(tracked) ** 2
    runtime, for_flats = _within_memory(runtime, items, clusterer, of_items, kept)

    def analysis_of(values: Floats, scheme: Replicates) -> Reclustering:
        space = clusterer.space(values, names, distance)
        return Reclustering(space, clusterer, ks, scheme, of_items, tracked, seed)

    analysis = replace(analysis_of(items.values, drawn), classes=codes)
    observed = analysis.observed
    tally = analysis.tally(runtime, "Reclustering")
    found = ks if clusterer.takes_k else [int(observed.max()) + 1]
    verdict = None
    if references:
        few = _scheme(n_units, subsample, min(drawn.n_resamples, _REFERENCE_RESAMPLES), seed)
        floor = 0 if distance == "braycurtis" else -np.inf
        whole = items.values
        if np.isnan(whole).any():
            whole = np.maximum(completed(whole, seed), floor)
            analysis = analysis_of(whole, few)

        def of_reference(values: Floats) -> Reclustering:
            return analysis_of(np.maximum(values, floor), few)

        # A coarse split lumps clusters, which hides their valleys. But the user's own clusterer
        # gets only the ks that they gave.
        finer = _ks(None, items.values, clusterer) if isinstance(method, str) else []
        verdict = reference.Verdict(
            reference.against_gaussians(analysis, of_reference, whole, references, runtime),
            reference.against_flats(analysis, of_reference, whole, references, finer, for_flats),
        )
    by_k, confusion = (
        tables.k_table(found, tally, analysis.separation(), verdict, drawn.n_resamples),
        None,
    )
    if classes is not None and tally.confusion is not None:
        confusion, agreement = confusion_tables(
            classes, found, observed, tally.confusion, confidence_level
        )
        by_k = by_k.hstack(agreement)
    options = {
        "method": _name(method),
        "k": found,
        "distance": _name(distance),
        "linkage": linkage if method == "hclust" else None,
        "n_starts": n_starts if method == "kmeans" else None,
        **preparation,
        "resample": resample,
        "subsample": subsample,
        "references": references,
        "labels": described(labels),
        "column": column,
        "pair_items": pair_items,
        "n_resamples": drawn.n_resamples,
        "confidence_level": confidence_level,
        "rng": seed,
        "replicates": described(replicates),
    }
    record = items.record | {
        "resampled": items.record["clustered" if of_items else "resampled"],
        "items_without_label": None if classes is None else int((classes.codes < 0).sum()),
    }
    files = tuple(filter(None, map(path_of, (data, labels, replicates))))
    return Stability(
        Run(options, record, files),
        in_input,
        by_k,
        tables.cluster_table(found, observed, tally),
        tables.item_table(found, names, observed, tally),
        confusion,
        dict(zip(found, tally.consensus, strict=True)),
        [names[item] for item in tracked],
        verdict.recommended_k(found, tally.mean_jaccard) if verdict else None,
        verdict.p_value if verdict else None,
        verdict.gaussian.p_value if verdict else None,
        verdict.flat.p_value if verdict else None,
    )


def _name(choice: Any) -> str:
    return choice if isinstance(choice, str) else getattr(choice, "__name__", type(choice).__name__)


def _method(method: Any, linkage: str, n_starts: int, seed: int) -> Method:
    check_choice("linkage", linkage, LINKAGES)
    check_count("n_starts", n_starts, most=_MAX_STARTS)
    if not isinstance(method, str):
        return methods.Estimator(method, seed)
    check_choice("method", method, METHODS)
    if method == "kmeans":
        return methods.KMeans(n_starts, root_key(seed, "starts"))
    return methods.Medoids() if method == "pam" else methods.Hierarchical(linkage)


def _check_items(items: Items, method: Method, distance: Distance) -> None:
    n_features, n_items = items.values.shape
    if n_items < _LEAST_ITEMS:
        raise InputError(
            f"stability needs at least {_LEAST_ITEMS} items, but there are {n_items} "
            f"{items.record['clustered']}; is --cluster right?"
        )
    check_magnitude(items.values)
    if n_features < 3 and distance in ("correlation", "abscor", "spearman"):
        raise InputError(
            f"{n_features} features give no useful correlation; try --distance euclidean"
        )
    if not method.needs_points:
        return
    if distance not in POINT_DISTANCES:
        raise InputError(
            f"this method needs one of the distances {', '.join(POINT_DISTANCES)}; "
            f"for {_name(distance)}, use --method pam or hclust"
        )
    if isinstance(method, methods.KMeans) and (n_missing := int(np.isnan(items.values).sum())):
        raise InputError(
            f"k-means cannot use missing values, and there are {n_missing:,}; "
            "--method pam and hclust can"
        )


def _ks(k: int | Iterable[int] | None, values: Floats, method: Method) -> list[int]:
    n_items, n_distinct = values.shape[1], len({item.tobytes() for item in values.T + 0.0})
    if n_distinct == 1:
        raise InputError(f"all {n_items:,} items have the same values")
    if not method.takes_k:
        if k is not None:
            raise InputError("this clusterer chooses its own number of clusters; leave out k")
        return [2]  # only the fewest items that are worth clustering
    if k is None:
        return list(range(2, min(_DEFAULT_MAX_K, n_items // 2, n_distinct) + 1))
    ks = set()
    for each in k if isinstance(k, Iterable) and not isinstance(k, str) else [k]:
        check_count("k", each, most=MAX_CLUSTERS)
        if each >= n_items:
            raise InputError(f"k must be below the number of items, {n_items:,}; got {each}")
        if each > n_distinct:
            raise InputError(f"k = {each} is above the {n_distinct:,} items that differ")
        ks.add(int(each))
    if not ks - {1}:
        raise InputError("give a k of at least 2; a single cluster is always considered")
    return sorted(ks - {1})


def _scheme(n_units: int, subsample: float | None, n_resamples: int, seed: int) -> Replicates:
    if subsample is None:
        return Multinomial(Strata.single(n_units), n_resamples, seed)
    check_fraction("subsample", subsample)
    size = int(subsample * n_units + 1e-9)
    if size < 2:
        raise InputError(f"--subsample {subsample:g} draws fewer than 2 of {n_units:,}")
    return Subsample(Strata.single(n_units), n_resamples, seed, sizes=np.array([size]))


def _replicates(
    items: Items,
    of_items: bool,
    subsample: float | None,
    given: StrPath | ArrayLike | None,
    n_resamples: int | None,
    seed: int,
) -> tuple[Replicates, Replicates]:
    """The counts of what is resampled, and the same in the input's order."""
    kept, n_input = items.observations, items.n_input_observations
    if of_items:
        kept, n_input = np.arange(len(items.names)), len(items.names)
    if given is not None:
        in_input = Given(given, n_input, n_resamples)
        return Spread(in_input, kept), in_input
    n_resamples = DEFAULT_RESAMPLES if n_resamples is None else n_resamples
    drawn = _scheme(len(kept), subsample, n_resamples, seed)
    return drawn, restored_to_input(drawn, kept, n_input)


def _within_memory(
    runtime: Runtime, items: Items, method: Method, of_items: bool, summaries: int
) -> tuple[Runtime, Runtime]:
    """As many threads as have room for a copy of the layout; and for a whole reference each."""
    n_items = len(items.names)
    layout = items.values.nbytes if method.needs_points else 8 * n_items**2
    shared, per_thread = summaries + 3 * layout, (2 if of_items else 3) * layout
    runtime = runtime.fitted(shared, per_thread, f"reclustering {n_items:,} items by this method")
    n_references = (runtime.memory - shared) // (3 * (layout + items.values.nbytes))
    return runtime, replace(runtime, threads=min(runtime.threads, max(n_references, 1)))
