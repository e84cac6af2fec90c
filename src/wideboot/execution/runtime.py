"""The resources of a run, and tasks on them in bounded memory, with progress and cancellation."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from wideboot.arrays import forget_reused, keep_freed_memory
from wideboot.errors import InputError, check_count
from wideboot.execution.blas import one_blas_thread
from wideboot.execution.ledger import Ledger
from wideboot.execution.workers import Workers, in_order
from wideboot.limits import (
    LIBRARY_BYTES,
    MAX_THREADS,
    MIB,
    THREAD_BYTES,
    WholeProcess,
    default_memory,
    usable_cores,
)


@dataclass(frozen=True)
class Runtime:
    """None of these changes a result."""

    threads: int
    memory: int  # bytes still free for working arrays
    progress: bool = False
    workers: Workers | None = None
    ledger: Ledger = field(default_factory=Ledger)
    held: int = 0  # bytes of the user's allowance that are already spoken for
    thread_bytes: int = 0  # the least that each thread is taken to need

    @classmethod
    def of(
        cls,
        threads: int | None = None,
        memory: int | None = None,
        progress: bool = False,
        executor: Any = None,
    ) -> Runtime:
        """From the keywords that every analysis shares; `memory` is in MiB."""
        if threads is None:
            threads = usable_cores()
        if memory is None:
            memory = default_memory()
        check_count("threads", threads, most=MAX_THREADS)
        check_count("memory", memory)
        workers = None if executor is None else Workers.of(executor)
        runtime = cls(threads, memory * MIB, progress, workers)
        if not isinstance(memory, WholeProcess):
            return runtime
        runtime = replace(runtime.holding(LIBRARY_BYTES), thread_bytes=THREAD_BYTES)
        return runtime.fitted(0, 0, "even the smallest analysis")

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker runs each task on one thread, and only the caller keeps results."""
        return partial(Runtime, held=self.held), (1, self.memory)

    def require(self, needed: int, purpose: str) -> None:
        """Refuse, before any work, a job that needs more bytes than this run may use."""
        if needed > self.memory:
            raise InputError(
                f"{purpose} needs {-(-(self.held + needed) // MIB):,} MiB, "
                f"but --memory allows {(self.held + self.memory) // MIB:,}"
            )

    def fitted(self, shared: int, per_thread: int, purpose: str) -> Runtime:
        """With as many threads as have room, if there is room for one."""
        per_thread = max(per_thread, self.thread_bytes, 1)
        self.require(shared + per_thread, purpose)
        return replace(self, threads=min(self.threads, (self.memory - shared) // per_thread))

    def holding(self, size: int) -> Runtime:
        """What is left while `size` bytes are held."""
        return replace(self, memory=self.memory - size, held=self.held + size)

    def map[Task, Part](
        self, compute: Callable[[Task], Part], tasks: Iterable[Task], *, total: int, label: str
    ) -> Iterator[Part]:
        """Yield `compute(task)` for each task, in order, so that folding is reproducible.

        Tasks are drawn only as results are consumed. That bounds memory, and lets a later task
        depend on what has been folded so far. Ctrl-C waits for running tasks: keep them short.
        """
        keep_freed_memory()
        with one_blas_thread():
            if total <= 1:  # not worth starting a thread
                yield from map(compute, tasks)
                forget_reused()
                return
            with ThreadPoolExecutor(self.threads) as pool:
                parts = in_order(
                    lambda task: pool.submit(compute, task), tasks, lambda: self.threads
                )
                yield from self._shown(parts, total, label)

    def spread[Task, Part](
        self, compute: Callable[[Task], Part], tasks: Iterable[Task], *, total: int, label: str
    ) -> Iterator[Part]:
        """Like `map`, but on the user's executor if there is one. So `compute` may run in another
        process, and must return all that it finds."""
        if self.workers is None or not total:
            yield from self.map(compute, tasks, total=total, label=label)
            return
        with one_blas_thread():
            parts = self.workers.map(compute, tasks, total, self.threads)
            yield from self._shown(parts, total, label)

    def _shown[Part](self, parts: Generator[Part], total: int, label: str) -> Iterator[Part]:
        if not self.progress:
            yield from parts
            return
        from tqdm import tqdm

        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
        with (
            closing(parts),
            tqdm(total=total, desc=label, bar_format=layout, delay=0.5, leave=False) as bar,
        ):
            for part in parts:
                yield part
                bar.update()
