"""Finished work on disk, from which a run can be resumed or its parts merged."""

import io
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from wideboot.arrays import Array
from wideboot.errors import InputError
from wideboot.files import written_together

type Entry = Mapping[str, Array]

SUFFIX = ".npz"
INTERVAL = 10.0  # seconds between checkpoints, at least
_OVERHEAD = 0.01  # the share of a run that checkpoints may take
_DAMAGE = (OSError, EOFError, ValueError, zipfile.BadZipFile)


class Ledger:
    """Named entries of arrays. This one has none, and keeps nothing."""

    folder: Path | None = None  # to remove once the results are saved

    def entries(self, kind: str, wanted: Callable[[str], bool] = bool) -> Iterator[Entry]:
        """Those whose names start with `kind`, and are `wanted`."""
        return iter(())

    def offer(self, snapshot: Callable[[], Mapping[str, Entry]], *, is_last: bool = False) -> None:
        """Keep these entries, in order, if it is time. They replace any of the same names."""


class Checkpoints(Ledger):
    """A folder, made once the run has lasted long enough to be worth resuming."""

    folder: Path

    def __init__(
        self, home: Path, own: Path, *, parts: Sequence[Path] = (), keeps_all: bool = False
    ) -> None:
        """Entries go in `own`, inside `home`. `parts` are archives of other runs' entries. With
        `keeps_all`, a finished step is kept however short it was."""
        self.folder, self._own, self._parts, self._keeps_all = home, own, parts, keeps_all
        self._due = time.monotonic() + INTERVAL

    def entries(self, kind: str, wanted: Callable[[str], bool] = bool) -> Iterator[Entry]:
        def matches(file: str) -> bool:
            name = file.removesuffix(SUFFIX)
            return name != file and name.startswith(kind) and wanted(name)

        for path in sorted(path for path in self._own.glob("*") if matches(path.name)):
            try:
                entry = _load(path)
            except _DAMAGE:  # cut short by a power failure: that work is done again
                continue
            yield entry
        for part in self._parts:
            try:
                with zipfile.ZipFile(part) as archive:
                    for name in filter(matches, archive.namelist()):
                        yield _load(io.BytesIO(archive.read(name)))
            except _DAMAGE as error:
                raise InputError(f"{part}: is damaged ({error}); run that part again") from None

    def offer(self, snapshot: Callable[[], Mapping[str, Entry]], *, is_last: bool = False) -> None:
        start = time.monotonic()
        if start < self._due and not (is_last and self._keeps_all):
            return
        for name, entry in snapshot().items():
            with written_together() as draft:
                path = draft(self._own / f"{name}{SUFFIX}")
                self._own.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    np.savez(file, allow_pickle=False, **entry)
        self._keeps_all, end = True, time.monotonic()
        self._due = end + max(INTERVAL, (end - start) / _OVERHEAD)

    def archive(self, archive: zipfile.ZipFile) -> None:
        for path in sorted(self._own.glob(f"*{SUFFIX}")):
            archive.write(path, path.name)


def _load(source: Path | io.BytesIO) -> Entry:
    with np.load(source) as arrays:
        return dict(arrays)
