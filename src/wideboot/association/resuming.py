"""Finding the finished blocks of an earlier run of the same scan."""

import hashlib
import json
import logging
import os
import secrets
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import wideboot
from wideboot.association.plan import RESOURCES, Plan
from wideboot.association.selection import Part
from wideboot.errors import InputError
from wideboot.execution.ledger import Checkpoints
from wideboot.files import StrPath, suffixed
from wideboot.resampling import STREAM_VERSION

FORMAT_VERSION = 1  # of the entries of checkpoints and parts, and of a part's manifest
_SAMPLES, _SAMPLE_BYTES = 32, 1 << 16

log = logging.getLogger(__name__)


def resumable(
    arguments: Mapping[str, Any],
    prefix: StrPath,
    *,
    part: Part | None = None,
    parts: Sequence[Path] = (),
) -> tuple[Plan, Checkpoints]:
    """The plan of a run, and a ledger that holds what earlier tries of it finished.

    A folder is named after the options, so that no other run disturbs it. Within it, each seed and
    state of the input files has its own. A run without a seed takes up the one that it had.
    """
    home = suffixed(prefix, f".resume-{_digest(as_json(arguments), part)[:8]}")
    if arguments["rng"] is None and (seeds := sorted(home.glob("seed-*"))):
        arguments = {**arguments, "rng": int(seeds[0].name.split("-")[1])}
    plan = Plan.of(arguments)
    states = [_state(path) for path in plan.files]
    versions = wideboot.__version__, FORMAT_VERSION, STREAM_VERSION
    folder = home / f"seed-{plan.resampling.seed}-{_digest(states, versions)[:16]}"
    if folder.is_dir():
        log.info(f"Resuming from the finished blocks in {home}.")
    elif home.is_dir():
        log.info(f"Starting afresh: an input or wideboot has changed since {home} was written.")
    return plan, Checkpoints(home, folder, parts=parts, keeps_all=part is not None)


def as_json(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that decide the result. Data in memory could not be recognised again."""
    flat = {**arguments, **arguments["selection"]}
    return {
        name: _plain(name, value)
        for name, value in flat.items()
        if name not in (*RESOURCES, "selection") and value is not None
    }


def _plain(name: str, value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range):
        return [_plain(name, item) for item in value]
    raise InputError(
        f"parts and checkpoints need files and plain values, but {name} is a {type(value).__name__}"
    )


def fingerprint(path: Path, budget: int) -> str:
    """A hash of a file of up to `budget` bytes. A larger one is known by its size, its time of
    change and evenly spaced samples, since archives give many files one size and time."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # reading a pipe would empty it
            raise InputError(f"{path}: is not a plain file, so it could not be recognised again")
        with path.open("rb") as file:
            if status.st_size <= budget:
                return hashlib.file_digest(file, "sha256").hexdigest()
            digest = hashlib.sha256()
            for index in range(_SAMPLES):
                file.seek((status.st_size - _SAMPLE_BYTES) * index // (_SAMPLES - 1))
                digest.update(file.read(_SAMPLE_BYTES))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return f"{status.st_size} bytes, changed at {int(status.st_mtime)}, {digest.hexdigest()}"


def _state(path: Path) -> object:
    try:
        return path.stat().st_mtime_ns, fingerprint(path, _SAMPLES * _SAMPLE_BYTES)
    except OSError, InputError:  # a pipe is new each time; other faults are for its reader
        return secrets.token_hex()


def _digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
