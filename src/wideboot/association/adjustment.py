"""What a scan adjusts for: strata, covariates and an offset."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Flags, Floats, Integers
from wideboot.association.labels import per_subject
from wideboot.errors import InputError, some_of
from wideboot.files import StrPath, paths_among
from wideboot.formats.design import as_levels, refuse_alike
from wideboot.formats.genotypes import Subjects
from wideboot.formats.loco import is_loco, read_loco
from wideboot.formats.phenotypes import decode_quantity
from wideboot.formats.subject_files import read_subject_file
from wideboot.formats.text import is_missing, parse_numbers

MAX_TERMS, MAX_STRATA = 500, 1000


@dataclass(frozen=True, eq=False)
class Category:
    levels: list[str]
    of_subject: Integers  # -1 if missing

    @classmethod
    def of(cls, cells: pl.Series, source: str) -> Category:
        """Labels that differ only in letter case are one level, and so are 1 and 1.0."""
        cells, known = as_levels(cells), ~is_missing(cells)
        folded = cells.str.to_lowercase().to_numpy()[known].astype(str)
        _, first, index = np.unique(folded, return_index=True, return_inverse=True)
        of_subject = np.full(len(cells), -1)
        of_subject[known] = index
        levels = cells.filter(known).gather(first)
        refuse_alike(levels, source)
        return cls(levels.to_list(), of_subject)


@dataclass(frozen=True, eq=False)
class Adjustment:
    """Values for every subject of the input."""

    within: Category | None = None
    covariates: Mapping[str, Floats | Category] = field(default_factory=dict)
    offset: Floats | None = None
    offset_is_standardised: bool = False  # in units of a quantitative trait's residual spread

    @property
    def strata(self) -> Integers | None:
        return None if self.within is None else self.within.of_subject

    @property
    def needs_regression(self) -> bool:
        return bool(self.covariates) or self.offset is not None

    def lacking(self) -> Iterable[tuple[Flags, str]]:
        """The subjects that cannot be adjusted for, by reason."""
        if self.within is not None:
            yield self.within.of_subject < 0, "without a stratum"
        for name, values in self.covariates.items():
            absent = values.of_subject < 0 if isinstance(values, Category) else np.isnan(values)
            yield absent, f"without {name}"
        if self.offset is not None:
            yield np.isnan(self.offset), "without an offset"

    def terms(self, rows: Integers) -> dict[str, Floats]:
        """These subjects' covariates. A category has a term for each level but its commonest."""
        terms, sources = dict[str, Floats](), dict(self.covariates)
        if self.within is not None:
            sources["--within"] = self.within
        for name, values in sources.items():
            if isinstance(values, Category):
                level_of = values.of_subject[rows]
                sizes = np.bincount(level_of)
                others = np.setdiff1d(np.flatnonzero(sizes), sizes.argmax())
                if len(others) > min(MAX_TERMS, len(rows) // 3):
                    raise InputError(
                        f"covariate {name!r} has {len(others) + 1:,} levels for {len(rows):,} "
                        "subjects; choose the covariates with --covar-name"
                    )
                terms |= {f"{name}={values.levels[at]}": (level_of == at) * 1.0 for at in others}
                terms |= {} if len(others) else {name: np.zeros(len(rows))}
            else:
                terms[name] = values[rows]
        if len(terms) > MAX_TERMS:
            raise InputError(f"the covariates have {len(terms):,} terms; the limit is {MAX_TERMS}")
        return terms


@dataclass(frozen=True, eq=False)
class AdjustFor:
    """The user's request: paths, or values in the order of the subjects."""

    within: Any = None
    covar: Any = None
    covar_name: str | Sequence[str] | None = None
    offset: Any = None

    @property
    def files(self) -> list[Path]:
        return paths_among(self.within, self.covar, self.offset)

    def read(self, subjects: Subjects, chromosomes: Callable[[], set[str]]) -> Adjustment:
        if self.covar_name is not None and self.covar is None:
            raise InputError("--covar-name needs --covar")
        within, offset, is_standardised = None, None, False
        if self.within is not None:
            cells, source = per_subject(self.within, subjects, "within")
            within = Category.of(cells, source)
            if len(within.levels) > MAX_STRATA:
                raise InputError(
                    f"{source}: {len(within.levels):,} strata; the limit is {MAX_STRATA:,}"
                )
        if isinstance(self.offset, str | os.PathLike) and is_loco(self.offset):
            offset, is_standardised = read_loco(self.offset, subjects, chromosomes()), True
        elif self.offset is not None:
            cells, source = per_subject(self.offset, subjects, "offset")
            offset = decode_quantity(cells, source, subjects.name)
        covariates = {} if self.covar is None else self._covariates(subjects)
        return Adjustment(within, covariates, offset, is_standardised)

    def _covariates(self, subjects: Subjects) -> dict[str, Floats | Category]:
        is_file = isinstance(self.covar, str | os.PathLike)
        source = os.fspath(self.covar) if is_file else "covar"
        columns = (_file_columns if is_file else _frame_columns)(self.covar, subjects)
        names = _chosen(list(columns), self.covar_name, source)
        return {
            name: _typed(columns[name](), f"{source}, column {name}", subjects) for name in names
        }


Columns = dict[str, Callable[[], pl.Series]]  # only the chosen columns are checked


def _file_columns(path: StrPath, subjects: Subjects) -> Columns:
    file = read_subject_file(path, subjects)
    return {name: partial(file.column, index) for name, index in file.data_columns().items()}


def _frame_columns(frame: Any, subjects: Subjects) -> Columns:
    if not hasattr(frame, "columns") and not isinstance(frame, Mapping):
        matrix = np.asarray(frame)
        frame = {f"COVAR{at}": v for at, v in enumerate(matrix.reshape(len(matrix), -1).T, 1)}
    names = list(getattr(frame, "columns", frame))
    ids = {str(name).upper().lstrip("#"): name for name in names}
    if "IID" in ids and list(map(str, frame[ids["IID"]])) != subjects.name.to_list():
        raise InputError("covar: its IID column is not in the order of the subjects; give a file")
    return {
        str(name): partial(
            lambda name: per_subject(frame[name], subjects, f"covar {name}")[0], name
        )
        for name in names
        if name not in (ids.get("FID"), ids.get("IID"))
    }


def _chosen(names: list[str], wanted: str | Sequence[str] | None, source: str) -> list[str]:
    """The columns that a list such as "age,PC1-PC10" names; by default, all."""
    if not names:
        raise InputError(f"{source}: has no column besides the IDs")
    if wanted is None:
        return names
    if isinstance(wanted, str):
        wanted = [wanted] if wanted in names else wanted.replace(",", " ").split()
    place = {name.lower(): at for at, name in enumerate(names)}
    chosen = []
    for item in wanted:
        first, _, last = item.lower().partition("-")
        if item in names or item.lower() in place:
            chosen.append(item if item in names else names[place[item.lower()]])
        elif first in place and place.get(last, -1) >= place[first]:
            chosen += names[place[first] : place[last] + 1]
        else:
            raise InputError(f"{source}: no column {item!r}; its columns are {some_of(names, 12)}")
    return chosen


def _typed(cells: pl.Series, source: str, subjects: Subjects) -> Floats | Category:
    """A column of mostly words is a category. In one of mostly numbers, a word is an error."""
    numbers, is_word = parse_numbers(cells, decimal_comma=True)
    if is_word.sum() > (~np.isnan(numbers)).sum():
        return Category.of(cells.replace("-9", ""), source)
    return decode_quantity(cells, source, subjects.name)
