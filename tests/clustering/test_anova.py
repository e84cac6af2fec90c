import json
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy.cluster.hierarchy import fcluster, linkage

import wideboot
from wideboot import InputError
from wideboot.clustering.profiles.measurements import sample_levels

SAMPLES = [f"s{number}" for number in range(24)]
DESIGN = {
    "sample": SAMPLES,
    "time": np.arange(24) % 4 * 6,
    "batch": ["x"] * 11 + ["y"] * 13,
    "age": np.random.default_rng(1).uniform(20, 60, 24).round(2),
}
SHAPES = {"rise": [0, 1, 2, 3], "peak": [0, 3, 0, 0]}
GENES = [f"g{number}" for number in range(120)]
run = partial(
    wideboot.anova,
    design=DESIGN,
    terms=["batch"],
    contrast="time",
    centre=False,
    n_resamples=400,
    rng=1,
)


@pytest.fixture
def values():
    """Genes 0-19 rise and 20-39 peak, clearly; 40-59 rise faintly; the rest do nothing."""
    signal = np.zeros((120, 4))
    signal[:20], signal[20:40], signal[40:60] = SHAPES["rise"], SHAPES["peak"], [0, 0.1, 0.2, 0.3]
    return signal[:, np.arange(24) % 4] + np.random.default_rng(0).normal(8, 0.2, (120, 24))


@pytest.fixture
def files(values, command):
    pl.DataFrame({"gene": GENES, **dict(zip(SAMPLES, values.T, strict=True))}).write_csv("x.csv")
    pl.DataFrame(DESIGN).write_csv("design.csv")
    return ["anova", "x.csv", "--design", "design.csv", "--contrast", "time", "--seed", 1]


@pytest.fixture(scope="module")
def kidney(reference_data):
    folder = reference_data / "expression"
    keywords = {"terms": ["array", "dye"], "contrast": "variety", "baseline": 0, "rng": 1}
    return folder, partial(wideboot.anova, design=folder / "kidney_design.csv", **keywords)


def test_kidney_matches_r_and_the_pooled_model(kidney):
    folder, analyse = kidney
    result = analyse(folder / "kidney.csv", residuals="pooled", n_resamples=100)
    reference = np.loadtxt(folder / "kidney_lm_reference.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(result.profiles[:200, 1:], reference[:, 1:7], rtol=0, atol=1e-8)
    np.testing.assert_array_equal(result.contrasts["estimate"], result.profiles[:, 1:].ravel())
    np.testing.assert_allclose(result.items["residual_sd"][:200] ** 2, reference[:, 7], atol=1e-8)
    assert result.pooled_variance == pytest.approx(0.0677571, abs=1e-7)
    assert result.contrasts["boot_se"].mean() == pytest.approx(0.184, abs=0.002)
    assert result.run.data["ignored_columns"] == ["probe", "flagged_arrays"]


def test_only_the_default_covers_the_noisiest_genes(kidney):
    rng = np.random.default_rng(2)
    deviations = np.sort(rng.lognormal(0, 0.5, 3000))
    noise = rng.normal(size=(48, 3000)) * deviations
    coverage = {}
    for residuals in ("gene", "pooled"):
        noisiest = kidney[1](noise, residuals=residuals, n_resamples=300).contrasts[-1800:]
        covered = (noisiest["boot_ci_lower"] < 0) & (noisiest["boot_ci_upper"] > 0)
        coverage[residuals] = covered.mean()
    assert 0.93 <= coverage["gene"] <= 0.97
    assert coverage["pooled"] < 0.8


def test_estimates_equal_statsmodels_with_a_covariate_and_missing_values(values):
    values[0, [2, 7]] = np.nan
    result = run(values, covariates=["age"], baseline=6)
    for gene in (0, 1):
        frame = pd.DataFrame(DESIGN | {"y": values[gene]})
        fit = smf.ols("y ~ C(time, Treatment(6)) + batch + age", frame).fit()
        np.testing.assert_allclose(result.profiles[gene], np.insert(fit.params.iloc[1:4], 1, 0))
        assert result.items[gene, "residual_sd"] ** 2 == pytest.approx(fit.scale)
    assert result.contrasts["contrast"][:3].to_list() == ["0 vs 6", "12 vs 6", "18 vs 6"]


def test_crossed_terms_compare_cell_means(values):
    result = run(values, terms=[], contrast="batch:time", baseline="x:0")
    means = pd.DataFrame(values.T).groupby([DESIGN["batch"], DESIGN["time"]]).mean().to_numpy()
    np.testing.assert_allclose(result.profiles, (means - means[0]).T, atol=1e-12)


@pytest.mark.parametrize("residuals", ["gene", "pooled"])
def test_constant_and_empty_genes_change_no_other(values, residuals):
    more = np.vstack([values, np.full(24, 3.0), np.full(24, np.nan)])
    clean, found = (run(data, centre=True, residuals=residuals) for data in (values, more))
    np.testing.assert_allclose(found.contrasts[:360, 2:], clean.contrasts[:, 2:])
    assert found.contrasts[360:, 2:].null_count().row(0) == (6, 6, 6, 6)
    assert "No profile for 2 genes: constant or empty" in wideboot.summary(found)


def test_a_gene_that_lacks_a_level_keeps_its_other_contrasts(values):
    values[0, 1::4] = values[1, 4:] = np.nan
    result = run(values, templates=SHAPES)
    assert result.contrasts["boot_se"][:6].is_null().to_list() == [1, 0, 0, 1, 1, 1]
    assert result.items["cluster"][:3].to_list() == [None, None, "rise"]


def test_centring_is_not_misled_by_missing_values():
    genes, samples = np.arange(50.0)[:, None], np.array([0.0, 1, 5])
    values = genes + samples
    values[:20, 0] = values[45:, 2] = np.nan
    np.testing.assert_allclose(sample_levels(values), samples + genes.mean())


@pytest.mark.parametrize(
    "keywords",
    [
        {"templates": SHAPES},
        {"template_genes": {"rise": [0, 1], "peak": ["20"]}},
        {"k": 2, "linkage": "ward.D2"},
        {"k": 2, "method": "pam"},
    ],
)
def test_clear_genes_are_stable_and_faint_ones_are_not(values, keywords):
    items = run(values, **keywords).items
    assert items["stable"][:40].all()
    assert items["cluster"][:20].n_unique() == items["cluster"][20:40].n_unique() == 1
    assert items[0, "cluster"] != items[20, "cluster"]
    assert items["cluster"][40:60].count() >= 5
    assert items["stable"][40:].sum() <= 2


@pytest.mark.parametrize("named", [False, True])
def test_reappearance_equals_a_plain_loop_over_replicates(values, named):
    keywords = {"template_genes": {"a": [40, 41], "b": [20]}} if named else {"templates": SHAPES}
    result = run(values, terms=[], confidence_level=0.99, **keywords)
    design, differences = np.eye(4)[np.arange(24) % 4], np.eye(4) - np.eye(4)[0]
    twin = wideboot.regression(design, values.T, contrasts=differences, n_resamples=400, rng=1)
    low, high = (
        result.contrasts[end].to_numpy().reshape(-1, 3) for end in result.contrasts.columns[4:]
    )

    def labels(profiles):
        shapes = [profiles[40:42].mean(0), profiles[20]] if named else list(SHAPES.values())
        correlations = np.corrcoef(profiles, shapes)[:120, 120:]
        moved = (profiles - twin.estimate.T)[:, 1:]
        passes = ((low + moved > 0) | (high + moved < 0)).any(axis=1)
        return np.where(passes & (correlations.max(1) > 0.9), correlations.argmax(1), -1)

    observed = labels(twin.estimate.T)
    shares = np.mean([labels(each) == observed for each in twin.bootstrap_distribution.T], axis=0)
    np.testing.assert_allclose(result.items["reappearance"], np.where(observed < 0, np.nan, shares))


def test_a_callable_can_number_its_clusters_as_it_likes(values):
    rng = np.random.default_rng(3)

    def clusterer(profiles):
        tree = linkage(profiles, "average", "correlation")
        return rng.permutation(["a", "b", "c"])[fcluster(tree, 3, "maxclust") - 1]

    found, built_in = run(values, method=clusterer).items, run(values, k=3, threads=2).items
    np.testing.assert_allclose(found["reappearance"], built_in["reappearance"])
    assert found["reappearance"].min() < 0.8


def test_every_form_of_input_gives_one_answer(values):
    frame = pd.DataFrame(values, GENES, SAMPLES)
    annotated = SimpleNamespace(X=values.T, obs_names=SAMPLES, var_names=GENES)
    expected = run(values).profiles
    for data, design in [
        (values.T, pl.DataFrame(DESIGN)),
        (frame.iloc[:, ::-1], pd.DataFrame(DESIGN).set_index("sample")),
        (frame.T[::-1], pd.DataFrame(DESIGN)),
        (pl.DataFrame({"gene": GENES, **frame.to_dict("list")}), DESIGN),
        (annotated, DESIGN),
    ]:
        np.testing.assert_allclose(run(data, design=design).profiles, expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "My experiment,,,\n\n" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.removeprefix("sample,"),
        lambda text: text.upper(),
        lambda text: text.replace(",6,", ",6.0,", 2),
    ],
)
def test_designs_as_people_save_them(values, tmp_path, change):
    (tmp_path / "design.csv").write_text(change(pl.DataFrame(DESIGN).write_csv()))
    analyse = partial(run, pd.DataFrame(values, columns=SAMPLES), covariates=["age"])
    np.testing.assert_allclose(analyse(design=tmp_path / "design.csv").profiles, analyse().profiles)


@pytest.mark.parametrize(
    ("changes", "keywords", "message"),
    [
        (
            {"day": DESIGN["time"] > 6},
            {"terms": ["batch", "day"]},
            "'12 vs 0', '18 vs 0'.* with 'day'$",
        ),
        ({}, {"terms": ["age"]}, "confounded with 'age'.*--covariates"),
        ({}, {"terms": [], "contrast": "sample"}, "no residuals"),
        ({}, {"terms": ["sex"]}, "no column 'sex'"),
        ({}, {"baseline": 7}, "'7' is no level of 'time'"),
        ({}, {"terms": [], "covariates": ["batch"]}, "batch of 's0' is 'x', not a number"),
        ({"sample": ["s99", *SAMPLES[1:]]}, {}, "no column 's99'"),
        ({"sample": ["s1", *SAMPLES[1:]]}, {}, "more than one row for the sample 's1'"),
        ({"batch": [None, *DESIGN["batch"][1:]]}, {}, "no batch for 's0'"),
        ({"batch": ["X", *DESIGN["batch"][1:]]}, {}, "batch has the levels 'X', 'x'"),
        ({}, {"templates": {"flat": [1, 1, 1, 1]}}, "'flat' is flat"),
        ({}, {"templates": {"short": [0, 1]}}, "'short' needs a value"),
        ({}, {"template_genes": {"a": ["g999"]}}, "'g999'"),
        ({}, {"templates": SHAPES, "k": 2}, "choose one"),
        ({}, {"k": 500}, "too few for 500 clusters"),
        ({}, {"method": lambda profiles: [1]}, "a label for each"),
    ],
)
def test_bad_input_names_the_cause(values, changes, keywords, message):
    with pytest.raises(InputError, match=message):
        run(pd.DataFrame(values, GENES, SAMPLES), design=DESIGN | changes, **keywords)


def test_the_command_writes_tables_and_a_page(command, files, browser):
    Path("shapes.csv").write_text("name,18,12,6,0\n<b>$rise$,3,2,1,0\npeak,0,0,3,0\nnone,1,0,0,9\n")
    printed = command(
        *files, "--terms", "batch", "time", "--no-centre", "--templates", "shapes.csv"
    )
    items = pl.read_csv("wideboot.items.tsv", separator="\t", null_values="#NA")
    assert items["cluster"][[0, 20]].to_list() == ["<b>$rise$", "peak"]
    assert json.loads(Path("wideboot.json").read_text())["options"]["terms"] == ["batch", "time"]
    assert f"of 1,000 replicates: {items['stable'].sum()}." in printed
    assert "<b>$rise$" in browser("wideboot.html").find_element("tag name", "table").text


def test_a_run_that_selects_nothing_still_reports(values, tmp_path):
    result = run(values[60:63], templates=SHAPES)
    assert result.headline()["selected"] == 0
    assert all(path.exists() for path in wideboot.save(result, tmp_path / "none"))


@pytest.mark.parametrize("option", ["--replicates", "--save-replicates"])
def test_counts_are_refused(command, files, option):
    assert "resamples residuals" in command(*files, option, "counts.npy", fails=True)


def test_rounding_does_not_select_a_gene_that_follows_another_term_exactly(values):
    values[0] = np.where(np.array(DESIGN["batch"]) == "x", 0.1, 7.3)
    assert not run(values).items[0, "selected"]


@pytest.mark.parametrize(
    ("levels", "baseline"),
    [(["10", "100", "1,000", "20,000"], "1,000"), (["v1.0", "v2.0", "v3.0", "v4.0"], "v3.0")],
)
def test_levels_that_end_in_zeros_keep_them(values, levels, baseline):
    result = run(values, design=DESIGN | {"time": levels * 6}, baseline=baseline)
    assert result.levels == tuple(levels)
    np.testing.assert_allclose(result.profiles, run(values, baseline=12.0).profiles)


@pytest.mark.parametrize("pair", [("1", "1,000"), ("1", "1.000"), ("0.5", "0.50"), ("01", "1")])
def test_levels_that_may_be_one_number_are_refused(values, pair):
    with pytest.raises(InputError, match=f"levels '{pair[0]}', '{pair[1]}'"):
        run(values, design=DESIGN | {"time": [*pair, "7", "8"] * 6})


def test_blanks_around_a_level_in_memory_make_no_new_level(values):
    padded = DESIGN | {"batch": ["x ", *DESIGN["batch"][1:]]}
    assert run(values, design=padded).contrasts.equals(run(values).contrasts)


def test_a_crossed_contrast_absorbs_its_main_effects(values):
    result = run(values, terms=["batch", "time"], contrast="batch:time")
    cells = pd.DataFrame(DESIGN | {"y": values[0]}).groupby(["batch", "time"])["y"].mean()
    np.testing.assert_allclose(result.profiles[0], cells - cells.iloc[0])


def test_two_levels_cannot_make_three_clusters_by_correlation(values):
    with pytest.raises(InputError, match="only rise or fall"):
        run(values, terms=[], contrast="batch", k=3)


def test_the_summary_names_empty_samples(values):
    values[:, 3] = np.nan
    assert "no values: 's3'" in wideboot.summary(run(values))


def test_raw_intensities_must_choose_a_transform(values):
    with pytest.raises(wideboot.InputError, match="choose --transform"):
        run(2**values)
    as_they_are, shifted = run(2**values, transform="none"), run(2**values - 1e4)
    np.testing.assert_allclose(as_they_are.profiles, shifted.profiles, atol=1e-6)


def test_counts_can_be_transformed_first(values):
    counts = np.round(2**values)
    result = run(counts, transform="logcpm")
    expected = run(np.log2(1e6 * counts / counts.sum(axis=0) + 1))
    np.testing.assert_allclose(result.profiles, expected.profiles, atol=1e-12)
    assert "log2(counts per million + 1)" in wideboot.summary(result)


def test_the_summary_lists_a_row_of_totals(values, command, files):
    with Path("x.csv").open("a") as file:
        print("Total", *values.sum(axis=0), sep=",", file=file)
    printed = command(*files, "--residuals", "Pooled", "-B", 20, "--no-report")
    assert "Ignored rows of totals: 'Total'" in printed


def test_no_number_of_replicates_means_the_default(values):
    assert run(values, n_resamples=None).run.options["n_resamples"] == 1000
