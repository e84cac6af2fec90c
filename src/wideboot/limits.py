"""The cores and memory that this process may use, in a container or a cluster's job too."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

MIB = 1 << 20
# Python, the libraries and a page's plots take 300 MiB. A first run also compiles its kernels.
LIBRARY_BYTES = 512 * MIB
THREAD_BYTES = 32 * MIB  # for tasks of a useful size, and what a thread's allocator keeps
MAX_THREADS = 4096

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_SHARE_OF_LIMIT = 0.9  # passing a job's limit kills it


class WholeProcess(int):
    """A memory allowance, in MiB, that must hold Python and its libraries too."""


@cache
def usable_cores() -> int:
    cores = os.process_cpu_count() or 1
    quotas = [
        *_settings("", "cpu.max"),
        *_settings("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas)])


@cache
def default_memory() -> WholeProcess:
    """Half of the machine's memory, as PLINK takes, but no more than a limit allows."""
    import psutil

    groups = [*_settings("", "memory.max"), *_settings("memory", "memory.limit_in_bytes")]
    limits = [_SHARE_OF_LIMIT * limit for (limit,) in [*groups, *_slurm_memory()]]
    return WholeProcess(min([psutil.virtual_memory().total / 2, *limits]) // MIB)


def _slurm_memory() -> Iterator[list[int]]:
    """Some clusters enforce these by watching a job instead of by a control group."""
    per_node, per_cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}") or 0)
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    if limit := per_node or per_cpu * max(cpus, 1):
        yield [limit * MIB]


def _settings(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each group around this process that sets a limit there.

    The controller of version 2 has no name. A container sees its own group at the root.
    """
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                words = " ".join(_read(_GROUPS / controller / folder / n) for n in names).split()
                if words and all(map(str.isdecimal, words)):  # "max" and "-1" mean no limit
                    yield list(map(int, words))


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
