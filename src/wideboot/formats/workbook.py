"""A spreadsheet's table as tab-separated text, so that the code for text tables serves it."""

import logging
import re
from pathlib import Path
from zipfile import ZipFile

from wideboot.formats.sheet_spans import is_ods, ods_spans, xlsx_span
from wideboot.formats.sizes import check_size

SUFFIXES = (".xlsx", ".xlsm", ".ods")  # not .xls, which many pipelines call their text tables
_FEW_CELLS = 10_000_000  # beyond these, a file has a byte or more for each real cell
_NEEDS_QUOTES = re.compile(r'[ ,;"]')

log = logging.getLogger(__name__)


def sheet_as_text(path: Path) -> str:
    """A line for each row of the first visible sheet that holds a table, or else anything."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    chosen, stored = None, path.stat().st_size
    with path.open("rb") as file, ZipFile(path) as archive:
        for member in archive.infolist():
            check_size(member.file_size, member.compress_size)
        if is_ods(archive):  # calamine loads all its sheets on opening it
            for name, span in ods_spans(archive).items():
                _check_span(name, *span, stored)
        with CalamineWorkbook.from_filelike(file) as book:
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            for name in names:
                if not is_ods(archive):
                    _check_span(name, *xlsx_span(archive, name), stored)
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                if sheet.height > 1 and sheet.width > 1:
                    chosen = sheet
                    break
                if sheet.height and chosen is None:
                    chosen = sheet
    if chosen is None:
        return ""
    _check_span(chosen.name, chosen.height, chosen.width, stored)  # cells need not state a place
    if len(names) > 1:
        log.info("Reading sheet %r, one of %d in %s.", chosen.name, len(names), path)
    rows_above = chosen.start[0] if chosen.start else 0  # so that lines are numbered as rows are
    return "\n" * rows_above + "\n".join("\t".join(map(_cell, row)) for row in chosen.to_python())


def _check_span(sheet: str, height: int, width: int, stored: int) -> None:
    if height * width > max(_FEW_CELLS, stored):
        raise ValueError(
            f"sheet {sheet!r} spans {height:,} rows and {width:,} columns, "
            "nearly all empty; clear the cells that lie far from the table"
        )


def _cell(value: object) -> str:
    if isinstance(value, float):  # every number is one, IDs included
        return repr(value).removesuffix(".0")
    text = " ".join(str(value).split())
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
