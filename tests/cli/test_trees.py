import json
import logging
from pathlib import Path

import polars as pl
import pytest
from plain_trees import clades_of, evolved, grouped

import wideboot
from wideboot.cli import hclust, phylo
from wideboot.clustering import distances, linkage, phylogeny, substitution, transforms
from wideboot.clustering.trees import growing, request
from wideboot.plot import trees as plot

NAMES = ["<b>x</b>", "=1+1", "$a^$", "O'Neil (2); z", "a,b", "007", "NA", "é", "plain"]


@pytest.fixture
def inputs(command):
    table = pl.DataFrame(grouped(), NAMES).with_row_index("gene")
    table.write_csv("m.csv")
    Path("a.fasta").write_text("".join(f">{k}\n{v}\n" for k, v in evolved(8, 300).items()))
    Path("short.nwk").write_text("((s00,s01),s02,s03);")


def test_hclust_writes_every_output_with_names_intact(command, inputs, browser):
    options = "--co-occurrence 3 --nested 3 --consensus --save-trees --label AU -B 50 --seed 1"
    said = command("hclust", "m.csv", "--clade", '"a,b",007', *options.split(), "--out", "x")
    assert "resampled the 40 rows 50 times at each of 10 sample sizes" in said
    assert "no proof of subtypes" in said
    assert "Your set, not in the tree: 'a,b', '007'" in said
    clusters = pl.read_csv("x.clusters.tsv", separator="\t", null_values="#NA")
    members = pl.read_csv("x.members.tsv", separator="\t")
    assert clusters.columns[:7] == ["cluster", "size", "height", "bp", "au", "si", "tbe"]
    assert members["cluster"].value_counts().sort("cluster")["count"].equals(clusters["size"])
    nodes = clades_of(Path("x.nwk").read_text())
    assert set().union(*nodes) == set(NAMES)
    supports = sorted(node.confidence for node in nodes.values())
    assert supports == pytest.approx(sorted(clusters["au"][:7]), abs=1e-6)
    assert len(Path("x.trees.nwk").read_text().splitlines()) == 50
    assert json.loads(Path("x.json").read_text())["seed"] == 1
    page = browser("x.html")
    assert "<b>x</b>" in page.find_element("tag name", "body").text
    assert not page.find_elements("tag name", "b")


def test_phylo_says_what_it_dropped(command, reference_data, browser):
    mice = reference_data / "alignments" / "woodmouse.fasta"
    said = command("phylo", mice, "--model", "k80", "--outgroup", "no305", "-B", 100)
    assert "Global deletion dropped 55 sites; 50 of those kept vary" in said
    assert "neighbour joining on K80" in browser("wideboot.html").find_element("id", "methods").text


def test_a_tree_without_clades_still_gets_its_page(command):
    Path("same.fasta").write_text("".join(f">{name}\nACGT\n" for name in "abcde"))
    assert "0 of 0 clades" in command("phylo", "same.fasta", "--scales", 3, "--consensus", "-B", 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hclust absent.csv", "absent.csv: No such file"),
        ("hclust m.csv --clade plain,nobody", "no item is named 'nobody'"),
        ("hclust m.csv --clade plain", "from 2 to 8 items"),
        ("hclust m.csv --scales 2", "scales must be 1, a number from 3"),
        ("hclust m.csv --scales 1,x", "neither a count nor a list"),
        ("hclust m.csv --co-occurrence 9", "fewer clusters than the 9 items"),
        ("hclust m.csv --transform log2", "is negative"),
        ("hclust m.csv --two-level", "name one"),
        ("hclust m.csv --two-level --clade plain,é", "needs a clade that the data give"),
        ("phylo", "give an alignment"),
        ("phylo a.fasta --label au", "several scales"),
        ("phylo a.fasta --tree short.nwk", "short.nwk: it lacks 's04'"),
        ("phylo a.fasta --boot-trees short.nwk", "short.nwk, tree 1: it lacks"),
        ("phylo a.fasta --boot-trees short.nwk --nested 5", "cannot be used with --boot-trees"),
        ("phylo a.fasta --method upgma --outgroup s01", "its own root"),
        ("phylo a.fasta --outgroup s00,s07,s03", "no branch of the tree separates"),
        ("phylo --tree short.nwk --boot-trees short.nwk --out short", "it is an input"),
    ],
)
def test_bad_input_gives_one_line_and_no_output(command, inputs, arguments, message):
    assert message in command(*arguments.split(), fails=True)
    assert not list(Path().glob("wideboot.*"))


def test_the_commands_offer_the_librarys_choices():
    options = {option.name: option for option in hclust.command.params + phylo.command.params}
    for name, choices in {
        "distance": distances.DISTANCES,
        "linkage": linkage.LINKAGES,
        "transform": transforms.TRANSFORMS,
        "model": substitution.MODELS,
        "method": phylogeny.METHODS,
        "label": request.LABELS,
    }.items():
        assert set(options[name].type.choices) == set(choices)


def test_a_long_run_says_what_to_expect(monkeypatch, caplog):
    monkeypatch.setattr(growing, "_LONG_RUN", 0)
    with caplog.at_level(logging.INFO, "wideboot"):
        wideboot.hclust(grouped(), n_resamples=7)
    assert "Growing 70 trees of 9 items" in caplog.text


@pytest.mark.parametrize(("n_items", "least", "most"), [(20, 38, 38), (2000, 5, 60)])
def test_a_large_tree_keeps_only_the_labels_that_fit(n_items, least, most):
    from matplotlib.figure import Figure

    result = wideboot.hclust(grouped(20, n_items), n_resamples=2, scales=1, rng=0)
    assert least <= len(plot.tree(result, Figure().subplots()).texts) <= most
