from pathlib import Path
from typing import Any

import click

from wideboot.cli._matrices import matrix_options
from wideboot.cli._trees import run_tree_analysis, support_options
from wideboot.cli.shared import FILE


@click.command("hclust")
@click.argument("matrix", type=FILE)
@matrix_options
@support_options(default_scales=10)
def command(matrix: Path, **keywords: Any) -> None:
    """Which branches of a dendrogram recur?

    Clusters the columns of MATRIX and resamples its rows, or the reverse with --cluster rows.
    MATRIX is a table with a header: delimited text, a GEO series matrix, GCT, featureCounts
    or .xlsx. Of an .h5ad file, the observations are clustered.
    """
    run_tree_analysis("hclust", matrix, **keywords)
