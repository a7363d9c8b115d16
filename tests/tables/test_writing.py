import codecs
import csv
import datetime
import io
import json
from decimal import Decimal

import openpyxl
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from taskfit import TaskfitError
from taskfit.tables.columns import texts_of
from taskfit.tables.formats.delimited import write_rows
from taskfit.tables.io import check_format, output_extension, read_table, write_table
from taskfit.tables.output import dump_cell, load_cell
from taskfit.tables.table import Table, cell_of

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
@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(table=tables())
@example(table=table_of(["text"], [["<r>a</r>"], ["label"], ["text,label"]]))
@example(table=table_of(["\ufeff", ",", "text"], [["", "", ","]]))
def test_what_we_write_reads_back_the_same(tmp_path_factory, kind, table):
    path = tmp_path_factory.getbasetemp() / f"round-trip.{kind}"
    write_table(table, path, raw=True)
    again = read_table(path)
    assert again.columns == table.columns
    assert again.rows == table.rows


TYPED_COLUMNS = st.sampled_from(
    [
        st.integers(-(2**70), 2**70),
        st.floats(allow_nan=False).map(lambda number: float(f"{number:.15g}")),  # As Excel holds.
        st.decimals(-(10**20), 10**20, places=2),
        st.dates(),
    ]
).flatmap(lambda values: st.lists(values | st.none(), min_size=1, max_size=4))


@pytest.mark.parametrize("kind", ["csv", "jsonl", "xlsx", "parquet"])
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(values=TYPED_COLUMNS)
def test_numbers_and_dates_read_back_the_same(tmp_path_factory, kind, values):
    path = tmp_path_factory.getbasetemp() / f"typed.{kind}"
    table = table_of(["text", "value"], [["a", cell_of(value)] for value in values])
    write_table(table, path, raw=True)
    assert read_table(path).rows == table.rows


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(text=CELLS.filter(lambda text: not text.lstrip().startswith("'")))
@example(text="@acme my parcel is late")
@example(text=" - and then")
def test_the_guard_never_makes_a_second_text(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "guarded.csv"
    table = table_of(["text", "label"], [[text, "x"]])
    write_table(table, path)
    assert texts_of(read_table(path), [0]) == texts_of(table, [0])


PARSED = [datetime.date(2031, 3, 4), 3, Decimal("1250.50"), 1.0]


@pytest.fixture
def written(tmp_path):
    def written(name):
        cells = [load_cell(json.loads(json.dumps(dump_cell(cell_of(value))))) for value in PARSED]
        write_table(table_of("abcd", [cells, [cell_of(None)] * 4]), tmp_path / name)
        return tmp_path / name

    return written


def test_parsed_values_are_real_dates_and_numbers_in_xlsx_and_parquet(written):
    cells = openpyxl.load_workbook(written("a.xlsx")).active[2]
    assert [cell.value for cell in cells] == [datetime.datetime(2031, 3, 4), 3, 1250.5, 1]
    values = pq.read_table(written("a.parquet")).to_pylist()[0].values()
    assert repr(list(values)) == repr(PARSED)


def test_parsed_values_are_iso_dates_and_plain_numbers_in_csv_and_json(written):
    assert written("a.csv").read_text().splitlines()[1] == "2031-03-04,3,1250.50,1.0"
    line = written("a.jsonl").read_text().splitlines()[0]
    assert line == '{"a": "2031-03-04", "b": 3, "c": 1250.50, "d": 1.0}'


def test_a_terminal_is_shown_control_characters_and_a_pipe_is_given_them():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    terminal = Terminal()
    pipe = io.BytesIO()
    for file in (terminal, pipe):
        write_rows([["\x1b[2Jhi\x07"]], file, ",", raw=False)
    assert terminal.getvalue() == b"\\x1b[2Jhi\\x07\r\n"
    assert pipe.getvalue() == b"\x1b[2Jhi\x07\r\n"


@pytest.mark.parametrize("name", ["book.xlsm", "export.xls", "export 1.2", "chat.log", "a.tsv.gz"])
def test_any_file_can_be_given_back(tmp_path, name):
    path = tmp_path / f"labelled{output_extension(name)}"
    table = table_of(["text", "label"], [["a", "x"]])
    write_table(table, path)
    assert read_table(path).rows == table.rows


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
    assert table.columns == ["a", "a_3", "a_2"]
    assert table.rows == [["x", "y", "z"]]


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
