"""From a user's arguments to a scan that is ready to run."""

import os
from dataclasses import fields, replace
from typing import Any

import numpy as np

from wideboot.association.adjustment import AdjustFor
from wideboot.association.contingency.model import TableModel
from wideboot.association.contingency.statistics import TESTS, TableFunction, TableTest
from wideboot.association.footprint import Extent, Footprint
from wideboot.association.loading import load_study, open_genotypes
from wideboot.association.model import Model
from wideboot.association.scan import Scan
from wideboot.association.schemes import Resampling
from wideboot.association.selection import Part, Selection
from wideboot.association.skewness import UNBALANCED
from wideboot.association.study import Study
from wideboot.errors import InputError, check_choice
from wideboot.execution import Runtime
from wideboot.formats.phenotypes import CASE
from wideboot.sums.engines import engine_named
from wideboot.sums.tallies import Engine

REGRESSIONS = ("logistic", "linear")
TEST_NAMES = (*TESTS, "cmh", *REGRESSIONS)
_SIZEABLE_STRATUM = 100  # subjects; a smaller one is often unbalanced by chance


def prepare(
    genotypes: Any,
    labels: Any,
    variants: Any,
    selection: Selection,
    test: str | TableFunction | TableTest | None,
    resampling: Resampling,
    engine: str,
    runtime: Runtime,
    *,
    adjust_for: AdjustFor | None = None,
    saddlepoint: bool = False,
    part: Part | None = None,
    n_permutations: int = 0,
    top: int = 0,
) -> Scan:
    """A `test` of None is chosen to suit the phenotype, the genotypes and `adjust_for`."""
    counter = engine_named(engine)
    if isinstance(test, str):
        check_choice("test", test, TEST_NAMES)
    table_test = None
    if isinstance(test, TableTest):
        table_test = test
    elif test is not None and test not in ("cmh", *REGRESSIONS):
        table_test = TableTest.of(test)

    source = open_genotypes(genotypes, variants)
    if not source.files and labels is None and selection.pheno is None:
        raise InputError("a genotype matrix needs labels, one for each row")
    study = load_study(
        source,
        labels,
        selection,
        table_test is None or table_test.counts_alleles,
        runtime,
        adjust_for=adjust_for,
        is_quantitative=None if test is None else test == "linear",
        is_regression=None if test is None else test in REGRESSIONS,
        part=part,
        extent=Extent(resampling.n_drawn, n_permutations, top),
    )
    replicates = resampling.replicates_of(study)
    extent = Extent(replicates.n_resamples, n_permutations, top)
    sizes = study.n_variants, len(study.inheritances)
    runtime = Footprint(source, *sizes, study.is_regression, extent).reserve(runtime)
    model = _model(study, test, table_test, counter, saddlepoint, runtime)
    return Scan(model, replicates, runtime)


def _model(
    study: Study,
    test: object,
    table_test: TableTest | None,
    engine: Engine,
    saddlepoint: bool,
    runtime: Runtime,
) -> Model:
    if study.is_regression:
        from wideboot.association.regression.model import RegressionModel

        return RegressionModel(study, engine, saddlepoint, runtime)
    guarded = saddlepoint and _is_unbalanced(study)
    if study.adjustment.within is None:
        if test == "cmh":
            raise InputError("the cmh test needs strata, from --within")
        chosen = table_test or TESTS["allelic"]
        return TableModel(study, replace(chosen, guarded=guarded and chosen.degrees > 0), engine)
    if table_test is not None:
        raise InputError(f"--within works with the cmh test, not with {table_test.name}")
    from wideboot.association.contingency.stratified import StratifiedModel

    return StratifiedModel(study, engine, guarded, runtime)


def _is_unbalanced(study: Study) -> bool:
    """As a whole or in a sizeable stratum, since an allele may be confined to that stratum."""
    is_case = study.status[study.analysed] == CASE
    shares = np.array([is_case.mean()])
    if study.adjustment.strata is not None:
        strata = study.adjustment.strata[study.analysed]
        sizes, cases = np.bincount(strata), np.bincount(strata, is_case)
        counted = (sizes >= _SIZEABLE_STRATUM) & (cases > 0) & (cases < sizes)
        shares = np.r_[shares, cases[counted] / sizes[counted]]
    return bool(np.minimum(shares, 1 - shares).min() < UNBALANCED)


def selection_from(keywords: dict[str, Any]) -> Selection:
    if unknown := keywords.keys() - {field.name for field in fields(Selection)}:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    return Selection(**keywords)


def described(value: Any) -> Any:
    """An argument as the run's record shows it: itself, or only its kind if it is data."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float | np.generic):
        return value
    is_short = isinstance(value, list | tuple | range) and len(value) <= 30
    if is_short and all(isinstance(item, str | int | os.PathLike) for item in value):
        return [described(item) for item in value]
    return f"<{type(value).__name__}>"
