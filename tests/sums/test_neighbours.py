import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wideboot.arrays import aligned
from wideboot.sums.layout import Weights
from wideboot.sums.neighbours import sum_linked_planes
from wideboot.sums.planes import VECTOR_UNITS, pack_planes


def linked(rng, n_planes, n):
    """Chains of near copies and exact ones, which run between other planes."""
    members = rng.random((n_planes, n)) < rng.uniform(0.2, 0.6, (n_planes, 1))
    for plane in range(3, n_planes):
        if rng.random() < 0.7:
            changes = rng.random(n) < rng.choice([0, 0.002, 0.02, 0.1])
            members[plane] = members[plane - rng.integers(1, 4)] ^ changes
    return members


@pytest.mark.parametrize("name", [name for name, unit in VECTOR_UNITS.items() if unit.available])
@given(
    n_planes=st.sampled_from([40, 300]),
    n=st.sampled_from([3000, 4096, 4097]),
    n_replicates=st.sampled_from([129, 256]),
    largest=st.sampled_from([3, 300]),
)
@example(n_planes=40, n=40_000, n_replicates=130, largest=3)
def test_linked_planes_equal_a_matrix_product(name, n_planes, n, n_replicates, largest):
    rng = np.random.default_rng([n_planes, n, n_replicates])
    members = linked(rng, n_planes, n)
    counts = rng.integers(0, largest + 1, (n_replicates, n), np.uint32)
    weights, sizes = Weights.of(counts), members.sum(axis=1)
    sums = aligned((n_planes, weights.width), weights.dtype)
    sum_linked_planes(pack_planes(members), weights, VECTOR_UNITS[name], sizes, sums)
    np.testing.assert_array_equal(sums[:, :n_replicates], members.astype(float) @ counts.T)
    assert sizes.sum() < 0.8 * members.sum(), "few planes were linked"
