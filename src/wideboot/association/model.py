"""What a scan needs from a way of testing variants: tables, strata or a regression."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from wideboot.arrays import Array, Floats, Integers
from wideboot.association.leaders import Candidates, nominees
from wideboot.association.study import Study
from wideboot.errors import InputError
from wideboot.execution import MIB, Runtime
from wideboot.inference.intervals import SUMMARY_WIDTH, IntervalRule, summarise
from wideboot.sums.layout import padded

ZERO_CELLS = SUMMARY_WIDTH  # the column that a scan adds to a summary
_BLOCK_VARIANTS = 2048  # enough planes to pay for each subset-sum table
_BLOCK_BYTES = 192 * MIB
_BYTES_PER_CANDIDATE = 56  # in a thread's room for them, and in results that wait their turn


@dataclass(frozen=True, eq=False)
class Observed:
    """The scan of the data as they are: one value per variant."""

    n: Integers  # subjects counted
    frequency: Floats  # of the effect allele
    statistic: Floats
    score: Floats  # what ranks variants: the chi-square that has their p-value, if they have one
    log_p: Floats  # natural logarithm
    effect: Floats  # a log odds ratio or a slope
    standard_error: Floats
    baseline: Floats  # the effect as replicates estimate it, which may be an approximation
    columns: Mapping[str, Array] = field(default_factory=dict)  # that only this model has


def log_p_of(chi_square: Floats) -> Floats:
    """With one degree of freedom."""
    return np.log(2) + log_ndtr(-np.sqrt(chi_square))


def chi_square_of(log_p: Floats | float) -> Floats:
    return ndtri_exp(log_p - np.log(2)) ** 2


def genomic_inflation(log_p: Floats) -> float | None:
    """The median chi-square, relative to its value when no variant has an effect."""
    defined = log_p[~np.isnan(log_p)]
    return (
        float(chi_square_of(float(np.median(defined))) / ndtri(0.25) ** 2) if len(defined) else None
    )


class Scanner(ABC):
    """A model under one batch of replicates.

    Methods take a block of variants of one inheritance, and may run on several threads.
    """

    n_replicates: int
    bytes_per_replicate: int  # of one variant's working arrays
    bytes_per_variant: int  # besides those
    prompt_variants: int  # as many as take a fraction of a second, so that Ctrl-C is answered

    @abstractmethod
    def evaluate(self, variants: Integers, floors: Floats | None) -> tuple[Floats, Floats]:
        """Scores and effects, `[variant, replicate]`. Scores below `floors` may be inexact."""

    def scores(self, variants: Integers, floors: Floats | None = None) -> Floats:
        return self.evaluate(variants, floors)[0]

    def effects(self, variants: Integers) -> Floats:
        return self.evaluate(variants, np.full(self.n_replicates, np.inf))[1]

    def block_size(self, runtime: Runtime, n_ranked: int = 0, share: float = 1.0) -> int:
        """A variant's `n_ranked` scores may all be candidates; that `share` usually are."""
        each = padded(self.n_replicates) * self.bytes_per_replicate + self.bytes_per_variant
        candidates = n_ranked * _BYTES_PER_CANDIDATE
        usually, at_most = each + int(share * candidates), each + candidates
        # Every block reads all the counts, so the more there are, the larger a block should be.
        efficient = max(_BLOCK_BYTES, 1024 * self.bytes_per_variant) // usually
        allowed = runtime.memory // (2 * runtime.threads) // at_most
        return max(1, min(_BLOCK_VARIANTS, efficient, allowed, self.prompt_variants))

    def nominate(self, variants: Integers, floors: Floats) -> Candidates:
        return nominees(self.scores(variants, floors), variants, floors)

    def summarise_and_nominate(
        self,
        variants: Integers,
        floors: Floats,
        observed: Floats,
        acceleration: Floats,
        rule: IntervalRule,
    ) -> tuple[Floats, Candidates]:
        """Only the first `len(floors)` replicates are ranked."""
        unranked = np.full(self.n_replicates - len(floors), np.inf)
        scores, estimates = self._scores_and_estimates(variants, np.r_[floors, unranked])
        candidates = nominees(np.ascontiguousarray(scores[:, : len(floors)]), variants, floors)
        summaries = np.zeros((len(variants), ZERO_CELLS + 1))
        summaries[:, :ZERO_CELLS] = summarise(estimates, observed, rule, acceleration)
        return summaries, candidates

    def _scores_and_estimates(self, variants: Integers, floors: Floats) -> tuple[Floats, Floats]:
        return self.evaluate(variants, floors)

    def reorder_leaders(self, lists: Integers, runtime: Runtime) -> Integers:
        """The top lists by exact scores, if this scanner's own are approximate."""
        return lists

    @property
    def findings(self) -> dict[str, Any]:
        """What the user should be told about these replicates."""
        return {}


class Model(ABC):
    """A test of every variant of one study."""

    study: Study
    name: str
    observed: Observed
    degrees = 1  # of the chi-square that a score is; 0 if scores have no p-value
    effect = "odds_ratio"  # or "beta"
    summarises_scores = False  # whether the bootstrap describes the score instead of the effect
    counts_zero_cells = False  # whether its summaries have that column
    spare_places = 0  # that top lists need, for `Scanner.reorder_leaders` to promote from

    @abstractmethod
    def scanner(self, counts: Integers, runtime: Runtime) -> Scanner:
        """Under `counts[replicate, subject]`."""

    @abstractmethod
    def acceleration(self, variants: Integers) -> Floats:
        """Of BCa intervals."""

    def permuted(self, cases: Integers) -> Scanner:
        """Under permutations of the labels: `cases[permutation, subject]` is 0 or 1."""
        raise InputError(f"--permutations does not work with the {self.name} test")

    def fit_hits(self, hits: Integers, runtime: Runtime) -> None:  # noqa: B027
        """Improve `observed` for these variants, if its effects are approximate."""

    @property
    def findings(self) -> dict[str, Any]:
        """What the user should be told about this model."""
        return {}

    def on_own_scale(self, effects: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(effects) if self.effect == "odds_ratio" else effects
