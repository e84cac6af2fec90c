import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wideboot.sums.copy_sums import LARGEST_TOTAL, TiledWeights
from wideboot.sums.tallies import pack_codes


@given(st.integers(1, 130), st.integers(1, 140), st.integers(1, 9), st.booleans())
def test_sums_equal_a_matrix_product(n_subjects, n_replicates, n_variables, at_the_limit):
    rng = np.random.default_rng(n_subjects)
    codes = rng.integers(4, size=(n_variables, n_subjects + 31), dtype=np.uint8)
    for row in codes:  # either allele may be rare
        row[rng.random(len(row)) < rng.choice([0, 0.97])] = rng.choice([0, 3])
    largest = (LARGEST_TOTAL - 1) // n_subjects
    weights = rng.integers(-largest, largest, (n_replicates, n_subjects)).astype(float)
    if at_the_limit:
        codes[0], weights[0], weights[-1] = 0, largest, -largest
    tiled, means = TiledWeights(*weights.shape), rng.integers(9, size=n_variables) / 4
    tiled.fill(range(n_replicates), weights)

    packed = np.ascontiguousarray(pack_codes(codes)[:, : -(-n_subjects // 32)])  # random padding
    centred = np.nan_to_num(np.array([2, np.nan, 1, 0])[codes[:, :n_subjects]] - means[:, None])
    np.testing.assert_array_equal(tiled.centred_sums(packed, means), centred @ weights.T)
