"""Smooth functions of means, under all replicates at once, with no copy of the data."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from wideboot.arrays import Flags, Floats, as_slice, batches
from wideboot.inference.engine import Draws, Observed, Request, Statistic, Variables
from wideboot.inference.pivots import acceleration
from wideboot.resampling.units import Units
from wideboot.sums.moments import Moments

# Tile sizes, in floats. A block's means stay in the last cache, and a piece's weights in L2.
_BLOCK_CELLS = 1 << 19
_PIECE_CELLS = 1 << 17
_HELD_CELLS = 1 << 22  # weights that are drawn once for all blocks, or in one task
_TASK_PRODUCTS = 1 << 32
_AMORTISING_ROWS = 256  # so many rows of features outweigh drawing their weights


class Form(ABC):
    """A statistic as a function of the means of features.

    Means are `[feature, variable, replicate]`. `sizes` counts the observations behind them.
    """

    shape: tuple[int, ...] = ()  # of one variable's outputs
    n_features: int
    skips_missing = False
    reports_error = False  # whether the delta-method error is wanted even if it does not studentize

    @abstractmethod
    def features(self, samples: Sequence[Floats]) -> Floats:
        """`[feature, variable, observation]`, from samples of `[variable, observation]`."""

    @abstractmethod
    def value(self, means: Floats, sizes: Floats) -> Floats:
        """`[output, variable, replicate]`."""

    @abstractmethod
    def gradient(self, means: Floats, sizes: Floats, moments: Moments) -> Floats:
        """`[output, feature, variable, replicate]`; the last two axes may be left to broadcast."""


class WeightedStatistic(Statistic):
    def __init__(
        self,
        form: Form,
        samples: Sequence[Floats],
        units: Units,
        replicates: range,
        request: Request,
    ) -> None:
        self.form, self.units = form, units
        # Copied, because the replicates may be drawn again after the caller's arrays have changed.
        self.samples = [np.array(sample, float) for sample in samples]
        self.n_outputs = math.prod(form.shape)
        self.n_variables, n_observations = samples[0].shape
        self.depth = form.n_features * self.n_outputs * (4 if request.studentized else 1)
        n_sums = (form.n_features + 2) ** 2 // 2 if request.studentized else form.n_features

        held = len(replicates) * len(units) <= _HELD_CELLS
        width = _BLOCK_CELLS // max(1, len(replicates) * self.depth)
        width = max(width, (32 if held else _AMORTISING_ROWS) // form.n_features)
        longest = max(n_observations * form.n_features, len(replicates) * self.n_outputs)
        width = max(1, min(width, _HELD_CELLS // longest, self.n_variables))
        length = min(_HELD_CELLS, _TASK_PRODUCTS // (width * n_sums)) // len(units)
        self.blocks = [as_slice(span) for span in batches(range(self.n_variables), width)]
        self.batches = list(batches(replicates, length))
        self.task_bytes = 16 * max(width * longest, _BLOCK_CELLS)
        self._held: tuple[int, Floats] | None = None
        if len(self.blocks) > 1 and len(self.batches) == 1:
            self._held = replicates.start, self.weights(replicates)

    def open(self, variables: Variables) -> _WeightedBlock:
        return _WeightedBlock(self, [sample[variables] for sample in self.samples])

    def pieces(self, replicates: range, width: int) -> list[range]:
        length = 2 * _BLOCK_CELLS // (width * self.depth)
        if self._held is None:
            length = min(length, max(_PIECE_CELLS // len(self.units), min(width, _AMORTISING_ROWS)))
        return list(batches(replicates, length))

    def weights(self, replicates: range) -> Floats:
        if self._held is None:
            return self.units.scheme.counts(replicates).astype(float)
        first, weights = self._held
        return weights[replicates.start - first : replicates.stop - first]


class _WeightedBlock:
    # NaN is the answer for a variable with missing or constant values, so NumPy need not warn.
    @np.errstate(all="ignore")
    def __init__(self, statistic: WeightedStatistic, samples: Sequence[Floats]) -> None:
        self._statistic, self._form, self._width = statistic, statistic.form, len(samples[0])
        present: Flags | None = ~np.isnan(samples[0]) if self._form.skips_missing else None
        self._moments = Moments(self._form.features(samples), statistic.units, present)

    @np.errstate(all="ignore")
    def observe(self, request: Request) -> Observed:
        means, sizes = self._moments.observed()
        error = slopes = None
        if request.studentized or self._form.reports_error:
            error = self._errors(means, sizes, np.ones((1, len(self._statistic.units))))[..., 0]
        if request.method == "bca":
            jackknife = self._form.value(*self._moments.leaving_out_each())
            slopes = acceleration(jackknife, self._statistic.units.strata)
        return Observed(self._form.value(means, sizes)[..., 0], error, slopes)

    @np.errstate(all="ignore")
    def draw(self, replicates: range, studentized: bool) -> Draws:
        pieces = []
        for piece in self._statistic.pieces(replicates, self._width):
            weights = self._statistic.weights(piece)
            means, sizes = self._moments.weighted(weights)
            errors = self._errors(means, sizes, weights) if studentized else None
            pieces.append(Draws(self._form.value(means, sizes), errors))
        return Draws.joined(pieces)

    def _errors(self, means: Floats, sizes: Floats, weights: Floats) -> Floats:
        gradient = self._form.gradient(means, sizes, self._moments)
        return np.sqrt(self._moments.variance(gradient, means, sizes, weights))
