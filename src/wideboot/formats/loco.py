"""regenie's leave-one-chromosome-out predictions: a row per chromosome, a column per subject."""

import os
import re

import numpy as np
import polars as pl

from wideboot.arrays import Floats
from wideboot.errors import InputError, some_of
from wideboot.files import StrPath
from wideboot.formats.genotypes import Subjects
from wideboot.formats.matrix import repeated
from wideboot.formats.text import parse_numbers, read_text

_NAME = re.compile(r"(?i)\.loco(\.(gz|bz2|xz|zst))?$")


def is_loco(path: StrPath) -> bool:
    return bool(_NAME.search(os.fspath(path)))


def read_loco(path: StrPath, subjects: Subjects, chromosomes: set[str]) -> Floats:
    """Each subject's prediction without the one chromosome that is scanned; NaN if it has none."""
    name = os.fspath(path)
    if len(chromosomes) != 1:
        raise InputError(f"{name}: each chromosome has its own prediction; choose one with --chr")
    wanted = {"X": "23", "XY": "23"}.get(min(chromosomes), min(chromosomes))
    # A row has a field per subject, which is too wide for the table reader.
    lines = (line.split() for line in read_text(path).splitlines() if line.strip())
    header = next(lines, [""])
    row = next((fields for fields in lines if fields[0] == wanted), [])
    if header[0] != "FID_IID" or len(row) != len(header):
        raise InputError(
            f"{name}: expected a FID_IID header and a whole row for chromosome {wanted}"
        )
    values, unreadable = parse_numbers(pl.Series(row[1:], dtype=pl.String))
    if (faulty := unreadable | np.isinf(values)).any():
        raise InputError(f"{name}: {row[1 + int(faulty.argmax())]!r} is not a finite number")
    known = dict(zip(header[1:], values, strict=True))
    ids = (subjects.family + "_" + subjects.name).to_list()
    if twice := repeated(header[1:]) or repeated(ids):
        raise InputError(f"{name}: {some_of(twice)} names more than one subject")
    if known.keys().isdisjoint(ids):
        raise InputError(f"{name}: it has {some_of(known, 3)}, and the study has {some_of(ids, 3)}")
    return np.array([known.get(subject, np.nan) for subject in ids])
