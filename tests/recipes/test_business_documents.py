import hashlib
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

PROGRAM = Path(__file__).parents[2] / "recipes" / "business_documents" / "generate.py"
COUNT = 20
# Of the first rows of each kind, as the shipped span generator was trained on them.
TRAINED_ON = "c7a64f0b75b50e57"


@pytest.fixture(scope="module")
def program():
    return SimpleNamespace(**runpy.run_path(str(PROGRAM)))


@pytest.fixture(scope="module")
def folder(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("business")
    for kind in program.list_kinds():
        program.write_kind(kind, folder, count=COUNT, seed=0)
    return folder


def test_the_training_data_is_reproduced(folder):
    text = "".join(path.read_text("utf-8") for path in sorted(folder.glob("*.jsonl")))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == TRAINED_ON


def test_spans_are_whole_values_of_described_fields(folder):
    for path in folder.glob("*.jsonl"):
        fields = json.loads(path.with_suffix(".fields.json").read_text("utf-8"))
        for line in path.read_text("utf-8").splitlines():
            row = json.loads(line)
            for start, end, field in row["spans"]:
                value = row["text"][start:end]
                assert value
                assert value == value.strip()
                assert 4 <= len(fields[field]["wordings"]) <= 8


def test_spans_follow_a_change_of_case_that_lengthens_the_text(program):
    text, spans = program.remove_marks("Straße \x01house_number\x0212\x03", "upper")
    assert text == "STRASSE 12"
    assert spans == [(8, 10, "house number")]
