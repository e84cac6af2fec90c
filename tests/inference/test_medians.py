import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wideboot


@pytest.mark.filterwarnings("ignore")
@given(
    median=st.sampled_from([np.median, np.nanmedian]),
    shape=st.sampled_from([(4,), (9,), (12, 5), (31, 2, 3)]),
    dtype=st.sampled_from([float, np.float32, np.int8, bool]),
    odd_value=st.sampled_from([0, np.nan, np.inf]),
    design=st.sampled_from([None, "strata", "groups"]),
    method=st.sampled_from(["bca", "studentized"]),
)
def test_sorted_medians_equal_those_of_copies(median, shape, dtype, odd_value, design, method):
    rng = np.random.default_rng(shape)
    x = (rng.integers(-4, 5, shape) * 30.1).astype(dtype)
    if x.dtype.kind == "f":
        x[rng.random(shape) < 0.3] = odd_value
    options = {design: np.arange(len(x)) % 3} if design else {}
    fast, plain = (
        wideboot.bootstrap((x,), statistic, n_resamples=37, rng=1, method=method, **options)
        for statistic in (median, lambda sample, axis: median(sample, axis))
    )
    np.testing.assert_array_equal(fast.bootstrap_distribution, plain.bootstrap_distribution)
    np.testing.assert_allclose(fast.confidence_interval, plain.confidence_interval, atol=1e-9)
