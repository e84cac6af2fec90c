"""From a matrix to the items to cluster: transform it, keep the variable features, orient it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.clustering.transforms import transformed
from wideboot.errors import InputError, check_choice, check_count, some_of
from wideboot.formats.annotated import is_annotated
from wideboot.formats.matrix import dense, is_sparse, read_matrix, repeated

AXES = ("columns", "rows")
_MAX_VALUE = 1e100


@dataclass(frozen=True, eq=False)
class Items:
    values: Floats  # [observation, item]
    names: tuple[str, ...]
    observations: Integers  # the positions of those kept, in the input
    n_input_observations: int
    path: Path | None
    record: dict[str, Any]  # what was read and done


def load_items(
    source: Any,
    *,
    cluster: str | None = None,
    layer: str | None = None,
    features: str | None = None,
    transform: str | None = None,
    most_variable: int | None = None,
) -> Items:
    """`cluster` is the axis of the items, and `features` that of the genes.

    They default to the columns and the rows; for AnnData, the reverse. A sparse matrix stays
    sparse until its genes have been chosen.
    """
    is_stated = features is not None or is_annotated(source)
    usual_samples, usual_genes = AXES[::-1] if is_annotated(source) else AXES
    cluster, features = cluster or usual_samples, features or usual_genes
    check_choice("cluster", cluster, AXES)
    check_choice("features", features, AXES)
    matrix = read_matrix(source, layer=layer, keep_sparse=True)
    by_feature = matrix.values if features == "rows" else matrix.values.T
    n_features, n_samples = by_feature.shape
    needs_features = transform == "logcpm" or (most_variable or 0) >= n_features
    if needs_features and not is_stated and n_samples > 2 * n_features:
        raise InputError(
            f"{matrix.source}: with {n_features:,} rows and {n_samples:,} columns, "
            "say where the genes are: --features rows or --features columns"
        )

    by_feature = transformed(by_feature, transform, matrix)
    kept = _most_variable(by_feature, most_variable)
    by_feature = dense(by_feature[kept])
    names = matrix.column_names if cluster == "columns" else matrix.row_names
    if cluster == features:
        names = _distinct(names)
    if twice := repeated(names):
        raise InputError(f"{matrix.source}: more than one item is named {some_of(twice)}")
    observations, n_input = kept, n_features
    if cluster == features:
        values, names = by_feature.T, tuple(names[feature] for feature in kept)
        observations, n_input = np.arange(n_samples), n_samples
    else:
        values = by_feature
    record = {
        **matrix.record(),
        "clustered": cluster,
        "resampled": AXES[1 - AXES.index(cluster)],
        "features": features,
        "features_kept": len(kept),
        "items": len(names),
        "observations": len(observations),
    }
    return Items(values, names, observations, n_input, matrix.path, record)


def check_magnitude(values: Floats) -> None:
    """Refuse values whose squares could not be summed."""
    if np.fmax.reduce(abs(values), axis=None) > _MAX_VALUE:
        raise InputError(f"values are limited to ±{_MAX_VALUE:g}; rescale them")


def _distinct(genes: tuple[str, ...]) -> tuple[str, ...]:
    """Genes often share a name, so later ones are numbered, as in "TP53 (2)"."""
    seen: Counter[str] = Counter()
    names = []
    for name in genes:
        seen[name] += 1
        names.append(name if seen[name] == 1 and name else f"{name} ({seen[name]})".strip())
    return tuple(names)


def _most_variable(by_feature: Floats, n_kept: int | None) -> Integers:
    """The features of largest variance, in the input's order."""
    if n_kept is None:
        return np.arange(by_feature.shape[0])
    check_count("most_variable", n_kept, least=2)
    return np.sort(np.argsort(-_variances(by_feature), kind="stable")[:n_kept])


def _variances(by_feature: Floats) -> Floats:
    if is_sparse(by_feature):  # so nothing is missing
        n_samples = by_feature.shape[1]
        squares = (by_feature**2).sum(axis=1) - by_feature.sum(axis=1) ** 2 / n_samples
        return squares / max(n_samples - 1, 1)
    n_present = np.maximum((~np.isnan(by_feature)).sum(axis=1), 1)
    deviations = by_feature - (np.nansum(by_feature, axis=1) / n_present)[:, None]
    return np.nansum(deviations**2, axis=1) / np.maximum(n_present - 1, 1)
