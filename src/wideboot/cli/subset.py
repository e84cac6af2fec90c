"""`wideboot subset`."""

from pathlib import Path
from typing import Any

import click

from wideboot.cli._flat import SUFFIXES, column_option, pair_items_option
from wideboot.cli._matrices import AXIS, TRANSFORM, layer_option
from wideboot.cli.shared import (
    FILE,
    POSITIVE,
    analysis_options,
    choice,
    run_analysis,
    scheduler_option,
)


@click.command("subset", short_help="Would I select and group the same genes again?")
@click.argument("matrix", type=FILE)
@click.option("--groups", type=FILE, help="Samples and their two groups; means become differences.")
@column_option
@click.option("--baseline", metavar="GROUP", help="The group to subtract.  [default: the first]")
@layer_option
@click.option("--features", type=AXIS, help="The variables.  [default: rows; columns of .h5ad]")
@click.option("--transform", type=TRANSFORM, help="Raw counts must choose one.")
@click.option("--truncate", type=float, metavar="M", help="Then clip values to ±M.")
@click.option("--min-mean", type=float, metavar="C", help="Keep means above C.")
@click.option("--min-abs-mean", type=float, metavar="C", help="Keep means beyond ±C.")
@click.option(
    "--sd-quantile", type=float, metavar="Q", help="Raise C by this normal quantile of SDs."
)
@click.option("--min-variance", type=float, help="Keep variances above this.")
@click.option("--min-correlation", type=float, help="With some other variable that was kept.")
@click.option("-k", type=POSITIVE, default=1, help="Cluster the survivors by PAM.")
@click.option(
    "--distance",
    type=choice("correlation", "abscor", "uncentered", "euclidean"),
    default="correlation",
    help="Between variables, for PAM.",
)
@click.option(
    "--medoids",
    type=choice("refit", "fixed"),
    default="refit",
    help="Rerun PAM in each replicate, or keep the data's medoids.",
)
@click.option("--max-distance", type=float, help="Then drop variables further from their medoid.")
@click.option("--min-silhouette", type=float, help="And those with a lower silhouette.")
@click.option(
    "--bootstrap",
    type=choice("parametric", "nonparametric"),
    help="Draw normal samples, or resample the samples.  [default: parametric]",
)
@click.option(
    "--extreme", type=float, help="False positives below this mean are extreme.  [default: C/2]"
)
@click.option(
    "--tolerance", type=float, help="The error in means to size a study for.  [default: C/2]"
)
@pair_items_option
@scheduler_option
@analysis_options
def command(matrix: Path, **options: Any) -> None:
    """Would I select and group the same genes again?

    MATRIX has a row per variable and a column per sample. A rule screens the variables, clusters
    the survivors and may screen again; every replicate reruns all of it.
    """
    draws_counts = options["bootstrap"] == "nonparametric" or options["replicates"]
    if options["save_replicates"] and not draws_counts:
        raise click.UsageError("only --bootstrap nonparametric has counts to save")
    run_analysis("subset", matrix, suffixes=[*SUFFIXES, ".replicates.tsv"], **options)
