"""Any callable as a statistic: it is given copies of the data, a cache-sized batch at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from wideboot.arrays import Array, Floats, Integers, batches
from wideboot.errors import InputError
from wideboot.execution import Runtime
from wideboot.inference.engine import Draws, Observed, Request, Statistic, Variables
from wideboot.inference.missing import unmasked
from wideboot.inference.pivots import acceleration
from wideboot.resampling import Strata
from wideboot.resampling.units import Units

NESTED_RESAMPLES = 50  # for the standard error of each replicate, if no formula is given
_BATCH_CELLS = 1 << 18
_BATCH_CALLS = 256  # of a statistic that takes one resample at a time

type Function = Callable[..., Any]
type Rows = Integers | list[Integers]  # of observations; a list if their lengths may differ


class CopiedStatistic(Statistic):
    """A callable may mix its variables, so they form one block, and this object is that block."""

    repeatable = False

    def __init__(
        self,
        function: Function,
        error: Function | None,
        samples: Sequence[Array],
        units: Sequence[Units],
        replicates: range,
        *,
        vectorized: bool,
        batch: int | None,
        studentized: bool,
        runtime: Runtime,
    ) -> None:
        """`samples` have their observations last. Paired samples share one entry of `units`."""
        self._function, self._error, self._vectorized = function, error, vectorized
        self._units, self._runtime = units, runtime
        # With observations first, drawing one copies a contiguous run of variables.
        self._samples = [np.ascontiguousarray(np.moveaxis(sample, -1, 0)) for sample in samples]
        self._estimate = self._call(function, [sample.copy() for sample in samples])
        self.shape = self._estimate.shape
        self.n_outputs, self.n_variables, self.blocks = 1, self._estimate.size, [slice(None)]

        cells = self._cells()
        length = _BATCH_CELLS // cells
        if not vectorized:
            length = min(length, _BATCH_CALLS // math.prod(samples[0].shape[:-1]))
        self._length = max(1, min(length, batch or length))
        nested = studentized and error is None
        self.batches = list(batches(replicates, self._length // (8 if nested else 1)))
        self.task_bytes = 16 * cells * self._length

    def _cells(self) -> int:
        """The numbers that one resample takes to evaluate."""
        return sum(sample.size for sample in self._samples) + self.n_variables

    def open(self, variables: Variables) -> CopiedStatistic:
        return self

    def map[Task, Part](
        self, runtime: Runtime, compute: Callable[[Task], Part], tasks: Sequence[Task]
    ) -> Iterator[Part]:
        if runtime.threads == 1 and not runtime.progress:
            return map(compute, tasks)  # the callable may rely on the caller's thread
        return super().map(runtime, compute, tasks)

    def observe(self, request: Request) -> Observed:
        error = None
        if request.studentized and self._error is not None:
            samples = [np.moveaxis(sample, 0, -1).copy() for sample in self._samples]
            error = self._call(self._error, samples)
            if error.shape != self.shape:
                raise InputError(f"standard_error returns shape {error.shape}, not {self.shape}")
        slopes = self._acceleration() if request.method == "bca" else None
        return Observed(self._estimate.reshape(1, -1), error, slopes)

    def draw(self, replicates: range, studentized: bool) -> Draws:
        drawn = [units.drawn(replicates) for units in self._units]
        values = self._evaluate(self._function, drawn)[None]
        if not studentized:
            return Draws(values)
        if self._error is not None:
            return Draws(values, self._evaluate(self._error, drawn)[None])
        errors = list(map(self._nested_error, replicates, zip(*drawn, strict=True), strict=True))
        return Draws(values, np.stack(errors, axis=-1)[None])

    def _nested_error(self, replicate: int, drawn: Sequence[Integers]) -> Floats:
        redrawn = [
            units.redrawn(row, replicate, NESTED_RESAMPLES)
            for units, row in zip(self._units, drawn, strict=True)
        ]
        pieces = [
            self._evaluate(self._function, [rows[span.start : span.stop] for rows in redrawn])
            for span in batches(range(NESTED_RESAMPLES), self._length)
        ]
        values = np.concatenate(pieces, axis=-1)
        with np.errstate(invalid="ignore"):
            return (values - values[:, :1]).std(axis=-1, ddof=1)  # exactly 0 if all are equal

    def _acceleration(self) -> Floats:
        """By the jackknife, in which each sample is one more set of strata."""

        def leave_out(task: tuple[Units, range]) -> Floats:
            lacking, omitted = task
            drawn = [
                units.leaving_out(omitted)
                if units is lacking
                else np.broadcast_to(np.arange(len(units)), (len(omitted), len(units)))
                for units in self._units
            ]
            return self._evaluate(self._function, drawn)

        tasks = [
            (units, omitted)
            for units in self._units
            for omitted in batches(range(len(units)), self._length)
        ]
        jackknife = np.concatenate(list(self.map(self._runtime, leave_out, tasks)), axis=-1)
        labels: list[Integers] = []
        for units in self._units:
            labels.append(units.strata.labels + (labels[-1].max() + 1 if labels else 0))
        return acceleration(jackknife, Strata(np.concatenate(labels)))

    def _evaluate(self, function: Function, drawn: Sequence[Rows]) -> Floats:
        """`[variable, resample]`, for resamples that hold these units."""
        rows = [units.observations(part) for units, part in zip(self._units, drawn, strict=True)]
        if not any(isinstance(part, list) for part in rows):
            return self._on_copies(function, rows)
        singly = ([row[None] for row in resample] for resample in zip(*rows, strict=True))
        return np.concatenate([self._on_copies(function, one) for one in singly], axis=-1)

    def _on_copies(self, function: Function, rows: Sequence[Rows]) -> Floats:
        copies = []
        for index, sample in enumerate(self._samples):
            chosen = np.asarray(rows[index % len(rows)])
            if self._vectorized and len(chosen) > 1 and not chosen.strides[0]:  # equal rows
                copy = np.broadcast_to(sample[chosen[0]], (*chosen.shape, *sample.shape[1:]))
            else:
                copy = sample.take(chosen, axis=0)
            copies.append(copy.transpose(*range(2, copy.ndim), 0, 1))
        values = self._call(function, copies)
        if values.shape != (*self.shape, len(rows[0])):
            raise InputError(
                f"the statistic has shape {self.shape} on the data but {values.shape} on "
                f"{len(rows[0]):,} resamples; a vectorized statistic must reduce along `axis`"
            )
        return values.reshape(self.n_variables, -1)

    def _call(self, function: Function, samples: Sequence[Array]) -> Floats:
        """The statistic along the last axis. Axes of its own come first."""
        if self._vectorized:
            return _real(function(*samples, axis=-1))
        series = (sample.reshape(-1, sample.shape[-1]) for sample in samples)
        values = _real(list(map(function, *series, strict=True)))
        return np.moveaxis(values, 0, -1).reshape((*values.shape[1:], *samples[0].shape[:-1]))


def _real(values: Any) -> Floats:
    array = unmasked(values)
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"the statistic must return real numbers; got {array.dtype} {array.shape}")
    return array.astype(float, copy=False)
