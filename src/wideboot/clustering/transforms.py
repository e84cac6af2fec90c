"""Logarithms of a matrix of counts or intensities, dense or sparse."""

import math
from typing import Any

import numpy as np

from wideboot.arrays import Floats
from wideboot.errors import InputError, check_choice, some_of
from wideboot.formats.matrix import Matrix, is_sparse, stored

TRANSFORMS = ("none", "log2", "logcpm")


def transformed(by_feature: Floats, transform: str | None, matrix: Matrix) -> Floats:
    """`by_feature` is the values of `matrix`, or their transpose. Raw counts must choose."""
    if transform is None and _looks_like_counts(by_feature):
        raise InputError(
            f"{matrix.source}: these look like raw counts, whose largest values would decide every "
            "distance; choose --transform logcpm, log2 or none"
        )
    if transform is None:
        return by_feature
    check_choice("transform", transform, TRANSFORMS)
    if transform == "none":
        return by_feature
    if (stored(matrix.values) < 0).any():
        row, column = (places[0] for places in (matrix.values < 0).nonzero())
        raise InputError(
            f"{matrix.source}: row {matrix.row_names[row]!r}, column "
            f"{matrix.column_names[column]!r} is negative, so {transform} cannot apply; "
            "are the values logarithms already?"
        )
    if transform == "logcpm":
        depths = by_feature.sum(axis=0) if is_sparse(by_feature) else np.nansum(by_feature, axis=0)
        if not depths.all():
            samples = matrix.column_names if by_feature is matrix.values else matrix.row_names
            empty = some_of(samples[sample] for sample in np.flatnonzero(depths == 0))
            raise InputError(f"{matrix.source}: sample {empty} has no counts")
        by_feature = by_feature * (1e6 / depths)
    return _log2_plus_one(by_feature)


def _looks_like_counts(values: Floats) -> bool:
    """Never negative, with a long upper tail. Estimated counts are not whole, but are as skewed."""
    present = stored(values)
    if not present.size or not np.fmin.reduce(present, axis=None) >= 0:
        return False
    n_unstored = math.prod(values.shape) - present.size
    zeros = np.zeros(min(n_unstored, present.size + 1))  # more would not move the median
    present = np.concatenate([present[~np.isnan(present)], zeros])
    top, middle = present.max(), np.median(present)
    if np.array_equal(present, np.round(present)):
        return bool(top >= 50 and top > 4 * middle)
    return bool(top >= 1000 and top > 100 * middle)


def _log2_plus_one(values: Any) -> Floats:
    if not is_sparse(values):
        return np.log2(values + 1)
    logged = values.tocsr(copy=True)
    logged.data = np.log2(logged.data + 1)
    return logged
