"""Files of equally long rows. Reading, unlike mapping, keeps them out of this process's memory."""

import os
import tempfile
import threading
import weakref
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from wideboot.arrays import Array, Integers
from wideboot.errors import explaining_temporary_failure

_READ_THROUGH = 1 << 15  # a gap of fewer bytes is cheaper to read than to skip
_SPAN = 1 << 19  # bytes read at a time, which are still in cache when they are copied


def read_rows(file: Any, rows: Integers, out: Array, start: int = 0) -> None:
    """Fill `out` with these rows, in any order, of a binary file whose row 0 is at `start`."""
    if not len(rows):
        return
    row_bytes = out[0].nbytes
    steps = np.diff(rows.astype(np.int64))
    is_apart = (steps <= 0) | ((steps - 1) * row_bytes > _READ_THROUGH)
    breaks = np.flatnonzero(is_apart | (np.diff(rows // max(1, _SPAN // row_bytes)) > 0)) + 1
    for low, high in pairwise([0, *breaks.tolist(), len(rows)]):
        first = int(rows[low])
        span = np.empty((rows[high - 1] - first + 1, out.shape[1]), out.dtype)
        file.seek(start + first * row_bytes)
        if file.readinto(span.data) != span.nbytes:
            raise OSError("the file shrank while it was being read")
        out[low:high] = span if len(span) == high - low else span[rows[low:high] - first]


class Spool:
    """Rows in a nameless temporary file: all are appended first, then any thread may read them."""

    def __init__(self, width: int, dtype: DTypeLike) -> None:
        self._width, self._dtype, self._lock = width, dtype, threading.Lock()
        with explaining_temporary_failure():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the spool)
        weakref.finalize(self, self._file.raw.close)

    def append(self, rows: Array) -> None:
        with explaining_temporary_failure():
            self._file.write(rows.tobytes())
            self._file.flush()

    def read(self, rows: Integers) -> Array:
        out = np.empty((len(rows), self._width), self._dtype)
        with self._lock, explaining_temporary_failure():
            read_rows(self._file, rows, out)
        return out

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process cannot open a nameless file, so it gets the rows themselves."""
        is_empty = not os.fstat(self._file.fileno()).st_size
        rows = np.empty(0, self._dtype) if is_empty else np.memmap(self._file, self._dtype, "r")
        return _HeldRows, (np.asarray(rows).reshape(-1, self._width),)


class _HeldRows(NamedTuple):
    rows: Array

    def read(self, rows: Integers) -> Array:
        return self.rows[rows]
