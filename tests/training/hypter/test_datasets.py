import gzip
import json

import pytest
from tiny_text import write_rows

from taskfit import TaskfitError
from taskfit.generators.settings import Layout, View
from taskfit.training.hypter.datasets import find_split_file, lay_out, read_subtasks

GOOD = {"name": "a", "description": "The colour", "examples": [{"input": "x", "outputs": ["red"]}]}
KILT = [
    {"id": 1, "input": "Ada [SEP] employer", "output": [{"answer": "BBC"}, {"provenance": []}]},
    {"id": 2, "input": "Bo [SEP] sport", "output": [{"answer": "golf"}]},
    {"id": 3, "input": "Cy [SEP] employer", "output": [{"answer": "ITV"}, {"answer": "Sky"}]},
]


def test_kilt_rows_are_grouped_by_relation(tmp_path):
    found = read_subtasks(write_rows(tmp_path / "dev.jsonl", KILT))
    assert found.format == "kilt"
    assert found.find_unanswered() is None
    assert [task.description for task in found.subtasks] == ["employer", "sport"]
    assert [(e.id, e.input, e.outputs) for e in found.subtasks[0].examples] == [
        ("1", "Ada", ["BBC"]),
        ("3", "Cy", ["ITV", "Sky"]),
    ]


def test_kilt_relations_take_descriptions(tmp_path):
    path, described = write_rows(tmp_path / "dev.jsonl", KILT), tmp_path / "d.json"
    table = {"employer": {"description": "who pays", "id": "P108"}}
    described.write_text(json.dumps(table))
    with pytest.raises(TaskfitError, match="does not describe 'sport'"):
        read_subtasks(path, described)
    described.write_text(json.dumps(table | {"sport": {"description": "a game"}}))
    first = read_subtasks(path, described).subtasks[0]
    assert first.description == "employer [SEP] description: who pays"


def test_zest_targets(tmp_path):
    answers = [["a|b", "c"], "n/a", json.dumps([{"dog": ["Rex", "Max"], "age": "3"}]), ""]
    task = {
        "id": "t",
        "question": "Which?",
        "type": {"generalization_type": "structure"},
        "examples": [{"context": "one\ntwo", "answer": answer} for answer in answers],
    }
    found = read_subtasks(write_rows(tmp_path / "dev.jsonl", [task]))
    either, absent, structured, empty = (e.outputs for e in found.subtasks[0].examples)
    assert either in (["a|b"], ["c"])
    assert absent == empty == ["n/a"]
    assert json.loads(structured[0]) in ([{"dog": dog, "age": "3"}] for dog in ("Rex", "Max"))
    assert found.subtasks[0].examples[0].input == "one two"


def test_files_are_found_under_the_benchmarks_own_names(tmp_path):
    name = "structured_zeroshot-test_without_answers-kilt.jsonl.gz"
    (tmp_path / name).write_bytes(gzip.compress(b'{"id": "1", "input": "Ada [SEP] employer"}\n'))
    assert read_subtasks(find_split_file(tmp_path, "test")).find_unanswered().name == "employer"
    with pytest.raises(TaskfitError, match="has no dev file"):
        find_split_file(tmp_path, "dev")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (json.dumps(GOOD | {"name": "b", "description": " "}), "line 2: description: it is empty"),
        (json.dumps(GOOD | {"name": "b", "examples": []}), "line 2: examples"),
        (json.dumps(GOOD | {"name": "b", "examples": [{}]}), "line 2: examples.0.input"),
        (json.dumps(GOOD)[:-5], "line 2: Invalid JSON"),
        ("[1]", "line 2"),
        (json.dumps(GOOD), "repeats the name 'a'"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, line, message):
    (tmp_path / "train.jsonl").write_text(json.dumps(GOOD) + "\n" + line)
    with pytest.raises(TaskfitError, match=message):
        read_subtasks(tmp_path / "train.jsonl")


def test_layouts_move_the_parts_between_markers():
    layout = Layout(description="{0}", input="[{1}] {description}")
    view = View(set="s", markers=("question:", "context:"), layouts=(layout,))
    assert lay_out(
        view, layout, description="d", text="question: Who? context: {0} context: b"
    ) == (
        "Who?",
        "[{0} context: b] d",
    )
    assert lay_out(view, layout, description="d", text="no markers") == ("d", "no markers")
