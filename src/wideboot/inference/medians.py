"""Medians without copies: each variable is sorted once, and resamples count their way along it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wideboot.arrays import Array, Floats, Integers
from wideboot.inference.copied import CopiedStatistic, Function, Rows
from wideboot.jit import kernel

MEDIANS = (np.median, np.nanmedian)


class Medians(CopiedStatistic):
    """One of `MEDIANS`, of one real sample. The values are exactly those of NumPy on copies."""

    def _cells(self) -> int:
        return len(self._samples[0]) + 3 * self.n_variables

    @cached_property
    def _sorted(self) -> tuple[Array, Integers, Integers]:
        """Each variable's values, their order with NaN last, and how many are not NaN."""
        values = np.ascontiguousarray(self._samples[0].reshape(-1, self.n_variables).T)
        return values, values.argsort(axis=1), (values == values).sum(axis=1)

    def _on_copies(self, function: Function, rows: Sequence[Rows]) -> Floats:
        (values, order, n_present), drawn = self._sorted, np.array(rows[0], np.intp, order="C")
        middles = np.empty((2, len(values), len(drawn)), np.intp)
        sizes = np.empty(middles.shape[1:], np.int32)
        _find_middles(order, n_present, drawn, middles, sizes)
        pairs = values[np.arange(len(values))[:, None], middles]
        with np.errstate(invalid="ignore", over="ignore"):
            medians = np.where(sizes % 2, pairs[0], pairs.mean(axis=0)).astype(float, copy=False)
        medians[sizes < (1 if function is np.nanmedian else max(1, drawn.shape[1]))] = np.nan
        return medians


@kernel
def _find_middles(
    order: Integers, n_present: Integers, drawn: Integers, middles: Integers, sizes: Integers
) -> None:
    """Fill `middles[2, variable, resample]` with the observations on either side of the median,
    and `sizes` with the number of values drawn that are not NaN."""
    n_resamples, n_drawn = drawn.shape
    n_observations = order.shape[1]
    counts = np.zeros((n_observations, n_resamples), np.int32)
    for resample in range(n_resamples):
        for place in range(n_drawn):
            counts[drawn[resample, place], resample] += 1
    left = np.empty(n_resamples, np.int32)  # the values yet to pass, less those passed
    lower, upper = np.empty_like(left), np.empty_like(left)
    for variable in range(len(order)):
        for resample in range(n_resamples):
            left[resample], lower[resample], upper[resample] = n_drawn, 0, 0
        for place in range(n_present[variable], n_observations):
            observation = order[variable, place]
            for resample in range(n_resamples):
                left[resample] -= counts[observation, resample]
        for resample in range(n_resamples):
            sizes[variable, resample] = left[resample]
        for place in range(n_observations - 1):
            observation = order[variable, place]
            for resample in range(n_resamples):
                balance = np.int32(left[resample] - 2 * counts[observation, resample])
                left[resample] = balance
                lower[resample] += balance > 0
                upper[resample] += balance >= 0
        for resample in range(n_resamples):
            middles[0, variable, resample] = order[variable, lower[resample]]
            middles[1, variable, resample] = order[variable, upper[resample]]
