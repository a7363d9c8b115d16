"""Results in a user's workbook, as LibreOffice reads them."""

import shutil
import subprocess
import zipfile

import openpyxl
import pytest
import xlsxwriter

from taskfit.tables.formats.xlsx_append import append_columns
from taskfit.tables.io import ReadOptions, read_table, write_table

ROWS = [["id", "text"], [3, "Charged twice"], [1, "It crashes"], [2, "Where is it"]]
COLUMNS = [{"header": "id"}, {"header": "text"}]


def plain(sheet):
    for number, row in enumerate(ROWS):
        sheet.write_row(number, 0, row)


def table(sheet):
    sheet.add_table("A1:B4", {"data": ROWS[1:], "columns": COLUMNS})


def table_with_totals(sheet):
    columns = [COLUMNS[0] | {"total_function": "sum"}, COLUMNS[1] | {"total_string": "Total"}]
    sheet.add_table("A1:B5", {"data": ROWS[1:], "columns": columns, "total_row": True})


def table_beside_notes(sheet):
    table(sheet)
    sheet.write_column("D1", ["note", "call back"])


def filtered(sheet):
    plain(sheet)
    sheet.autofilter("A1:B4")


def merged(sheet):
    for number, (key, text) in enumerate(ROWS):
        sheet.write(number, 0, key)
        sheet.merge_range(number, 1, number, 4, text)


def hidden(sheet):
    plain(sheet)
    sheet.set_column("A:A", options={"hidden": True})
    sheet.set_column("C:J", options={"hidden": True})


def save(path, layout):
    with xlsxwriter.Workbook(path) as book:
        layout(book.add_worksheet("Ann's"))
    return path


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    inputs = tmp_path_factory.mktemp("inputs")
    for layout in (table, table_with_totals, table_beside_notes, filtered, merged, hidden):
        path = save(inputs / f"{layout.__name__}.xlsx", layout)
        rows = read_table(path)
        cells = [[f"about {row[0]}", "model"] for row in rows.rows]
        append_columns(path, folder / path.name, table=rows, names=["topic", "by"], cells=cells)
    write_table(read_table(inputs / "hidden.xlsx"), folder / "written.xlsx")
    return folder


@pytest.fixture(scope="module", params=["as written", "saved by LibreOffice"])
def sheets(request, results, tmp_path_factory):
    folder = results
    if request.param != "as written":
        if shutil.which("soffice") is None:
            pytest.skip("LibreOffice is not installed; `make office` installs it")
        folder = tmp_path_factory.mktemp("office")
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", folder]
        subprocess.run([*command, *results.iterdir()], check=True, capture_output=True)
    return {path.stem: openpyxl.load_workbook(path).active for path in folder.glob("*.xlsx")}


def hidden_columns(sheet):
    runs = [run for run in sheet.column_dimensions.values() if run.hidden]
    return {column for run in runs for column in range(run.min, run.max + 1)}


@pytest.mark.parametrize(
    ("name", "cells", "names"),
    [
        ("table", "A1:D4", ["id", "text", "topic", "by"]),
        ("table_with_totals", "A1:D5", ["id", "text", "topic", "by"]),
        ("table_beside_notes", "A1:F4", ["id", "text", "Column3", "note", "topic", "by"]),
    ],
)
def test_a_table_grows_with_the_results(sheets, name, cells, names):
    sheet = sheets[name]
    (grown,) = sheet.tables.values()
    assert grown.ref == cells
    assert grown.autoFilter.ref[:4] == cells[:4]
    assert grown.column_names == names == [cell.value for cell in sheet[1]]
    assert [cell.value for cell in sheet[2]][-2:] == ["about 3", "model"]


def test_a_filter_grows_with_the_results(sheets):
    assert sheets["filtered"].auto_filter.ref == "A1:D4"


def test_the_filters_hidden_name_grows_too(results):
    with zipfile.ZipFile(results / "filtered.xlsx") as archive:
        assert b">'Ann''s'!$A$1:$D$4<" in archive.read("xl/workbook.xml")


def test_results_start_after_merged_cells(sheets):
    assert [cell.value for cell in sheets["merged"]["F"]][:2] == ["topic", "about 3"]
    assert "B2:E2" in sheets["merged"].merged_cells


def test_hidden_columns_stay_hidden_and_results_show(sheets):
    assert sheets["hidden"]["C1"].value == "topic"
    assert hidden_columns(sheets["hidden"]) == {1, *range(5, 11)}
    assert hidden_columns(sheets["written"]) == {1}


def test_a_tables_totals_are_no_row(tmp_path, caplog):
    path = save(tmp_path / "a.xlsx", table_with_totals)
    assert read_table(path).column(1) == [text for _, text in ROWS[1:]]
    assert "row 5 holds a table's totals" in caplog.text
    assert read_table(path, ReadOptions(every_cell=True)).column(1)[-1] == "Total"


def test_a_formula_without_a_result_is_no_text(tmp_path, caplog):
    book = openpyxl.Workbook()
    for row in (["subject", "text"], ["Refund", '=A2&"!"'], ["Thanks", "=) all is well"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").column(1) == ["", "=) all is well"]
    assert "row 2: a formula has no stored result" in caplog.text
