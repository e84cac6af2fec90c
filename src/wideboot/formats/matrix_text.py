"""Finding the header, the names and the numbers in a matrix file: plain, GEO, GCT or counts."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from wideboot.arrays import Flags, Floats
from wideboot.errors import InputError, some_of
from wideboot.files import StrPath
from wideboot.formats.text import (
    CLEAR_DECIMAL_COMMA,
    POINT_OR_THOUSANDS,
    TextTable,
    is_missing,
    parse_numbers,
    read_table,
)

_NAMES_HEADING = re.compile(
    r"(?i)id$|^id|gene|probe|name|symbol|entrez|spot|feature|^otu$|^sample$"
)
_NUMERIC_NOTE = re.compile(r"(?i)entrez.*|.*gene[ _.]?(id|length)")
_SUMMARY_ROW = r"(?i)^((grand )?totals?|sum):?$|^__[a-z_]+$"  # a spreadsheet's, or HTSeq's
_FEATURE_COUNTS = ("chr", "start", "end", "strand", "length")
_MEANT_AS_NUMBER = r"^[-+\u2212(<>]?[\d.,'\s]*\d[\d.,'\s]*([eE][-+]?\d+)?[%)]?$"

Names = tuple[str, ...]


def choose_columns(source: str, header: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The position of each wanted column. Letter case matters only where it tells two apart."""
    exact, folded = defaultdict(list), defaultdict(list)
    for position, name in enumerate(header):
        exact[name].append(position)
        folded[name.casefold()].append(position)
    found = {name: exact[name] or folded[name.casefold()] for name in wanted}
    if absent := [name for name, places in found.items() if not places]:
        raise InputError(f"{source}: no column {some_of(absent)}; it has {some_of(header)}")
    if twice := [name for name, places in found.items() if len(places) > 1]:
        raise InputError(f"{source}: more than one column is named {some_of(twice)}")
    return [found[name][0] for name in wanted]


class Parsed(NamedTuple):
    values: Floats
    row_names: Names
    column_names: Names
    ignored_columns: Names
    ignored_rows: Names


def read_matrix_text(path: StrPath, wanted: Sequence[str] | None) -> Parsed:
    table = read_table(path)
    if table.row(0)[0] in ("#1.2", "#1.3"):
        header, body, annotations = _split_gct(table)
    else:
        header, body = _split_plain(_without_geo_notes(table), wanted)
        annotations = _annotation_columns(header)
    is_summary = body.column(0).str.contains(_SUMMARY_ROW).to_numpy()
    is_summary = np.logical_and.accumulate(is_summary[::-1])[::-1] & (not is_summary.all())
    summaries, body = tuple(body.column(0).filter(is_summary)), body[~is_summary]
    body.require_width(len(header), "as in the header")

    has_names = header[0] not in wanted if wanted else _first_column_is_names(header, body)
    if wanted:
        chosen, kept = choose_columns(table.path, header, wanted), tuple(wanted)
    else:
        candidates = [at for at in range(has_names, len(header)) if at not in annotations]
        chosen = _numeric_columns(header, body, candidates)
        kept = tuple(header[at] for at in chosen)
        if not chosen:
            raise body.error(0, "no column holds numbers")
        if "" in kept:
            raise InputError(f"{table.path}: column {chosen[kept.index('')] + 1} has no name")
        choose_columns(table.path, kept, kept)  # refuses a name that is used twice
    unused = sorted(set(range(len(header))) - set(chosen))
    naming = 0 if has_names else next((at for at in unused if _names_rows(body.column(at))), None)
    rows = tuple(map(str, range(len(body)))) if naming is None else tuple(body.column(naming))
    ignored = tuple(header[at] for at in unused if at != naming)
    return Parsed(_numbers(body, chosen, kept), rows, kept, ignored, summaries)


def _without_geo_notes(table: TextTable) -> TextTable:
    first = table.column(0).str.to_lowercase()
    begins = np.flatnonzero(first == "!series_matrix_table_begin")
    if not len(begins):
        return table
    ends = np.flatnonzero(first == "!series_matrix_table_end")
    if not len(ends):
        raise table.error(-1, "the table has no end marker; the file is cut short")
    if ends[0] - begins[0] < 3:
        raise table.error(begins[0], "the table is empty; use the series' supplementary files")
    return table[int(begins[0]) + 1 : int(ends[0])]


def _split_gct(table: TextTable) -> tuple[Names, TextTable, set[int]]:
    sizes = [cell for cell in table.row(1) if cell] if len(table) > 2 else []
    if len(sizes) not in (2, 4) or not all(re.fullmatch("[0-9]{1,18}", size) for size in sizes):
        raise table.error(0, "a GCT file must give its numbers of rows and columns next")
    n_rows, n_columns, row_notes, column_notes = [*map(int, sizes), 1, 0][:4]
    header, body = table.row(2), table[3 + column_notes :]
    found = len(body), len(header) - 1 - row_notes
    if found != (n_rows, n_columns):
        raise table.error(1, f"declares {n_rows} x {n_columns}, but holds {found[0]} x {found[1]}")
    body.refuse_extra_fields(len(header))
    return header, body, set(range(1, 1 + row_notes))


def _split_plain(table: TextTable, wanted: Sequence[str] | None) -> tuple[Names, TextTable]:
    """The header, with a cell for each column, and the rows below it."""
    filled = table.cells.select(pl.all() != "").to_numpy()
    used = filled.any(axis=0)
    if not used.all():
        widths = np.concatenate([[0], np.cumsum(used)])[table.widths]
        table = replace(table, cells=table.cells[:, np.flatnonzero(used)], widths=widths)
        filled = filled[:, used]
    width = int(np.sort(table.widths)[len(table) // 2])
    start = _header_row(table, filled, width)
    header, body, filled = table.row(start), table[start + 1 :], filled[start + 1 :]
    if not len(body):
        raise table.error(start, "there are no rows below the header")
    is_padded = len(header) == width and bool(header[0]) and not header[-1]  # by a spreadsheet
    if len(header) == width - 1 or (is_padded and filled[:, width - 1].any()):
        named, last = header[: width - 1], filled[:, width - 1]
        is_sparse = is_padded and 2 * last.sum() <= len(last)
        if _last_is_unnamed(named, body, is_padded) or (is_sparse and heads_names(named[0])):
            header = (*named, "")
        elif is_sparse:
            raise body.error(
                int(last.argmax()),
                f"column {width} has no name: give it one or, if the header lacks a cell above "
                "the names of the rows, add 'id' there",
            )
        else:
            header = ("", *named)
    header = header[: max(width, *(at + 1 for at, name in enumerate(header) if name), 0)]
    body.refuse_extra_fields(len(header))
    if not wanted and _is_data(header, body):
        raise table.error(start, "expected the names of the columns, found numbers")
    return header, body


def _last_is_unnamed(named: Names, body: TextTable, is_padded: bool) -> bool:
    """A header that lacks one cell is usually R's, which has none above the row names."""
    starts_numeric, ends_numeric = _are_numeric(body.cells[:, [0, len(named)]])
    if starts_numeric and not ends_numeric:
        values = parse_numbers(body.column(0), decimal_comma=True)[0]
        if not _could_be_ids(values):
            return True
    if not is_padded or not (first := int(_are_numeric(body.cells[:, : len(named) + 1]).argmax())):
        return False
    # Read as R's, would a heading such as "gene" stand over the first numbers, and be the only one?
    return heads_names(named[first - 1]) and not any(map(heads_names, named[first : first + 1]))


def _header_row(table: TextTable, filled: Flags, width: int) -> int:
    """Titles and comments are passed over: they fill few cells, or another header follows."""
    wide = np.flatnonzero(2 * filled.sum(axis=1) >= max(width, min(2 * width, 3)))
    if not len(wide):
        return 0
    for row, following in pairwise(wide[:20]):
        cells = pl.Series(table.row(int(following))[1:], dtype=pl.String)
        is_whole = filled[row].sum() >= width - 1 and table.widths[row] <= width
        if is_whole or _mostly_numbers(cells)[0]:
            return int(row)
    return int(wide[0])


def _mostly_numbers(cells: pl.Series, n_columns: int = 1) -> Flags:
    """For each of the columns that lie end to end in `cells`; missing cells do not count."""
    present = ~is_missing(cells).reshape(n_columns, -1)
    numbers = cells.str.contains(_MEANT_AS_NUMBER).to_numpy().reshape(present.shape)
    return 2 * (numbers & present).sum(axis=1) >= present.sum(axis=1)


def _are_numeric(cells: pl.DataFrame) -> Flags:
    sample = cells[:: -(-len(cells) // 200)]
    return _mostly_numbers(pl.concat(sample.get_columns(), rechunk=True), sample.width)


def _numeric_columns(header: Names, body: TextTable, candidates: list[int]) -> list[int]:
    """A named column with one bad cell is data, so that the cell is reported and not ignored."""
    is_numeric = _are_numeric(body.cells)
    return [
        at
        for at in candidates
        if is_numeric[at] and (header[at] or not is_missing(body.column(at)).all())
    ]


def _all_whole(values: Floats) -> bool:
    return bool(np.all((values == np.round(values)) | np.isnan(values)))


def _could_be_ids(values: Floats) -> bool:
    return _all_whole(values) and 10 * len(np.unique(values)) >= 9 * len(values)


def _last_column(header: Names, body: TextTable) -> Floats:
    return parse_numbers(body.column(len(header) - 1), decimal_comma=True)[0]


def heads_names(heading: str) -> bool:
    return bool(_NAMES_HEADING.search(heading)) and not any(map(str.isdigit, heading))


def _is_data(header: Names, body: TextTable) -> bool:
    """Numbers can name columns: in order, as times do, or whole where the data are not."""
    values, words = parse_numbers(pl.Series(header[1:], dtype=pl.String), decimal_comma=True)
    if words.any() or not header[0] or np.all(np.diff(values) > 0):
        return False
    if heads_names(header[0]):
        return False
    return not _all_whole(values) or _all_whole(_last_column(header, body))


def _first_column_is_names(header: Names, body: TextTable) -> bool:
    values, words = parse_numbers(body.column(0), decimal_comma=True)
    heading = header[0]
    if not heading or 2 * words.sum() > len(words) or (heads_names(heading) and _all_whole(values)):
        return True
    if not _could_be_ids(values):
        return False
    if np.all(np.diff(values) == 1) or not _all_whole(_last_column(header, body)):
        return True
    raise InputError(
        f"{body.path}: the first column, {heading!r}, could be names or data; "
        "head it 'id' if it is names, or else add a column of names before it"
    )


def _names_rows(cells: pl.Series) -> bool:
    """Words that mostly differ, unlike the labels of a few classes."""
    return not _mostly_numbers(cells)[0] and 10 * cells.n_unique() >= 9 * len(cells)


def _annotation_columns(header: Names) -> set[int]:
    """Columns that hold numbers but are no samples."""
    names = [name.casefold() for name in header]
    is_counts = names[0] in ("geneid", "gene_id") or set(_FEATURE_COUNTS[:3]) <= set(names)
    return {
        position
        for position, name in enumerate(names)
        if _NUMERIC_NOTE.fullmatch(name) or (is_counts and name in _FEATURE_COUNTS)
    }


def _numbers(body: TextTable, chosen: list[int], names: Names) -> Floats:
    text = pl.concat([body.column(position) for position in chosen], rechunk=True)
    values, unreadable = parse_numbers(text, decimal_comma=body.separator == ";")
    if unreadable.any() and text.filter(unreadable).str.contains(CLEAR_DECIMAL_COMMA).any():
        has_points = text.str.contains(r"\.\d").any()
        values, unreadable = parse_numbers(text, decimal_comma=not has_points)

    def check(faulty: Flags, cause: str) -> None:
        if faulty.any():
            cell = int(faulty.argmax())
            column, row = divmod(cell, len(body))
            raise body.error(row, f"column {names[column]!r} holds {text[cell]!r}, {cause}")

    check(unreadable, "not a number")
    if body.separator == ";" and text.str.contains(",", literal=True).any():
        doubtful = text.str.contains(POINT_OR_THOUSANDS).to_numpy()
        check(doubtful, "among decimal commas; remove separators of thousands")
    return np.array(values.reshape(len(chosen), -1).T, order="C")
