"""The records of a VCF or BCF file, with checks for the faults that htslib passes over."""

import logging
import os
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import repeat
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from wideboot.errors import InputError
from wideboot.extras import import_extra

_SLOW_BYTES = 50 << 20  # from here on, say what the wait is for
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_MAX_BYTES = 256 << 20  # of the header, and of a record; htslib would hold any amount
_FIXED_FIELDS = 9  # before the first subject's

log = logging.getLogger(__name__)


def open_reader(path: Path) -> tuple[Any, list[str]]:
    """cyvcf2's reader, and the subjects' names."""
    cyvcf2 = import_extra("cyvcf2", "vcf", path)
    size = _check_end_marker(path)
    cyvcf2.cyvcf2.set_htslib_log_level(0)  # it would print harmless warnings, and repeat errors
    try:
        with xopen(path, "rb", threads=0) as file:
            _skip_header(file, path)
        reader = cyvcf2.VCF(os.fspath(path.absolute()))
        names = reader.samples
    except InputError:
        raise
    except Exception:  # cyvcf2 raises no narrower kind
        raise InputError(
            f"{path}: cannot read a VCF or BCF header; it must be UTF-8 without a byte-order mark, "
            "start with ##fileformat, and end with a tab-separated #CHROM line that names each "
            "subject once"
        ) from None
    if not names:
        raise InputError(f"{path}: lists only sites; it has no subjects")
    if size > _SLOW_BYTES:
        log.info("Reading %s.", path)
    return reader, names


def _check_end_marker(path: Path) -> int:
    """Return the file's size. Cut between two blocks, it would read as a whole but shorter one."""
    try:
        with path.open("rb") as file:
            head, size = file.read(len(_BGZF_END)), file.seek(0, os.SEEK_END)
            file.seek(max(0, size - len(_BGZF_END)))
            tail = file.read()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    if head[:4] == _BGZF_END[:4] and head[12:14] == b"BC" and tail != _BGZF_END:
        raise InputError(f"{path}: has no end marker, so it is truncated")
    return size


def _skip_header(file: IO[bytes], path: Path) -> bool:
    """Go to the first record. Return whether the file is text, as opposed to BCF."""
    if file.read(3) == b"BCF":
        return False
    left = _MAX_BYTES - len(file.readline(_MAX_BYTES))
    while (line := file.readline(left)).startswith(b"##") or line.isspace():
        left -= len(line)
    if len(line) == left:
        raise InputError(f"{path}: the header passes the limit of {_MAX_BYTES >> 20} MiB")
    return True


def records(reader: Any, path: Path) -> Iterator[Any]:
    number, previous = 1, None
    with closing(_prepared(reader, path)) as turns:
        try:
            for _ in turns:
                if (record := next(reader, None)) is None:
                    return
                if not record.CHROM.strip() or not record.FORMAT:
                    raise EOFError
                yield (previous := record)
                number += 1
        except InputError:
            raise
        except Exception:
            after = "" if previous is None else f" (after {site(previous)})"
            raise InputError(
                f"{path}, record {number:,}{after}: cannot be parsed; it is cut short, lacks a "
                "tab-separated field, ends in a space, or has a malformed position or call"
            ) from None


def _prepared(reader: Any, path: Path) -> Generator[None]:
    """Yield whenever `reader` may parse a record, having looked at that record's line first.

    cyvcf2 overlooks htslib's failure to parse the first record of an undeclared contig, and
    crashes on the remains. So each contig is declared just before it is met.
    """
    n_subjects = len(reader.samples)
    declared = {entry["ID"] for entry in reader.header_iter() if entry.type == "CONTIG"}
    with xopen(path, "rb", threads=0) as file:
        if not _skip_header(file, path):  # BCF's records state their contig and calls by number
            yield from repeat(None)
        number = 0
        while line := file.readline(_MAX_BYTES):
            if len(line) == _MAX_BYTES:
                raise InputError(f"{path}: a record passes the limit of {_MAX_BYTES >> 20} MiB")
            line = line.removesuffix(b"\n").removesuffix(b"\r")
            if (contig := line.partition(b"\t")[0].decode()) not in declared:
                declared.add(contig)
                with suppress(Exception):  # htslib then refuses the name too
                    reader.add_to_header(f"##contig=<ID={contig}>")
            if not (line := line.rstrip()):
                with suppress(Exception):  # it fails, but moves on
                    next(reader)
                continue
            number += 1
            if (n_calls := line.count(b"\t") + 1 - _FIXED_FIELDS) > n_subjects:
                raise InputError(  # htslib would ignore the last calls
                    f"{path}: the header names {n_subjects:,} subjects, but record {number:,} has "
                    f"{n_calls:,} calls; a name has been lost, or a tab added"
                )
            yield


def site(record: Any) -> str:
    return f"{record.CHROM}:{position(record)}"


def position(record: Any) -> int:
    return record.start + 1  # POS wraps around at 2^31
