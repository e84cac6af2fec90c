import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import is_valid_linkage
from scipy.spatial.distance import pdist, squareform

from wideboot.clustering import chain
from wideboot.clustering.linkage import link


def unfolded(distances, n_items):
    squares = np.full((len(distances), n_items, n_items), np.nan)
    chain.unfold(distances, squares)
    return squares


@given(st.integers(1, 40))
def test_unfolding_equals_scipy(n_items):
    distances = np.random.default_rng(n_items).random((2, n_items * (n_items - 1) // 2))
    np.testing.assert_array_equal(unfolded(distances, n_items), list(map(squareform, distances)))


@pytest.mark.parametrize("linkage", chain.LINKAGES)
@given(st.integers(1, 70), st.booleans())
@example(400, False)
def test_chains_give_the_trees_of_fastcluster(linkage, n_items, may_be_negative):
    distances = np.random.default_rng(n_items).random((3, n_items * (n_items - 1) // 2))
    distances -= 0.5 * (may_be_negative and "ward" not in linkage)
    trees = chain.link_squares(unfolded(distances, n_items), linkage)
    np.testing.assert_allclose(trees, [link(row, linkage) for row in distances], atol=1e-12)


@pytest.mark.parametrize("linkage", ["ward.D", "ward.D2"])
def test_chains_through_near_ties_give_whole_trees(linkage):
    """Here a tie with a tie need not be a tie, and one chain in a thousand meets itself."""
    distances = 1 + np.random.default_rng(0).integers(0, 10, (10_000, 435)) * 1e-13
    trees = chain.link_squares(unfolded(distances, 30), linkage)
    assert (np.sort(trees[..., :2].reshape(len(trees), -1)) == np.arange(58)).all()
    np.testing.assert_allclose(trees[..., 2], 1, rtol=1e-10)


@pytest.mark.parametrize("linkage", chain.LINKAGES)
@given(st.integers(2, 70), st.sampled_from([0, 1e-16, 1e-12]), st.booleans())
def test_chains_end_although_distances_tie(linkage, n_items, blur, rounding_ties):
    rng = np.random.default_rng(n_items)
    points = rng.integers(3, size=(n_items, 2)) / 10
    distances = pdist(points) * rng.normal(1, blur, (20, n_items * (n_items - 1) // 2))
    squares = unfolded(distances, n_items)
    for tree in chain.link_squares(squares, linkage, rounding_ties=rounding_ties):
        assert is_valid_linkage(tree)
        assert tree[-1, 3] == n_items
        assert (tree[:, 2] > 0).sum() == len(np.unique(points, axis=0)) - 1
