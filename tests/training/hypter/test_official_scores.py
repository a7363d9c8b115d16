"""`taskfit score` against the scores that the official evaluators gave to synthetic cases."""

import gzip
import json
from pathlib import Path

import pytest

from taskfit.training.hypter.zest_answers import score_spans


def cases(name):
    packed = (Path(__file__).parents[2] / f"fixtures/{name}_cases.jsonl.gz").read_bytes()
    return [json.loads(line) for line in gzip.decompress(packed).splitlines()]


@pytest.fixture
def score(cli, tmp_path):
    def run(metric, gold, predictions):
        for name, rows in (("gold", gold), ("predictions", predictions)):
            lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
            (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return cli(
            "score", "--metric", metric, tmp_path / "gold", tmp_path / "predictions", "--json"
        )

    return run


def zest_task(answer, kind="normal", bases=(), key="1"):
    kinds = {"generalization_type": kind, "derives_from": bases}
    return {"id": key, "question": "Why?", "type": kinds, "examples": [{"answer": answer}]}


def kilt_row(key, *answers):
    return {"id": key, "output": [{"answer": answer} for answer in answers]}


@pytest.mark.parametrize("case", cases("zest"))
def test_zest(score, case):
    scores = json.loads(score("zest", case["tasks"], case["predictions"]).out)
    by_type, expected = scores.pop("by_type"), case["expected"]
    assert scores == pytest.approx(expected["overall"], abs=1e-9)
    assert by_type == {kind: pytest.approx(v, abs=1e-9) for kind, v in expected["by_type"].items()}


@pytest.mark.parametrize("case", cases("kilt"))
def test_kilt(score, case):
    pairs = zip(case["gold"], case["predictions"], strict=True)
    predictions = [kilt_row(row["id"], answer) for row, answer in pairs]
    scores = json.loads(score("kilt", case["gold"], predictions[::-1]).out)
    assert scores == pytest.approx(case["expected"], abs=1e-9)


@pytest.mark.parametrize(
    ("predicted", "gold", "expected"),
    [
        ("red fox", "the Red fox-hound", 0.8),
        ("13 kg", "12 kg", 0),
        ("1,200", "1200", 1),
        ("-5", "5", 1),
        ("x|y", "y", 0.5),
        ("the", "a", 1),
    ],
)
def test_spans(predicted, gold, expected):
    assert score_spans(predicted.split("|"), gold.split("|")) == expected


@pytest.mark.parametrize(
    ("answer", "prediction", "expected"),
    [
        ("fox", "", 0),
        ("fox", "[]", 0),
        ("fox", '"fox"', 1),
        ('[{"name": "fox"}]', '[\u2047"name": "fox"\u2047]', 1),
        ('[{"name": "fox"}]', '["fox"]', 0),
        ('[{"name": "12"}]', '[{"name": 12}]', 0),
    ],
)
def test_odd_predictions_get_a_score(score, answer, prediction, expected):
    assert json.loads(score("zest", [zest_task(answer)], [prediction]).out)["mean"] == expected


def test_a_paraphrase_scores_no_more_than_its_base(score):
    tasks = [zest_task("red fox"), zest_task("fox", "paraphrase", ["1", "absent"], key="2")]
    by_type = json.loads(score("zest", tasks, ["fox", "fox"]).out)["by_type"]
    assert by_type["paraphrase"]["mean"] == pytest.approx(0.67)


@pytest.mark.parametrize(
    ("metric", "gold", "predictions", "message"),
    [
        ("zest", [zest_task("a")], ["a", "b"], "2 predictions for 1 examples"),
        ("zest", [zest_task("a", "paraphrase", ["0"])], ["a"], "No task can be scored"),
        ("zest", [zest_task("a"), "{"], ["a"], "line 2"),
        ("kilt", [{"id": "1"}], [kilt_row("1", "a")], "line 1: output"),
        ("kilt", [kilt_row("1", "a")], [kilt_row("2", "a")], "no prediction for '1'"),
        ("kilt", [kilt_row("1", "a")], [kilt_row("1", "a")] * 2, "repeat the id '1'"),
        ("kilt", [kilt_row("1", "a")], [kilt_row("1", "a", "b")], "must have one output"),
    ],
)
def test_mistakes(score, metric, gold, predictions, message):
    outcome = score(metric, gold, predictions)
    assert outcome.status == 2
    assert message in outcome.err
