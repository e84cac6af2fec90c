import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from scipy import stats
from scipy.special import expit

from wideboot.inference.intervals import (
    BIAS,
    HIGH,
    LOW,
    STANDARD_ERROR,
    UNDEFINED,
    IntervalRule,
    summarise,
)
from wideboot.inference.special import vector_expit, vector_log


@given(
    size=st.sampled_from([2, 3, 40, 63, 64, 65, 1000, 5001]),
    level=st.sampled_from([0.01, 0.5, 0.95, 0.999]),
)
def test_percentiles_equal_numpys_for_any_shape_of_distribution(size, level):
    rng = np.random.default_rng(size)
    values = np.stack(
        [
            rng.normal(1e6, 1, size),
            rng.standard_cauchy(size),
            rng.exponential(size=size) ** 4,
            rng.poisson(0.3, size),
            np.arange(size),
            np.ones(size),
            np.r_[1, 2, np.where(rng.random(size - 2) < 0.3, np.nan, rng.random(size - 2))],
        ]
    )
    rule = IntervalRule.of("percentile", level)
    found = summarise(values.copy(), np.zeros(len(values)), rule)
    ends = np.nanquantile(values, [rule.tail, 1 - rule.tail], axis=1).T
    np.testing.assert_allclose(found[:, [LOW, HIGH]], ends, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(found[:, BIAS], np.nanmean(values, axis=1), rtol=1e-9)
    np.testing.assert_allclose(found[:, STANDARD_ERROR], np.nanstd(values, 1, ddof=1), rtol=1e-9)
    np.testing.assert_array_equal(found[:, UNDEFINED], np.isnan(values).sum(axis=1))


@pytest.mark.parametrize("method", ["percentile", "basic", "BCa"])
def test_intervals_equal_scipys_on_its_own_replicates(method):
    sample = np.random.default_rng(0).poisson(2, 32).astype(float)
    theirs = stats.bootstrap((sample,), np.mean, method=method, n_resamples=999, rng=1)
    influence = sample - sample.mean()
    acceleration = (influence**3).sum() / 6 / (influence**2).sum() ** 1.5
    rule = IntervalRule.of(method, 0.95)
    ours = summarise(theirs.bootstrap_distribution[None], [sample.mean()], rule, [acceleration])
    np.testing.assert_allclose(ours[0, [LOW, HIGH]], theirs.confidence_interval)


def test_no_defined_replicate_gives_no_interval():
    found = summarise(np.full((1, 5), np.nan), [1.0], IntervalRule.of("bca", 0.95))[0]
    assert np.isnan(found[:UNDEFINED]).all()
    assert found[UNDEFINED] == 5


def test_vector_expit():
    ours = njit(lambda x: vector_expit(x))
    values = np.r_[np.linspace(-690, 690, 2001), np.linspace(-3, 3, 601)]
    np.testing.assert_allclose([ours(x) for x in values], expit(values), rtol=1e-13)
    assert (ours(-1e9), ours(1e9)) == pytest.approx((0, 1), abs=1e-300)


def test_vector_log():
    log = njit(lambda x: vector_log(x))
    values = np.r_[np.exp(np.linspace(-60, 60, 2001)), np.linspace(0.5, 2, 301)]
    np.testing.assert_allclose([log(x) for x in values], np.log(values), rtol=1e-14, atol=1e-15)
