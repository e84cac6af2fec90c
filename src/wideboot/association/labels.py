"""Phenotypes, families and lists of IDs, from files or from Python objects."""

import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from wideboot.arrays import Array, Flags, Floats, Integers
from wideboot.errors import InputError, some_of
from wideboot.files import StrPath
from wideboot.formats.genotypes import Subjects
from wideboot.formats.phenotypes import (
    CONTROL,
    UNKNOWN,
    decode_quantity,
    decode_status,
    looks_quantitative,
)
from wideboot.formats.subject_files import read_subject_file
from wideboot.formats.text import read_table, read_text

type Ids = StrPath | Iterable[str]  # a file of IDs, or the IDs themselves


class Phenotype(NamedTuple):
    status: Integers  # with a quantitative trait, every subject that has it is a control
    trait: Floats | None
    record: dict[str, str]  # where it came from, and how it was coded


def read_phenotype(
    subjects: Subjects,
    labels: Any,
    pheno: StrPath | None,
    pheno_name: str | None,
    case: object,
    is_quantitative: bool | None = False,
) -> Phenotype:
    """If `is_quantitative` is None, the values decide."""
    if labels is not None and pheno is not None:
        raise InputError("give labels or pheno, not both")
    if pheno_name is not None and pheno is None:
        raise InputError("--pheno-name needs --pheno")
    given = labels if pheno is None else pheno
    if given is None:
        cells, source = subjects.phenotype, subjects.source
    else:
        cells, source = per_subject(given, subjects, "labels", pheno_name)
    if is_quantitative is None:
        is_quantitative = case is None and looks_quantitative(cells)
    if is_quantitative:
        trait = decode_quantity(cells, source, subjects.name)
        known = np.where(np.isnan(trait), UNKNOWN, CONTROL)
        return Phenotype(known, trait, {"source": source, "coding": "quantitative"})
    status = decode_status(cells, source, subjects.name, case)
    return Phenotype(status.of_subject, None, {"source": source, "coding": status.coding})


def per_subject(
    given: Any, subjects: Subjects, what: str, column: str | None = None
) -> tuple[pl.Series, str]:
    """A text cell for each subject, from a file or a sequence; and a name for their source."""
    if isinstance(given, str | os.PathLike):
        file = read_subject_file(given, subjects)
        index = file.column_index(column)
        heading = file.headings[index] if index < len(file.headings) else index + 1
        return file.column(index), f"{file.table.path}, column {heading}"
    values = np.asanyarray(given)  # masked values become None below
    if values.ndim == 1 and subjects.are_named and _is_indexed_by_id(given, subjects):
        return _as_cells(values).extend_constant("", 1).gather(
            _rows_by_id(given, subjects, what)
        ), what
    if values.shape != (len(subjects),):
        raise InputError(
            f"{what} must have one value for each of {len(subjects):,} subjects; "
            f"got shape {values.shape}"
        )
    return _as_cells(values), what


def _as_cells(values: Array) -> pl.Series:
    return pl.Series([str(value).strip() for value in values.tolist()]).replace("<NA>", "")


def _is_indexed_by_id(given: Any, subjects: Subjects) -> bool:
    """Whether this is a pandas Series whose index is more than row numbers."""
    if not hasattr(given, "iloc"):
        return False
    if given.index.dtype.kind not in "iu":
        return True
    return set(map(str, given.index)) == set(subjects.name) or (
        len(given) != len(subjects) and not given.index.equals(given.reset_index().index)
    )


def _rows_by_id(given: Any, subjects: Subjects, what: str) -> list[int]:
    """Each subject's row, or the one after the last. As with files, the rest are dropped."""
    rows, names = {str(name): row for row, name in enumerate(given.index)}, subjects.name
    if len(rows) < len(given) or names.n_unique() < len(names):
        raise InputError(
            f"{what}: IDs repeat, so it cannot be joined by its index; pass its values"
        )
    _among(names, pl.Series(list(rows)), f"the index of {what}")
    return [rows.get(name, len(rows)) for name in names]


def subjects_listed(ids: Ids, subjects: Subjects) -> Flags:
    if isinstance(ids, str | os.PathLike):
        if _is_blank(ids):
            return np.zeros(len(subjects), bool)
        file = read_subject_file(ids, subjects, is_list=True)
        unlisted = set(file.table.row(0)) & set(subjects.name.filter(~file.listed))
        if (
            len(file.table) == 1
            and len(unlisted - {"0", "1", "2"}) > 1
            and file.table.widths[0] != 6
        ):
            raise InputError(f"{os.fspath(ids)}: give each subject a line of its own")
        return file.listed
    return _among(subjects.name, _id_list(ids), "the list of subjects")


def variants_listed(ids: Ids, variants: pl.Series) -> Flags:
    if isinstance(ids, str | os.PathLike):
        if _is_blank(ids):
            return np.zeros(len(variants), bool)
        cells = read_table(ids, plink=True).cells
        return _among(variants, pl.concat(cells.get_columns()), os.fspath(ids))
    return _among(variants, _id_list(ids), "the list of variants")


def _id_list(ids: Any) -> pl.Series:
    items = [] if hasattr(ids, "columns") else list(ids)
    if hasattr(ids, "columns") or any(
        isinstance(item, bool) or not isinstance(item, str | int | np.integer) for item in items
    ):
        raise InputError("expected a file or a flat list of IDs, not a table, pairs or a mask")
    return pl.Series(list(map(str, items)), dtype=pl.String)


def _is_blank(path: StrPath) -> bool:
    """A quality check that fails nothing leaves an empty list, or only its header."""
    return set(re.findall(r"\w+", read_text(path)[:999].upper())) <= {"FID", "IID", "ID", "SNP"}


def _among(names: pl.Series, listed: pl.Series, source: str) -> Flags:
    found = names.is_in(listed.implode()).to_numpy()
    if len(listed) and not found.any():
        ours = some_of(names.head(3))
        raise InputError(
            f"{source}: no ID matches; it has {some_of(listed.head(3))}, and the study has {ours}"
        )
    others = listed.filter(~listed.is_in(names.implode()))
    if len(others):
        folded = names.filter(~found).str.to_lowercase()
        near = others.filter(others.str.to_lowercase().is_in(folded.implode()))
        if len(near):
            raise InputError(f"{source}: {some_of(near)} would match only in another letter case")
    return found
