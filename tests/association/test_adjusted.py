"""Strata, covariates, quantitative traits, dosages and unbalanced studies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from genotype_files import write_pfileset, write_vcf
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit
from statsmodels.stats.contingency_tables import StratifiedTable
from studies import all_counts, collapse, plain_tables, random_study, write_fileset

import wideboot
from wideboot import InputError
from wideboot.association.adjustment import AdjustFor
from wideboot.association.schemes import Resampling
from wideboot.association.selection import Selection
from wideboot.association.setup import prepare
from wideboot.execution import Runtime


def confounded(n=400, p=12, seed=0, missing=0.03):
    """Two populations that differ in allele frequencies and in risk."""
    rng = np.random.default_rng(seed)
    population = np.arange(n) % 2
    genotypes = rng.binomial(2, rng.uniform(0.15, 0.6, (2, p))[population])
    covariates = {"ancestry": population + rng.normal(0, 0.1, n), "age": rng.normal(50, 9, n)}
    risk = population - 0.8 + 0.03 * (covariates["age"] - 50) + 0.5 * genotypes[:, 0]
    traits = {"logistic": 1 * (rng.random(n) < expit(risk)), "linear": risk + rng.normal(size=n)}
    genotypes[rng.random((n, p)) < missing] = -1
    return genotypes, traits, covariates


def imputed(genotypes):
    values = np.where(genotypes < 0, np.nan, genotypes)
    return np.where(genotypes < 0, np.nanmean(values, axis=0), values)


def statsmodels_scores(values, trait, covariates, kind, counts=1, offset=None):
    """Score chi-squares on physically repeated rows."""
    rows = np.repeat(np.arange(len(trait)), counts)
    design = sm.add_constant(np.transpose(list(covariates.values())))[rows]
    family = sm.families.Binomial() if kind == "logistic" else sm.families.Gaussian()
    shift = None if offset is None else offset[rows]
    null = sm.GLM(trait[rows], design, family, offset=shift).fit(tol=1e-12)
    return np.array([null.score_test(exog_extra=g[rows, None])[0][0] for g in values.T])


def scan_of(genotypes, trait, covariates, n_resamples):
    arguments = (Selection(), None, Resampling("stratified", n_resamples, 1), "auto", Runtime.of())
    return prepare(genotypes, trait, None, *arguments, adjust_for=AdjustFor(covar=covariates))


@pytest.mark.parametrize("case_share", [0.5, 0.05])
def test_the_kernel_for_small_strata_equals_the_engines(case_share):
    genotypes, _ = random_study(333, 70, seed=5)
    genotypes[:, 0], genotypes[:, 1] = -1, 2
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(333) < 0.05, np.nan, rng.random(333) < case_share)
    options = {"within": rng.integers(7, size=333), "n_resamples": 130, "rng": 1}
    fused, plain = (
        wideboot.assoc(genotypes, labels, engine=e, **options) for e in ("auto", "classic")
    )
    assert fused.variants.equals(plain.variants)
    assert np.array_equal(fused.top_lists, plain.top_lists)


def test_cmh_matches_plink(reference_data):
    prefix = reference_data / "genotypes" / "for_exercise"
    plink = pd.read_csv(f"{prefix}.cmh.gz", sep=r"\s+")
    result = wideboot.assoc(prefix, within=f"{prefix}.covar", n_resamples=2)
    ours, whole = result.variants, plink["OR"].to_numpy() > 0
    for name, theirs in (("statistic", "CHISQ"), ("p_value", "P")):
        np.testing.assert_allclose(ours[name], plink[theirs], rtol=5.1e-4, atol=1e-12)
    for name, theirs in (("odds_ratio", "OR"), ("standard_error", "SE")):
        np.testing.assert_allclose(ours[name].filter(whole), plink[theirs][whole], rtol=5.1e-4)
    assert result.findings["genomic_inflation"] == pytest.approx(1.01, abs=0.01)


@pytest.mark.parametrize("method", ["percentile", "bca"])
def test_cmh_replicates_equal_statsmodels_on_repeated_rows(method):
    genotypes, traits, _ = confounded(150, 4)
    labels, strata = traits["logistic"], np.arange(150) % 3
    result = wideboot.assoc(genotypes, labels, within=strata, method=method, n_resamples=60, rng=1)

    def tables(counts):
        parts = [plain_tables(genotypes, labels, counts * (strata == s)) for s in range(3)]
        return [StratifiedTable([collapse(part[j], "allelic") for part in parts]) for j in range(4)]

    counts, cell = all_counts(result), 2 * strata + labels
    assert (counts @ np.eye(6)[cell] == np.bincount(cell)).all()
    drawn = [tables(row) for row in counts]
    chi_square = np.array([[table.test_null_odds().statistic for table in row] for row in drawn])
    np.testing.assert_array_equal(result.top_lists, np.argsort(-chi_square, axis=1))

    members = [np.flatnonzero(cell == index) for index in range(6)]
    earlier = type("Drawn", (), {})()
    earlier.bootstrap_distribution = np.array([row[0].logodds_pooled for row in drawn])
    theirs = stats.bootstrap(
        members,
        lambda *rows: tables(np.bincount(np.concatenate(rows), minlength=150))[0].logodds_pooled,
        method=method,
        n_resamples=0,
        bootstrap_result=earlier,
    )
    ours = np.log(result.variants["boot_ci_lower", "boot_ci_upper"].row(0))
    np.testing.assert_allclose(ours, theirs.confidence_interval, atol=1e-9)


@pytest.mark.parametrize("kind", ["logistic", "linear"])
def test_score_tests_and_top_lists_equal_statsmodels_on_repeated_rows(kind):
    genotypes, traits, covariates = confounded()
    trait, values, offset = traits[kind], imputed(genotypes), np.linspace(-0.5, 0.5, 400)
    result = wideboot.assoc(
        genotypes, trait, covar=covariates, offset=offset, saddlepoint=False, n_resamples=8, rng=1
    )
    assert result.run.options["test"] == kind
    expected = statsmodels_scores(values, trait, covariates, kind, offset=offset)
    np.testing.assert_allclose(result.variants["statistic"], expected, rtol=1e-6)
    for listed, counts in zip(result.top_lists, all_counts(result), strict=True):
        scores = statsmodels_scores(values, trait, covariates, kind, counts, offset)
        np.testing.assert_array_equal(listed, np.argsort(-scores))


@pytest.mark.parametrize("kind", ["logistic", "linear"])
def test_effects_of_hits_equal_full_fits(kind):
    genotypes, traits, covariates = confounded()
    table = wideboot.assoc(genotypes, traits[kind], covar=covariates, n_resamples=2).variants
    for row, g in zip(table.iter_rows(named=True), imputed(genotypes).T, strict=True):
        design = sm.add_constant(np.c_[g, *covariates.values()])
        if kind == "linear":
            fit, effect = sm.OLS(traits[kind], design).fit(), row["beta"]
            assert row["p_value"] == pytest.approx(fit.pvalues[1])
        else:
            fit, effect = sm.Logit(traits[kind], design).fit(disp=0), np.log(row["odds_ratio"])
        assert (effect, row["standard_error"]) == pytest.approx(
            (fit.params[1], fit.bse[1]), abs=1e-6
        )


@pytest.mark.parametrize("kind", ["logistic", "linear"])
def test_the_fast_mode_is_close_to_the_exact_one(kind):
    genotypes, traits, covariates = confounded(2000, 200)
    scanner, variants = scan_of(genotypes, traits[kind], covariates, 30).whole, np.arange(200)
    exact = np.transpose([scanner.exact_scores(variants, replicate) for replicate in range(30)])
    error = np.sqrt(scanner.scores(variants)) - np.sqrt(exact)
    assert 0 < np.sqrt(np.mean(error**2)) < 0.02


@pytest.mark.parametrize("method", ["percentile", "bca"])
@pytest.mark.parametrize("kind", ["logistic", "linear"])
def test_adjusted_intervals_cover_no_effect_despite_confounding(kind, method):
    genotypes, traits, _ = confounded(1000, 2500)
    options = {"covar": {"population": np.arange(1000) % 2}, "method": method, "top": 10}
    table = wideboot.assoc(genotypes, traits[kind], n_resamples=400, rng=1, **options).variants[1:]
    null = 0 if kind == "linear" else 1
    assert (
        0.93 < ((table["boot_ci_lower"] <= null) & (null <= table["boot_ci_upper"])).mean() < 0.97
    )


@pytest.mark.parametrize("dosages", [False, True])
def test_threads_and_blocks_change_no_adjusted_result(tmp_path, dosages):
    genotypes, traits, covariates = confounded(2100, 70)
    values = np.where(genotypes < 0, -1, 0.1 + 0.83 * genotypes) if dosages else genotypes
    write_pfileset(tmp_path / "p", values, traits["logistic"] + 1)
    one, other = (
        wideboot.assoc(tmp_path / "p", covar=covariates, n_resamples=20, rng=1, **options)
        for options in ({"threads": 1}, {"threads": 3, "memory": 8, "engine": "carriers"})
    )
    for name, table in one.tables().items():
        assert_frame_equal(table, other.tables()[name], check_exact=True)


def test_dosages_are_analysed_as_dosages(tmp_path):
    genotypes, traits, covariates = confounded()
    certainty = np.linspace(0.4, 1, 12)
    dosages = np.where(genotypes < 0, -1, (1 + (genotypes - 1) * certainty).round(3))
    write_pfileset(tmp_path / "p", dosages, traits["logistic"] + 1)
    options = {"covar": covariates, "n_resamples": 300, "rng": 1}
    table = wideboot.assoc(tmp_path / "p", **options).variants
    expected = statsmodels_scores(imputed(dosages), traits["logistic"], covariates, "logistic")
    np.testing.assert_allclose(table["statistic"], expected, rtol=2e-3, atol=1e-3)
    np.testing.assert_array_equal(table["n"], (genotypes >= 0).sum(axis=0))
    np.testing.assert_allclose(table["boot_se"], table["standard_error"], rtol=0.2)

    known = np.ma.masked_less(dosages, 0)
    quality = known.var(axis=0) / (known.mean(axis=0) * (1 - known.mean(axis=0) / 2))
    kept = wideboot.assoc(tmp_path / "p", min_info=0.5, **options).variants["id"]
    assert kept.to_list() == table["id"].filter(np.array(quality >= 0.5)).to_list()
    assert 0 < len(kept) < 12
    with pytest.raises(InputError, match="needs hard calls"):
        wideboot.assoc(tmp_path / "p", test="allelic")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"test": "trend"},
        {"test": "genotypic"},
        {"test": "logistic"},
        {"within": np.arange(2040) % 2},
    ],
    ids=lambda options: options.get("test", next(iter(options), "allelic")),
)
def test_unbalanced_studies_keep_their_false_positive_rate(tmp_path, options):
    sizes = {"cases": 40, "controls": 2000, "variants": 100_000, "frequencies": (0.005, 0.02)}
    wideboot.simulate(tmp_path / "s", odds_ratios=[], ld=0, rng=1, **sizes)
    table = wideboot.assoc(tmp_path / "s", mac=20, n_resamples=1, top=20, **options).variants
    assert 0 < (table["p_value"] < 1e-4).mean() <= 2e-4
    assert (stats.chi2.sf(table["statistic"], 2) < 1e-4).mean() > 4e-4
    assert table["odds_ratio"].is_between(0.001, 100).all()


def test_the_saddlepoint_is_close_to_the_exact_tail():
    carriers = np.r_[np.ones(8), np.zeros(92), np.ones(32), np.zeros(4868)]
    labels = np.arange(5000) < 100
    row = wideboot.assoc(carriers[:, None], labels, test="logistic", n_resamples=1).variants
    beyond, reached = 2 * stats.hypergeom.sf([8, 7], 5000, 40, 100)
    assert beyond < row["p_value"][0] < reached
    assert stats.chi2.sf(row["statistic"][0], 1) < 1e-6 * beyond


def test_separation_gets_firths_fit():
    """With one binary term, that adds one half to each cell of the 2x2 table."""
    carriers, labels = np.arange(300) < 25, np.arange(300) < 100
    result = wideboot.assoc(1 * carriers[:, None], labels, test="logistic", n_resamples=20, rng=1)
    row = result.variants.row(0, named=True)
    assert (row["fit"], row["odds_ratio"]) == (
        "firth",
        pytest.approx(25.5 * 200.5 / 75.5 / 0.5, rel=1e-4),
    )
    assert "Firth's method: 1" in wideboot.summary(result)


def test_awkward_covariates_are_named():
    genotypes, traits, covariates = confounded()
    labels, options = traits["logistic"], {"n_resamples": 20, "rng": 1}
    clean = wideboot.assoc(genotypes, labels, covar=covariates, **options)
    more = covariates | {"months": 12 * covariates["age"], "site": ["a"] * 400, "one": np.ones(400)}
    result = wideboot.assoc(genotypes, labels, covar=more, **options)
    assert_frame_equal(result.variants, clean.variants)
    assert "collinear with earlier covariates: 'months', 'site', 'one'" in wideboot.summary(result)

    batch = np.where((labels == 0) & (np.cumsum(labels == 0) <= 5), "small", "large")
    result = wideboot.assoc(genotypes, labels, covar=covariates | {"batch": batch}, **options)
    assert (result.findings["separated_subjects"], result.findings["failed_null_fits"]) == (5, 0)
    rest = {name: values[batch == "large"] for name, values in covariates.items()}
    expected = statsmodels_scores(
        imputed(genotypes)[batch == "large"], labels[batch == "large"], rest, "logistic"
    )
    np.testing.assert_allclose(result.variants["statistic"], expected, rtol=1e-5)

    for kind in ("logistic", "linear"):
        with pytest.raises(InputError, match="closest to the phenotype are 'copy'"):
            wideboot.assoc(genotypes, traits[kind], covar=covariates | {"copy": traits[kind]})


def test_a_replicate_whose_null_fit_fails_is_counted():
    genotypes, traits, covariates = confounded()
    counts = np.array([np.ones(400, int), traits["logistic"]])
    result = wideboot.assoc(genotypes, traits["logistic"], covar=covariates, replicates=counts)
    assert "null fit failed: 1" in wideboot.summary(result)
    assert (result.variants["boot_undefined"] == 1).all()


def test_the_command_reads_covariates_as_people_save_them(command, browser):
    genotypes, traits, covariates = confounded()
    write_vcf("v.vcf", genotypes)
    site = np.array(["North", "south", "EAST"])[np.arange(400) % 3]
    frame = pd.DataFrame(
        {"IID": [f"s{i}" for i in range(400)], "y": traits["linear"], **covariates}
    )
    frame = frame.assign(site=site, note="x")
    frame.loc[0, "age"], frame.loc[3, "site"] = -9, "NORTH"
    frame[::-1].to_csv("c.csv", sep=";", decimal=",", index=False)
    files = ("--vcf", "v.vcf", "--pheno", "c.csv", "--covar", "c.csv")
    printed = command("assoc", *files, "--covar-name", "ancestry-site", "-B", 30, "--seed", 1)
    assert "linear score test adjusted for ancestry, age, site" in printed
    assert "Dropped 1 subject: 1 without age" in printed
    terms = covariates | {"north": 1.0 * (site == "North"), "south": 1.0 * (site == "south")}
    terms = {name: values[1:] for name, values in terms.items()}
    expected = statsmodels_scores(imputed(genotypes[1:]), traits["linear"][1:], terms, "linear")
    np.testing.assert_allclose(
        pd.read_csv("wideboot.assoc.tsv", sep="\t")["statistic"], expected, rtol=1e-5
    )
    assert "Its beta for" in browser("wideboot.html").find_element("id", "answer").text


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ("tall", "not a finite number"),
        ("-999", "code for missing"),
        ("inf", "finite"),
        ("1,234", "thousands"),
    ],
)
def test_doubtful_quantities_are_refused(first, message):
    genotypes, labels = random_study()
    with pytest.raises(InputError, match=f"'0' is '{first}'.*{message}"):
        wideboot.assoc(genotypes, labels, covar={"height": [first, *range(150, 209)]})


def test_regenies_prediction_is_taken_for_the_chromosome_scanned(tmp_path):
    genotypes, traits, _ = confounded()
    prefix = write_fileset(
        tmp_path / "s", genotypes, traits["logistic"] + 1, chromosomes=[1, 2] * 6
    )
    predictions = np.random.default_rng(0).normal(0, 0.2, size=(2, 400))
    rows = [
        ["FID_IID", *(f"f{i}_s{i}" for i in range(400))],
        [1, *predictions[0]],
        [2, *predictions[1]],
    ]
    Path(f"{prefix}_1.loco").write_text("".join(" ".join(map(str, row)) + " \n" for row in rows))
    from_file, given = (
        wideboot.assoc(prefix, offset=offset, chr=2, n_resamples=5, rng=1).variants
        for offset in (f"{prefix}_1.loco", predictions[1])
    )
    assert_frame_equal(from_file, given)
    with pytest.raises(InputError, match="--chr"):
        wideboot.assoc(prefix, offset=f"{prefix}_1.loco")


@pytest.mark.parametrize("chromosome", ["X", "Y", "MT"])
def test_regression_on_haploid_calls(tmp_path, chromosome):
    genotypes, traits, _ = confounded(missing=0)
    male = np.arange(400) % 3 > 0
    prefix = write_fileset(
        tmp_path / "s", genotypes, traits["linear"], sex=1 * male, chromosomes=[chromosome] * 12
    )
    haploid = (male | (chromosome == "MT"))[:, None]
    values = np.where(haploid & (genotypes == 1) | ~haploid & (chromosome == "Y"), -1, genotypes)
    values = imputed(values) / (1 if chromosome == "X" else 2)
    table = wideboot.assoc(prefix, mac=0, n_resamples=400, rng=1).variants
    np.testing.assert_allclose(
        table["beta"], [np.polyfit(g, traits["linear"], 1)[0] for g in values.T]
    )
    assert (table["boot_se"] / table["standard_error"]).median() == pytest.approx(1, abs=0.1)


def test_the_number_of_susceptibility_variants_comes_with_the_scan():
    rng = np.random.default_rng(0)
    genotypes = rng.binomial(2, 0.5, (6000, 300))
    effects = rng.choice([-1, 1], 150) * np.sqrt(rng.exponential(0.5 / 150, 150) / 0.5)
    trait = genotypes[:, :150] @ effects + rng.normal(0, np.sqrt(0.5), 6000)
    result = wideboot.assoc(genotypes, trait, heritability=0.5, n_resamples=2, rng=1)
    found = result.findings["susceptibility"]
    assert found["ci_lower"] < 150 < found["ci_upper"] < 300
    assert f"estimated as {found['estimate']:.0f}" in wideboot.summary(result)
    few = wideboot.assoc(genotypes[:, :5], trait, heritability=0.5, n_resamples=2)
    assert "cannot be estimated" in wideboot.summary(few)


@pytest.mark.parametrize("scheme", ["stratified", "plain", "poisson"])
def test_the_record_says_whether_replicates_kept_the_strata(scheme):
    genotypes, subjects = np.random.default_rng(0).integers(3, size=(80, 5)), np.arange(80)
    strata = subjects // 40
    result = wideboot.assoc(genotypes, subjects % 2, within=strata, scheme=scheme, n_resamples=9)
    kept = (result.replicates.counts(range(9)) @ strata == 40).all()
    assert result.findings["resampled_within_strata"] == kept
