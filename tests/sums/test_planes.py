from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from llvmlite import ir

from wideboot.sums import subset_sums
from wideboot.sums.layout import Weights
from wideboot.sums.planes import VECTOR_UNITS, VectorUnit, pack_planes, sum_planes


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
    "bootstrap": lambda rng, shape: rng.poisson(1, shape),  # now and then a second term
    "halves": lambda rng, shape: rng.integers(2, size=shape),  # the longest runs
    "threes": lambda rng, shape: np.full(shape, 3),  # no terms at all
    "extremes": lambda rng, shape: 15 * (rng.random(shape) < rng.random((shape[0], 1))),  # the most
    "bursts": lambda rng, shape: 15 * (rng.random(shape) < 1 / shape[0]),  # few pairs use a term
    "sevens": lambda rng, shape: 7 + 8 * (rng.random(shape) < 0.2 / shape[0]),  # light and heavy
    "digits": lambda rng, shape: rng.geometric(0.02, shape),  # sums that pass 16 bits
}


def check_kernel(unit, kind):
    """Few planes, or short ones, would go to carrier rows and leave a dense kernel untested."""
    rng = np.random.default_rng(1)
    for n_planes, n, n_replicates in (260, 4097, 129), (129, 4096, 5), (321, 1001, 97):
        members = rng.random((n_planes, n)) < rng.uniform(0.4, 1.2, (n_planes, 1))
        members[::7] = rng.random(n) < 0.01
        counts = COUNTS[kind](rng, (n_replicates, n)).astype(np.uint32)
        watched = replace(unit, sum_dense=unit.sum_dense and Mock(wraps=unit.sum_dense))
        sums = sum_planes(pack_planes(members), Weights.of(counts), watched)
        assert unit.sum_dense is None or watched.sum_dense.called
        np.testing.assert_array_equal(sums[:, :n_replicates], members.astype(float) @ counts.T)


@pytest.mark.parametrize("name", [name for name, unit in VECTOR_UNITS.items() if unit.available])
@pytest.mark.parametrize("kind", COUNTS)
def test_each_kernel_equals_a_matrix_product(name, kind):
    check_kernel(VECTOR_UNITS[name], kind)


def shuffle_lane_by_lane(builder, table, codes, subsets):
    found = table
    for lane in range(table.type.count):
        at, first = ir.IntType(8)(lane), ir.IntType(8)(lane // subsets * subsets)
        code = builder.add(builder.extract_element(codes, at), first)
        found = builder.insert_element(found, builder.extract_element(table, code), at)
    return found


def test_six_bit_steps_with_their_instruction_emulated(monkeypatch):
    """Few CPUs have it. Its own tile keeps this kernel apart from the real one in the cache."""
    monkeypatch.setattr(subset_sums, "_shuffle", shuffle_lane_by_lane)
    unit = VectorUnit.of_subsets("emulated", "none", subset_sums.Geometry(64, 6, tile=4), 0.1)
    for kind in COUNTS:
        check_kernel(unit, kind)
