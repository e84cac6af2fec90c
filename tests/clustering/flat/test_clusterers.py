from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from wideboot.clustering.flat import pairs
from wideboot.clustering.flat.kmeans import kmeans
from wideboot.clustering.flat.pam import nearest_medoid, pam
from wideboot.resampling.stream import root_key

ROOT = root_key(1, "starts")


def within(points, labels):
    return sum(points[labels == c].var(axis=0).sum() * (labels == c).sum() for c in set(labels))


@given(st.integers(0, 1000), st.integers(1, 5), st.booleans())
def test_no_exchange_improves_the_medoids(seed, k, tied):
    points = np.random.default_rng(seed).normal(size=(18, 2))
    square = squareform(pdist(points.round() if tied else points))
    medoids = pam(square, k)
    cost = square[medoids].min(axis=0).sum()
    assert len(set(nearest_medoid(square, medoids))) == k
    for place, item in product(range(k), range(18)):
        other = medoids.copy()
        other[place] = item
        assert square[other].min(axis=0).sum() >= cost - 1e-9


@pytest.mark.parametrize("shape", [(60, 2), (40, 200)])
def test_kmeans_fits_as_well_as_scikit_learn(shape):
    points = np.random.default_rng(0).normal(size=shape)
    theirs = KMeans(4, n_init=20, random_state=0).fit(points).inertia_
    labels = kmeans(points, np.arange(len(points)), 4, 20, ROOT, 0)
    assert within(points, labels) <= theirs * (1 + 1e-9)


def test_kmeans_finds_clusters_from_a_sample_of_many_items():
    truth = np.arange(20_000) % 4
    points = np.random.default_rng(0).normal(size=(20_000, 4)) + 9 * np.eye(4)[truth]
    items = np.arange(19_999, 0, -3)
    assert adjusted_rand_score(truth[items], kmeans(points, items, 4, 5, ROOT, 0)) > 0.999


@given(st.integers(6, 50), st.integers(1, 6), st.integers(1, 9), st.booleans())
def test_no_move_of_one_item_improves_kmeans(n_items, k, width, tied):
    rng = np.random.default_rng([n_items, k, width])
    points, items = rng.normal(size=(60, width)).round(0 if tied else 9), rng.permutation(60)
    labels = kmeans(points, items[:n_items], k, 1, ROOT, 0)
    own = points[items[:n_items]]
    least = within(own, labels) - 1e-9
    for item, cluster in product(range(n_items), range(k)):
        assert within(own, np.where(np.arange(n_items) == item, cluster, labels)) >= least


def test_pairs_are_counted_past_sixteen_bits():
    labels = np.random.default_rng(0).integers(-1, 2, (150_000, 4)).astype(np.int16)
    both = (labels[:, :, None] >= 0) & (labels[:, None] >= 0)
    same = both & (labels[:, :, None] == labels[:, None])
    assert np.array_equal(pairs.both_present(labels), both.sum(axis=0))
    assert np.array_equal(pairs.together(labels), same.sum(axis=0))
