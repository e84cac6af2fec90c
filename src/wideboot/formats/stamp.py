"""Noticing that a file which is read in many passes has changed, which would mix two studies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from wideboot.errors import InputError


class _State(NamedTuple):
    """Not the inode, which mounts of cloud storage may renumber at any time."""

    size: int
    modified: int


class Stamp:
    """A file as it was when the study was opened."""

    def __init__(self, path: Path) -> None:
        self._path = path
        first = self._look()
        self.size = first.size
        self._first: _State | None = first

    def __getstate__(self) -> dict[str, Any]:
        """Another host may see a copy, with its own time, so it takes its own look."""
        return vars(self) | {"_first": None}

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Refuse what was read from a changed file. A change also explains a failure to read."""
        if self._first is None:
            self._first = self._look()
        try:
            yield
        except OSError as error:
            raise self._unreadable(error) from None
        finally:
            if (now := self._look()) != self._first or now.size != self.size:
                raise InputError(
                    f"{self._path}: has changed since it was opened; "
                    "run again when nothing is writing to it"
                ) from None

    def _look(self) -> _State:
        try:
            status = self._path.stat()
        except OSError as error:
            raise self._unreadable(error) from None
        return _State(status.st_size, status.st_mtime_ns)

    def _unreadable(self, error: OSError) -> InputError:
        return InputError(f"{self._path}: {error.strerror or error}")
