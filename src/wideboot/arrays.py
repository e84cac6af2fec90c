"""Array types and allocation shared by every layer."""

import errno
import math
import mmap
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wideboot.errors import explaining_temporary_failure

type Array = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Integers = NDArray[np.integer[Any]]
type Flags = NDArray[np.bool_]

CACHE_LINE = 64
_workspaces = threading.local()


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def reused(purpose: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An aligned array that is valid until this thread next asks for one of that purpose.

    The system takes longer to hand out a block's memory afresh than kernels take to fill it.
    """
    size, held = math.prod(shape) * np.dtype(dtype).itemsize, vars(_workspaces)
    if purpose not in held or len(held[purpose]) < size:
        held.pop(purpose, None)
        held[purpose] = aligned((size + size // 16,), np.uint8)
    return held[purpose][:size].view(dtype).reshape(shape)


def forget_reused() -> None:
    vars(_workspaces).clear()


@cache
def keep_freed_memory() -> None:
    """Once glibc has freed a large block, it stops handing smaller ones back to the system.

    Otherwise every task faults its arrays in afresh, which can be a quarter of its cost.
    """
    np.empty(30 << 20, np.uint8)


def scratch_array(shape: tuple[int, ...], dtype: DTypeLike, memory: int) -> Array:
    """An uninitialised array, backed by a nameless temporary file if it exceeds `memory` bytes."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= memory:
        return np.empty(shape, dtype)
    with explaining_temporary_failure(), tempfile.TemporaryFile() as file:
        if size > shutil.disk_usage(tempfile.gettempdir()).free:  # trying would fill the disk
            raise OSError(errno.ENOSPC, f"it takes {size >> 20:,} MiB")
        # Room is claimed now, since running out of it under a mapping would crash the process.
        if sys.platform == "linux":
            os.posix_fallocate(file.fileno(), 0, size)
        file.truncate(size)
        return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), size))


def release(array: Array) -> None:
    """Let go of the pages of a `scratch_array` that are also in its file. Its values stay."""
    if isinstance(array.base, mmap.mmap) and sys.platform != "win32":
        array.base.madvise(mmap.MADV_DONTNEED)


def batches(whole: range, size: int) -> Iterator[range]:
    """Consecutive pieces of `whole`, each of at most `size` (but at least one) elements."""
    size = max(1, size)
    return (whole[start : start + size] for start in range(0, len(whole), size))


def as_slice(span: range) -> slice:
    return slice(span.start, span.stop)
