from datetime import date
from zipfile import ZipFile

import numpy as np
import pytest
import python_calamine
import xlsxwriter
from studies import plain_tables, random_study, write_fileset

import wideboot
from wideboot import InputError
from wideboot.formats import sheet_spans
from wideboot.formats.matrix import read_matrix


def workbook(folder, rows, corner=(0, 0)):
    """The rows on a sheet that comes after a hidden one, an empty one and a note."""
    with xlsxwriter.Workbook(folder / "w.xlsx", {"default_date_format": "d-mmm"}) as book:
        hidden, _, note, sheet = (book.add_worksheet() for _ in range(4))
        note.write_column(0, 0, ["Read me", "first"][: len(rows)])
        hidden.write_row(0, 0, ["id", "old"])
        sheet.activate()
        hidden.hide()
        for number, row in enumerate(rows, corner[0]):
            sheet.write_row(number, corner[1], row)
    return folder / "w.xlsx"


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
def test_a_sheet_gives_its_matrix_to_the_last_digit(tmp_path, corner):
    rows = [
        ["My study; first run"],
        [],
        ["gene", "day 1, a", 'b\n"2"'],
        [7157, 1.234567890123456e-12, 2],
        [date(2020, 9, 2), None, "6.25"],
    ]
    matrix = read_matrix(workbook(tmp_path, rows, corner))
    np.testing.assert_array_equal(matrix.values, [[1.234567890123456e-12, 2], [np.nan, 6.25]])
    assert matrix.column_names == ("day 1, a", 'b "2"')
    assert matrix.row_names == ("7157", "2020-09-02")
    assert matrix.record()["row_names_like_dates"] == ["2020-09-02"]


def test_phenotypes_may_be_in_a_workbook(tmp_path):
    genotypes, labels = random_study()
    study = write_fileset(tmp_path / "s", genotypes, [-9] * 60)
    rows = [["IID", "note", "is ill"]]
    rows += [[f"s{i}", "seen twice" * (i % 2), bool(label)] for i, label in enumerate(labels)]
    pheno = workbook(tmp_path, rows, (1, 1))
    result = wideboot.assoc(study, pheno=pheno, pheno_name="is ill", n_resamples=1)
    np.testing.assert_array_equal(result.counts, plain_tables(genotypes, labels))


def test_faults_are_named(tmp_path):
    rows = [["id", "a"], ["x", 1], ["y", "high"], ["z", 2]]
    with pytest.raises(InputError, match="line 6: column 'a' holds 'high'"):
        read_matrix(path := workbook(tmp_path, rows, (3, 0)))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=r"w\.xlsx: "):
        read_matrix(path)
    with pytest.raises(InputError, match="empty"):
        read_matrix(workbook(tmp_path, []))


def with_far_cell(folder, suffix, row, column, value):
    """A table of one value, and a cell that is only formatted if `value` is None."""
    path = folder / f"far{suffix}"
    if suffix == ".xlsx":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet("A & B")
            sheet.write_row(0, 0, ["id", "a"])
            sheet.write_row(1, 0, ["x", 3])
            sheet.write(row, column, value, book.add_format({"bold": True}))
            book.add_worksheet("never read").write_column(0, 0, [1, *[None] * 9999, 1])
            book.worksheets()[1].write(0, 9999, 1)
        return path

    def cell(text):
        kind = ' office:value-type="string"' if text else ""
        return f"<table:table-cell{kind}><text:p>{text or ''}</text:p></table:table-cell>"

    gap = f'<table:table-cell table:number-columns-repeated="{column}"/>'
    rows = [
        (1, cell("id") + cell("a")),
        (1, cell("x") + cell("3")),
        (row - 2, gap),
        (1, gap + cell(value)),
    ]
    table = "".join(
        f'<table:table-row table:number-rows-repeated="{n}">{cells}</table:table-row>'
        for n, cells in rows
    )
    with ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml", f'<table:table table:name="A &amp; B">{table}</table:table>'
        )
    return path


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_a_far_cell_is_refused_before_its_sheet_is_loaded(tmp_path, monkeypatch, suffix):
    def never(*_, **__):
        pytest.fail("the sheet was loaded")

    monkeypatch.setattr(sheet_spans, "_CHUNK", 7)
    loader = "get_sheet_by_name" if suffix == ".xlsx" else "from_filelike"
    monkeypatch.setattr(python_calamine.CalamineWorkbook, loader, never)
    with pytest.raises(InputError, match="'A & B' spans 90,001 rows and 1,001 columns"):
        read_matrix(with_far_cell(tmp_path, suffix, 90_000, 1000, "x"))


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_a_far_cell_that_is_only_formatted_does_no_harm(tmp_path, suffix):
    assert read_matrix(with_far_cell(tmp_path, suffix, 90_000, 1000, None)).values.tolist() == [[3]]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("workbook.xml", "workbook2.xml"),
        ("xl/", ""),
        ('Target="xl/', 'Target="/xl/'),
        ('Target="worksheets', 'Target="/xl/worksheets'),
    ],
)
def test_the_parts_of_a_workbook_are_found_by_their_links(tmp_path, old, new):
    def moved(value):
        usual = with_far_cell(tmp_path, ".xlsx", 90_000, 1000, value)
        with ZipFile(usual) as source, ZipFile(tmp_path / "moved.xlsx", "w") as archive:
            for name in source.namelist():
                text = source.read(name).decode()
                archive.writestr(name.replace(old, new), text.replace(old, new))
        return tmp_path / "moved.xlsx"

    assert read_matrix(moved(None)).values.tolist() == [[3]]
    with pytest.raises(InputError, match="spans 90,001 rows"):
        read_matrix(moved("x"))
