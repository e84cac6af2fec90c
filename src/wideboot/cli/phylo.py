from pathlib import Path
from typing import Any

import click

from wideboot.cli._trees import run_tree_analysis, support_options
from wideboot.cli.shared import FILE, choice


@click.command("phylo")
@click.argument("alignment", type=FILE, required=False)
@click.option(
    "--model",
    type=choice("raw", "JC69", "K80", "F81", "F84", "TN93", "poisson"),
    help="Model of substitution.  [default: K80 for DNA, poisson for proteins]",
)
@click.option("--gamma", type=float, metavar="ALPHA", help="Shape of gamma-distributed rates.")
@click.option(
    "--deletion",
    type=choice("global", "pairwise"),
    default="global",
    help="Drop a site with a gap for all sequences, or pair by pair.",
)
@click.option("--method", type=choice("nj", "bionj", "upgma"), default="nj", help="Tree builder.")
@click.option("--outgroup", metavar="A[,B...]", help="Root the tree on these sequences.")
@click.option(
    "--keep-zero-branches", is_flag=True, help="Count branches of no length, as ape does."
)
@support_options(default_scales=1)
def command(alignment: Path | None, **keywords: Any) -> None:
    """Which clades recur when the sites are resampled?

    ALIGNMENT is FASTA, PHYLIP, NEXUS or Clustal. It may be left out if --tree and --boot-trees
    are both given.
    """
    run_tree_analysis("phylo", alignment, **keywords)
