import datetime
import decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from taskfit import TaskfitError
from taskfit.tables.io import ReadOptions, read_table, write_table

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


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_sheet_cells_read_as_typed_and_are_written_back_unchanged(tmp_path):
    book = openpyxl.Workbook()
    book.active["B1"], book.active["B3"] = "A title", "text"
    for row, (value, style) in enumerate(CELLS.values(), start=4):
        book.active.cell(row, 2, value).number_format = style
    book.save(tmp_path / "in.xlsx")
    table = read_table(tmp_path / "in.xlsx")
    assert (table.columns, table.rows) == (["text"], [[text] for text in CELLS])
    write_table(table, tmp_path / "out.xlsx")
    written = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"][1:]
    assert [(cell.value, cell.number_format) for cell in written] == list(CELLS.values())


def test_a_formula_reads_as_its_result_or_else_as_its_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "calculated.xlsx") as book:
        book.add_worksheet().write_row(0, 0, ["text"])
        book.worksheets()[0].write_formula(1, 0, '=UPPER("hi")', value="HI")
    assert read_table(tmp_path / "calculated.xlsx").rows == [["HI"]]
    assert read_table(workbook(tmp_path / "not.xlsx", a=[["text"], ["=1+1"]])).rows == [["=1+1"]]


def test_sheets(tmp_path):
    one, two = [["text"], ["one"]], [["text"], ["two"]]
    assert (
        read_table(workbook(tmp_path / "a.xlsx", Notes=[["hi"]], Data=one, Empty=[])).rows
        == one[1:]
    )
    path = workbook(tmp_path / "b.xlsx", March=one, April=two)
    assert read_table(path, ReadOptions(sheet="april")).rows == two[1:]
    for sheet in (None, "May"):
        with pytest.raises(TaskfitError, match="'March', 'April'") as error:
            read_table(path, ReadOptions(sheet=sheet))
        assert "--sheet" in str(error.value)


def test_parquet_columns_keep_their_types(tmp_path):
    original = pa.table(
        {
            "text": pa.array(["007", None], pa.large_string()),
            "small": pa.array([None, 7], pa.int8()),
            "price": [decimal.Decimal("1.10"), None],
            "day": [datetime.date(2024, 1, 2), None],
            "moment": pa.array([1, None], pa.timestamp("ns")),
            "kind": pa.array(["a", "a"]).dictionary_encode(),
            "tags": [["x"], []],
        }
    )
    pq.write_table(original, tmp_path / "in.parquet")
    table = read_table(tmp_path / "in.parquet")
    assert table.rows[0][:4] == ["007", "", "1.10", "2024-01-02"]
    write_table(table, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").equals(pq.read_table(tmp_path / "in.parquet"))


def test_json_values_are_written_back_as_they_were(tmp_path):
    content = '{"a": 1.10, "b": null, "c": {"d": [1e3, "é"]}}\n{"a": "1.10", "c": "\\ud83d"}\n'
    (tmp_path / "in.jsonl").write_text(content, encoding="utf-8")
    write_table(read_table(tmp_path / "in.jsonl"), tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text(encoding="utf-8") == content
