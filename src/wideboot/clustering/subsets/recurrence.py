"""Apply the rule to every replicate, and tally what it selects."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wideboot.arrays import Flags, Floats, Integers, batches
from wideboot.clustering.flat.matching import ABSENT, LABEL, overlaps, partners
from wideboot.clustering.subsets.rules import Rule, Selection, as_labels
from wideboot.clustering.subsets.sampling import Estimates, Sampling
from wideboot.execution import Runtime

_MAX_BATCH = 16
_PRODUCTS_PER_TASK = 1 << 33  # were the rule to ask for every variable's variance


class Outcome(NamedTuple):
    """Of one replicate or, stacked, of all. Counts by cluster end with those that match none."""

    sizes: Integers
    recovered: Integers  # variables that the data put in the same cluster
    shared: Integers  # variables that the data selected too
    extreme: Integers
    mean_error: Floats  # the largest over all variables
    correlation_error: Floats  # and over pairs of tracked ones
    tracked: Integers  # their labels


@dataclass(frozen=True, eq=False)
class Reselection:
    sampling: Sampling
    rule: Rule
    observed: Selection
    n_clusters: int
    tracked: Integers  # some of the selected variables
    is_extreme: Flags  # far outside the selection

    @cached_property
    def labels(self) -> Integers:
        return as_labels(self.observed, len(self.is_extreme))

    @cached_property
    def _correlations(self) -> Floats:
        return self.sampling.observed.covariance.correlation(self.tracked)

    def tally(self, n_resamples: int, runtime: Runtime) -> tuple[Integers, Outcome]:
        """The times that each `[variable, cluster]` occurs, and every replicate's outcome."""
        n_variables, n_samples = self.sampling.factor.shape
        size = min(_MAX_BATCH, _PRODUCTS_PER_TASK // (n_variables * n_samples**2))
        tasks = list(batches(range(n_resamples), size))
        counts, outcomes = np.zeros((n_variables, self.n_clusters + 1), np.int32), []
        for part in runtime.spread(self._part, tasks, total=len(tasks), label="Reselecting"):
            for selection, outcome in part:
                counts[selection.variables, selection.labels] += 1
                outcomes.append(outcome)
        return counts, Outcome(*map(np.array, zip(*outcomes, strict=True)))

    def _part(self, batch: range) -> list[tuple[Selection, Outcome]]:
        return [self._replicate(estimates) for estimates in self.sampling.draw(batch)]

    def _replicate(self, estimates: Estimates) -> tuple[Selection, Outcome]:
        selection = self.rule.apply(estimates, self.observed)
        own = self.labels[selection.variables]
        if self.rule.relabels and len(own):
            selection = selection._replace(labels=self._matched(own, selection.labels))
        labels, width = selection.labels, self.n_clusters + 1
        errors = estimates.covariance.correlation(self.tracked)
        errors -= self._correlations
        np.fill_diagonal(errors, 0 if len(errors) > 1 else np.nan)
        return selection, Outcome(
            np.bincount(labels, minlength=width),
            np.bincount(labels[labels == own], minlength=width),
            np.sum(own != ABSENT),
            np.array(self.is_extreme[selection.variables].sum()),
            np.fmax.reduce(abs(estimates.means - self.sampling.means)),
            np.maximum(errors.max(), -errors.min()),
            as_labels(selection, len(self.labels))[self.tracked].astype(LABEL),
        )

    def _matched(self, own: Integers, labels: Integers) -> Integers:
        """Each cluster takes the number of its observed partner, by largest total overlap."""
        last = self.n_clusters - 1  # added as an absent variable, it gives every cluster a row
        table = overlaps(np.append(own, last), np.append(labels, ABSENT)[None])
        numbers = np.full(table.shape[2], self.n_clusters)
        numbers[partners(table)[0]] = np.arange(self.n_clusters)
        return numbers[labels]
