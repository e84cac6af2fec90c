"""The options and outputs that `hclust` and `phylo` share."""

from typing import Any

import click

from wideboot.cli.shared import (
    FILE,
    analysis_options,
    choice,
    options,
    run_analysis,
    scheduler_option,
)


def _scales(text: str) -> int | list[float]:
    try:
        return int(text) if text.isdecimal() else [float(ratio) for ratio in text.split(",")]
    except ValueError:
        raise ValueError(f"{text!r} is neither a count nor a list such as 0.5,1,1.5") from None


def support_options(default_scales: int) -> Any:
    return options(
        click.option(
            "--scales",
            type=_scales,
            metavar="N|R,R,...",
            help="How many sample sizes to use for AU and SI, or their relative sizes; -B is per "
            f"scale, and 1 is the ordinary bootstrap.  [default: {default_scales}]",
        ),
        click.option(
            "--clade", "clades", multiple=True, metavar="A,B,C", help="Also score this set."
        ),
        click.option(
            "--two-level",
            is_flag=True,
            help="Correct each --clade after Efron, Halloran and Holmes.",
        ),
        click.option("--tree", type=FILE, help="Score this tree instead of building one."),
        click.option("--boot-trees", type=FILE, help="Score against these replicate trees."),
        click.option(
            "--co-occurrence",
            type=int,
            metavar="K",
            help="How often pairs share one of K clusters.",
        ),
        click.option(
            "--nested", type=int, metavar="N", help="Bias and intervals, from N outer replicates."
        ),
        click.option("--consensus", is_flag=True, help="Write the majority-rule consensus."),
        click.option("--save-trees", is_flag=True, help="Write the full-sized replicates' trees."),
        click.option(
            "--label", type=choice("bp", "au", "tbe"), default="bp", help="Support in PREFIX.nwk."
        ),
        click.option(
            "--pick", type=float, default=0.95, help="Mark clusters whose AU (or BP) reaches this."
        ),
        scheduler_option,
        analysis_options,
    )


def run_tree_analysis(name: str, *data: Any, **keywords: Any) -> None:
    optional = {
        ".pairs.tsv": keywords["co_occurrence"],
        ".consensus.nwk": keywords["consensus"],
        ".trees.nwk": keywords["save_trees"],
    }
    suffixes = [".clusters.tsv", ".members.tsv", ".nwk", *filter(optional.get, optional)]
    run_analysis(name, *data, suffixes=suffixes, **keywords)
