"""The one reader of text tables. Every cell arrives as text: no library guesses a type."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from xopen import xopen

from wideboot.arrays import Flags, Floats, Integers
from wideboot.errors import InputError
from wideboot.files import StrPath
from wideboot.formats import workbook
from wideboot.formats.sizes import MAX_FIELDS, check_size

MISSING_WORDS = ("", "na", "n/a", "#na", "#n/a", "nan", "null", "none", ".")
CLEAR_DECIMAL_COMMA = r"^-?(0,\d+|\d+,(\d{1,2}|\d{4,}))$"  # it cannot separate thousands
POINT_OR_THOUSANDS = r"^-?[1-9]\d{0,2}\.\d{3}$"
_QUOTED = r'"[^"]*"'
_OPENS_QUOTE = re.compile(r'(?:^|[\t;,])"(?![\t;,]|$)(?:[^"]|"")*+$')
_CLOSES_QUOTE = re.compile(r'(?:[^"]|"")*+"(?:[\t;,]|$)')
_CHUNK = 1 << 22  # characters read between checks of the size
_OTHER_BLANKS = "\r\v\f"
_PLAIN_SIZE = 100_000  # characters; below this there is nothing to gain
_MAX_PADDING = 10_000_000  # cells that short rows may add, beyond as many as the file holds


def read_text(path: StrPath, shorten: Callable[[str], str] | None = None) -> str:
    """A whole UTF-8 file, compressed or not, with `\\n` line ends; or a workbook's sheet.

    `shorten` gets each run of whole lines as it is read, and returns what is worth keeping.
    """
    try:
        if Path(path).suffix.lower() in workbook.SUFFIXES:
            return workbook.sheet_as_text(Path(path))
        return _decode(Path(path), shorten)
    except MemoryError:
        raise InputError(f"{os.fspath(path)}: too large for the memory that is free") from None
    except UnicodeDecodeError:
        raise InputError(f"{os.fspath(path)}: not UTF-8 text; save it as UTF-8") from None
    except Exception as error:  # each decompressor and workbook format has error types of its own
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{os.fspath(path)}: {cause}") from None


def _decode(path: Path, shorten: Callable[[str], str] | None) -> str:
    chunks, unfinished, size = list[str](), list[str](), 0
    with path.open("rb") as raw, xopen(raw, "rt", encoding="utf-8-sig", threads=0) as file:
        stored = os.fstat(raw.fileno()).st_size
        check_size(stored, stored)
        while chunk := file.read(_CHUNK):
            size += len(chunk)
            check_size(size, raw.tell() if raw.seekable() else size)
            if shorten and (end := chunk.rfind("\n") + 1):
                chunks.append(shorten("".join([*unfinished, chunk[:end]])))
                unfinished, chunk = [], chunk[end:]
            unfinished.append(chunk)
    return "".join(chunks + unfinished)


@dataclass(frozen=True)
class TextTable:
    """The non-empty rows of a file. Cells are trimmed; empty or absent ones are ""."""

    path: str
    cells: pl.DataFrame
    lines: Integers  # each row's line in the file, from 1
    widths: Integers  # the fields on that line, empty ones included
    separator: str  # " " for any run of blanks

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | Flags) -> TextTable:
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.filter(rows)
        return replace(self, cells=cells, lines=self.lines[rows], widths=self.widths[rows])

    def row(self, index: int) -> tuple[str, ...]:
        return self.cells.row(index)[: self.widths[index]]

    def column(self, index: int) -> pl.Series:
        return self.cells.to_series(index)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")

    def require_width(self, width: int, fields: str) -> None:
        short = np.flatnonzero(self.widths < width)
        if len(short):
            found = self.widths[short[0]]
            raise self.error(short[0], f"expected {width} fields ({fields}), found {found}")
        if self.separator == " " and len(self) and np.ptp(self.widths):
            # A blank in a name, or an empty cell, would shift every field after it.
            usual = np.bincount(self.widths).argmax()
            row = int((self.widths != usual).argmax())
            raise self.error(row, f"{self.widths[row]} fields, where other lines have {usual}")

    def refuse_extra_fields(self, width: int) -> None:
        """An unquoted separator inside a cell would shift every field after it."""
        extra = self.cells[:, width:]
        if (
            extra.width
            and (long := extra.select(pl.any_horizontal(pl.all() != ""))).to_series().any()
        ):
            row = int(long.to_numpy().argmax())
            raise self.error(row, f"{self.widths[row]} fields, but the table has {width} columns")

    def numbers(self, column: int, what: str) -> Floats:
        """A column as floats, with NaN where a word such as NA stands. Other words are errors."""
        text = self.column(column)
        values, unreadable = parse_numbers(text, decimal_comma=self.separator == ";")
        if unreadable.any():
            row = int(unreadable.argmax())
            raise self.error(row, f"{what} is {text[row]!r}, not a number")
        return values


def parse_numbers(text: pl.Series, *, decimal_comma: bool = False) -> tuple[Floats, Flags]:
    """The cells as floats, and which of the resulting NaNs do not stand for a missing value."""
    if decimal_comma:
        text = text.str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False).to_numpy()
    unreadable = np.isnan(values)
    unreadable[unreadable] = ~is_missing(text.filter(unreadable))
    return values, unreadable


def is_missing(text: pl.Series) -> Flags:
    return text.str.to_lowercase().is_in(MISSING_WORDS).to_numpy()


def read_table(path: StrPath, *, plink: bool = False, comment: str | None = None) -> TextTable:
    """Split a file at tabs, semicolons, commas or runs of blanks, whichever its lines share.

    With `plink`, spaces and tabs may be mixed, as PLINK allows in its files. Lines that start
    with `comment` are passed over.
    """
    return split_table(os.fspath(path), read_text(path), plink=plink, comment=comment)


def split_table(name: str, text: str, *, plink: bool, comment: str | None) -> TextTable:
    return _read_plain(name, text, comment) or _read_any(name, text, plink, comment)


def _read_plain(name: str, text: str, comment: str | None) -> TextTable | None:
    """What programs write, at several times the speed and in a fraction of the memory: a full
    rectangle with one tab or one space between cells, and nothing else that could part them."""
    start = n_skipped = 0
    while comment and text.startswith(comment, start) and (end := text.find("\n", start)) >= 0:
        start, n_skipped = end + 1, n_skipped + 1
    body = text[start:]
    separator, others = ("\t", " ") if "\t" in body else (" ", ",;")
    unplain = [*others, *_OTHER_BLANKS, '"', *([comment] if comment else [])]
    is_tidy = len(body) >= _PLAIN_SIZE and body.isascii() and body.endswith("\n")
    if not is_tidy or any(mark in body for mark in unplain):
        return None
    if body.count(separator, 0, body.find("\n")) >= MAX_FIELDS:
        return None
    try:
        cells = pl.read_csv(
            body.encode(),
            has_header=False,
            separator=separator,
            quote_char=None,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError, OSError:  # it takes text that starts with "x^" for zlib
        return None
    n_rows, width = cells.shape
    is_full = n_rows == body.count("\n") and not any(cells.null_count().row(0))
    if not is_full or width < 2 or cells.to_series().str.contains("^[,;]").any():
        return None
    cells.columns = list(map(str, range(width)))
    lines = np.arange(n_skipped + 1, n_skipped + n_rows + 1)
    return TextTable(name, cells, lines, np.broadcast_to(width, n_rows), separator)


def _read_any(name: str, text: str, plink: bool, comment: str | None) -> TextTable:
    lines = pl.Series([text]).str.split("\n").explode()
    filled = lines.str.contains(r'[^\s,;"]').to_numpy()
    if comment:
        filled = filled & ~lines.str.starts_with(comment).to_numpy()
    has_quotes = bool(lines.filter(filled).str.contains('"', literal=True).any())
    if has_quotes:
        lines, filled = _join_broken_cells(lines, filled)
    numbers = np.flatnonzero(filled) + 1
    if not len(numbers):
        raise InputError(f"{name}: the file is empty")
    lines = lines.filter(filled)
    for row in (lines.str.len_bytes() >= MAX_FIELDS).arg_true():
        line = lines[row]
        if max(*map(line.count, "\t;,"), len(line.split(None, MAX_FIELDS)) - 1) >= MAX_FIELDS:
            raise InputError(f"{name}, line {numbers[row]}: over {MAX_FIELDS:,} fields, the limit")
    bare = lines.str.replace_all(_QUOTED, "q") if has_quotes else lines
    separator = _separator(bare, plink)
    if separator == " ":
        lines = _blanks_to_tabs(lines.str.strip_chars(), has_quotes)
    return _split(name, lines, numbers, separator, has_quotes)


def _join_broken_cells(lines: pl.Series, filled: Flags) -> tuple[pl.Series, Flags]:
    """A line break inside a quoted cell becomes a space, as it does in a workbook."""
    unbalanced = (lines.str.count_matches('"', literal=True) % 2 == 1).arg_true()
    joined, filled = dict[int, str](), filled.copy()
    for first, last in pairwise(unbalanced):
        if filled[first] and _OPENS_QUOTE.search(lines[first]) and _CLOSES_QUOTE.match(lines[last]):
            joined[first] = " ".join(lines[first : last + 1])
            filled[first + 1 : last + 1] = False
    return lines.scatter(list(joined), list(joined.values())) if joined else lines, filled


def _separator(lines: pl.Series, plink: bool) -> str:
    for separator in "\t;,":
        widths = lines.str.count_matches(separator, literal=True).to_numpy() + 1
        if 2 * (widths > 1).sum() > len(lines):
            return " " if plink and _fits_blanks_better(lines, widths, separator) else separator
    return " "


def _fits_blanks_better(lines: pl.Series, widths: Integers, separator: str) -> bool:
    """Whether blanks give more lines the same width than `separator`, or give all more fields."""
    agreeing = np.bincount(widths).max()
    if agreeing == len(lines) and not lines.str.contains(" ", literal=True).any():
        return False
    blank_widths = lines.str.count_matches(r"\S+").to_numpy()
    blank_agreeing = np.bincount(blank_widths).max()
    if blank_agreeing == len(lines) and blank_widths[0] > widths.max():
        return True
    return separator == "\t" and bool(blank_agreeing > agreeing)


def _blanks_to_tabs(lines: pl.Series, has_quotes: bool) -> pl.Series:
    if has_quotes:
        return lines.str.extract_all(rf"(?:{_QUOTED}|\S)+").list.join("\t")
    return lines.str.replace_all(" ", "\t", literal=True).str.replace_all("\t\t+", "\t")


def _split(
    name: str, lines: pl.Series, numbers: Integers, separator: str, has_quotes: bool
) -> TextTable:
    mark = "\t" if separator == " " else separator
    if has_quotes:
        # Only a whole cell counts as quoted, so an inch mark in a description is plain text.
        cell = rf'{mark}(?: *"(?:[^"]|"")*"[^{mark}]*|[^{mark}]*)'
        fields = (mark + lines).str.extract_all(cell)
        flat = fields.explode().str.slice(1).str.strip_chars()
        inner = flat.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"')
        flat = inner.zip_with(flat.str.contains(r'^".*"$'), flat)
    else:
        fields = lines.str.split(mark)
        flat = fields.explode()
    widths = fields.list.len().to_numpy().astype(np.int64)
    if widths.max() * len(widths) > 2 * widths.sum() + _MAX_PADDING:
        line, width = numbers[widths.argmax()], widths.max()
        raise InputError(f"{name}, line {line}: {width:,} fields, far more than other lines have")
    if separator != " " and lines.str.contains(rf"[\s--{mark}]").any():
        flat = flat.str.strip_chars()
    return TextTable(name, _as_columns(flat, widths), numbers, widths, separator)


def _as_columns(flat: pl.Series, widths: Integers) -> pl.DataFrame:
    """All cells, row after row, as a frame in which short rows are padded."""
    starts, columns = np.cumsum(widths) - widths, np.arange(widths.max())[:, None]
    places = np.where(columns < widths, starts + columns, len(flat)).ravel()
    # One gather for all columns: a matrix may have a hundred thousand.
    cells, n_rows = flat.extend_constant("", 1).rechunk().gather(places), len(widths)
    return pl.DataFrame({str(at): cells.slice(at * n_rows, n_rows) for at in range(len(columns))})
