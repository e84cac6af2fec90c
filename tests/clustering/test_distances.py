import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import chebyshev, pdist, squareform

import wideboot
from wideboot import InputError
from wideboot.clustering.distances import DISTANCES, matrix_distances
from wideboot.clustering.items import load_items


def plain_distances(values, distance):
    """By pandas and SciPy, pair by pair over the shared rows."""
    if distance in ("correlation", "abscor", "spearman"):
        r = pd.DataFrame(values).corr("spearman" if distance == "spearman" else "pearson")
        return squareform(1 - (r.abs() if distance == "abscor" else r), checks=False)

    def between(u, v):
        shared = ~np.isnan(u + v)
        metric = {"uncentered": "cosine", "manhattan": "cityblock"}.get(distance, distance)
        power = {"euclidean": 0.5, "manhattan": 1}.get(distance, 0)
        return pdist([u[shared], v[shared]], metric)[0] / shared.mean() ** power

    return pdist(values.T, between)


def measure(values, distance):
    return matrix_distances(values, [f"item{i}" for i in range(values.shape[1])], distance)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("gap_share", [0, 0.002, 0.15])
@pytest.mark.parametrize("shape", [(30, 3), (200, 9), (40, 33), (150, 67), (90, 46)])
def test_weights_equal_repeated_rows(distance, gap_share, shape):
    rng = np.random.default_rng(shape)
    values = rng.gamma(2, size=shape).round(1)  # with ties and zeros
    values[rng.random(shape) < gap_share] = np.nan
    counts = rng.poisson([[1], [3]], (2, len(values)))
    found = measure(values, distance).under(counts)
    for weights, row in zip(counts, found, strict=True):
        expected = plain_distances(np.repeat(values, weights, axis=0), distance)
        np.testing.assert_allclose(row, expected, rtol=1e-11, atol=1e-12)


@given(st.integers(0, 99), st.sampled_from([1e-200, 1, 1e200]), st.sampled_from([0, 1e6]))
def test_correlation_ignores_scale_and_offset(seed, scale, offset):
    values = np.random.default_rng(seed).normal(size=(20, 5))
    found = measure((values + offset) * scale, "correlation").observed("abcde")
    np.testing.assert_allclose(found, pdist(values.T, "correlation"), atol=1e-8)


def test_an_undrawn_outlier_costs_no_accuracy():
    values = np.random.default_rng(0).normal(size=(20, 4))
    values[0] = 1e12
    found = measure(values, "correlation").under(np.array([[0] + [1] * 19]))[0]
    np.testing.assert_allclose(found, pdist(values[1:].T, "correlation"), atol=1e-13)


@pytest.mark.parametrize("distance", ["correlation", "spearman"])
def test_an_item_constant_in_a_replicate_has_no_distance(distance):
    values = np.array([[0.1, 1, 2], [0.1, 2, 1], [0.7, 4, 4], [0.9, 3, 9], [0.8, 1, 1]])
    found = measure(values, distance).under(np.array([[3, 7, 0, 0, 0]]))[0]
    assert np.isnan(found).tolist() == [True, True, False]


@pytest.mark.parametrize("function", [chebyshev, lambda items: pdist(items, "chebyshev")])
def test_a_function_sees_the_repeated_rows(function):
    values, counts = np.random.default_rng(0).normal(size=(6, 4)), np.array([[2, 0, 0, 1, 0, 3]])
    expected = pdist(values[counts[0] > 0].T, "chebyshev")
    np.testing.assert_array_equal(measure(values, function).under(counts)[0], expected)


@pytest.mark.parametrize(
    ("column", "distance", "message"),
    [
        ([2, 2, 2, np.nan], "correlation", "'item1': it is constant"),
        ([0, 0, 0, 0], "uncentered", "'item1': it is all zeros"),
        ([1, -1, 0, 0], "braycurtis", "'item1': it has negative"),
        ([np.nan] * 4, "euclidean", "'item1': every value is missing"),
        ([np.nan, np.nan, 1, 2], "manhattan", "between 'b' and 'c' is undefined: they share no"),
    ],
)
def test_an_unusable_item_is_named(column, distance, message):
    values = np.array([[1, 2, 3, 5], column, [4, 1, np.nan, np.nan]], float).T
    with pytest.raises(InputError, match=message):
        measure(values, distance).observed("abc")


def test_raw_counts_need_a_stated_transform():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(3, 2, (200, 1)), (200, 6))
    with pytest.raises(InputError, match="raw counts"):
        load_items(counts)
    np.testing.assert_array_equal(load_items(counts, transform="none").values, counts)
    assert load_items(rng.integers(0, 3, (200, 6))).values.shape == (200, 6)  # genotypes


def test_the_transform_comes_before_the_choice_of_genes():
    rng = np.random.default_rng(1)
    counts = rng.poisson(rng.lognormal(3, 2, (50, 1)), (50, 6))
    logged = np.log2(1e6 * counts / counts.sum(axis=0) + 1)
    kept = np.sort(logged.var(axis=1).argsort()[-10:])
    options = {"transform": "logcpm", "most_variable": 10}
    np.testing.assert_allclose(load_items(counts, **options).values, logged[kept])
    genes = load_items(counts.T, features="columns", **options)
    np.testing.assert_allclose(genes.values, logged[kept].T)
    assert genes.names == tuple(map(str, kept))
    with pytest.raises(InputError, match="say where the genes are"):
        load_items(counts.T, **options)


@pytest.mark.parametrize(
    ("scale", "distance", "message"),
    [
        (1e153, "manhattan", "rescale"),
        (1e153, "euclidean", "rescale"),
        (1, lambda first, second: "far", "must give numbers"),
        (1, lambda items: {"far"}, "must give numbers"),
    ],
)
def test_distances_that_no_linkage_can_use_are_refused(scale, distance, message):
    values = scale * np.random.default_rng(0).normal(size=(6, 30))
    with pytest.raises(InputError, match=message):
        wideboot.hclust(values, distance=distance, linkage="ward.D2", n_resamples=5, rng=0)
