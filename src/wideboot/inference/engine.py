"""From any statistic's replicates to its intervals, a block of variables at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from wideboot.arrays import Floats, Integers, as_slice, batches, scratch_array
from wideboot.errors import InputError, check_choice, check_fraction
from wideboot.execution import Runtime
from wideboot.inference import intervals, pivots
from wideboot.inference.intervals import BIAS, HIGH, LOW, STANDARD_ERROR, UNDEFINED, IntervalRule

METHODS = (*intervals.METHODS, "studentized")
ALTERNATIVES = ("two-sided", "less", "greater")
_SUMMARISED_CELLS = 1 << 20  # replicates summarised at once, which bounds the working copy

type Variables = slice | Integers


@dataclass(frozen=True)
class Request:
    """The intervals that a caller wants."""

    method: str
    levels: tuple[float, ...]
    alternative: str = "two-sided"
    simultaneous: bool = False

    @classmethod
    def of(
        cls, method: str, level: float, alternative: str = "two-sided", simultaneous: bool = False
    ) -> Request:
        method, alternative = str(method).lower(), str(alternative).lower()
        check_choice("method", method, METHODS)
        check_choice("alternative", alternative, ALTERNATIVES)
        check_fraction("confidence_level", level)
        if simultaneous and method != "studentized":
            raise InputError(f"simultaneous intervals are studentized; got method={method!r}")
        return cls(method, (float(level),), alternative, bool(simultaneous))

    @property
    def studentized(self) -> bool:
        return self.method == "studentized"

    def rules(self) -> list[IntervalRule]:
        method = "percentile" if self.studentized else self.method
        sides = 2 if self.alternative == "two-sided" else 1
        return [IntervalRule.of(method, level, sides=sides) for level in self.levels]


class Observed(NamedTuple):
    """The statistic on the data themselves, as `[output, variable]`."""

    estimate: Floats
    error: Floats | None = None  # by the formula that replicates use, if there is one
    acceleration: Floats | None = None


class Draws(NamedTuple):
    """Replicates, as `[output, variable, replicate]`."""

    values: Floats
    errors: Floats | None = None

    @classmethod
    def joined(cls, pieces: Sequence[Draws]) -> Draws:
        """Consecutive replicates as one set, with no copy if there is only one piece."""
        if len(pieces) == 1:
            return pieces[0]
        values = np.concatenate([piece.values for piece in pieces], axis=-1)
        errors = [piece.errors for piece in pieces if piece.errors is not None]
        return cls(values, np.concatenate(errors, axis=-1) if errors else None)


class Block(Protocol):
    def observe(self, request: Request) -> Observed: ...
    def draw(self, replicates: range, studentized: bool) -> Draws: ...


class Statistic(ABC):
    """One or more outputs for each of many variables, cut into tiles.

    Tiles depend on the problem's shape alone, so that threads and memory never change a result.
    """

    n_outputs: int
    n_variables: int
    blocks: Sequence[Variables]
    batches: Sequence[range]  # of replicates
    task_bytes: int  # roughly, the memory that one tile takes
    repeatable = True  # cheap to draw again, so that its replicates need not be kept

    @abstractmethod
    def open(self, variables: Variables) -> Block: ...

    @property
    def n_resamples(self) -> int:
        return sum(map(len, self.batches))

    def map[Task, Part](
        self, runtime: Runtime, compute: Callable[[Task], Part], tasks: Sequence[Task]
    ) -> Iterator[Part]:
        """`compute` of each task in order, on as many threads as memory has room for."""
        room = max(1, runtime.memory // (3 * self.task_bytes))
        runtime = replace(runtime, threads=min(runtime.threads, room))
        return runtime.spread(compute, tasks, total=len(tasks), label="Resampling")


@dataclass(frozen=True)
class Summary:
    """Arrays of `[output, variable]`. The ends of intervals have a first axis for the levels."""

    estimate: Floats
    bias: Floats
    standard_error: Floats
    formula_error: Floats  # NaN if the statistic has no formula for its standard error
    undefined: Floats
    low: Floats
    high: Floats
    critical: Floats | None  # of simultaneous intervals, for each level
    distribution: Floats | None


class _Part(NamedTuple):
    columns: Floats  # [column, output, variable]: the fixed columns, then two ends for each level
    largest: Floats | None  # over the block's variables, for each replicate
    values: Floats | None


_ESTIMATE, _BIAS, _SPREAD, _FORMULA, _UNDEFINED, _UNBOUNDED, _ENDS = range(7)


def run(
    statistic: Statistic,
    request: Request,
    runtime: Runtime,
    *,
    keep: bool = False,
    earlier: Floats | None = None,
) -> Summary:
    """Summarise every variable. `earlier[output, variable]` holds replicates to add to the new."""

    def finish(variables: Variables, block: Block, draws: Draws) -> _Part:
        if earlier is not None:
            draws = Draws(np.concatenate([earlier[:, variables], draws.values], axis=-1))
        columns, largest = _summarise(block.observe(request), draws, request)
        return _Part(columns, largest, draws.values if keep else None)

    n_resamples = statistic.n_resamples + (0 if earlier is None else earlier.shape[-1])
    shape = (statistic.n_outputs, statistic.n_variables)
    columns = np.empty((_ENDS + 2 * len(request.levels), *shape))
    largest = np.zeros(n_resamples)
    whole = len(statistic.blocks) == 1
    kept = _allocate((*shape, n_resamples), runtime) if keep and not whole else None
    parts = _each_block(statistic, request.studentized, runtime, finish)
    for variables, part in zip(statistic.blocks, parts, strict=True):
        columns[:, :, variables] = part.columns
        if part.largest is not None:
            np.maximum(largest, part.largest, out=largest)
        if whole:
            kept = part.values
        elif kept is not None:
            kept[:, variables] = part.values
    return _intervals(columns, largest, request, kept)


def distribution(statistic: Statistic, runtime: Runtime) -> Floats:
    """Every replicate, as `[output, variable, replicate]`."""
    out = _allocate((statistic.n_outputs, statistic.n_variables, statistic.n_resamples), runtime)
    for variables, values in _each_block(
        statistic, False, runtime, lambda variables, _, draws: (variables, draws.values)
    ):
        out[:, variables] = values
    return out


def _each_block[Part](
    statistic: Statistic,
    studentized: bool,
    runtime: Runtime,
    finish: Callable[[Variables, Block, Draws], Part],
) -> Iterator[Part]:
    """Threads take a block each or, if one block is a long job, share its replicates."""

    def whole(variables: Variables) -> Part:
        block = statistic.open(variables)
        return finish(variables, block, block.draw(statistic.batches[0], studentized))

    def shared(variables: Variables) -> Part:
        block = statistic.open(variables)
        width = len(np.arange(statistic.n_variables)[variables])
        shape = (statistic.n_outputs, width, statistic.n_resamples)
        arrays = [_allocate(shape, runtime) for _ in range(1 + studentized)]
        stop = 0
        for draws in statistic.map(
            runtime, lambda batch: block.draw(batch, studentized), statistic.batches
        ):
            start, stop = stop, stop + draws.values.shape[-1]
            for array, piece in zip(arrays, draws, strict=False):
                array[..., start:stop] = piece
        return finish(variables, block, Draws(*arrays))

    if len(statistic.batches) == 1:
        return statistic.map(runtime, whole, statistic.blocks)
    return map(shared, statistic.blocks)


def _allocate(shape: tuple[int, ...], runtime: Runtime) -> Floats:
    return scratch_array(shape, float, runtime.memory // 3)


def _summarise(observed: Observed, draws: Draws, request: Request) -> tuple[Floats, Floats | None]:
    """A block's columns. Those of a studentized interval hold quantiles of t, not yet its ends."""
    estimate, n_resamples = observed.estimate.flatten(), draws.values.shape[-1]
    values = draws.values.reshape(-1, n_resamples)
    columns = np.full((_ENDS + 2 * len(request.levels), len(values)), np.nan)
    columns[_ESTIMATE] = estimate
    if observed.error is not None:
        columns[_FORMULA] = observed.error.ravel()
    largest = np.zeros(n_resamples) if request.simultaneous else None
    rules = request.rules()
    for span in batches(range(len(values)), _SUMMARISED_CELLS // n_resamples):
        rows = as_slice(span)
        target, centres, ranked = columns[:, rows], estimate[rows], values[rows]
        slopes = None if observed.acceleration is None else observed.acceleration.ravel()[rows]
        if draws.errors is not None:
            moments = intervals.summarise(ranked, centres, intervals.MOMENTS_ONLY, preserve=True)
            errors = np.ascontiguousarray(draws.errors.reshape(values.shape)[rows])
            pivots.studentize(np.ascontiguousarray(ranked), centres, errors)
            ranked = errors
        if largest is not None:
            signs = {"two-sided": (1.0, -1.0), "less": (-1.0, -1.0), "greater": (1.0, 1.0)}
            pivots.fold_largest(ranked, *signs[request.alternative], largest, target[_UNBOUNDED])
        for index, rule in enumerate(rules):
            summary = intervals.summarise(ranked, centres, rule, slopes, preserve=True)
            target[_ENDS + 2 * index : _ENDS + 2 * index + 2] = summary[:, LOW : HIGH + 1].T
        if draws.errors is None:
            moments = summary
        target[_BIAS], target[_SPREAD] = moments[:, BIAS], moments[:, STANDARD_ERROR]
        target[_UNDEFINED] = summary[:, UNDEFINED]
    if request.studentized and observed.error is None:
        columns[_FORMULA] = columns[_SPREAD]
    return columns.reshape(-1, *observed.estimate.shape), largest


def _intervals(columns: Floats, largest: Floats, request: Request, kept: Floats | None) -> Summary:
    estimate, error = columns[_ESTIMATE], columns[_FORMULA]
    low, high, critical = columns[_ENDS::2], columns[_ENDS + 1 :: 2], None
    if request.simultaneous:
        levels = np.array(request.levels)[:, None, None]
        critical = np.quantile(largest, request.levels)
        endless = columns[_UNBOUNDED] > (1 - levels) * len(largest)
        high = np.where(endless, np.inf, critical[:, None, None])
        low = -high
    if request.studentized:
        with np.errstate(invalid="ignore"):
            low, high = estimate - error * high, estimate - error * low
    if request.alternative == "less":
        low = np.full_like(low, -np.inf)
    if request.alternative == "greater":
        high = np.full_like(high, np.inf)
    bias, spread, undefined = columns[_BIAS], columns[_SPREAD], columns[_UNDEFINED]
    return Summary(estimate, bias, spread, error, undefined, low, high, critical, kept)
