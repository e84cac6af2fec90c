"""`wideboot.bonb_fit` and `wideboot.bonb_predict`: the analyses behind `wideboot bonb`."""

import math
import os
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from wideboot.arrays import Floats, Integers
from wideboot.association.bonb.accuracy import Accuracy
from wideboot.association.bonb.bag import Bag
from wideboot.association.bonb.markers import marker_table
from wideboot.association.bonb.matching import Matching
from wideboot.association.bonb.model import Model
from wideboot.association.bonb.result import BonbPrediction, BonbResult
from wideboot.association.bonb.scores import attribute_test
from wideboot.association.bonb.training import Draw, Trainer, growth_rule
from wideboot.association.bonb.validation import Folds
from wideboot.association.contingency.statistics import TableTest
from wideboot.association.labels import Ids, read_phenotype
from wideboot.association.loading import open_genotypes
from wideboot.association.model import genomic_inflation, log_p_of
from wideboot.association.scan import Scan
from wideboot.association.schemes import Resampling
from wideboot.association.selection import Selection, choose_subjects
from wideboot.association.setup import described, prepare, selection_from
from wideboot.association.study import Study
from wideboot.errors import InputError, check_count, check_fraction
from wideboot.execution import Runtime
from wideboot.files import StrPath, paths_among
from wideboot.formats.genotypes import Subjects
from wideboot.formats.phenotypes import CASE, CONTROL, UNKNOWN
from wideboot.resampling import Rng, seed_from
from wideboot.resampling.schemes import MAX_RESAMPLES
from wideboot.results import Run

MAX_CLASSIFIERS = 100_000


def bonb_fit(
    genotypes: Any,
    labels: ArrayLike | None = None,
    *,
    attribute_score: str = "trend",
    prune_kb: float = 1000,
    prune_r2: float = 0.1,
    folds: int = 5,
    permutations: int = 999,
    alpha: float = 0.05,
    n_resamples: int | None = None,
    rng: Rng = None,
    confidence_level: float = 0.95,
    replicates: StrPath | ArrayLike | None = None,
    variants: Any = None,
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
    **selection: Any,
) -> BonbResult:
    """Fit a Bag of Naive Bayes, measure it on subjects it never saw, and name its biomarkers.

    Parameters
    ----------
    genotypes, labels, variants, **selection
        As in `wideboot.assoc`.
    attribute_score
        How a classifier ranks variants: "trend", "genotypic", the paper's "naive-bayes", or
        "balanced-naive-bayes", which is the paper's with equal priors.
    prune_kb, prune_r2
        A chosen variant excludes those this near whose squared correlation with it is higher.
    folds
        Of the cross-validation that measures accuracy; 0 skips it.
    permutations, alpha
        The label permutations that test biomarkers (0 skips them), and their family-wise level.
    n_resamples, replicates
        The number of classifiers (1000), or your own counts for them.
    confidence_level
        Of the AUC's interval.

    Examples
    --------
    >>> fit = wideboot.bonb_fit("study", n_resamples=200, rng=1)
    >>> fit.accuracy.auc, fit.biomarkers["id"]
    >>> wideboot.bonb_predict("new_subjects", model=fit).predictions
    """
    rule, seed = growth_rule(attribute_score, prune_kb, prune_r2), seed_from(rng)
    check_fraction("confidence_level", confidence_level)
    _check_permutations(permutations, alpha)
    resampling = Resampling("stratified", n_resamples, seed, given=replicates)
    chosen, runtime = selection_from(selection), Runtime.of(threads, memory, progress)
    test = attribute_test(attribute_score)
    scan = prepare(genotypes, labels, variants, chosen, test, resampling, "auto", runtime)
    study, size = scan.study, scan.replicates.n_resamples
    validation = Folds.of(study, folds, size, seed) if folds else None

    draws = _draws(scan) + (validation.draws() if validation else [])
    fitted = Trainer(scan, rule, seed, draws).train()
    members, validators = fitted[:size], fitted[size:]
    model = Model.of(Bag([member.classifier for member in members]), study)

    analysed, accuracy = study.analysed, None
    status, probability = study.status[analysed], np.full(len(analysed), np.nan)
    fold = pl.repeat(None, len(analysed), dtype=pl.Int64, eager=True)
    if validation:
        probability = validation.probabilities(validators, runtime)[analysed]
        fold = pl.Series(validation.of_subject[analysed] + 1)
        accuracy = Accuracy.of(probability, status == CASE, confidence_level, fold.to_numpy())
    predictions = _prediction_table(study.genotypes.subjects, analysed, status, probability)
    classifiers = {
        "classifier": np.arange(1, size + 1),
        "n_variants": model.bag.sizes,
        "out_of_bag_mcc": [member.out_of_bag_mcc for member in members],
    }
    options = {
        "genotypes": genotypes,
        "attribute_score": attribute_score,
        "prune_kb": prune_kb,
        "prune_r2": prune_r2,
        "folds": folds,
        "permutations": permutations,
        "alpha": alpha,
        "n_resamples": size,
        "rng": seed,
        "confidence_level": confidence_level,
        "replicates": replicates,
        **selection,
    }
    return BonbResult(
        _run(options, study.record, (*study.genotypes.files, *chosen.files, replicates)),
        scan.replicates,
        model=model,
        markers=marker_table(scan, members, permutations, alpha, seed),
        classifiers=pl.DataFrame(classifiers),
        predictions=predictions.with_columns(fold=fold),
        accuracy=accuracy,
        genomic_inflation=_genomic_inflation(study),
    )


def bonb_predict(
    genotypes: Any,
    labels: ArrayLike | None = None,
    *,
    model: StrPath | Model | BonbResult,
    variants: Any = None,
    pheno: StrPath | None = None,
    pheno_name: str | None = None,
    case: object = None,
    keep: Ids | None = None,
    remove: Ids | None = None,
    confidence_level: float = 0.95,
    threads: int | None = None,
    memory: int | None = None,
    progress: bool = False,
) -> BonbPrediction:
    """Each subject's probability of being a case, and the accuracy if their status is known.

    `model` is a result of `bonb_fit`, its `model`, or the path of a model file. Variants are
    matched by ID and alleles; a matrix without IDs must have the columns of the training data.
    The other arguments are those of `wideboot.assoc`.
    """
    check_fraction("confidence_level", confidence_level)
    runtime = Runtime.of(threads, memory, progress)
    fitted = model.model if isinstance(model, BonbResult) else model
    if not isinstance(fitted, Model | str | os.PathLike):
        raise InputError(
            "model must be a result of bonb_fit, an estimator's model_ or the path of a model "
            f"file; got {type(model).__name__}"
        )
    fitted = fitted if isinstance(fitted, Model) else Model.load(fitted)
    source, chosen = open_genotypes(genotypes, variants), Selection(pheno, pheno_name, case)
    people = choose_subjects(source.subjects, Selection(keep=keep, remove=remove))
    kept = np.flatnonzero(people.kept)
    status, phenotype = _status_if_known(source.subjects, labels, chosen)
    status = status[kept]

    matching = Matching.of(fitted, source, is_frame=hasattr(genotypes, "columns"))
    runtime.require(24 * source.n_words * len(fitted.variants), "holding the model's variants")
    probability = fitted.bag.probabilities(matching.codes(), kept, runtime)
    known, accuracy = status != UNKNOWN, None
    if CASE in status and CONTROL in status:
        accuracy = Accuracy.of(probability[known], status[known] == CASE, confidence_level)
    options = {
        "genotypes": genotypes,
        "model": model,
        "pheno": pheno,
        "pheno_name": pheno_name,
        "case": case,
        "keep": keep,
        "remove": remove,
        "confidence_level": confidence_level,
    }
    record = {
        "subjects": people.record,
        "phenotype": phenotype,
        "model": {
            "classifiers": len(fitted.bag.classifiers),
            "case_fraction": fitted.bag.case_fraction,
            "case_label": fitted.classes[1],
        },
    }
    return BonbPrediction(
        _run(options, record, (*source.files, model, pheno, keep, remove)),
        None,
        predictions=_prediction_table(source.subjects, kept, status, probability),
        matching=matching.table(),
        accuracy=accuracy,
    )


def _check_permutations(permutations: int, alpha: float) -> None:
    check_count("permutations", permutations, least=0, most=MAX_RESAMPLES)
    check_fraction("alpha", alpha)
    if permutations and 1 / (permutations + 1) > alpha:
        raise InputError(
            f"{permutations} permutations cannot give a p-value of {alpha:g}; "
            f"use at least {math.ceil(1 / alpha) - 1:,}, or 0 to skip the test"
        )


def _draws(scan: Scan) -> list[Draw]:
    size, visible = scan.replicates.n_resamples, scan.study.status != UNKNOWN
    if size > MAX_CLASSIFIERS:
        raise InputError(f"a bag is limited to {MAX_CLASSIFIERS:,} classifiers; got {size:,}")
    scan.runtime.require(4 * size * len(visible), f"holding {size:,} replicates of these subjects")
    return [Draw(counts, visible) for counts in scan.replicates.narrow_counts(range(size))]


def _genomic_inflation(study: Study) -> float:
    trend = TableTest.of("trend")
    inflation = genomic_inflation(log_p_of(trend.scores(trend.cells(study.calls))))
    return math.nan if inflation is None else inflation


def _status_if_known(
    subjects: Subjects, labels: Any, chosen: Selection
) -> tuple[Integers, dict[str, str]]:
    """New subjects need no phenotype, so one that nobody asked for may be of any kind."""
    try:
        found = read_phenotype(subjects, labels, chosen.pheno, chosen.pheno_name, chosen.case)
        return found.status, found.record
    except InputError as error:
        if labels is not None or chosen != Selection():
            raise
        return np.full(len(subjects), UNKNOWN), {"ignored": str(error)}


def _prediction_table(
    subjects: Subjects, rows: Integers, status: Integers, probability: Floats
) -> pl.DataFrame:
    names = {CASE: "case", CONTROL: "control"}
    table = pl.DataFrame(
        {
            "family": subjects.family.gather(rows),
            "subject": subjects.name.gather(rows),
            "status": pl.Series(status).replace_strict(names, default=None, return_dtype=pl.String),
            "probability": pl.Series(probability, nan_to_null=True),
        }
    )
    is_case = pl.col("probability") > 0.5
    return table.with_columns(
        predicted=pl.when(is_case).then(pl.lit("case")).when(~is_case).then(pl.lit("control"))
    )


def _run(options: dict[str, Any], record: dict[str, Any], inputs: tuple[Any, ...]) -> Run:
    paths = tuple(paths_among(*inputs))
    return Run({name: described(value) for name, value in options.items()}, record, paths)
