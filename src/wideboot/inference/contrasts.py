"""A linear model's contrasts, under any scheme, as a statistic for the engine."""

import numpy as np

from wideboot.arrays import Integers, as_slice, batches
from wideboot.inference.engine import Draws, Observed, Request, Statistic, Variables
from wideboot.inference.residual_schemes import Responses, Scheme

_BLOCK_CELLS = 1 << 19  # of one block's replicates
_PIECE_CELLS = 1 << 18  # of the errors drawn at once
_TASK_CELLS = 1 << 25  # of all the errors of one task
_WIDTHS = (16, 128)  # the fewest and most responses in a block


class Contrasts(Statistic):
    blocks: list[Integers]

    def __init__(self, scheme: Scheme, n_resamples: int, responses: Integers | None = None) -> None:
        """With `responses`, blocks hold only those."""
        self._scheme, fit = scheme, scheme.fit
        self.n_outputs, self.n_variables = fit.estimates.shape
        if responses is None:
            responses = np.arange(self.n_variables)
        width = int(np.clip(_BLOCK_CELLS // (self.n_outputs * n_resamples), *_WIDTHS))
        self.blocks = [
            alike[as_slice(span)]
            for alike in fit.by_pattern(responses)
            for span in batches(range(len(alike)), width)
        ]
        self.batches = list(batches(range(n_resamples), _TASK_CELLS // (width * len(fit.design))))
        self.task_bytes = 32 * (width * self.n_outputs * len(self.batches[0]) + _PIECE_CELLS)

    def open(self, variables: Variables) -> _ContrastBlock:
        assert not isinstance(variables, slice)
        projection = self._scheme.fit.projection(variables[0])
        return _ContrastBlock(self._scheme, Responses(variables, projection))


class _ContrastBlock:
    def __init__(self, scheme: Scheme, responses: Responses) -> None:
        self._scheme, self._responses = scheme, responses
        self._estimates = scheme.fit.estimates[:, responses.numbers]

    def observe(self, request: Request) -> Observed:
        return Observed(self._estimates, self._scheme.formula_errors(self._responses))

    def draw(self, replicates: range, studentized: bool) -> Draws:
        if not self._responses.projection.degrees_of_freedom:  # no residual to resample
            values = np.full((*self._estimates.shape, len(replicates)), np.nan)
            return Draws(values, values.copy() if studentized else None)
        length = _PIECE_CELLS // self._scheme.cells_per_replicate(self._responses)
        draws = Draws.joined(
            [
                self._scheme.draw(self._responses, piece, studentized)
                for piece in batches(replicates, length)
            ]
        )
        np.add(draws.values, self._estimates[..., None], out=draws.values)
        return draws
