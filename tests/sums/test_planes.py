from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wideboot.sums.layout import Weights
from wideboot.sums.planes import VECTOR_UNITS, pack_planes, sum_planes


@pytest.mark.parametrize("name", [name for name, unit in VECTOR_UNITS.items() if unit.available])
@given(
    n_planes=st.sampled_from([1, 31, 33, 64, 127, 129, 300]),
    n=st.sampled_from([1, 2, 5, 6, 7, 63, 64, 65, 383, 385, 4095, 4096, 4097]),
    n_replicates=st.sampled_from([1, 7, 9, 63, 65, 128, 129]),
    largest=st.sampled_from([1, 3, 15, 16, 300]),
)
@example(n_planes=3, n=70_000, n_replicates=3, largest=3)
@example(n_planes=3, n=100, n_replicates=2, largest=10_000_000)
def test_sums_equal_a_matrix_product(name, n_planes, n, n_replicates, largest):
    rng = np.random.default_rng([n_planes, n, n_replicates])
    members = rng.random((n_planes, n)) < rng.choice([0, 0.01, 0.3, 1], (n_planes, 1))
    members[-1] = True
    counts = rng.integers(0, largest + 1, (n_replicates, n), np.uint32)
    counts[-1] = largest
    sums = sum_planes(pack_planes(members), Weights.of(counts), VECTOR_UNITS[name])
    np.testing.assert_array_equal(sums[:, :n_replicates], members.astype(float) @ counts.T)


COUNTS = {
    "bootstrap": lambda rng, shape: rng.poisson(1, shape),  # steps of varying length
    "halves": lambda rng, shape: rng.integers(2, size=shape),  # the longest, which fill the tables
    "threes": lambda rng, shape: np.full(shape, 3),  # a step sums to 15, and a run to 255
    "bursts": lambda rng, shape: 15 * (rng.random(shape) < 1 / shape[0]),  # the most steps in a run
    "digits": lambda rng, shape: rng.geometric(0.02, shape),  # sums that pass 16 bits
}


@pytest.mark.parametrize(
    "unit",
    [unit for unit in VECTOR_UNITS.values() if unit.available and unit.sum_dense],
    ids=lambda unit: unit.name,
)
@pytest.mark.parametrize("kind", COUNTS)
def test_dense_kernels_equal_a_matrix_product(unit, kind):
    """Few planes, or short ones, would go to carrier rows and leave these kernels untested."""
    rng = np.random.default_rng(1)
    for n_planes, n, n_replicates in (260, 4097, 129), (129, 4096, 5), (321, 1001, 64):
        members = rng.random((n_planes, n)) < rng.uniform(0.4, 1.2, (n_planes, 1))
        members[::7] = rng.random(n) < 0.01
        counts = COUNTS[kind](rng, (n_replicates, n)).astype(np.uint32)
        watched = replace(unit, sum_dense=Mock(wraps=unit.sum_dense))
        sums = sum_planes(pack_planes(members), Weights.of(counts), watched)
        assert watched.sum_dense.called
        np.testing.assert_array_equal(sums[:, :n_replicates], members.astype(float) @ counts.T)
