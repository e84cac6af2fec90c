"""How far apart a sheet's filled cells lie, from its XML.

calamine takes 32 bytes or more for every cell between them before it can tell us.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from math import inf
from posixpath import join, normpath, split
from xml.etree.ElementTree import Element, fromstring
from xml.parsers.expat import ParserCreate
from zipfile import ZipFile

# Cells that are only formatted have no element inside. An XML parser would be several times slower.
_FILLED_CELL = re.compile(
    rb"""<(?:\w++:)?c(?>[^<>]*?\sr=["'])([A-Z]{1,3})(\d{1,9})[^<>]*+(?<!/)>\s*+<[^/]"""
)
_CHUNK, _OVERLAP = 1 << 20, 1 << 10  # bytes; a cell's tag may lie across two chunks
_ODS_CONTENT = "content.xml"
_ROOT_LINKS = "_rels/.rels"


@dataclass
class _Range:
    first: float = inf
    end: int = 0

    def cover(self, start: int, length: int = 1) -> None:
        self.first, self.end = min(self.first, start), max(self.end, start + length)

    def __len__(self) -> int:
        return int(max(0, self.end - self.first))


def xlsx_span(archive: ZipFile, sheet: str) -> tuple[int, int]:
    """The rows and columns from corner to corner, of the cells that state their place."""
    rows, columns, text = _Range(), _Range(), b""
    with archive.open(_xlsx_member(archive, sheet)) as file:
        while chunk := file.read(_CHUNK):
            text = text[-_OVERLAP:] + chunk
            cells = _FILLED_CELL.findall(text)
            for number in {number for _, number in cells}:
                rows.cover(int(number))
            for letters in {letters for letters, _ in cells}:
                columns.cover(sum((code - 64) * 26**at for at, code in enumerate(letters[::-1])))
    return len(rows), len(columns)


def _xlsx_member(archive: ZipFile, sheet: str) -> str:
    """Links lead from the archive to its workbook, and from there to each sheet."""
    members = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

    def parsed(name: str) -> Element:
        return fromstring(archive.read(members[name]))

    def target(link: Element, folder: str) -> str:
        name = link.attrib["Target"].lower()
        relative = normpath(join(folder, name)).lstrip("/")
        return relative if relative in members else name  # some writers start from the root

    book = "xl/workbook.xml"
    for link in parsed(_ROOT_LINKS) if _ROOT_LINKS in members else ():
        if link.get("Type", "").endswith("/officeDocument"):
            book = target(link, "")
    folder, name = split(book)
    entry = next(each for each in parsed(book).iterfind(".//{*}sheet") if each.get("name") == sheet)
    key = next(value for attribute, value in entry.items() if attribute.endswith("}id"))
    links = parsed(join(folder, "_rels", f"{name}.rels"))
    return members[target(next(link for link in links if link.get("Id") == key), folder)]


def is_ods(archive: ZipFile) -> bool:
    return _ODS_CONTENT in archive.namelist()


def ods_spans(archive: ZipFile) -> dict[str, tuple[int, int]]:
    """The rows and columns from corner to corner of every sheet that holds anything."""
    ranges: dict[str, tuple[_Range, _Range]] = defaultdict(lambda: (_Range(), _Range()))
    sheet, row, n_rows, column = "", 0, 0, 0

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal sheet, row, n_rows, column
        if tag == "table:table":
            sheet, row, n_rows = attributes.get("table:name", ""), 0, 0
        elif tag == "table:table-row":
            row, column = row + n_rows, 0
            n_rows = int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            n_columns = int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                ranges[sheet][0].cover(row, n_rows)
                ranges[sheet][1].cover(column, n_columns)
            column += n_columns

    parser = ParserCreate()
    parser.StartElementHandler = enter
    with archive.open(_ODS_CONTENT) as file:
        parser.ParseFile(file)
    return {name: (len(rows), len(columns)) for name, (rows, columns) in ranges.items()}
