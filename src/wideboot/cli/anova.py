"""`wideboot anova`."""

from pathlib import Path
from typing import Any

import click

from wideboot.cli._matrices import LINKAGE, TRANSFORM, layer_option
from wideboot.cli.shared import (
    FILE,
    FRACTION,
    analysis_options,
    choice,
    run_analysis,
    scheduler_option,
)

_LISTS = ("--terms", "--covariates")
_SHARE = click.FloatRange(0, 1)


class _WithLists(click.Command):
    """Reads `--terms a b` as `--terms a --terms b`, which is all that click knows."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled_out, option = list[str](), ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in _LISTS and spelled_out[-1] != option:
                spelled_out.append(option)
            spelled_out.append(word)
        return super().parse_args(ctx, spelled_out)


@click.command(
    "anova", cls=_WithLists, short_help="Which gene contrasts and profiles survive the noise?"
)
@click.argument("matrix", type=FILE)
@layer_option
@click.option(
    "--transform",
    type=TRANSFORM,
    help="log2(x + 1), of the values or of counts per million. Raw values must choose.",
)
@click.option(
    "--design", type=FILE, required=True, help="A row per sample, named in the first column."
)
@click.option(
    "--contrast", metavar="NAME", required=True, help="The factor whose levels to compare."
)
@click.option(
    "--baseline", metavar="LEVEL", help="The level to compare with.  [default: the first]"
)
@click.option(
    "--terms", metavar="NAME...", multiple=True, help="The model's factors; a:b crosses two."
)
@click.option("--covariates", metavar="NAME...", multiple=True, help="The model's numeric columns.")
@click.option(
    "--residuals",
    type=choice("gene", "pooled"),
    default="gene",
    help="Draw errors from each gene's own residuals, or from all.",
)
@click.option("--centre/--no-centre", default=True, help="Subtract each sample's mean over genes.")
@click.option(
    "--filter-level",
    type=FRACTION,
    default=0.99,
    help="Select genes with an interval at this level that excludes 0.",
)
@click.option("--templates", type=FILE, help="A row per template and a column per level.")
@click.option(
    "--template-genes", type=FILE, help="Columns 'template' and 'item': genes to average."
)
@click.option("--min-correlation", type=_SHARE, default=0.9, help="With a template, to join it.")
@click.option("-k", type=click.IntRange(min=2), help="Recluster into this many clusters instead.")
@click.option("--method", type=choice("hclust", "pam"), default="hclust", help="With -k.")
@click.option(
    "--distance", type=choice("correlation", "euclidean"), default="correlation", help="With -k."
)
@click.option("--linkage", type=LINKAGE, default="average", help="With -k; as in R's hclust.")
@click.option(
    "--stable-level", type=_SHARE, default=0.95, help="The reappearance of a stable gene."
)
@scheduler_option
@analysis_options
def command(matrix: Path, design: Path, **options: Any) -> None:
    """Which gene contrasts and profile clusters survive the noise?

    MATRIX holds log measurements, with a row per gene and a column per sample. One linear model is
    fitted to every gene, and its residuals are bootstrapped.
    """
    if options["save_replicates"]:
        raise click.UsageError("anova resamples residuals, so it has no counts to save")
    suffixes = [f".{name}.tsv" for name in ("contrasts", "items", "clusters", "members")]
    run_analysis("anova", matrix, design, suffixes=suffixes, **options)


# These are parsed only so that their refusal can say why.
for _option in command.params:
    if isinstance(_option, click.Option) and _option.name in ("replicates", "save_replicates"):
        _option.hidden = True
