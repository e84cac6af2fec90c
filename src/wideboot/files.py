"""Writing files so that they appear complete or not at all."""

import os
import platform
import secrets
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wideboot.errors import InputError, OutputError

type StrPath = str | os.PathLike[str]

_PROCESS_NAMESPACE = Path("/proc/self/ns/pid")


def suffixed(prefix: StrPath, suffix: str) -> Path:
    """`prefix` with `suffix` appended; unlike `Path.with_suffix`, it keeps a dotted prefix."""
    if not os.path.basename(prefix):  # noqa: PTH119 (Path would drop a final slash)
        raise InputError(f"{os.fspath(prefix)!r} is a folder; a prefix needs a name after it")
    return Path(f"{os.fspath(prefix)}{suffix}")


def paths_among(*sources: object) -> list[Path]:
    """The inputs that are files, rather than data in memory or not given."""
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


def check_outputs(outputs: Iterable[Path], inputs: Iterable[StrPath] = ()) -> None:
    """Refuse outputs that cannot be written or that would replace an input."""
    protected = {Path(path).resolve() for path in inputs}
    seen = set()
    for path in outputs:
        try:
            if path.resolve() in seen:
                raise OSError("two outputs have that name")
            seen.add(path.resolve())
            if path.resolve() in protected:
                raise OSError("it is an input of this run")
            if path.is_dir():
                raise OSError("it is a folder")
            if not path.parent.is_dir():
                raise OSError(f"there is no folder {path.parent}")
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise OutputError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def written_together() -> Iterator[Callable[[Path], Path]]:
    """Yield a function that gives a draft's path for each final path.

    The drafts replace their final paths only if the whole block succeeds, so a failure or Ctrl-C
    never leaves half a file, or half a set of files.
    """
    drafts: dict[Path, Path] = {}

    def draft(final: Path) -> Path:
        drafts[final] = draft_in(final.parent)
        return drafts[final]

    try:
        yield draft
        for final, partial in drafts.items():
            partial.replace(final)
        for folder in {final.parent for final in drafts}:
            _remove_orphans(folder)
    except OSError as error:
        if not drafts or isinstance(error, OutputError):
            raise
        first, *others = drafts
        failed = f"{first} and the files that go with it" if others else first
        raise OutputError(f"cannot write {failed}: {error.strerror or error}") from None
    finally:
        for partial in drafts.values():
            partial.unlink(missing_ok=True)


def draft_in(folder: Path) -> Path:
    """A new hidden name. If its process is killed, the next one to write here removes the file."""
    return folder / f"{_draft_prefix()}{os.getpid()}-{secrets.token_hex(4)}.partial"


def _draft_prefix() -> str:
    """Containers can share a machine's name without seeing each other's processes."""
    place = platform.node()
    with suppress(OSError):
        place += str(_PROCESS_NAMESPACE.readlink())
    return f".wideboot-{zlib.crc32(place.encode()):08x}-"


def _remove_orphans(folder: Path) -> None:
    """Remove the drafts of this machine's processes that were killed."""
    for path in folder.glob(f"{_draft_prefix()}*"):
        import psutil

        with suppress(OSError, ValueError):
            if not psutil.pid_exists(int(path.name.split("-")[2])):
                path.unlink()


class NamedFiles(list[str]):
    """Names of inputs, with the kind that the user said they are."""

    def __init__(self, names: Iterable[str], kind: str) -> None:
        super().__init__(names)
        self.kind = kind
