"""Small tables of labels: an experiment's design, and lists of genes by template."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wideboot.arrays import Flags, Floats, Integers
from wideboot.errors import InputError, some_of
from wideboot.formats.matrix_text import choose_columns, heads_names
from wideboot.formats.text import CLEAR_DECIMAL_COMMA, parse_numbers, read_table

# Not every word for a missing value: "none", "null" and "Na" may well be treatments.
_ABSENT = r"^(|NA|NaN|nan|\.|(?i:#?N/A|#NA)|#(DIV/0|NULL|NUM|REF|VALUE)!|#NAME\?)$"
# Patterns, and what to keep of them, that give 1,000 as 1, 0.50 as 0.5, and 01 as 1.
_IDLE_ZEROS = ((r"^(-?\d+)[.,]0+$", "$1"), (r"^(-?\d+[.,]\d+?)0+$", "$1"), (r"^0+(\d+)$", "$1"))
_INVISIBLE = r"[\p{Cc}\p{Cf}]"
_HEADER_LINES = 20  # titles and notes above the header end within these


@dataclass(frozen=True)
class Factor:
    levels: tuple[str, ...]  # by value if all are numbers, and otherwise as they first appear
    codes: Integers


@dataclass(frozen=True, eq=False)
class Design:
    """Text by column. The first column names the rows."""

    source: str  # what messages call it
    path: Path | None
    names: tuple[str, ...]
    columns: Mapping[str, pl.Series]
    every_column: Sequence[pl.Series] = ()  # wanted or not

    def labels(self, column: str) -> pl.Series:
        cells = self.columns[column]
        if (absent := np.flatnonzero(cells.str.contains(_ABSENT))).size:
            rows = some_of(self.names[row] for row in absent)
            raise InputError(f"{self.source}: no {column} for {rows}; fill it in or remove the row")
        return cells

    def factor(self, column: str) -> Factor:
        cells = as_levels(self.labels(column))
        levels = cells.unique(maintain_order=True)
        refuse_alike(levels, f"{self.source}: {column}")
        values, words = _parse(levels)
        if not words.any():
            levels = levels.gather(np.argsort(values, kind="stable"))
        codes = cells.cast(pl.Enum(levels)).to_physical().to_numpy().astype(np.intp)
        return Factor(tuple(levels), codes)

    def numbers(self, column: str) -> Floats:
        cells = self.labels(column)
        values, _ = _parse(cells)
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            name, cell = self.names[bad[0]], cells[int(bad[0])]
            raise InputError(f"{self.source}: the {column} of {name!r} is {cell!r}, not a number")
        return values


def as_levels(labels: pl.Series) -> pl.Series:
    """1.0 is level 1. Exactly three zeros stay, since they may mean thousands."""
    return labels.str.normalize("NFKC").str.replace(r"^(-?\d+)[.,](0{1,2}|0{4,})$", "$1")


def refuse_alike(levels: pl.Series, owner: str) -> None:
    """A slip of the keyboard, or genotypes such as Aa and aa? Is 1,000 one, or a thousand?"""
    keys = levels.str.replace_all(_INVISIBLE, "").str.to_lowercase().str.strip_suffix(".")
    for pattern, kept in _IDLE_ZEROS:
        keys = keys.str.replace(pattern, kept)
    if len(alike := levels.filter(keys.is_duplicated())):
        raise InputError(
            f"{owner} has the levels {some_of(alike)}; spell them alike if "
            "they are one, or make them differ by more than case, padding or separators"
        )


def _parse(cells: pl.Series) -> tuple[Floats, Flags]:
    """A comma is a decimal mark only if some cell shows that it does not separate thousands."""
    clear_comma = cells.str.contains(CLEAR_DECIMAL_COMMA).any()
    return parse_numbers(cells, decimal_comma=clear_comma)


def read_design(source: Any, wanted: Sequence[str], what: str = "the design") -> Design:
    """The wanted columns of a file, a pandas or polars frame, or a mapping of columns."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    name = what if path is None else str(path)
    header, cells = _from_memory(source, what) if path is None else _from_file(path, wanted)
    if not len(cells[0]):
        raise InputError(f"{name}: there are no rows below the header")
    chosen = choose_columns(name, header, wanted)
    columns = {column: cells[at] for column, at in zip(wanted, chosen, strict=True)}
    return Design(name, path, tuple(cells[0]), columns, cells)


def _from_file(path: Path, wanted: Sequence[str]) -> tuple[Sequence[str], list[pl.Series]]:
    table = read_table(path)
    names = {name.casefold() for name in wanted}

    def likeness(row: int) -> tuple[int, int]:
        cells = {cell.casefold() for cell in table.row(row) if cell}
        return len(cells & names), len(cells)

    start = max(range(min(len(table), _HEADER_LINES)), key=likeness)
    header, body = list(table.row(start)), table[start + 1 :]
    body.require_width(1, "a name")  # between blanks, a lost cell would shift the others
    cells = body.cells.get_columns()
    is_padded = len(header) == len(cells)  # as a spreadsheet saves unheaded notes
    header += [""] * (len(cells) - len(header))
    used = [at for at, column in enumerate(cells) if header[at] or (column != "").any()]
    header, cells = [header[at] for at in used], [cells[at] for at in used]
    if header[0] and not header[-1]:
        if not (cells[-1] != "").all():
            raise body.error(int((cells[-1] != "").arg_max() or 0), "more fields than the header")
        repeats_or_counts = cells[0].equals(cells[1]) or not _parse(cells[0])[1].any()
        if is_padded and heads_names(header[0]) and not repeats_or_counts:
            raise table.error(start, "the last column has no name; give it one, or remove it")
        header = ["", *header[:-1]]  # R leaves out the cell above the row names
    return header, cells


def _from_memory(source: Any, what: str) -> tuple[Sequence[str], list[pl.Series]]:
    if not (isinstance(source, Mapping) or hasattr(source, "columns")):
        raise InputError(f"{what} must be a path, a data frame or a mapping of columns")
    columns = {str(name): source[name] for name in getattr(source, "columns", source)}
    if hasattr(source, "iloc") and (source.index.name or source.index.dtype.kind not in "iu"):
        columns = {"": source.index} | columns
    cells = [
        pl.Series(
            ["" if value is None else str(value).strip() for value in column], dtype=pl.String
        ).replace("<NA>", "")
        for column in columns.values()
    ]
    if len({len(column) for column in cells}) != 1:
        raise InputError(f"{what} needs columns of one length")
    return list(columns), cells
