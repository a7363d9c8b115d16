"""Questions and scales through the public surface, on a tiny backbone."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from sklearn.base import clone

from taskfit import Classifier, load
from taskfit.backbones.encoder import Encoder
from taskfit.errors import TaskfitError
from taskfit.model.declare import declare_labels
from taskfit.model.heads.wording import word_question
from taskfit.model.task import predict_together

QUESTION = "is a fruit here"
TEXTS, TOPICS = tiny.sentences(8)
ANSWERS = ["yes" if topic == "fruit" else "no" for topic in TOPICS]
LONG_TEXT = " ".join(TEXTS * 2)


@pytest.fixture(scope="module")
def fitted(backbone):
    return Classifier(question=QUESTION, backbone=backbone).fit(TEXTS, ANSWERS, estimate=True)


def test_without_labels_the_answers_are_no_and_yes(backbone):
    classifier = Classifier(question=QUESTION, backbone=backbone)
    assert classifier.fit().classes_.tolist() == ["no", "yes"]
    assert classifier.fit(TEXTS[:2], ["yes", "yes"]).classes_.tolist() == ["no", "yes"]
    assert classifier.fit(TEXTS, TOPICS).classes_.tolist() == ["animal", "fruit", "tool"]


@pytest.mark.parametrize(
    ("labels", "options", "answers"),
    [
        ([0, 1], {}, ("no", "yes")),
        (["N", "Y"], {}, ("no", "yes")),
        ([0, 1], {"ordered": True}, ("0", "1")),
        (["no", "yes"], {"other": "no"}, ("no", "yes")),
        (["card_lost", "misc"], {"other": "misc"}, ("card lost", "none of these")),
    ],
)
def test_how_the_generator_reads_labels(labels, options, answers):
    assert word_question(declare_labels(labels, question=QUESTION, **options)).answers == answers


def test_the_question_and_each_control_change_the_answers(backbone):
    variants = [{}, {"question": "is my old saw big"}, {"control": "shared"}]
    variants.append({"control": "shuffled"})
    results = set()
    for variant in variants:
        classifier = Classifier(["big", "small"], question=QUESTION, backbone=backbone)
        classifier.set_params(**variant)
        results.add(classifier.fit().predict_proba(TEXTS).round(5).tobytes())
    assert len(results) == len(variants)


def test_examples_raise_the_probability_of_their_answers(backbone, fitted):
    generated = Classifier(question=QUESTION, backbone=backbone, steps=0).fit(TEXTS, ANSWERS)
    right = np.arange(len(TEXTS)), (np.array(ANSWERS) == "yes").astype(int)
    before = generated.predict_proba(TEXTS)[right].mean()
    assert fitted.predict_proba(TEXTS)[right].mean() > before + 0.1
    assert fitted.estimate_.rows == len(TEXTS)


def test_fitting_works_in_inference_mode(fitted):
    with torch.inference_mode():
        again = clone(fitted).fit(TEXTS, ANSWERS)
    np.testing.assert_allclose(again.predict_proba(TEXTS), fitted.predict_proba(TEXTS), atol=1e-5)


def test_a_text_gets_the_same_answer_in_any_batch(fitted):
    texts = [TEXTS[0], LONG_TEXT, "", TEXTS[-1]]
    alone = np.concatenate([fitted.predict_proba([text]) for text in texts])
    np.testing.assert_allclose(fitted.predict_proba(texts), alone, atol=1e-5)


def test_saving_and_pickling_keep_the_question_and_the_answers(fitted, tmp_path):
    fitted.save(tmp_path / "task")
    assert json.loads((tmp_path / "task/task.json").read_bytes())["format_version"] == 5
    for copy in (load(tmp_path / "task"), pickle.loads(pickle.dumps(fitted))):
        assert copy.question == QUESTION
        np.testing.assert_array_equal(copy.predict_proba(TEXTS), fitted.predict_proba(TEXTS))


def test_a_task_without_a_question_writes_no_new_keys(task):
    written = json.loads((task / "task.json").read_bytes())
    assert not {"question", "ordered"} & written.keys()


def test_the_onnx_runtime_gives_the_same_answers(
    fitted, tmp_path, cli, examples, predict_without_torch
):
    in_onnx = pickle.loads(pickle.dumps(fitted)).set_params(runtime="onnx")
    texts = [*TEXTS, LONG_TEXT]
    np.testing.assert_allclose(in_onnx.predict_proba(texts), fitted.predict_proba(texts), atol=1e-4)
    fitted.save(tmp_path / "task")
    rows = predict_without_torch(tmp_path / "task", examples)
    assert rows == cli("predict", tmp_path / "task", examples, "--runtime", "onnx").rows


def test_several_questions_share_every_layer(backbone, fitted, monkeypatch):
    tasks = [fitted.task_, Classifier(question="is a cat here", backbone=backbone).fit().task_]
    alone = [task.predict(TEXTS) for task in tasks]
    rows_read = []
    run_top = Encoder.run_top

    def count_rows(self, ids, *arguments, **keywords):
        rows_read.append(len(ids))
        return run_top(self, ids, *arguments, **keywords)

    monkeypatch.setattr(Encoder, "run_top", count_rows)
    assert predict_together(tasks, [TEXTS, TEXTS]) == alone
    assert sum(rows_read) == len(TEXTS)


def test_other_takes_empty_texts(backbone):
    classifier = Classifier(["fruit", "tool"], question="a query", other="rest", backbone=backbone)
    assert classifier.fit().predict([""]).tolist() == [None]


def test_a_question_can_abstain(backbone):
    classifier = Classifier(question=QUESTION, backbone=backbone, abstain_below=1.0).fit()
    assert classifier.predict(TEXTS[:2]).tolist() == [None, None]


def test_a_multi_label_question_learns_each_label_apart(backbone):
    label_sets = [[] if topic == "tool" else [topic, "alive"] for topic in TOPICS]
    classifier = Classifier(question="a query", multi_label=True, backbone=backbone)
    probabilities = classifier.fit(TEXTS, label_sets).predict_proba(TEXTS)
    is_tool = np.array(TOPICS) == "tool"
    assert classifier.classes_.tolist() == ["alive", "animal", "fruit"]
    assert probabilities[~is_tool, 0].mean() > probabilities[is_tool, 0].mean()
    assert classifier.predict([""]) == [[]]


@pytest.mark.parametrize(
    ("labels", "classes", "values"),
    [
        (["small", "new", "big"], ["small", "new", "big"], [1, 2, 3]),
        (["10", "0", "5"], ["0", "5", "10"], [0, 5, 10]),
    ],
)
def test_a_scale_keeps_its_order_and_has_an_expected_value(
    backbone, tmp_path, labels, classes, values
):
    Classifier(labels, ordered=True, backbone=backbone).fit().save(tmp_path / "task")
    scale = load(tmp_path / "task")
    assert scale.classes_.tolist() == classes
    np.testing.assert_allclose(scale.predict_expected(TEXTS), scale.predict_proba(TEXTS) @ values)


def test_the_command_line_fits_a_scale_and_adds_the_expected_value(
    cli, backbone, examples, tmp_path
):
    flags = ["--label", "tool", "--label", "fruit", "--label", "animal", "--ordered"]
    flags += ["--question", QUESTION, "--backbone", backbone]
    assert cli("fit", examples, *flags, "-o", tmp_path / "task").status == 0
    header, *rows = cli("predict", tmp_path / "task", examples).rows
    assert header[2:] == ["prediction", "confidence", "expected"]
    scale = load(tmp_path / "task")
    assert scale.classes_.tolist() == ["tool", "fruit", "animal"]
    expected = scale.predict_expected([row[0] for row in rows])
    np.testing.assert_allclose([float(row[-1]) for row in rows], expected, atol=1e-4)


def test_the_command_line_needs_only_a_question(cli, backbone, tmp_path):
    outcome = cli("fit", "--question", QUESTION, "--backbone", backbone, "-o", tmp_path / "task")
    assert outcome.status == 0, outcome.err
    assert load(tmp_path / "task").classes_.tolist() == ["no", "yes"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"question": ""}, "Ask one short question"),
        ({"question": " ? "}, "Ask one short question"),
        ({"question": 3}, "Ask one short question"),
        ({"question": "why " * 10_000}, "at most 500 characters"),
        ({"labels": ["low"], "ordered": True}, "two or more labels"),
        ({"labels": {"low", "high"}, "ordered": True}, "in which order"),
        ({"labels": [1, 2], "ordered": True, "multi_label": True}, "ordered or multi_label"),
        ({"labels": [1, 2], "ordered": True, "other": 0}, "ordered or other"),
        ({"question": QUESTION, "ordered": True}, "name the labels"),
        ({"question": QUESTION, "generator": "minilm"}, "is for classifying"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(TaskfitError, match=message) as error:
        Classifier(**options).fit()
    assert len(str(error.value)) < 300


def test_words_among_the_examples_give_no_order():
    with pytest.raises(TaskfitError, match="in which order"):
        Classifier(ordered=True).fit(TEXTS, TOPICS)


def test_only_a_scale_has_an_expected_value(fitted):
    with pytest.raises(TaskfitError, match="ordered=True"):
        fitted.predict_expected(TEXTS)


def test_the_shuffled_control_works_without_a_question():
    labels = ["billing", "bug"]
    texts = ["I was charged twice", "It crashes"]
    shuffled = Classifier(labels, control="shuffled").fit()
    generated = Classifier(labels).fit()
    assert not np.array_equal(shuffled.predict_proba(texts), generated.predict_proba(texts))


def test_a_task_saved_in_format_4_keeps_its_answers():
    fixtures = Path(__file__).parents[2] / "fixtures"
    saved = json.loads((fixtures / "task-v4-question.json").read_bytes())
    scale = load(fixtures / "task-v4-question", runtime="torch")
    assert (scale.question, scale.classes_.tolist()) == (saved["question"], saved["classes"])
    probabilities = scale.predict_proba(saved["texts"])
    np.testing.assert_allclose(probabilities, saved["probabilities"], atol=2e-4)
