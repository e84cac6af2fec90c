"""Known classes of named items, from a file or from memory."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wideboot.clustering.flat.matching import ABSENT
from wideboot.errors import InputError, some_of
from wideboot.formats.design import Design, Factor, read_design
from wideboot.formats.text import read_table

_UNKNOWN = ("", "na", "n/a", "#na", "#n/a", "nan", "<na>")


def path_of(source: Any) -> Path | None:
    return Path(source) if isinstance(source, str | os.PathLike) else None


def described(source: Any) -> str | None:
    """An optional input, as a run's record names it."""
    return None if source is None else str(path_of(source) or "in memory")


def read_classes(source: Any, names: Sequence[str], column: str | None, what: str) -> Factor:
    """The class of each name, or ABSENT. `what` is the option, for messages.

    `source` is a table of names and classes, a mapping from name to class, or a class per name.
    """
    origin = str(path_of(source) or what)
    listed, cells = _entries(source, names, column, origin)
    wanted, known = set(names), dict[str, str]()
    for name, cell in zip(listed, cells, strict=True):
        is_known = name in wanted and cell.casefold() not in _UNKNOWN
        if is_known and known.setdefault(name, cell) != cell:
            raise InputError(f"{origin}: {name!r} is both {known[name]!r} and {cell!r}")
    if not known:
        raise InputError(
            f"{origin}: it gives a class to none of {some_of(names, 3)}; "
            f"it names {some_of(listed, 3)}"
        )
    factor = Design(origin, None, tuple(known), {what: pl.Series(known.values())}).factor(what)
    codes = dict(zip(known, factor.codes, strict=True))
    return Factor(factor.levels, np.array([codes.get(name, ABSENT) for name in names]))


def _entries(
    source: Any, names: Sequence[str], column: str | None, origin: str
) -> tuple[Sequence[str], Sequence[str]]:
    if column is None and hasattr(source, "columns"):
        has_index = hasattr(source, "iloc") and not _is_unnamed(source)
        if len(source.columns) > (1 if has_index else 2):
            raise InputError(f"{origin}: name the column that holds the classes")
        if len(source.columns) == 1:
            source = source[source.columns[0]]
        else:
            column = str(source.columns[-1])
    if column is not None:
        design = read_design(source, [column], origin)
        classes = design.columns[column].to_list()
        return _names_beside(classes, design, names), classes
    if path := path_of(source):
        return _from_file(path, names)
    if hasattr(source, "iloc") and _is_unnamed(source):
        source = source.to_numpy()
    if hasattr(source, "items"):
        names, source = [str(name) for name, _ in source.items()], [v for _, v in source.items()]
    if np.shape(source) != (len(names),):
        raise InputError(f"{origin}: expected {len(names):,} classes; got shape {np.shape(source)}")
    return names, ["" if value is None else str(value) for value in source]


def _names_beside(classes: list[str], design: Design, names: Sequence[str]) -> Sequence[str]:
    """The column that names most items. R and pandas save row numbers before it."""
    columns = [column.to_list() for column in design.every_column]
    candidates = [design.names, *(column for column in columns if column != classes)]
    wanted = set(names)
    matches = {tuple(column): len(wanted.intersection(column)) for column in candidates}
    most = max(matches.values())
    best = [column for column, n_matched in matches.items() if n_matched == most]
    if most and len(best) > 1:
        raise InputError(f"{design.source}: {len(best)} columns could be the names; keep only one")
    return best[0]


def _is_unnamed(table: Any) -> bool:
    """Whether a pandas object's index only counts its rows."""
    return list(table.index) == list(range(len(table)))


def _from_file(path: Path, names: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Only rows that name an item count, so a header or a title may be there or not."""
    columns = read_table(path).cells.get_columns()
    matches = [column.is_in(list(names)) for column in columns]
    at = int(np.argmax([int(match.sum()) for match in matches]))
    if not matches[at].any():
        return columns[0].to_list(), [""] * len(columns[0])
    others = [column.filter(matches[at]) for column in columns[at + 1 :] or columns[:at]]
    others = [column for column in others if (column != "").any()]
    if len(others) != 1:
        raise InputError(
            f"{path}: expected one column of classes beside the names, found {len(others)}"
            + ("; choose one with --column" if others else "")
        )
    return columns[at].filter(matches[at]).to_list(), others[0].to_list()
