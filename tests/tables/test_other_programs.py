import datetime
import shutil
import subprocess
from pathlib import Path

import openpyxl
import pandas as pd
import pyreadstat
import pytest

from taskfit.errors import TaskfitError
from taskfit.tables.io import ReadOptions, list_sheets, read_table

REFERENCES = Path(__file__).parents[1] / "documents" / "reports" / "ris_export.txt"


@pytest.mark.skipif(not shutil.which("soffice"), reason="Needs LibreOffice.")
@pytest.mark.parametrize("kind", ["xls", "ods"])
def test_a_workbook_that_libreoffice_saved(tmp_path, kind):
    book = openpyxl.Workbook()
    for row in (["Tickets"], [], ["id", "text", "day"], [7, "Café", datetime.date(2026, 3, 4)]):
        book.active.append(row)
    book.create_sheet("Rates").append(["rate", 1.5])
    book.save(tmp_path / "a.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", kind, "a.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    path = tmp_path / f"a.{kind}"
    table = read_table(path)
    assert (table.columns, table.rows) == (["id", "text", "day"], [["7", "Café", "2026-03-04"]])
    assert table.place(0) == "row 4"
    assert list_sheets(path) == ["Sheet", "Rates"]
    assert read_table(path, ReadOptions(sheet="rates")).columns == ["rate", "1.5"]
    with pytest.raises(TaskfitError, match="has no sheet 'x'"):
        read_table(path, ReadOptions(sheet="x"))


def test_spss_codes_become_their_labels(tmp_path):
    frame = pd.DataFrame({"q1": ["Too dear", "Fine"], "region": [1.0, None], "w": [0.5, 2.0]})
    labels = {
        "column_labels": ["Why?", None, None],
        "variable_value_labels": {"region": {1: "North"}},
    }
    pyreadstat.write_sav(frame, tmp_path / "a.sav", **labels)
    table = read_table(tmp_path / "a.sav")
    assert table.rows == [["Too dear", "North", "0.5"], ["Fine", "", "2"]]
    assert (table.columns[0], table.titles[0]) == ("q1", "Why?")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("a.txt", lambda text: text),
        ("a.ris", lambda text: "\ufeffProvider: A database\n\n" + text.replace("\n", "\r\n")),
        ("a.txt", lambda text: text.replace("  - ", "\xa0\xa0-\xa0")),
        ("a.RIS", lambda text: text.replace("TI  -", "T1  -").replace("AB  -", "N2  -")),
        ("a.ris", lambda text: text.rstrip().removesuffix("ER  -")),
    ],
)
def test_references_get_a_row_each(tmp_path, name, change):
    (tmp_path / name).write_bytes(change(REFERENCES.read_text()).encode())
    table = read_table(tmp_path / name)
    assert [row[2] for row in table.rows] == ["Moss, Una", "Teal, Bo"]
    assert table.rows[1][0].startswith("Nesting habits of coastal terns\nWe counted nests")


@pytest.mark.parametrize(("name", "start"), [("a.xls", b"\xd0\xcf\x11\xe0"), ("a.sav", b"$FL2")])
def test_a_damaged_file_is_refused(tmp_path, name, start):
    (tmp_path / name).write_bytes(start + bytes(600))
    with pytest.raises(TaskfitError, match="is not a readable"):
        read_table(tmp_path / name)
