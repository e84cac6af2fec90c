"""`wideboot.assoc`: a genome scan, its bootstrap, and what that says about the hits."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from wideboot.arrays import Integers
from wideboot.association import tables
from wideboot.association.bootstrap import bootstrap_scan
from wideboot.association.clumping import clump
from wideboot.association.contingency.model import genotype_tables
from wideboot.association.contingency.scanner import TableScanner
from wideboot.association.contingency.statistics import TableFunction
from wideboot.association.curse.correction import corrected_effects
from wideboot.association.leaders import ranking
from wideboot.association.list_stability import list_stability
from wideboot.association.loci import locus_tables
from wideboot.association.permutations import permutation_p_values
from wideboot.association.plan import Plan
from wideboot.association.ranks import rank_table
from wideboot.association.result import AssocResult
from wideboot.association.resuming import resumable
from wideboot.association.schemes import Resampling
from wideboot.association.setup import prepare, selection_from
from wideboot.execution import Runtime
from wideboot.execution.ledger import Ledger
from wideboot.files import StrPath
from wideboot.resampling import Rng, seed_from
from wideboot.results import Run

DEFAULT_TOP = 1000
_TABLE_BYTES = 64 << 20  # of a block that `contingency_tables` yields


def assoc(
    genotypes: Any,
    labels: ArrayLike | None = None,
    *,
    test: str | TableFunction | None = None,
    within: Any = None,
    covar: Any = None,
    covar_name: str | Sequence[str] | None = None,
    offset: Any = None,
    saddlepoint: bool = True,
    n_resamples: int | None = None,
    rng: Rng = None,
    confidence_level: float = 0.95,
    method: str = "percentile",
    scheme: str = "stratified",
    m: float | None = None,
    groups: StrPath | ArrayLike | None = None,
    replicates: StrPath | ArrayLike | None = None,
    top: int | Literal["all"] | None = None,
    threshold: float = 5e-8,
    clump_kb: float = 250,
    clump_r2: float = 0.5,
    correction: str = "blend",
    correct_top: int = 20,
    power: float = 0.8,
    replication_alpha: float = 0.05,
    permutations: int = 0,
    heritability: float | None = None,
    prevalence: float | None = None,
    variants: Any = None,
    engine: str = "auto",
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
    executor: Any = None,
    checkpoint: StrPath | None = None,
    **selection: Any,
) -> AssocResult:
    """Scan a study, and bootstrap the whole scan.

    Parameters
    ----------
    genotypes, labels
        A PLINK 1 or 2 fileset, a VCF or BCF, or a list of them; or a subjects x variants matrix of
        0, 1 and 2 copies of the effect allele (NaN or -1 if missing) with a label for each subject.
    test
        "allelic", "trend", "genotypic", "dominant", "recessive", "naive-bayes", or a function from
        `tables[i, (cases, controls), (2, 1, 0 copies)]` to a number per table, larger for stronger
        hits. The bootstrap columns then describe that number instead of the odds ratio.
        "cmh", "logistic" and "linear" are chosen for you when strata, covariates, dosages or a
        quantitative phenotype call for them; otherwise the default is "allelic".
    within, covar, covar_name, offset
        Strata, covariates, which of them to use, and a fixed term such as a polygenic prediction.
        Each is a file that is joined by ID, or values in the order of the subjects.
    saddlepoint
        Correct the p-values that unbalanced studies and rare alleles would make too small.
    n_resamples, rng, confidence_level, method
        As in `scipy.stats.bootstrap`. There are 1000 replicates by default, and `method` may be
        "percentile", "basic", "normal" or "bca".
    scheme, m, groups
        "stratified", "plain", "groups" (by family ID, or by `groups`), "m-out-of-n" (`m` subjects,
        or that fraction), "poisson" or "balanced".
    replicates
        Your own B x n counts, or the path of a `.npy` file, instead of a scheme.
    top
        The length K of the top lists. By default 1000, or the number of significant variants.
    threshold
        The p-value of significance.
    clump_kb, clump_r2
        How near, and how correlated, a hit must be to a better one to join its locus.
    correction, correct_top
        The estimator for the winner's curse. It corrects the significant hits, and at least the
        best `correct_top`.
    power, replication_alpha
        Of the replication study whose size is reported.
    permutations
        How many label permutations to run for pointwise and family-wise p-values.
    heritability, prevalence
        To estimate the number of susceptibility variants. Only a disease has a prevalence.
    variants
        For a matrix: a frame with any of `id`, `chromosome`, `base_pair_location`,
        `effect_allele` and `other_allele`.
    engine, threads, memory, progress
        How to compute; `memory` is in MiB. None of them changes the result.
    executor
        A Dask client or a `concurrent.futures.Executor` to scan on. It changes no result either.
    checkpoint
        A prefix beside which a long run keeps its finished blocks, so that the same call continues
        after an interruption. `wideboot.save` removes them. The inputs must be files.
    **selection
        PLINK's `pheno`, `pheno_name`, `keep`, `remove`, `extract`, `exclude`, `chr`, `chr_set`,
        `mind`, `geno`, `hwe`, `maf` and `mac`; `min_info`; and `case`, the label of cases.

    Examples
    --------
    >>> result = wideboot.assoc("study", maf=0.01, rng=1)
    >>> result.hits["id", "first_frequency", "odds_ratio", "corrected_odds_ratio"]
    >>> wideboot.save(result, "study")
    """
    arguments = dict(locals())
    if checkpoint is None:
        return analyse(Plan.of(arguments), Ledger())
    return analyse(*resumable(arguments, checkpoint))


def analyse(plan: Plan, ledger: Ledger) -> AssocResult:
    scan, curse, seed = plan.scan(ledger), plan.curse, plan.resampling.seed
    study, model, level = scan.study, scan.model, curse.confidence_level
    if plan.permutations:
        p_values = permutation_p_values(scan, plan.permutations, seed)

    critical_score = curse.critical_score(model)
    is_significant = scan.observed.score >= critical_score
    usual = max(DEFAULT_TOP, int(is_significant.sum()))
    hit_rows = ranking(scan.observed.score, plan.top(study.n_variants) or usual)
    model.fit_hits(ranking(scan.observed.score, usual), scan.runtime)
    summaries, lists = bootstrap_scan(scan, plan.rule, len(hit_rows))

    table = tables.variant_table(scan, summaries, level)
    if plan.permutations:
        table = table.hstack(pl.DataFrame(p_values, tables.PERMUTATION_COLUMNS, nan_to_null=True))
    locus = clump(study, hit_rows, plan.clumping)
    in_locus, of_loci = locus_tables(scan, lists, hit_rows, locus, critical_score)
    ranks = rank_table(lists, hit_rows, study.n_variants, level)
    is_grouped = plan.resampling.scheme == "groups"
    clustering = tables.widening(table) if is_grouped and model.degrees else 1.0
    corrected = corrected_effects(scan, lists, hit_rows, curse, clustering).fill_nan(None)
    hits = tables.hit_table(table, hit_rows, model.effect, ranks, in_locus, corrected)
    leads = hit_rows[np.unique(locus, return_index=True)[1]]
    findings = tables.findings(scan, table, is_significant, leads)
    if study.adjustment.within is not None and plan.resampling.given is None:
        findings["resampled_within_strata"] = plan.resampling.keeps_strata(study)
    if is_grouped:
        findings["widening_by_groups"] = clustering
    if plan.architecture:
        findings |= plan.architecture.estimate(scan, critical_score, level, seed)

    used = {"test": model.name, "n_resamples": scan.replicates.n_resamples, "top": len(hit_rows)}
    return AssocResult(
        Run(plan.options | used, study.record, plan.files, ledger.folder),
        scan.replicates,
        variants=table,
        hits=hits,
        loci=tables.locus_table(hits, of_loci, model.effect),
        list_stability=list_stability(lists, study.n_variants),
        top_lists=lists,
        hit_rows=hit_rows,
        findings=findings,
        _calls=study.calls,
    )


class TableBlock(NamedTuple):
    variants: pl.DataFrame
    observed: Integers  # [variant, (cases, controls), (2, 1, 0 copies)]
    tables: Integers  # [variant, replicate, (cases, controls), (2, 1, 0 copies)]


def contingency_tables(
    genotypes: Any,
    labels: ArrayLike | None = None,
    *,
    n_resamples: int | None = None,
    rng: Rng = None,
    scheme: str = "stratified",
    m: float | None = None,
    groups: StrPath | ArrayLike | None = None,
    replicates: StrPath | ArrayLike | None = None,
    variants: Any = None,
    engine: str = "auto",
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
    **selection: Any,
) -> Iterator[TableBlock]:
    """Every variant's 2x3 table in every replicate, a block of variants at a time.

    The arguments are those of `assoc`, and one seed gives both the same replicates. Blocks come in
    the input's order, except that X comes last. X counts no males; Y and MT are left out.
    """
    resampling = Resampling(scheme, n_resamples, seed_from(rng), m, groups, replicates)
    chosen, runtime = selection_from(selection), Runtime.of(threads, memory, progress)
    scan = prepare(genotypes, labels, variants, chosen, "genotypic", resampling, engine, runtime)
    study, scanner = scan.study, scan.whole
    assert isinstance(scanner, TableScanner)
    size = min(scanner.block_size(runtime), _TABLE_BYTES // (48 * scanner.n_replicates))
    blocks = study.blocks(np.arange(study.n_variants), size)

    def count(block: Integers) -> TableBlock:
        observed = genotype_tables(study.calls[block])
        return TableBlock(study.variants[block], observed, scanner.tables(block))

    return runtime.map(count, blocks, total=len(blocks), label="Tables")
