import datetime
import re
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from openpyxl.styles import PatternFill
from openpyxl.xml.constants import SHEET_MAIN_NS

from taskfit import TaskfitError
from taskfit.tables.formats.xlsx_cells import RowReader
from taskfit.tables.io import ReadOptions, check_format, open_table, read_table, write_table
from taskfit.tables.table import Table

CELLS = {
    "007": (7, "000"),
    "1.10": (1.1, "0.00"),
    "1.125": (1.125, "0.00"),
    "3": (3.0, "General"),
    "-12%": (-0.12, "0%"),
    "TRUE": (True, "General"),
    "2024-01-02": (datetime.datetime(2024, 1, 2), "dd/mm/yyyy"),
    "2024-01-02 09:30:00": (datetime.datetime(2024, 1, 2, 9, 30), "dd/mm/yyyy hh:mm"),
    "0042": ("0042", "General"),
}


def workbook(path, change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if change is not None:
            change(sheet)
    book.save(path)
    return path


def workbook_of_xml(path, rows, prolog=""):
    """Return a workbook whose sheet has these rows, and whose style 1 is a date."""
    original = workbook(path.with_name("original.xlsx"), Data=[[datetime.date(2024, 1, 2)]])
    with zipfile.ZipFile(original) as parts, zipfile.ZipFile(path, "w") as archive:
        for name in parts.namelist():
            xml = parts.read(name).decode()
            if name.endswith("sheet1.xml"):
                xml = f"{prolog}<worksheet xmlns='{SHEET_MAIN_NS}'><sheetData>{rows}"
                xml += "</sheetData></worksheet>"
            archive.writestr(name, xml)
    return path


def column_of(*cells):
    return Table("in.csv", ["text"], [[cell] for cell in cells], range(2, len(cells) + 2))


def test_sheet_cells_read_as_typed_and_are_written_back_unchanged(tmp_path):
    book = openpyxl.Workbook()
    book.active["B1"] = "A title"
    book.active["B3"] = "text"
    for row, (value, style) in enumerate(CELLS.values(), start=4):
        book.active.cell(row, 2, value).number_format = style
    book.save(tmp_path / "in.xlsx")
    table = read_table(tmp_path / "in.xlsx")
    assert table.columns == ["text"]
    assert table.column(0) == list(CELLS)
    write_table(table, tmp_path / "out.xlsx")
    written = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert [(cell.value, cell.number_format) for cell in written] == list(CELLS.values())


def test_a_formula_reads_as_its_result_or_else_as_its_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "calculated.xlsx") as book:
        book.add_worksheet().write_row(0, 0, ["text"])
        book.worksheets()[0].write_formula(1, 0, '=UPPER("hi")', value="HI")
    assert read_table(tmp_path / "calculated.xlsx").rows == [["HI"]]
    assert read_table(workbook(tmp_path / "not.xlsx", a=[["text"], ["=1+1"]])).rows == [["=1+1"]]


def test_the_sheet_is_the_one_with_a_table_or_the_one_named(tmp_path):
    one = [["text"], ["one"]]
    two = [["text"], ["two"]]
    path = workbook(tmp_path / "a.xlsx", Notes=[["hi"]], Data=one, Empty=[])
    assert read_table(path).rows == [["one"]]
    path = workbook(tmp_path / "b.xlsx", March=one, April=two)
    assert read_table(path, ReadOptions(sheet="april")).rows == [["two"]]
    for sheet in (None, "May"):
        with pytest.raises(TaskfitError, match="'March', 'April'") as error:
            read_table(path, ReadOptions(sheet=sheet))
        assert "--sheet" in str(error.value)


@pytest.mark.parametrize("format_id", [14, 22, 31, 57])
def test_a_date_that_follows_the_locale_keeps_its_format_id(tmp_path, format_id):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "day")
        sheet.write(1, 0, 45355, book.add_format({"num_format": format_id}))
    table = read_table(tmp_path / "in.xlsx")
    assert table.rows == [["2024-03-04"]]
    write_table(table, tmp_path / "out.xlsx")
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        styles = archive.read("xl/styles.xml").decode()
    assert set(re.findall(r'numFmtId="(\d+)"', styles)) == {"0", str(format_id)}


def test_a_merged_cell_holds_for_its_rows_but_not_its_columns(tmp_path):
    def merge(sheet):
        sheet.merge_cells("A1:B1")
        sheet.merge_cells("B3:B4")

    rows = [["Review"], ["text", "label"], ["a", "x"], ["b"], ["c"]]
    table = read_table(workbook(tmp_path / "a.xlsx", merge, Data=rows))
    assert table.rows == [["a", "x"], ["b", "x"], ["c", ""]]


def test_the_sheet_is_parsed_once_and_far_empty_cells_cost_nothing(tmp_path, monkeypatch):
    def colour(sheet):
        for cell in ("A1048576", "XFD2"):
            sheet[cell].fill = PatternFill("solid", fgColor="FF0000")

    path = workbook(tmp_path / "a.xlsx", colour, Data=[["text"], ["a"], ["b"]])
    parsed = []
    read_cell = RowReader._read_cell

    def spy(reader, element):
        parsed.append(element.get("r"))
        return read_cell(reader, element)

    monkeypatch.setattr(RowReader, "_read_cell", spy)
    with open_table(path, ReadOptions()) as table:
        write_table(table, tmp_path / "out.xlsx")
        assert list(table.numbered()) == [(2, ["a"]), (3, ["b"])]
    assert parsed == ["A1", "A2", "XFD2", "A3", "A1048576"]


def test_a_value_in_the_last_cell_is_one_more_row(tmp_path):
    def stray(sheet):
        sheet["XFD1048576"] = "stray"

    table = read_table(workbook(tmp_path / "a.xlsx", stray, Data=[["text"], ["a"]]))
    assert table.rows == [["a", ""], ["", "stray"]]


def test_cells_read_alike_however_a_program_stores_them(tmp_path):
    stored = {
        "text": '<c t="inlineStr"><is><t>text</t></is></c>',
        " a ": '<c t="inlineStr"><is><t> a </t></is></c>',
        "half bold": (
            '<c t="inlineStr"><is><r><t>half </t></r><r><rPr><b/></rPr><t>bold</t></r>'
            "<rPh><t>guide</t></rPh></is></c>"
        ),
        "#N/A": '<c t="e"><f>NA()</f><v>#N/A</v></c>',
        "12345678901234567890": "<c><v>12345678901234567890</v></c>",
        "0.015": "<c><v>1.5E-2</v></c>",
        "2024-03-04": '<c t="d"><v>2024-03-04T00:00:00</v></c>',
        "12:00:00": '<c s="1"><v>0.5</v></c>',
        "#VALUE!": '<c s="1"><v>9e9</v></c>',
        "long " * 5_000: f'<c t="str"><v>{"long " * 5_000}</v></c>',
    }
    rows = "\n".join(f"<row> {cell} </row>" for cell in stored.values())
    table = read_table(workbook_of_xml(tmp_path / "a.xlsx", rows))
    assert [*table.columns, *table.column(0)] == list(stored)


@pytest.mark.parametrize(
    ("prolog", "rows"),
    [
        ('<!DOCTYPE a [<!ENTITY e "text">]>', '<row><c t="str"><v>&e;</v></c></row>'),
        ("", "<row><c><v>1</v></c></row><!--"),
        ("", '<row r="1048577"><c><v>1</v></c></row>'),
    ],
    ids=["entity", "cut", "too far"],
)
def test_a_damaged_sheet_is_refused(tmp_path, prolog, rows):
    with pytest.raises(TaskfitError, match="not a readable xlsx"):
        read_table(workbook_of_xml(tmp_path / "a.xlsx", rows, prolog))


def test_shared_strings_are_unescaped_once(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["text", "a_x0041_b", "a\x07b", "x005F_"])
    assert read_table(tmp_path / "a.xlsx").column(0) == ["a_x0041_b", "a\x07b", "x005F_"]


def test_the_escaped_halves_of_an_emoji_are_joined(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[["text"], ["_xD83D__xDE00_"]])
    assert read_table(path).rows == [["😀"]]


def test_half_an_emoji_can_be_written(tmp_path):
    write_table(column_of("cut \ud83d"), tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").rows == [["cut \ufffd"]]


def test_a_sheet_beyond_the_zip_limit_can_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    write_table(column_of("a"), tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").rows == [["a"]]


def test_a_cells_length_is_counted_as_excel_counts_it(tmp_path):
    longest = "x" * 32_747 + "😀" * 10
    write_table(column_of(longest), tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").rows == [[longest]]
    with pytest.raises(TaskfitError, match="line 2: a cell is longer"):
        check_format(tmp_path / "a.xlsx", column_of(longest + "x"))


def test_numbers_and_dates_go_to_parquet_as_such(tmp_path):
    def pad(sheet):
        sheet["D2"].number_format = "000"

    day = datetime.datetime(2024, 3, 4)
    noon = day.replace(hour=12)
    rows = [["price", "day", "time", "code"], [10, day, day, 7], [10.5, day, noon, 8]]
    write_table(read_table(workbook(tmp_path / "a.xlsx", pad, Data=rows)), tmp_path / "a.parquet")
    expected = {
        "price": [10.0, 10.5],
        "day": [day.date()] * 2,
        "time": [day, noon],
        "code": ["007", "8"],
    }
    assert pq.read_table(tmp_path / "a.parquet").equals(pa.table(expected))
