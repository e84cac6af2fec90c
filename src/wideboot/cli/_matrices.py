"""The options of the commands that read a matrix."""

import click

from wideboot.cli.shared import POSITIVE, choice, options

AXIS = choice("columns", "rows")
TRANSFORM = choice("none", "log2", "logcpm")
LINKAGE = choice(
    "average", "complete", "single", "mcquitty", "ward.D", "ward.D2", "centroid", "median"
)

layer_option = click.option("--layer", metavar="NAME", help="Of an .h5ad file, in place of X.")

matrix_options = options(
    click.option(
        "--cluster", type=AXIS, help="The items to cluster.  [default: columns; rows of .h5ad]"
    ),
    layer_option,
    click.option(
        "--features", type=AXIS, help="Where the genes are.  [default: rows; columns of .h5ad]"
    ),
    click.option(
        "--transform",
        type=TRANSFORM,
        help="log2(x + 1), of the values or of counts per million. Raw counts must choose.",
    ),
    click.option("--most-variable", type=POSITIVE, metavar="N", help="Then keep N genes."),
    click.option(
        "--distance",
        type=choice(
            "correlation",
            "abscor",
            "uncentered",
            "spearman",
            "euclidean",
            "manhattan",
            "braycurtis",
        ),
        default="correlation",
        help="Each pair uses the values that both items have.",
    ),
    click.option("--linkage", type=LINKAGE, default="average", help="As in R's hclust."),
)
