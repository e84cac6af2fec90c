from typing import Any

import click

from wideboot.cli._study import RATE, pop_genotypes, study_options
from wideboot.cli.shared import (
    FILE,
    FRACTION,
    analysis_options,
    call,
    run_analysis,
    scheduler_option,
)

SUFFIXES = (".assoc.tsv", ".hits.tsv", ".loci.tsv", ".lists.tsv")
TESTS = (
    *("allelic", "trend", "genotypic", "dominant", "recessive", "naive-bayes"),
    *("cmh", "logistic", "linear"),
)


def _choice(*names: str) -> dict[str, Any]:
    return {"type": click.Choice(names, case_sensitive=False), "default": names[0]}


def _top(text: str) -> int | str:
    if text.lower() != "all" and not text.isdecimal():
        raise ValueError(f"{text!r} is neither a whole number nor 'all'")
    return int(text) if text.isdecimal() else "all"


def _part(text: str) -> tuple[int, int]:
    number, _, total = text.partition("/")
    if not (number.isdecimal() and total.isdecimal()):
        raise ValueError(f"{text!r} is not like 3/20")
    return int(number), int(total)


@click.command("assoc")
@study_options
@click.option(
    "--test",
    type=click.Choice(TESTS, case_sensitive=False),
    help="The statistic that ranks variants.  [default: allelic, or what the inputs call for]",
)
@click.option("--within", type=FILE, help="Each subject's stratum, to test and resample within.")
@click.option("--covar", type=FILE, help="Covariates: numbers, or words for categories.")
@click.option("--covar-name", metavar="LIST", help="Its columns to use, such as age,PC1-PC10.")
@click.option("--offset", type=FILE, help="A fixed term, such as regenie's .loco prediction.")
@click.option("--min-info", type=RATE, help="Least imputation quality (MaCH r2) of dosages.")
@click.option(
    "--saddlepoint/--no-saddlepoint",
    default=True,
    help="Correct p-values for imbalance, skewed traits and rare alleles.",
)
@click.option(
    "--ci-method",
    "method",
    **_choice("percentile", "basic", "normal", "bca"),
    help="The bootstrap interval of each effect.",
)
@click.option(
    "--scheme",
    **_choice("stratified", "plain", "groups", "m-out-of-n", "poisson", "balanced"),
    help="How subjects are resampled.",
)
@click.option("--m", type=float, help="For m-out-of-n: subjects to draw, or their fraction.")
@click.option("--groups", type=FILE, help="For groups: each subject's.  [default: family ID]")
@click.option(
    "--top",
    type=_top,
    metavar="K|all",
    help="Length of the top lists.  [default: 1000, or all that are significant]",
)
@click.option("--threshold", type=FRACTION, default=5e-8, help="P-value of significance.")
@click.option("--clump-kb", default=250.0, help="Reach of a locus's lead.")
@click.option("--clump-r2", default=0.5, help="Least r2 with a locus's lead.")
@click.option(
    "--correction",
    **_choice(
        *("blend", "fiqt", "npmle", "empirical-bayes"),
        *("conditional", "conditional-mode", "br2", "br2-oob"),
    ),
    help="The estimate that corrects for the winner's curse.",
)
@click.option("--correct-top", default=20, help="Correct this many hits even if not significant.")
@click.option("--power", type=FRACTION, default=0.8, help="Power of a replication study.")
@click.option("--replication-alpha", type=FRACTION, default=0.05, help="Its two-sided level.")
@click.option("--permutations", default=0, help="Label permutations, for family-wise p-values.")
@click.option("--heritability", type=RATE, help="To estimate the number of variants behind it.")
@click.option("--prevalence", type=FRACTION, help="Of the disease, for that estimate.")
@click.option(
    "--engine",
    **_choice(
        *("auto", "amx", "vbmi", "rows", "avx512", "avx2", "carriers"),
        *("classic", "histogram", "tree"),
    ),
    help="How to count. Results never depend on it.",
)
@click.option("--part", type=_part, metavar="I/N", help="Scan one share, for `wideboot merge`.")
@scheduler_option
@analysis_options
def command(part: tuple[int, int] | None, **options: Any) -> None:
    """Which hits of a genome scan are stable, and how large are they really?"""
    genotypes = pop_genotypes(options)
    if part is None:
        run_analysis("assoc", genotypes, suffixes=SUFFIXES, checkpoint=options["out"], **options)
        return
    del options["no_report"]
    if options.pop("save_replicates"):
        raise click.UsageError("give --save-replicates to `wideboot merge`, not to a part")
    path = call("assoc_part", genotypes, part=part, **options)
    if not options["quiet"]:
        click.echo(f"Wrote {path}. Once all {part[1]:,} are done: wideboot merge {options['out']}")
