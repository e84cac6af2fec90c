import numpy as np
import pytest
from polars.testing import assert_series_equal
from scipy import stats
from studies import all_counts, plain_log_odds, plain_tables, random_study

import wideboot
from wideboot.association.curse import conditional, shrinkage
from wideboot.association.curse.correction import METHODS

CUTOFF = stats.norm.isf(2.5e-8)


def test_known_values():
    z, cutoff = np.array([6.0, 60.0]), np.full(2, CUTOFF)
    np.testing.assert_allclose(conditional.conditional_mode(z, cutoff), [4.566, 60], atol=1e-3)
    np.testing.assert_allclose(conditional.conditional_mean(z, cutoff), [3.939, 60], atol=1e-3)
    z = np.array([5, 3, 1, 0.5])
    np.testing.assert_allclose(shrinkage.fiqt(z, z), [4.7257, 2.7822, 0.8011, 0.5], atol=1e-4)


@pytest.mark.parametrize("method", [shrinkage.npmle, shrinkage.empirical_bayes])
def test_empirical_bayes_finds_the_posterior_mean_of_a_normal_prior(method):
    everything = np.abs(np.random.default_rng(0).normal(0, 2, 400_000))
    z = np.array([1.0, 3.0, 5.0])
    np.testing.assert_allclose(method(z, everything), 0.75 * z, atol=0.06)


@pytest.mark.parametrize("cutoff", [0, 2, CUTOFF])
@pytest.mark.parametrize("mean", [0, 1, 4, 5.5, 7, 12])
def test_the_conditional_interval_has_its_exact_coverage(mean, cutoff):
    """Over a fine grid of quantiles of the selected z, rather than a random sample."""
    below, above = stats.norm.cdf(-cutoff - mean), stats.norm.sf(cutoff - mean)
    share = (np.arange(1000) + 0.5) / 1000 * (below + above)
    z = mean + np.where(share < below, stats.norm.ppf(share), stats.norm.isf(below + above - share))
    lower, upper = conditional.conditional_interval(np.abs(z), np.full(1000, cutoff), 0.95)
    assert ((lower <= np.abs(z)) & (np.abs(z) <= upper)).all()
    assert 0.948 <= ((lower <= np.sign(z) * mean) & (np.sign(z) * mean <= upper)).mean() <= 0.96


@pytest.mark.parametrize(
    ("number", "low", "high", "threshold", "most"),
    [(100, 3, 4, 5e-8, 0.5), (5, 8, 12, 5e-8, 1.15), (500, 1, 2, 1e-4, 0.5)],
)
def test_the_default_correction_keeps_its_promises(number, low, high, threshold, most):
    rng, naive, corrected = np.random.default_rng(1), [], []
    for _ in range(30):
        truth = np.r_[rng.uniform(low, high, number), np.zeros(50_000 - number)]
        z = truth + rng.standard_normal(50_000)
        hit = np.abs(z) > stats.norm.isf(threshold / 2)
        naive.extend(z[hit] - truth[hit])
        corrected.extend(np.sign(z[hit]) * shrinkage.blend(np.abs(z[hit]), np.abs(z)) - truth[hit])
    assert np.linalg.norm(corrected) <= most * np.linalg.norm(naive)


@pytest.fixture(scope="module")
def weak_study(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("curse") / "study"
    options = {"cases": 500, "controls": 500, "variants": 10_000, "frequencies": (0.1, 0.5)}
    return prefix, wideboot.simulate(prefix, odds_ratios=[1.2] * 200, ld=0, rng=3, **options)


@pytest.mark.parametrize(
    ("correction", "test"), [*((method, "allelic") for method in METHODS), ("blend", "genotypic")]
)
def test_every_correction_moves_lucky_hits_towards_the_truth(weak_study, correction, test):
    prefix, truth = weak_study
    options = {"correction": correction, "test": test, "threshold": 1e-3, "n_resamples": 100}
    hits = wideboot.assoc(prefix, rng=1, **options).hits.drop_nulls("corrected_odds_ratio")
    true = truth.join(hits, "id", maintain_order="right")["odds_ratio"]
    naive, corrected = (
        np.log(hits[name] / true) for name in ("odds_ratio", "corrected_odds_ratio")
    )
    assert len(hits) >= 20
    assert np.linalg.norm(corrected) < 0.75 * np.linalg.norm(naive)
    assert true.is_between(hits["corrected_ci_lower"], hits["corrected_ci_upper"]).mean() > 0.85


@pytest.mark.parametrize("correction", ["br2", "br2-oob"])
def test_br_squared_equals_a_plain_loop(correction):
    genotypes, labels = random_study(200, 12, seed=2)
    result = wideboot.assoc(
        genotypes, labels, correction=correction, correct_top=3, n_resamples=25, rng=1
    )

    def effects(counts):
        return np.array([plain_log_odds(t) for t in plain_tables(genotypes, labels, counts)])

    counts, naive = all_counts(result), effects(1)
    inside, outside = (np.array([effects(row) for row in c]) for c in (counts, 1 * (counts == 0)))
    frequency = result.variants["effect_allele_frequency"].to_numpy()
    spread = np.sqrt(frequency * (1 - frequency))
    for rank, hit in enumerate(result.hit_rows[:3]):
        excess = []
        for b, j in enumerate(result.top_lists[:, rank]):
            reference = naive[j]
            if correction == "br2-oob":
                others = (np.arange(25) != b) & ~np.isnan(outside[:, j] + inside[:, j])
                slope = np.polyfit(inside[others, j], outside[others, j], 1)[0]
                reference = outside[b, j] - slope * (inside[b, j] - naive[j])
            excess.append(np.sign(inside[b, j]) * (inside[b, j] - reference) * spread[j])
        size = max(0, abs(naive[hit]) - np.nanmean(excess) / spread[hit])
        assert np.log(result.hits["corrected_odds_ratio"][rank]) == pytest.approx(
            np.sign(naive[hit]) * size
        )


def test_swapping_alleles_only_inverts_the_effects():
    genotypes, labels = random_study(300, 200, missing=0)
    one, other = (
        wideboot.assoc(g, labels, n_resamples=5, rng=1).hits for g in (genotypes, 2 - genotypes)
    )
    assert_series_equal(one["corrected_odds_ratio"], 1 / other["corrected_odds_ratio"])
    assert_series_equal(
        one["corrected_ci_lower"], 1 / other["corrected_ci_upper"], check_names=False
    )


def test_a_study_of_the_replication_size_has_the_power_asked_for(tmp_path):
    options = {"variants": 10, "odds_ratios": [1.4], "frequencies": (0.3, 0.3), "ld": 0}
    wideboot.simulate(tmp_path / "s", cases=20_000, controls=20_000, rng=1, **options)
    hit = wideboot.assoc(tmp_path / "s", n_resamples=1, power=0.9).hits.row(0, named=True)
    odds, alleles = 0.3 / 0.7 * hit["corrected_odds_ratio"], int(hit["replication_n"])
    a, c = np.random.default_rng(0).binomial(alleles, [odds / (1 + odds), 0.3], (20_000, 2)).T
    chi_square = 2 * alleles * (a - c) ** 2 / ((a + c) * (2 * alleles - a - c))
    assert (chi_square > 3.841).mean() == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("threshold", [5e-8, 1e-2])
def test_the_top_hit_of_pure_noise_rarely_excludes_no_effect(threshold):
    studies = (random_study(200, 1000, seed) for seed in range(40))
    best = [wideboot.assoc(*study, threshold=threshold, n_resamples=1).hits[0] for study in studies]
    assert (
        sum(hit["corrected_ci_lower"][0] <= 1 <= hit["corrected_ci_upper"][0] for hit in best) >= 36
    )


def test_corrections_allow_for_related_subjects():
    genotypes, labels = random_study(300, 500)
    twins = np.repeat(np.arange(300), 4)
    once = wideboot.assoc(genotypes, labels, rng=1).hits[:5]
    related = wideboot.assoc(genotypes[twins], labels[twins], scheme="groups", groups=twins, rng=1)
    ends = ("corrected_ci_lower", "corrected_ci_upper")
    np.testing.assert_allclose(related.hits[:5, ends], once[ends], rtol=0.1)
    assert "widen standard errors 2.0" in wideboot.summary(related)


def test_the_summary_says_how_to_correct_a_test_without_p_values(tmp_path):
    wideboot.simulate(tmp_path / "s", cases=50, controls=50, variants=100, rng=1)
    keywords = {"test": "naive-bayes", "n_resamples": 20, "rng": 1}
    assert "only --correction br2" in wideboot.summary(wideboot.assoc(tmp_path / "s", **keywords))
    corrected = wideboot.assoc(tmp_path / "s", correction="br2", **keywords)
    assert "after correcting for the winner's curse" in wideboot.summary(corrected)
