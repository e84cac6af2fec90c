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
    assert within(points, kmeans(points, 4, 20, ROOT, 0)) <= theirs * (1 + 1e-9)


def test_kmeans_finds_clusters_from_a_sample_of_many_items():
    truth = np.arange(20_000) % 4
    points = np.random.default_rng(0).normal(size=(20_000, 4)) + 9 * np.eye(4)[truth]
    assert adjusted_rand_score(truth, kmeans(points, 4, 5, ROOT, 0)) > 0.999


def test_pairs_are_counted_past_sixteen_bits():
    labels = np.random.default_rng(0).integers(-1, 2, (150_000, 4)).astype(np.int16)
    both = (labels[:, :, None] >= 0) & (labels[:, None] >= 0)
    same = both & (labels[:, :, None] == labels[:, None])
    assert np.array_equal(pairs.both_present(labels), both.sum(axis=0))
    assert np.array_equal(pairs.together(labels), same.sum(axis=0))
