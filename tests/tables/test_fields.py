"""Examples for fields: cells, lists and marked spans."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from taskfit import TaskfitError
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.fields import read_values
from taskfit.tables.io import ReadOptions, read_table, write_table
from taskfit.text.names import Columns

EXPORTS = Path(__file__).with_name("exports")
TRIPS = [
    {"city": "Leeds", "day": "Friday"},
    {"city": "Bristol", "day": "Monday"},
    {"city": "York", "day": None},
    {"city": None, "day": "Tuesday"},
    {"city": "Derby", "day": "Thursday"},
]
TEXT = " From York to Hull"


def values_in(path, fields=("city",), many=()):
    choice = ColumnChoice(Columns(), Columns())
    return read_values([path], fields, choice, ReadOptions(), many=many).values


@pytest.fixture
def save(tmp_path):
    def save(*rows):
        (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return tmp_path / "a.jsonl"

    return save


@pytest.mark.parametrize("name", ["span_labels.jsonl", "array_cells.jsonl"])
@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_spans_and_lists_of_one_are_values(tmp_path, name, suffix):
    write_table(read_table(EXPORTS / name), tmp_path / f"a{suffix}")
    assert values_in(tmp_path / f"a{suffix}", ["city", "day"]) == TRIPS


def test_lists_in_parquet(tmp_path):
    rows = list(map(json.loads, (EXPORTS / "array_cells.jsonl").read_text().splitlines()))
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert values_in(tmp_path / "a.parquet", ["city", "day"]) == TRIPS


@pytest.mark.parametrize(
    "cell", [["York", "Hull"], "['York', 'Hull']", "[York, Hull]", "{York,Hull}", "York; Hull"]
)
def test_a_field_with_many_values(save, cell):
    cells = [cell, "York", "n/a", [], ""]
    path = save(*({"text": TEXT, "city": cell} for cell in cells))
    cities = [values["city"] for values in values_in(path, many=["city"])]
    assert cities == [["York", "Hull"], ["York"], None, None]


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("value", ["[12]", "(555) 01", "1,250", "-5 degrees"])
def test_a_value_that_only_looks_like_a_list(save, value, many):
    path = save({"text": f"See {value} here", "city": value})
    values = values_in(path, many=["city"] if many else [])
    assert values == [{"city": [value] if many else value}]


def label_studio_span(start, end):
    value = {"start": start, "end": end, "text": TEXT[start:end], "labels": ["City"]}
    return {"from_name": "label", "to_name": "text", "value": value}


TWO_CITIES = {
    "doccano": {"text": TEXT, "label": [[14, 18, "city"], [6, 10, "city"]]},
    "doccano with relations": {
        "text": TEXT,
        "entities": [
            {"id": 1, "label": "city", "start_offset": 6, "end_offset": 10},
            {"id": 2, "label": "city", "start_offset": 14, "end_offset": 18},
        ],
        "relations": [{"from_id": 1, "to_id": 2, "type": "to"}],
    },
    "Prodigy": {
        "text": TEXT,
        "tokens": [{"text": "From", "start": 1, "end": 5, "id": 0}],
        "spans": [
            {"start": 6, "end": 10, "label": "CITY"},
            {"start": 14, "end": 18, "label": "CITY"},
        ],
        "answer": "accept",
    },
    "Label Studio": {
        "data": {"text": TEXT},
        "annotations": [{"result": [label_studio_span(6, 10), label_studio_span(14, 18)]}],
    },
    "Label Studio's JSON-MIN": {
        "text": TEXT,
        "label": [label_studio_span(6, 10)["value"], label_studio_span(14, 18)["value"]],
    },
}


@pytest.mark.parametrize("tool", TWO_CITIES)
def test_several_spans_of_a_field(save, caplog, tool):
    path = save(TWO_CITIES[tool])
    assert values_in(path, many=["city"]) == [{"city": ["York", "Hull"]}]
    assert not caplog.text
    assert values_in(path) == [{"city": "York"}]
    assert "rows with several values of 'city': 1" in caplog.text


def test_prodigys_spans_count_only_where_accepted(save, caplog):
    accepted = TWO_CITIES["Prodigy"]
    path = save(accepted, accepted | {"answer": "reject"}, {"text": "Hi", "answer": "accept"})
    assert values_in(path) == [{"city": "York"}, {"city": None}]
    assert "rows skipped that Prodigy marks as rejected or ignored: 1" in caplog.text


def test_a_task_that_nobody_annotated_is_not_labelled(save):
    path = save(TWO_CITIES["Label Studio"], {"data": {"text": "In Bath"}, "annotations": []})
    assert values_in(path) == [{"city": "York"}]


def test_a_field_that_is_never_marked_is_not_labelled(save, caplog):
    path = save({"text": TEXT, "label": [[6, 10, "city"], [1, 5, "word"]]})
    assert values_in(path, ["city", "day"]) == [{"city": "York"}]
    assert "no column for 'day'" in caplog.text
    assert "the spans marked 'word' are left out" in caplog.text


@pytest.mark.parametrize("start", [6, 8], ids=["code points", "UTF-16 units"])
def test_offsets_after_emoji(save, start):
    path = save({"text": "😀😀 to York by train", "label": [[start, start + 4, "city"]]})
    assert values_in(path) == [{"city": "York"}]


def test_a_span_beyond_the_text_is_refused(save):
    with pytest.raises(TaskfitError, match="line 1: the span from 6 to 40 is not within the text"):
        values_in(save({"text": TEXT, "label": [[6, 40, "city"]]}))
