from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import all_counts, plain_order, plain_tables, plain_test, random_study, write_fileset

import wideboot
from wideboot.association.leaders import Candidates, Leaders
from wideboot.association.list_stability import list_stability
from wideboot.association.permutations import label_permutations
from wideboot.execution import Runtime


def tied_study(seed):
    """Few subjects, copies and mirror images of variants, and variants without a statistic."""
    genotypes, labels = random_study(16, 30, seed)
    genotypes[:, 10:14] = genotypes[:, 20:24]
    genotypes[:, 14:18] = np.where(genotypes[:, 24:28] < 0, -1, 2 - genotypes[:, 24:28])
    genotypes[:, 0], genotypes[:, 5] = 0, -1
    return genotypes, labels


@pytest.mark.parametrize("test", ["allelic", "trend", "genotypic", "recessive"])
@settings(max_examples=5)
@given(top=st.sampled_from([1, 3, 12, "all"]), seed=st.integers(0, 99))
def test_ranks_equal_a_brute_force_ranking(test, top, seed):
    genotypes, labels = tied_study(seed)
    result = wideboot.assoc(genotypes, labels, test=test, top=top, n_resamples=41, rng=seed)
    k = 30 if top == "all" else top
    hits = plain_order(plain_tables(genotypes, labels), test)[:k]
    orders = np.array(
        [plain_order(plain_tables(genotypes, labels, c), test) for c in all_counts(result)]
    )
    np.testing.assert_array_equal(result.hit_rows, hits)
    np.testing.assert_array_equal(result.top_lists, orders[:, :k])

    ranks = np.minimum(np.argsort(orders, axis=1) + 1, k + 1)
    listed = ranks <= k
    borda = sorted(range(30), key=lambda j: (-listed[:, j].sum(), ranks[listed[:, j], j].sum(), j))
    ends = np.quantile(ranks[:, hits], [0.5, 0.025, 0.975], axis=0, method="inverted_cdf")
    expected = {
        "first_frequency": (ranks == 1).mean(axis=0)[hits],
        "top_frequency": listed.mean(axis=0)[hits],
        "merged_rank": np.argsort(borda)[hits] + 1,
        **dict(zip(("rank_median", "rank_lower", "rank_upper"), ends, strict=True)),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(result.hits[name], values, err_msg=name)


@given(top=st.integers(1, 50), p=st.integers(50, 400), levels=st.sampled_from([2, 20, 10**6]))
def test_leaders_do_not_depend_on_the_order_of_blocks(top, p, levels):
    rng = np.random.default_rng([top, p])
    scores, leaders = rng.integers(0, levels, (3, p)).astype(float), Leaders(3, top, p)
    for block in np.array_split(rng.permutation(p), 7):
        replicate, column = np.nonzero(scores[:, block] >= leaders.floors[:, None])
        indices = (replicate.astype(np.int32), block[column].astype(np.int32))
        leaders.admit(Candidates(*indices, scores[indices]))
    np.testing.assert_array_equal(
        leaders.lists(Runtime.of()), np.argsort(-scores, 1, kind="stable")[:, :top]
    )


def test_an_undefined_statistic_never_comes_first():
    genotypes = np.zeros((20, 2), int)
    genotypes[0, 1] = 1
    result = wideboot.assoc(genotypes, np.arange(20) % 2, rng=1)
    drawn = (all_counts(result)[:, 0] > 0).mean()
    assert result.hits["id", "first_frequency"].rows() == [("1", pytest.approx(drawn)), ("0", 0)]


def test_the_top_lists_grow_to_hold_every_significant_variant():
    genotypes, labels = random_study(100, 1300)
    genotypes[:, :1100] = 2 * labels[:, None]
    assert len(wideboot.assoc(genotypes, labels, n_resamples=3).hits) == 1100


def test_list_stability_follows_its_definitions():
    positions = np.array([[2, 4, 1, 3, 0], [3, 4, 1, 2, 0], [2, 4, 3, 0, 1], [0, 1, 4, 2, 3]])
    for n_lists, canberra in ((3, 0.748629795715), (4, 1.086198305929)):  # as mlpy documents
        table = list_stability(np.argsort(positions[:n_lists], axis=1), 5)
        assert table.filter(length=3)["canberra"].item() == pytest.approx(canberra)

    lists = np.argsort(np.random.default_rng(0).normal(np.arange(60) / 9, size=(9, 60)))[:, :25]
    for k, overlap, nogueira, _ in list_stability(lists, 60).iter_rows():
        f = np.bincount(lists[:, :k].ravel(), minlength=60) / 9
        assert nogueira == pytest.approx(1 - 9 / 8 * (f * (1 - f)).mean() / (k / 60 * (1 - k / 60)))
        shared = [len(set(a) & set(b)) for a, b in combinations(lists[:, :k], 2)]
        assert overlap == pytest.approx(np.mean(shared) / k)


@pytest.mark.parametrize("memory", [None, 1])
def test_loci_equal_a_brute_force_count(tmp_path, memory):
    options = {"cases": 60, "controls": 60, "variants": 100, "frequencies": (0.2, 0.5)}
    wideboot.simulate(tmp_path / "s", odds_ratios=[3], ld=0.95, rng=1, **options)
    shared = {"n_resamples": 30, "rng": 1, "memory": memory, "threads": 4}
    result = wideboot.assoc(tmp_path / "s", top=40, threshold=1e-3, **shared)
    tables = np.concatenate(
        [b.tables for b in wideboot.contingency_tables(tmp_path / "s", **shared)]
    )
    scores = np.array([[plain_test(table, "allelic")[0] for table in row] for row in tables]).round(
        9
    )
    assert result.loci["n_hits"].max() > 5
    for locus in result.loci.iter_rows(named=True):
        mine = (result.hits["locus"] == locus["locus"]).to_numpy()
        rows = result.hit_rows[mine]
        assert len(set(rows // 10)) == 1
        selected = np.isin(result.top_lists, rows)
        assert locus["selection_frequency"] == pytest.approx(selected.any(axis=1).mean())
        assert locus["first_frequency"] == pytest.approx(selected[:, 0].mean())
        assert locus["significant_frequency"] == pytest.approx(
            (scores[rows] > 10.8276).any(0).mean()
        )
        leads = np.sort(rows)[scores[np.sort(rows)].argmax(axis=0)]
        shares = result.hits["locus_lead_frequency"].filter(mine)
        np.testing.assert_allclose(shares, (leads == rows[:, None]).mean(axis=1))


def test_a_locus_needs_both_nearness_and_linkage(tmp_path):
    genotypes, labels = random_study(200, 5, missing=0)
    genotypes[:, [1, 3, 4]] = genotypes[:, [0]]
    genotypes[:, 1] = 2 - genotypes[:, 1]
    prefix = write_fileset(tmp_path / "s", genotypes, labels + 1, chromosomes=[1, 1, 1, 1, 2])

    def loci(**options):
        hits = wideboot.assoc(prefix, n_resamples=1, **options).hits.sort("id")
        return sorted(hits.group_by("locus").agg("id")["id"].to_list())

    assert loci() == [["v0", "v1", "v3"], ["v2"], ["v4"]]
    assert loci(clump_kb=2) == [["v0", "v1"], ["v2"], ["v3"], ["v4"]]
    assert loci(clump_r2=0) == [["v0", "v1", "v2", "v3"], ["v4"]]


@pytest.mark.parametrize("test", ["allelic", "trend"])
def test_permutation_p_values_equal_rescanning_each_permutation(test):
    genotypes, labels = tied_study(1)
    table = wideboot.assoc(genotypes, labels, test=test, permutations=50, rng=4).variants
    drawn = label_permutations(1 - labels, 50, 4).counts(range(50))
    assert (drawn.sum(axis=1) == labels.sum()).all()
    observed, *permuted = (
        np.round([plain_test(t, test)[0] for t in plain_tables(genotypes, cases)], 9)
        for cases in (labels, *drawn)
    )
    maxima = np.nanmax(permuted, axis=1, keepdims=True)
    for name, null in (("permutation_p_value", permuted), ("family_wise_p_value", maxima)):
        expected = ((null >= observed).sum(axis=0) + 1) / 51
        np.testing.assert_allclose(table[name], np.where(np.isnan(observed), np.nan, expected))
