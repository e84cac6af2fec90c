"""Tests and effects of case-control tables, over many tables at once.

A test sees its tables as `cells[row, status, table]`. Each row is a weighted sum of the counts of
the four codes, so that one piece of code serves the observed data, replicates and permutations.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wideboot.arrays import Floats, Integers
from wideboot.association.skewness import guarded
from wideboot.errors import InputError, check_choice
from wideboot.inference.special import normal_log_cdf, vector_log
from wideboot.jit import borrowing, fused, helper

# Rows of cells: the 2x2 table behind the odds ratio, then the 2x3 table for tests that need it.
EXPOSED, UNEXPOSED, TWO, ONE, NONE = range(5)
TWO_BY_TWO, TREND, GENOTYPIC, NAIVE_BAYES, CUSTOM = range(5)  # formulas

_ROUNDING = np.float32(2e-6)  # far more than single precision can lose in a chi-square

TableFunction = Callable[[Integers], ArrayLike]

# Weights of the codes (two copies, missing, one copy, none), for diploid and haploid subjects.
_NOBODY = (0, 0, 0, 0)
_ALLELES = (((2, 0, 1, 0), (1, 0, 0, 0)), ((0, 0, 1, 2), (0, 0, 0, 1)))
_DOMINANT = (((1, 0, 1, 0), _NOBODY), ((0, 0, 0, 1), _NOBODY))
_RECESSIVE = (((1, 0, 0, 0), _NOBODY), ((0, 0, 1, 1), _NOBODY))
_GENOTYPES = (((1, 0, 0, 0), _NOBODY), ((0, 0, 1, 0), _NOBODY), ((0, 0, 0, 1), _NOBODY))


@dataclass(frozen=True)
class TableTest:
    name: str
    formula: int
    rows: tuple[tuple[tuple[int, ...], ...], ...]  # [row][ploidy][code]
    function: TableFunction | None = None
    guarded: bool = False  # against skewed null distributions

    @classmethod
    def of(cls, test: str | TableFunction) -> TableTest:
        if callable(test):
            return cls(getattr(test, "__name__", "custom"), CUSTOM, _ALLELES + _GENOTYPES, test)
        check_choice("test", test, TESTS)
        return TESTS[test]

    @property
    def counts_alleles(self) -> bool:
        """Instead of genotypes. Only such a test can use haploid subjects."""
        return self.rows == _ALLELES

    @property
    def degrees(self) -> int:
        """Of the chi-square that a score is; 0 if it has no p-value."""
        return {TWO_BY_TWO: 1, TREND: 1, GENOTYPIC: 2}.get(self.formula, 0)

    @property
    def is_adjusted(self) -> bool:
        """Whether scores can differ from the statistic as it is reported."""
        return self.guarded or self.formula == GENOTYPIC

    @property
    def coding(self) -> Integers:
        """`[row, group, code]`, for the groups of `ploidy`."""
        return np.repeat(np.array(self.rows, np.int32), 2, axis=1)

    def cells(self, calls: Integers) -> Integers:
        """From unweighted counts, `calls[variant, group, code]`."""
        coding = self.coding
        cells = np.zeros((len(coding), 2, len(calls)), np.int32)
        for row, group, code in np.argwhere(coding):
            cells[row, group % 2] += coding[row, group, code] * calls[:, group, code]
        return cells

    def scores(self, cells: Integers, *, adjusted: bool = True) -> Floats:
        """What ranks the tables; unless `adjusted`, the statistic as it is reported."""
        if self.function is not None:
            return self.apply(cells[TWO:].transpose(2, 1, 0).astype(np.int64))
        out = np.empty(cells.shape[2])
        floors = np.full(len(out), -np.inf if adjusted else np.inf)
        score_tables(self.formula, self.guarded, cells, floors, out)
        return out

    def apply(self, tables: Integers) -> Floats:
        """The user's function of `tables[..., 2, 3]`. Anything but a finite number is undefined."""
        assert self.function is not None
        flat = tables.reshape(-1, 2, 3)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.array(self.function(flat), float)
        if values.shape != flat.shape[:1]:
            raise InputError(
                f"test must return one number per table: given shape {flat.shape}, "
                f"{self.name} returned shape {values.shape}"
            )
        values[np.isinf(values)] = np.nan
        return values.reshape(tables.shape[:-2])


TESTS = {
    test.name: test
    for test in (
        TableTest("allelic", TWO_BY_TWO, _ALLELES),
        TableTest("trend", TREND, _ALLELES + _GENOTYPES),
        TableTest("genotypic", GENOTYPIC, _ALLELES + _GENOTYPES),
        TableTest("dominant", TWO_BY_TWO, _DOMINANT),
        TableTest("recessive", TWO_BY_TWO, _RECESSIVE),
        TableTest("naive-bayes", NAIVE_BAYES, _ALLELES + _GENOTYPES),
    )
}

# The formulas below keep to products of whole numbers and one division, and are symmetric in the
# alleles, so that tables with equal statistics tie exactly. An undefined statistic is 0/0.


@helper
def two_by_two(cells: Integers, table: int, real: Any = np.float64) -> tuple[Any, Any, Any, Any]:
    return (
        real(cells[EXPOSED, 0, table]),
        real(cells[UNEXPOSED, 0, table]),
        real(cells[EXPOSED, 1, table]),
        real(cells[UNEXPOSED, 1, table]),
    )


@helper
def _genotypes(cells: Integers, status: int, table: int) -> tuple[float, float, float]:
    return (
        float(cells[TWO, status, table]),
        float(cells[ONE, status, table]),
        float(cells[NONE, status, table]),
    )


@helper
def _pearson(a: float, b: float, c: float, d: float) -> float:
    return (a + b + c + d) * (a * d - b * c) ** 2 / (((a + b) * (c + d)) * ((a + c) * (b + d)))


@helper
def _trend(a: float, b: float, c: float, d: float, e: float, f: float) -> float:
    cases, controls = a + b + c, d + e + f
    total, lean, homozygotes = cases + controls, a - c + d - f, a + c + d + f
    contrast = (a - c) * controls - (d - f) * cases
    return total * contrast**2 / (cases * controls * (total * homozygotes - lean**2))


@helper
def _genotypic(a: float, b: float, c: float, d: float, e: float, f: float) -> float:
    cases, controls = a + b + c, d + e + f
    two, one, none = max(a + d, 1.0), max(b + e, 1.0), max(c + f, 1.0)
    homozygous = (a * controls - d * cases) ** 2 * none + (c * controls - f * cases) ** 2 * two
    departure = homozygous * one + (b * controls - e * cases) ** 2 * (two * none)
    one_column = max(a + d, b + e, c + f) == cases + controls
    return math.nan if one_column else departure / (cases * controls * (two * none * one))


@helper
def naive_bayes_score(a: float, b: float, c: float, d: float, e: float, f: float) -> float:
    """The Matthews correlation of the one-variant classifier, after Sambo et al. (2012)."""
    cases, controls = a + b + c, d + e + f
    for_case, for_control = (cases + 1) * (controls + 3), (controls + 1) * (cases + 3)
    true = false = 0.0
    for in_cases, in_controls in ((a, d), (b, e), (c, f)):
        predicts_case = (in_cases + 1) * for_case > (in_controls + 1) * for_control
        true += in_cases * predicts_case
        false += in_controls * predicts_case
    spread = (cases * controls) * ((true + false) * (cases + controls - true - false))
    return (true * controls - false * cases) / math.sqrt(spread) if spread else 0.0


@helper
def _to_two_degrees(cells: Integers, floors: Floats, scores: Floats) -> None:
    """Where a genotype is absent, put the chi-square with 2 df that has the same p-value.

    That is slow, and is skipped where even its upper bound stays below the floor.
    """
    absent = 0
    for table in range(len(scores)):
        (a, b, c), (d, e, f) = _genotypes(cells, 0, table), _genotypes(cells, 1, table)
        absent += min(a + d, b + e, c + f) == 0
    for table in range(len(scores) if absent else 0):
        z = math.sqrt(scores[table])
        if scores[table] + 2 * z >= floors[table]:
            (a, b, c), (d, e, f) = _genotypes(cells, 0, table), _genotypes(cells, 1, table)
            if min(a + d, b + e, c + f) == 0:
                scores[table] = max(0.0, -2 * (math.log(2.0) + normal_log_cdf(-z)))


@helper
def _likelihood_ratio(a: float, b: float, c: float, d: float, e: float, f: float) -> float:
    cases, controls = a + b + c, d + e + f
    half = 0.0
    for in_cases, in_controls in ((a, d), (b, e), (c, f)):
        share = max(in_cases + in_controls, 1.0) / (cases + controls)
        half += in_cases * vector_log(max(in_cases, 1.0) / (share * cases))
        half += in_controls * vector_log(max(in_controls, 1.0) / (share * controls))
    return max(2 * half, 0.0)


@helper
def _guard(formula: int, cells: Integers, table: int, score: float) -> float:
    """Lower a chi-square that skewness has inflated; see `skewness`."""
    if formula == TWO_BY_TWO:
        (a, c, d, f), b, e = two_by_two(cells, table), 0.0, 0.0
    else:
        (a, b, c), (d, e, f) = _genotypes(cells, 0, table), _genotypes(cells, 1, table)
    if formula == GENOTYPIC:
        return min(score, _likelihood_ratio(a, b, c, d, e, f))
    # Moments of a subject's value, which is 1, 0 or -1, each times a power of the total.
    cases, controls = a + b + c, d + e + f
    total, lean, ends = cases + controls, a - c + d - f, a + c + d + f
    second = total * ends - lean**2
    third = lean * (total * total - 3 * total * ends + 2 * lean**2)
    contrast = (a - c) * controls - (d - f) * cases
    return guarded(score, contrast * third * (controls - cases) / (cases * controls * second**2))


@helper
def two_by_two_score(guard: bool, cells: Integers, table: int) -> float:
    score = _pearson(*two_by_two(cells, table))
    return _guard(TWO_BY_TWO, cells, table, score) if guard and score >= 0 else score


@fused
def fill_ceilings(cells: Integers, out: Floats) -> None:
    """Bounds on `two_by_two_score`, in single precision: nearly all fall short of a top list."""
    for table in range(len(out)):
        a, b, c, d = two_by_two(cells, table, np.float32)
        gap = abs(a * d - b * c) + _ROUNDING * (a * d + b * c)
        out[table] = (a + b + (c + d)) * (gap * gap / ((a + b) * (c + d) * ((a + c) * (b + d))))


@borrowing
def score_tables(formula: int, guard: bool, cells: Integers, floors: Floats, out: Floats) -> None:
    """Scores that rank tables by p-value. Those below `floors[table]` may be inexact."""
    if formula == TWO_BY_TWO:
        for table in range(len(out)):
            out[table] = _pearson(*two_by_two(cells, table))
    elif formula == TREND:
        for table in range(len(out)):
            (a, b, c), (d, e, f) = _genotypes(cells, 0, table), _genotypes(cells, 1, table)
            out[table] = _trend(a, b, c, d, e, f)
    elif formula == GENOTYPIC:
        for table in range(len(out)):
            (a, b, c), (d, e, f) = _genotypes(cells, 0, table), _genotypes(cells, 1, table)
            out[table] = _genotypic(a, b, c, d, e, f)
    else:
        for table in range(len(out)):
            (a, b, c), (d, e, f) = _genotypes(cells, 0, table), _genotypes(cells, 1, table)
            out[table] = naive_bayes_score(a, b, c, d, e, f)
    for table in range(len(out) if guard else 0):
        if out[table] + 2 * math.sqrt(out[table]) >= floors[table]:
            out[table] = _guard(formula, cells, table, out[table])
    if formula == GENOTYPIC:
        _to_two_degrees(cells, floors, out)


@borrowing
def fill_log_odds(cells: Integers, out: Floats) -> int:
    """Log odds ratios; NaN if a margin is empty. Returns how many had one half added.

    A table with an empty cell gets one half added to all four: dropping it would bias intervals.
    """
    real, corrected = out.dtype.type, np.int32(0)
    for table in range(len(out)):
        a, b, c, d = two_by_two(cells, table, real)
        has_zero = (a * d) * (b * c) == real(0)
        defined = a * d + b * c > real(0)
        half = real(0.5) if has_zero else real(0)
        odds_ratio = (a + half) * (d + half) / ((b + half) * (c + half))
        out[table] = odds_ratio if defined else real(math.nan)
        corrected = np.int32(corrected + (has_zero & defined))
    for table in range(len(out)):  # in one loop, the CPU would idle behind two divisions in a row
        out[table] = vector_log(out[table]) + real(0) * out[table]  # NaN stays
    return int(corrected)


def log_odds_ratios(cells: Integers, dtype: DTypeLike = float) -> Floats:
    out = np.empty(cells.shape[2], dtype)
    fill_log_odds(cells, out)
    return out
