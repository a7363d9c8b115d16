import csv
import os
from collections import Counter

import pytest
import tiny
from huggingface_hub import constants
from mock_llm import completion, failure, topic_of

from taskfit import load
from taskfit.cli import console

TEXTS, _ = tiny.sentences(10, seed=1)
LABELS = [flag for topic in tiny.TOPICS for flag in ("--label", topic)]
KEY = "made-up-key-1234"


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def example_counts(folder):
    return {c.label: c.examples for c in load(folder).task_.spec.labelling().classes if c.examples}


@pytest.fixture
def unlabelled(tmp_path):
    return ["--unlabelled", write_rows(tmp_path / "rows.csv", [["text"], *zip(TEXTS)])]


@pytest.fixture
def fit(cli, llm, backbone, tmp_path):
    def run(*flags, rows=10):
        flags += ("--llm", llm.url, "--llm-model", "big", "--llm-rows", rows)
        flags += ("--llm-answers", tmp_path / "answers.csv", "-o", tmp_path / "task")
        return cli("fit", "--backbone", backbone, "--steps", 0, *flags)

    return run


def test_it_says_what_it_will_send_and_fits_on_the_answers(
    fit, llm, unlabelled, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    said, notice = [], console.notice
    monkeypatch.setattr(
        console, "notice", lambda line: (said.append((len(llm.requests), line)), notice(line))
    )
    outcome = fit(*LABELS, *unlabelled, rows=12)
    assert outcome.status == 0, outcome.err
    sending = f"Sending up to 12 of 30 unlabelled rows to {llm.host}, for big to label."
    assert said[0] == (0, sending)
    assert len(llm.texts) == len(set(llm.texts) & set(TEXTS)) == 12
    assert example_counts(tmp_path / "task") == Counter(map(topic_of, llm.texts))
    assert "12 rows are model-labelled, by big" in outcome.err

    assert set(llm.authorizations) == {f"Bearer {KEY}"}
    assert KEY not in outcome.out + outcome.err
    assert not any(KEY.encode() in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())
    (kept,) = (tmp_path / "assets/taskfit/replies").iterdir()
    assert os.name == "nt" or kept.stat().st_mode & 0o077 == 0


def test_its_answers_are_marked_and_never_count_as_checks(cli, fit, llm, unlabelled, tmp_path):
    outcome = fit(*LABELS, *unlabelled, rows=20)
    assert "Estimated" not in outcome.out
    assert "no estimate" in outcome.out
    task, answers = tmp_path / "task", tmp_path / "answers.csv"
    assert read_rows(answers) == [
        {"text": text, "label": topic_of(text), "label_answered_by": "model"} for text in llm.texts
    ]
    for command in (
        ("evaluate", task, answers),
        ("count", task, unlabelled[1], "--checked", answers),
    ):
        outcome = cli(*command)
        assert outcome.status == 2
        assert "the model's guesses" in outcome.err
    assert load(task).task_.fitted_on(TEXTS) == [text in llm.texts for text in TEXTS]


def test_a_persons_answer_wins_also_over_a_cached_one(fit, llm, unlabelled, tmp_path):
    fit(*LABELS, *unlabelled, rows=30)
    assert topic_of(TEXTS[0]) == "fruit"
    mine = write_rows(tmp_path / "mine.csv", [["text", "label"], [TEXTS[0].upper(), "tool"]])
    fit(mine, *LABELS, *unlabelled, rows=30)
    assert example_counts(tmp_path / "task") == {"fruit": 9, "tool": 11, "animal": 10}
    assert len(llm.requests) == 30


def test_the_examples_own_unlabelled_rows_are_sent_once_each(fit, llm, tmp_path):
    rows = [["a cat", "animal"], ["a saw", "tool"], ["A  cat", ""], ["a dog", ""], ["a  dog", ""]]
    outcome = fit(write_rows(tmp_path / "mine.csv", [["text", "label"], *rows]))
    assert "up to 1 of 1 " in outcome.err
    assert llm.texts == ["a dog"]
    assert example_counts(tmp_path / "task") == {"animal": 2, "tool": 1}


def test_a_stopped_run_loses_nothing_and_pays_nothing_twice(fit, llm, unlabelled, tmp_path):
    fit(*LABELS, *unlabelled, rows=3)
    before = {path: path.read_bytes() for path in (tmp_path / "task").iterdir()}
    answer = llm.answer
    llm.answer = lambda text: answer(text) if len(llm.requests) <= 8 else failure(401)
    outcome = fit(*LABELS, *unlabelled, rows=14)
    assert outcome.status == 2
    assert "key" in outcome.err
    assert {path: path.read_bytes() for path in (tmp_path / "task").iterdir()} == before

    llm.answer = answer
    llm.requests.pop()
    assert "Of its 14 replies, 8 were cached" in fit(*LABELS, *unlabelled, rows=14).err
    assert "14 were cached" in fit(*LABELS, *unlabelled, rows=14).err
    assert len(llm.texts) == len(set(llm.texts)) == 14


def test_rows_without_a_usable_reply_are_counted_and_left_out(fit, llm, unlabelled, tmp_path):
    llm.script = [
        completion(None, refusal="No."),
        completion('{"predi', "length"),
        completion("Sure!"),
        completion({"prediction": "planet"}),
        failure(400, "Too long"),
    ]
    outcome = fit(*LABELS, *unlabelled)
    for words in ("refused", "cut short", "not the JSON", "not one of the task's", "Too long"):
        assert words in outcome.err
    assert example_counts(tmp_path / "task") == Counter(map(topic_of, llm.texts[5:]))


def test_a_useless_server_is_given_up_early_and_asked_again_once_mended(
    fit, llm, unlabelled, tmp_path
):
    llm.script = [completion("Sure!")] * 10
    outcome = fit(*LABELS, *unlabelled, rows=25)
    assert (outcome.status, len(llm.requests)) == (2, 10)
    assert "None of the LLM's 10 replies was usable" in outcome.err
    assert not (tmp_path / "task").exists()
    assert "25 rows are model-labelled" in fit(*LABELS, *unlabelled, rows=25).err


@pytest.mark.parametrize(
    ("flags", "said", "answer"),
    [
        ([*LABELS, "--multi-label"], "all the labels", lambda text: [topic_of(text), "tool"]),
        ([*LABELS, "--ordered"], "from low to high", topic_of),
        ([*LABELS[:4], "--other", "animal"], '"animal": no other fits', topic_of),
        (["--question", "Is it red?"], "Is it red?", lambda text: ["no", "yes"]["red" in text]),
    ],
)
def test_it_teaches_every_kind_of_labels(fit, llm, unlabelled, tmp_path, flags, said, answer):
    llm.answer = lambda text: completion({"prediction": answer(text)})
    outcome = fit(*flags, *unlabelled)
    assert outcome.status == 0, outcome.err
    assert "Warning" not in outcome.err
    assert said in llm.requests[0]["messages"][0]["content"]
    given = [{a} if isinstance(a, str) else set(a) for a in map(answer, llm.texts)]
    assert example_counts(tmp_path / "task") == Counter(x for labels in given for x in labels)


def test_it_fills_in_the_fields_that_a_person_left_empty(fit, llm, tmp_path):
    rows = [["a red cat", "cat", "red"], ["a big dog", "dog", ""], ["a small goat", "", ""]]
    mine = write_rows(tmp_path / "mine.csv", [["text", "thing", "look"], *rows])
    more = write_rows(tmp_path / "more.csv", [["text"], ["a horse"], ["my old saw"]])
    replies = {
        "a big dog": {"thing": "big dog", "look": "big"},
        "a small goat": {"thing": "Goat", "look": "small"},
        "a horse": {"thing": "horse", "look": None},
        "my old saw": {"thing": "hammer", "look": "old"},
    }
    llm.answer = lambda text: completion(replies[text])
    flags = [mine, "--unlabelled", more, "--field", "thing=What it is", "--field", "look=Its look"]
    assert fit(*flags, rows=3).status == 0
    outcome = fit(*flags)
    assert "1 of the rows: a value was not in its text" in outcome.err
    assert sorted(list(row.values()) for row in read_rows(tmp_path / "answers.csv")) == [
        ["a big dog", "", "", "big", "model"],
        ["a horse", "horse", "model", "n/a", "model"],
        ["a small goat", "goat", "model", "small", "model"],
        ["my old saw", "", "", "old", "model"],
    ]
    assert [field.examples for field in load(tmp_path / "task").task_.spec.fields] == [4, 5]


def test_nothing_is_sent_without_the_flag_or_after_a_mistake(
    cli, fit, llm, backbone, unlabelled, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    plain = ["fit", *LABELS, *unlabelled, "--backbone", backbone, "-o", tmp_path / "task"]
    assert cli(*plain).status == 0
    with_llm = [*plain, "--llm", llm.url, "--llm-model", "big"]
    for arguments, words in [
        ([*plain, "--llm-model", "big"], "--llm-model needs --llm"),
        ([*plain, "--llm-rows", 5], "--llm-rows needs --llm"),
        ([*plain, "--llm", llm.url], "--llm needs --llm-model"),
        ([*with_llm, "--llm-rows", 0], "--llm-rows"),
        ([*with_llm, "--llm-answers", unlabelled[1]], "is also an input"),
        ([*with_llm, "--llm-answers", tmp_path / "a.txt"], "Write CSV"),
    ]:
        outcome = cli(*arguments)
        assert outcome.status == 2
        assert words in outcome.err
    assert "Add --unlabelled" in fit(*LABELS).err
    assert "only one class" in fit("--label", "fruit", *unlabelled).err
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(unlabelled[1]))
    assert "Cannot write" in fit(*LABELS, *unlabelled).err
    assert not llm.requests
