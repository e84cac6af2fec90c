"""Tasks on other processes: a Dask cluster, or any `concurrent.futures.Executor`."""

import logging
import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from wideboot.errors import InputError, WidebootError

_BUNDLE_SECONDS = 0.6  # a scheduler spends some milliseconds on each
_GROWTH = 4  # of bundles, since the first tasks may be untypical

log = logging.getLogger(__name__)


def in_order[Task, Part](
    submit: Callable[[Task], Future[Part]], tasks: Iterable[Task], running: Callable[[], int]
) -> Generator[Part]:
    """Results in the tasks' order, with about twice as many pending as can be `running`."""
    pending: deque[Future[Part]] = deque()
    try:
        for task in tasks:
            pending.append(submit(task))
            if len(pending) > 2 * running():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@dataclass(frozen=True)
class Workers:
    executor: Executor
    client: Any = None  # Dask's, if the executor is

    @classmethod
    def of(cls, executor: Any) -> Workers:
        if distributed := sys.modules.get("distributed"):
            if isinstance(executor, distributed.Client):
                return cls(executor.get_executor(pure=False), executor)
            if isinstance(executor, distributed.cfexecutor.ClientExecutor):
                return cls(executor, executor._client)
        if not isinstance(executor, Executor):
            raise InputError(
                "executor must be a Dask client or a concurrent.futures.Executor; "
                f"got {type(executor).__name__}"
            )
        return cls(executor)

    def map[Task, Part](
        self, compute: Callable[[Task], Part], tasks: Iterable[Task], total: int, threads: int
    ) -> Generator[Part]:
        """Tasks go in bundles, sized by how long earlier ones took. Only Dask can say how many
        run at once; any other executor is taken to run `threads`."""
        from wideboot.execution.shipping import forget_shipped, run_shipped, shipped

        remaining, size, running = iter(tasks), 1, threads

        def bundles() -> Iterator[bytes]:
            left = total
            # Bundles shrink towards the end, so that no worker is left with a long one.
            while bundle := list(islice(remaining, max(1, min(size, left // (2 * running))))):
                left -= len(bundle)
                yield pickle.dumps(bundle, protocol=5)

        with shipped(compute, Path(os.environ.get("WIDEBOOT_SHARED", "."))) as path:
            try:
                running = self._running(threads, is_first=True)
                results = in_order(
                    lambda bundle: self.executor.submit(run_shipped, path, bundle),
                    bundles(),
                    lambda: running,
                )
                for number, (seconds, parts) in enumerate(results):
                    fitting = int(len(parts) * _BUNDLE_SECONDS / max(seconds, 1e-6))
                    size = min(fitting, _GROWTH * max(size, 1))
                    if number % (4 * running) == 0:
                        running = self._running(threads)
                    yield from parts
                if self.client is not None:
                    self.client.run(forget_shipped, on_error="ignore")
            except self._failures() as error:
                if isinstance(error, WidebootError):
                    raise
                cause = str(error).partition("\n")[0] or type(error).__name__
                raise WidebootError(f"the workers or their scheduler were lost: {cause}") from None

    def _running(self, threads: int, is_first: bool = False) -> int:
        if self.client is None:
            return threads
        running = sum(self.client.nthreads().values())
        if is_first and not running:
            log.info("Waiting for the scheduler's first worker.")
        return max(running, 1)

    def _failures(self) -> tuple[type[BaseException], ...]:
        if self.client is None:
            return (BrokenExecutor,)
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        return KilledWorker, CancelledError, ClosedClientError, OSError
