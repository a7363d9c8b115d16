"""Limits on size, and temporary copies."""

import gzip
import tempfile

import pytest

from taskfit import TaskfitError, limits
from taskfit.tables.examples import read_examples
from taskfit.tables.io import ReadOptions, open_table, read_table, write_table
from taskfit.tables.table import Table
from taskfit.text.names import Columns

TABLE = Table("in.csv", ["text", "label"], [[f"text {n}", "x"] for n in range(40)], ())


def opened(path):
    with open_table(path, ReadOptions()) as table:
        return list(table.rows())


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl.gz", "a.json.gz", "a.xlsx", "a.parquet"])
@pytest.mark.parametrize(
    ("limit", "size", "message"),
    [("ROWS", 40, "more rows"), ("CELLS", 80, "more cells"), ("COLUMNS", 2, "more columns")],
)
def test_a_table_at_a_limit_is_read_and_one_beyond_is_not(
    tmp_path, monkeypatch, name, limit, size, message
):
    write_table(TABLE, tmp_path / name)
    monkeypatch.setattr(limits, limit, size)
    assert read_table(tmp_path / name).rows == TABLE.rows
    monkeypatch.setattr(limits, limit, size - 1)
    with pytest.raises(TaskfitError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.xlsx", "a.parquet"])
def test_the_limit_on_unpacked_bytes(tmp_path, monkeypatch, name):
    write_table(TABLE, tmp_path / name)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 8)
    with pytest.raises(TaskfitError, match="unpacks"):
        read_table(tmp_path / name)


def test_a_caller_may_lower_the_limits_and_a_stream_has_none(tmp_path, monkeypatch):
    write_table(TABLE, tmp_path / "a.csv")
    with pytest.raises(TaskfitError, match="more rows than the limit of 5"):
        read_table(tmp_path / "a.csv", ReadOptions(max_rows=5))
    monkeypatch.setattr(limits, "ROWS", 5)
    assert opened(tmp_path / "a.csv") == TABLE.rows


def test_reading_stops_at_the_limit(tmp_path):
    (tmp_path / "a.csv").write_text("text\n" + "a\n" * 20_000 + '"unclosed')
    with pytest.raises(TaskfitError, match="more rows"):
        read_table(tmp_path / "a.csv", ReadOptions(max_rows=5))


@pytest.mark.parametrize(("limit", "message"), [("LINES", "more lines"), ("EMPTY_CELLS", "empty")])
def test_empty_rows_are_no_rows_but_have_their_own_limits(tmp_path, monkeypatch, limit, message):
    (tmp_path / "a.csv").write_text("text,label\na,x\n" + ",\n" * 100)
    assert read_table(tmp_path / "a.csv", ReadOptions(max_rows=1)).rows == [["a", "x"]]
    monkeypatch.setattr(limits, limit, 50)
    with pytest.raises(TaskfitError, match=message):
        read_table(tmp_path / "a.csv")


@pytest.mark.parametrize(("name", "form"), [("a.csv", "text\nok\n%s"), ("a.jsonl", '"ok"\n\n"%s"')])
def test_the_cell_limit(tmp_path, name, form):
    (tmp_path / name).write_text(form % ("x" * 1_000_000))
    assert len(read_table(tmp_path / name).rows[1][0]) == 1_000_000
    (tmp_path / name).write_text(form % ("x" * (limits.CELL_CHARACTERS + 1)))
    with pytest.raises(TaskfitError, match="line 3: a cell is longer than the limit"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("limit", "message"),
    [("LINE_CHARACTERS", "line is longer"), ("STREAMED_COLUMNS", "more cells")],
)
def test_the_limits_that_hold_for_streams(tmp_path, monkeypatch, limit, message):
    (tmp_path / "a.csv").write_text("a,b,c\n1,2,3\n")
    monkeypatch.setattr(limits, "CELLS", 2)
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(TaskfitError, match=message):
        opened(tmp_path / "a.csv")


def test_the_objects_in_a_json_document_are_counted_before_it_is_parsed(tmp_path, monkeypatch):
    (tmp_path / "a.json").write_text("[" + "{}," * 10 + "unparsable")
    monkeypatch.setattr(limits, "JSON_OBJECTS", 10)
    with pytest.raises(TaskfitError, match="more objects and lists"):
        read_table(tmp_path / "a.json")


def test_a_line_of_commas_is_refused_in_a_stream(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"text,b\n" + b"," * limits.COLUMNS))
    with pytest.raises(TaskfitError, match="more columns"):
        opened(tmp_path / "a.csv.gz")


def test_many_columns_of_one_name_are_numbered():
    names = Table("a.csv", ["a"] * 20_000, [], ()).unique_columns()
    assert names == ["a", *(f"a_{number}" for number in range(2, 20_001))]


def test_a_long_label_is_refused_and_not_printed(tmp_path):
    (tmp_path / "a.csv").write_text("text,label\na,x\nb," + "y" * 1_001)
    with pytest.raises(TaskfitError, match=r"line 3: the label 'y{56}\.\.\. has 1,001 characters"):
        read_examples([tmp_path / "a.csv"], (), Columns(), ReadOptions())


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_no_copy_of_the_input_has_a_name_that_could_outlive_a_kill(tmp_path, monkeypatch, name):
    write_table(TABLE, tmp_path / name)
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    names = set()

    def look(row):
        names.update(path.name for path in temporary.iterdir())
        return row

    with open_table(tmp_path / name, ReadOptions()) as table:
        write_table(table.map_rows(look), tmp_path / "out.xlsx")
    assert names == set()
    assert {path.name for path in tmp_path.iterdir()} == {name, "out.xlsx", "temporary"}


def test_a_fault_of_the_temporary_folder_names_it(tmp_path, monkeypatch):
    write_table(TABLE, tmp_path / "a.csv")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(TaskfitError, match=r"temporary folder, .*gone .*set TMPDIR"):
        opened(tmp_path / "a.csv")
