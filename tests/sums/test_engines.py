import pickle

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from wideboot.sums.engines import engine_named
from wideboot.sums.planes import VECTOR_UNITS
from wideboot.sums.tallies import count_codes, member_masks, pack_codes, unpack_codes


@pytest.mark.parametrize("name", [name for name, unit in VECTOR_UNITS.items() if unit.available])
@given(
    n=st.sampled_from([1, 2, 3, 4, 5, 31, 32, 33, 63, 64, 65, 127, 129, 257, 1000]),
    p=st.sampled_from([1, 2, 43, 130]),
    n_replicates=st.sampled_from([1, 3, 4, 9, 65]),
    n_groups=st.integers(1, 4),
    largest=st.sampled_from([1, 4, 300]),
)
@example(n=70_000, p=4, n_replicates=2, n_groups=1, largest=4)
@example(n=70_000, p=4, n_replicates=4, n_groups=1, largest=4)
@example(n=9000, p=4, n_replicates=4, n_groups=2, largest=300)
def test_tallies_equal_counting_repeated_rows(name, n, p, n_replicates, n_groups, largest):
    rng = np.random.default_rng([n, p, n_groups])
    codes = np.array([rng.choice(4, n, p=rng.dirichlet([0.4] * 4)) for _ in range(p)], np.uint8)
    codes[0] = 1  # all missing
    groups = rng.integers(-1, n_groups, n) if n > 1 else np.zeros(1, int)
    counts = rng.integers(0, min(largest, 4) + 1, (n_replicates, n), np.uint32)
    counts[0, 0] = largest
    dirty = pack_codes(np.c_[codes, rng.integers(0, 4, (p, -n % 32))])

    sums, implied, totals = engine_named(name).prepare(counts, groups, n_groups).tally(dirty)
    for replicate, group in np.ndindex(n_replicates, n_groups):
        repeated = codes[:, np.repeat(np.arange(n), counts[replicate] * (groups == group))]
        expected = (repeated[:, :, None] == np.arange(4)).sum(axis=1)
        stored = expected[np.arange(4) != implied[group][:, None]].reshape(p, 3)
        np.testing.assert_array_equal(sums[group, :, :, replicate], stored)
        assert totals[group, replicate] == repeated.shape[1]


@pytest.mark.parametrize("name", [name for name, unit in VECTOR_UNITS.items() if unit.available])
@given(
    n=st.sampled_from([5, 64, 129, 1000]),
    p=st.sampled_from([1, 43, 130]),
    n_replicates=st.sampled_from([4, 33, 129]),
    largest=st.sampled_from([4, 300]),
)
@example(n=9000, p=70, n_replicates=600, largest=20)
def test_additive_groups_keep_their_alleles_and_missing_calls(name, n, p, n_replicates, largest):
    rng = np.random.default_rng([n, p])
    codes = np.array([rng.choice(4, n, p=rng.dirichlet([0.4] * 4)) for _ in range(p)], np.uint8)
    groups, counts = rng.integers(2, size=n), rng.integers(0, largest, (n_replicates, n), np.uint32)

    counter = engine_named(name).prepare(counts, groups, 2, n_additive=1)
    sums, implied, totals = counter.tally(pack_codes(codes))
    alleles_and_missing = np.array([[2, 0, 1, 0], [0, 0, 1, 2], [0, 1, 0, 0]])
    for group, wanted in enumerate([alleles_and_missing, np.eye(4, dtype=int)]):
        is_stored = np.arange(4) != implied[group][:, None]
        found = np.zeros((p, 4, n_replicates), int)
        found[is_stored] = sums[group, ..., :n_replicates].reshape(-1, n_replicates)
        found[~is_stored] = totals[group] - found.sum(axis=1)
        expected = wanted[:, codes].astype(float) @ (counts * (groups == group)).T
        np.testing.assert_array_equal(np.einsum("wc,vcr->wvr", wanted, found), expected)


def test_a_worker_with_another_cpu_uses_what_it_has(monkeypatch):
    sent = pickle.dumps(VECTOR_UNITS["vbmi"])
    monkeypatch.setattr("wideboot.sums.planes.cpu_features", lambda: {"avx2"})
    assert pickle.loads(sent) is VECTOR_UNITS["rows"]


@given(n=st.integers(1, 200))
def test_packed_codes_unpack_and_count(n):
    rng = np.random.default_rng(n)
    codes, members = rng.integers(0, 4, (3, n)), rng.random((2, n)) < 0.5
    np.testing.assert_array_equal(unpack_codes(pack_codes(codes), n), codes)
    expected = np.einsum("vnc,sn->vsc", np.eye(4, dtype=int)[codes], members)
    np.testing.assert_array_equal(count_codes(pack_codes(codes), member_masks(members)), expected)
