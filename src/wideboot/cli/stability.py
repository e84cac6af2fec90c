"""`wideboot stability`."""

import re
from pathlib import Path
from typing import Any

import click

from wideboot.cli._flat import SUFFIXES, column_option, pair_items_option
from wideboot.cli._matrices import matrix_options
from wideboot.cli.shared import (
    FILE,
    FRACTION,
    POSITIVE,
    analysis_options,
    choice,
    run_analysis,
    scheduler_option,
)


def _ks(text: str) -> list[int]:
    ks = list[int]()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,6})\s*(?:[-:]\s*(\d{1,6})\s*)?", part)
        span = match and range(int(match[1]), int(match[2] or match[1]) + 1)
        if not span:
            raise ValueError(f"{text!r} is not a number, a range or a list, such as 2-6,10")
        ks += span
    return ks


@click.command("stability", short_help="Do these k clusters come back; is there more than one?")
@click.argument("matrix", type=FILE)
@click.option("--method", type=choice("kmeans", "pam", "hclust"), default="kmeans")
@click.option("-k", type=_ks, metavar="K|A-B,...", help="Numbers of clusters.  [default: 2-8]")
@matrix_options
@click.option("--n-starts", type=POSITIVE, default=10, help="Of k-means, in each replicate.")
@click.option(
    "--resample",
    type=choice("items", "features"),
    default="items",
    help="What is clustered, or what describes it.",
)
@click.option("--subsample", type=FRACTION, help="Draw this share without replacement instead.")
@click.option(
    "--references",
    type=int,
    default=19,
    metavar="N",
    help="Data sets without clusters to compare with; 0 skips the choice of k.",
)
@click.option("--labels", type=FILE, help="Items and their known classes, to compare with.")
@column_option
@pair_items_option
@scheduler_option
@analysis_options
def command(matrix: Path, **options: Any) -> None:
    """Do these k clusters come back, and is there more than one?

    Clusters the columns of MATRIX (or its rows, with --cluster rows) for each k, reclusters
    resamples of them, and compares the data with references that have no clusters.
    """
    suffixes = [".k.tsv", *SUFFIXES, *([".confusion.tsv"] if options["labels"] else [])]
    run_analysis("stability", matrix, suffixes=suffixes, **options)


# Unlike in `hclust`, these defaults depend on the method.
_BY_METHOD = {
    "distance": "[default: euclidean for kmeans, otherwise correlation]",
    "linkage": "Of --method hclust.  [default: average]",
}
for _option in command.params:
    if isinstance(_option, click.Option) and _option.name in _BY_METHOD:
        _option.default, _option.help = None, _BY_METHOD[_option.name]
