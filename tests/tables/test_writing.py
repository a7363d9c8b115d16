import codecs
import csv

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from taskfit import TaskfitError
from taskfit.tables.io import check_format, read_table, write_table
from taskfit.tables.table import Table

FORMATS = ["csv", "tsv", "csv.gz", "json", "jsonl", "jsonl.gz", "xlsx", "parquet"]
TRICKY = [*',;\t|"\r\n =+-@\\\x00\ufeff', "007", "1.10", "NA", "text", "label", "sep=;", "_x0041_"]
CELLS = st.lists(st.sampled_from(TRICKY) | st.text(max_size=4), max_size=4).map("".join)
FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", "{=1}"]


@st.composite
def tables(draw):
    others = st.lists(CELLS.filter(lambda name: name not in ("", "text")), max_size=3, unique=True)
    columns = draw(st.permutations(["text", *draw(others)]))
    row = st.lists(CELLS, min_size=len(columns), max_size=len(columns)).filter(any)
    return table_of(columns, draw(st.lists(row, min_size=1, max_size=6)))


def table_of(columns, rows):
    return Table("in.csv", list(columns), rows, range(2, len(rows) + 2))


@pytest.mark.parametrize("kind", FORMATS)
@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(table=tables())
@example(table=table_of(["text"], [["<r>a</r>"], ["label"], ["text,label"]]))
def test_what_we_write_reads_back_the_same(tmp_path_factory, kind, table):
    path = tmp_path_factory.getbasetemp() / f"round-trip.{kind}"
    write_table(table, path, raw=True)
    again = read_table(path)
    assert (again.columns, again.rows) == (table.columns, table.rows)


@pytest.mark.parametrize("raw", [False, True])
def test_formulas_are_neutralised_in_csv_and_numbers_are_not(tmp_path, raw):
    cells = [*FORMULAS[:5], "-1", "+4.50", "-1e-3", "a=b"]
    write_table(table_of(["=name"], [[cell] for cell in cells]), tmp_path / "a.csv", raw=raw)
    with (tmp_path / "a.csv").open(newline="") as file:
        written = [cell for (cell,) in csv.reader(file)]
    mark = "" if raw else "'"
    assert written == [mark + cell for cell in ("=name", *cells[:5])] + cells[5:]


def test_text_never_becomes_a_formula_or_a_number_in_xlsx(tmp_path):
    cells = [*FORMULAS, "007", "https://example.com"]
    write_table(table_of(cells, [cells]), tmp_path / "a.xlsx")
    for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active:
        assert [(c.value, c.data_type, c.hyperlink) for c in row] == [(c, "s", None) for c in cells]


@pytest.mark.parametrize("raw", [False, True])
def test_accents_get_the_mark_that_excel_needs(tmp_path, raw):
    write_table(table_of(["text"], [["café"]]), tmp_path / "a.csv", raw=raw)
    mark = b"" if raw else codecs.BOM_UTF8
    assert (tmp_path / "a.csv").read_bytes() == mark + "text\r\ncafé\r\n".encode()


@pytest.mark.parametrize("kind", ["jsonl", "parquet"])
def test_repeated_column_names_lose_nothing(tmp_path, kind):
    write_table(table_of(["a", "a", "a_2"], [["x", "y", "z"]]), tmp_path / f"a.{kind}")
    table = read_table(tmp_path / f"a.{kind}")
    assert (table.columns, table.rows) == (["a", "a_3", "a_2"], [["x", "y", "z"]])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["x"]] * 1_048_576, "1,048,576 rows"),
        ([["x"], ["x" * 32_768]], "line 3: a cell is longer"),
    ],
    ids=["rows", "cell"],
)
def test_what_xlsx_cannot_hold_is_refused(tmp_path, rows, message):
    with pytest.raises(TaskfitError, match=message):
        check_format(tmp_path / "a.xlsx", table_of(["text"], rows))
