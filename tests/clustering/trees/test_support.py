"""Supports against plain counts over saved trees, and against trees of repeated rows."""

from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from Bio import Phylo
from Bio.Phylo.TreeConstruction import DistanceMatrix, DistanceTreeConstructor
from plain_trees import clades_of, evolved, grouped, rows_by_members, side
from polars.testing import assert_frame_equal
from scipy.cluster import hierarchy

import wideboot
from wideboot import InputError

EVERYTHING = {"n_resamples": 60, "rng": 3, "save_trees": True, "consensus": True}


@pytest.fixture(scope="module", params=["hclust", "nj", "upgma"])
def result(request):
    if request.param == "hclust":
        return wideboot.hclust(grouped(12, 70), clades=["0,1,2,3"], **EVERYTHING)
    sequences = evolved(14, 150)
    return wideboot.phylo(sequences, method=request.param, clades=["s01,s02,s09"], **EVERYTHING)


def saved_clades(result):
    return [set(clades_of(text, result.clades.rooted)) for text in result.replicate_trees()]


def test_bp_and_tbe_follow_their_definitions(result):
    trees, n_tips = saved_clades(result), len(result.names) + result.clades.rooted
    assert not result.clusters["in_tree"].all()
    for members, row in rows_by_members(result).items():
        if len(members) == len(result.names):
            continue
        most = min(len(members), n_tips - len(members)) - 1
        others = [{*tree, frozenset(result.names)} for tree in trees]
        gaps = [[len(members ^ other) for other in tree] for tree in others]
        moves = np.array([min(most, min(gap), n_tips - max(gap)) for gap in gaps])
        assert row["bp"] == np.mean([members in tree for tree in trees])
        assert row["tbe"] == pytest.approx(1 - moves.mean() / most)
        assert row["tbe_se"] == pytest.approx(moves.std() / most / np.sqrt(60), abs=1e-9)


def test_the_consensus_has_exactly_the_majority_clades(result):
    times = Counter(clade for tree in saved_clades(result) for clade in tree)
    expected = {clade: count / 60 for clade, count in times.items() if count > 30}
    found = clades_of(result.consensus, result.clades.rooted)
    assert expected
    assert {key: node.confidence for key, node in found.items()} == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("label", ["bp", "tbe"])
def test_newick_carries_each_clades_support(result, label):
    rows = rows_by_members(result)
    found = clades_of(result.newick(label), result.clades.rooted)
    assert len(found) == len(result.tested)
    for members, node in found.items():
        assert node.confidence == pytest.approx(rows[members][label], abs=1e-6)


def test_given_counts_give_the_trees_and_groups_of_repeated_rows():
    values, counts = grouped(), np.random.default_rng(0).poisson(1, (25, 40))
    result = wideboot.hclust(values, replicates=counts, save_trees=True, co_occurrence=3)
    together = []
    for weights, found in zip(counts, saved_clades(result), strict=True):
        tree = hierarchy.linkage(np.repeat(values, weights, axis=0).T, "average", "correlation")
        nodes = hierarchy.to_tree(tree, rd=True)[1][9:-1]
        assert found == {frozenset(map(str, node.pre_order())) for node in nodes}
        together.append([a == b for a, b in combinations(hierarchy.cut_tree(tree, 3)[:, 0], 2)])
    np.testing.assert_allclose(result.pairs["frequency"], np.mean(together, axis=0))


def test_neighbour_joining_agrees_with_biopython():
    sequences = evolved(25, 3000, rate=0.2)
    letters = np.array([list(sequence) for sequence in sequences.values()])
    lower = [[np.mean(a != b) for b in letters[: i + 1]] for i, a in enumerate(letters)]
    plain = DistanceTreeConstructor().nj(DistanceMatrix(list(sequences), lower))
    result = wideboot.phylo(sequences, model="raw", n_resamples=1)
    expected = {
        side((t.name for t in n.get_terminals()), sequences) for n in plain.get_nonterminals()[1:]
    }
    assert set(rows_by_members(result)) == expected
    assert result.tree.lengths.sum() == pytest.approx(plain.total_branch_length())


def test_unrooted_trees_are_cut_at_their_longest_branch():
    result = wideboot.phylo(evolved(8, 2000, rate=0.1), co_occurrence=2, **EVERYTHING)
    together = []
    for text in result.replicate_trees():
        nodes = Phylo.NewickIO.Parser.from_string(text).parse().__next__().find_clades()
        cut = {tip.name for tip in max(nodes, key=lambda n: n.branch_length or 0).get_terminals()}
        together.append([(a in cut) == (b in cut) for a, b in combinations(result.names, 2)])
    np.testing.assert_allclose(result.pairs["frequency"], np.mean(together, axis=0))


@pytest.mark.parametrize("outgroup", [["s05"], "first clade"])
def test_an_outgroup_moves_the_root_and_nothing_else(outgroup):
    options = {"n_resamples": 50, "rng": 0}
    plain = wideboot.phylo(evolved(12, 400), **options)
    outgroup = plain.members_of(1) if outgroup == "first clade" else outgroup
    rooted = wideboot.phylo(evolved(12, 400), outgroup=outgroup, **options)
    assert frozenset(plain.names) - set(outgroup) in clades_of(rooted.newick())
    assert rooted.tree.lengths.sum() == pytest.approx(plain.tree.lengths.sum())
    before, after = (
        {k: row["bp"] for k, row in rows_by_members(r).items()} for r in (plain, rooted)
    )
    assert before == after
    assert len(rooted.clusters) == len(plain.clusters)


def test_saved_trees_read_back_give_the_same_supports(tmp_path):
    ours = wideboot.phylo(evolved(14, 150), **EVERYTHING)
    wideboot.save(ours, tmp_path / "a", report=False)
    again = wideboot.phylo(tree=tmp_path / "a.nwk", boot_trees=tmp_path / "a.trees.nwk")
    scored = wideboot.phylo(evolved(14, 150), tree=tmp_path / "a.nwk", **EVERYTHING)
    expected = {key: (row["bp"], row["tbe"]) for key, row in rows_by_members(ours).items()}
    for other in (again, scored):
        assert {k: (row["bp"], row["tbe"]) for k, row in rows_by_members(other).items()} == expected
    assert "method that made these trees" in wideboot.summary(again)
    assert "come from neighbour joining on K80" in wideboot.summary(scored)


def test_the_rooting_of_given_trees_does_not_matter():
    replicates = "((a,b),(c,(d,e)));(e,(d,(c,(b,a))));((a,c),b,(d,e));(a,b,c,d,e);"
    result = wideboot.phylo(tree="((a,b),(c,(d,e)));", boot_trees=replicates, consensus=True)
    found = {"".join(sorted(key)): row["bp"] for key, row in rows_by_members(result).items()}
    assert found == {"cde": 0.5, "de": 0.75}
    assert list(clades_of(result.consensus)) == [{"d", "e"}]


@pytest.mark.parametrize("run", [wideboot.hclust, wideboot.phylo])
def test_threads_and_memory_change_nothing(run):
    data = grouped(30, 250) if run is wideboot.hclust else evolved(130, 200)
    options = {"n_resamples": 140, "rng": 5, "scales": 3}
    small, large = run(data, threads=1, memory=1, **options), run(data, threads=3, **options)
    assert_frame_equal(small.clusters, large.clusters, check_exact=True)


def test_saved_counts_reproduce_the_run(tmp_path):
    first = wideboot.hclust(grouped(), most_variable=30, n_resamples=40, rng=1)
    wideboot.save(first, tmp_path / "a", report=False, replicates=tmp_path / "counts.npy")
    again = wideboot.hclust(grouped(), most_variable=30, replicates=tmp_path / "counts.npy")
    assert np.load(tmp_path / "counts.npy").shape == (40, 40)
    assert_frame_equal(first.clusters["bp", "tbe"], again.clusters["bp", "tbe"])


def test_failed_replicates_are_counted_and_left_out():
    values = grouped(20)
    values[:, 0] = np.arange(20) == 7  # constant unless row 7 is drawn
    values[:, 2] = values[:, 1]
    result = wideboot.hclust(values, n_resamples=300, scales=1, rng=0)
    n_lacking = np.count_nonzero(result.replicates.counts(range(300))[:, 7] == 0)
    assert result.scales.row(0) == (20, 300 - n_lacking, n_lacking)
    assert rows_by_members(result)[frozenset("12")]["bp"] == 1
    assert f"{n_lacking} replicates (" in wideboot.summary(result)
    with pytest.raises(InputError, match="all 1 replicates failed"):
        wideboot.hclust(values, replicates=[np.arange(20) != 7])


def test_trees_without_room_for_a_square_have_the_same_support():
    values, options = grouped(20, 700), {"n_resamples": 6, "scales": 1, "rng": 0}
    tight = wideboot.hclust(values, memory=4, **options)  # a square alone takes 3.7 MiB
    assert tight.clusters.equals(wideboot.hclust(values, **options).clusters)


def test_too_little_memory_is_refused_before_any_tree():
    with pytest.raises(InputError, match=r"20,000 items.* needs 1,5\d\d MiB"):
        wideboot.hclust(grouped(5, 20_000), memory=1000)


def test_a_rare_cluster_is_not_marked_however_high_its_au():
    noise = np.random.default_rng(0).normal(size=(60, 300))
    result = wideboot.hclust(noise, n_resamples=100, rng=1)
    high = result.tested.filter(pl.col("au") >= 0.95)
    assert high["bp"].min() < 0.02
    assert high["supported"].equals(high["bp"] >= 0.1)
    assert result.clusters.filter("picked")["bp"].min() >= 0.1
    assert f"Not counted: {(~high['supported']).sum()} clusters" in wideboot.summary(result)


def test_an_au_without_a_fit_is_doubted():
    result = wideboot.hclust(grouped(80, 30), scales=3, n_resamples=10, rng=2)
    assert len(result.tested.filter(pl.col("bp") < 0.95, au=1, au_se=0))
    assert "had too few scales" in wideboot.summary(result)


def test_the_smaller_side_of_a_branch_is_listed_whatever_the_order():
    sequences = evolved(15, 2000, rate=0.1)
    for seed in range(6):
        order = np.random.default_rng(seed).permutation(list(sequences))
        result = wideboot.phylo({name: sequences[name] for name in order}, n_resamples=1)
        assert len(result.clusters) == 12
        assert result.clusters["size"].max() <= 7


def test_the_ingroup_does_not_hide_the_clades_inside_it():
    tree = "((a,b),((c,d),(e,(f,g))));"
    for outgroup in ("a,b", np.array(["f", "g"])):
        result = wideboot.phylo(tree=tree, boot_trees=tree, outgroup=outgroup)
        assert result.clusters.filter("picked")["size"].to_list().count(2) >= 1
        assert 5 not in result.clusters["size"]


def test_the_summary_names_the_side_that_was_asked_for():
    tree = "((a,b),(c,d),e);"
    result = wideboot.phylo(tree=tree, boot_trees=tree, clades=[iter("cde")])
    assert "Your set, in the tree: 'c', 'd', 'e', with BP 1.000" in wideboot.summary(result)


def test_zero_lengths_are_ties_unless_the_file_has_no_others():
    tree, zeros = "((a:1,b:1):1,(c:1,d:1):1,e:1);", "((a:0,b:0):0,(c:0,d:0):0,e:0):0;"
    assert wideboot.phylo(tree=tree, boot_trees=zeros * 2).clusters["bp"].to_list() == [1, 1]
    assert wideboot.phylo(tree=tree, boot_trees=zeros + tree).clusters["bp"].to_list() == [0.5] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "upgma"}, "need an alignment"), ({"boot_trees": ["(a,b);"]}, "Newick text")],
)
def test_what_given_trees_cannot_use_is_refused(options, message):
    tree = "((a,b),(c,d),e);"
    with pytest.raises(InputError, match=message):
        wideboot.phylo(**{"tree": tree, "boot_trees": tree, **options})
