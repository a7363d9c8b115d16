"""Abstaining, `other`, several labels, cleaning and windows, on a tiny backbone."""

import pickle

import numpy as np
import pytest
import tiny
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from taskfit import Classifier, TaskfitError, limits, load
from taskfit.model.heads.pooled import refine as refinement

TEXTS, LABELS = tiny.sentences(5)
NEW = tiny.sentences(4, seed=1)[0]
PAIRED = [*TEXTS, *(f"{a} {b}" for a, b in zip(TEXTS[:5], TEXTS[5:], strict=False)), "is", "the a"]
SETS = [*([label] for label in LABELS), *[["tool", "fruit"]] * 5, [], []]
LONG = "old " * 62 + "cat dog " * 31


@pytest.fixture
def make(backbone):
    return lambda *labels, **options: Classifier(
        *labels, **{"backbone": backbone, "steps": 2} | options
    )


def test_abstaining_can_be_set_after_the_fit_and_is_saved(make, tmp_path):
    model = make().fit(TEXTS, [len(label) for label in LABELS])
    labels, sure = model.predict(NEW), model.predict_proba(NEW).max(1)
    model.set_params(abstain_below=np.median(sure)).save(tmp_path)
    expected = [n if c >= np.median(sure) else None for n, c in zip(labels, sure, strict=True)]
    assert expected.count(None) == 6
    assert load(tmp_path).predict(NEW).tolist() == model.predict(NEW).tolist() == expected
    assert model.score(NEW, labels) == 0.5


def test_other_gets_no_pull_from_its_name(make):
    first, second = (
        make({"fruit": "", "tool": "", name: "cat dog"}, other=name).fit()
        for name in ("a", "animal")
    )
    assert_array_equal(first.predict_proba(NEW), second.predict_proba(NEW))
    assert np.ptp(np.log(first.predict_proba(NEW)[:, 1] / first.predict_proba(NEW)[:, 0])) > 0


def test_several_labels_a_text(make):
    model = make(multi_label=True, steps=30).fit(PAIRED, SETS, estimate=True)
    assert model.classes_.tolist() == ["animal", "fruit", "tool"]
    truth = [[label in own for label in model.classes_] for own in SETS]
    assert roc_auc_score(truth, model.predict_proba(PAIRED)) > 0.9
    assert model.score(PAIRED, model.predict(PAIRED)) == 1 > model.score(PAIRED, [[]] * len(PAIRED))
    assert model.estimate_.rows == len(PAIRED)
    assert model.set_params(threshold=0).predict(["cat"]) == [["animal", "fruit", "tool"]]
    assert model.set_params(threshold=1).predict(["cat"]) == [[]]


def test_a_multi_label_task_too_large_for_one_step_still_learns(make, monkeypatch):
    monkeypatch.setattr(refinement, "_ACTIVATIONS", 24 * 3 * 40)
    texts, sets = [*PAIRED, "red cat"], [*SETS, ["animal", "7"]]
    model = make(multi_label=True, steps=10).fit(texts, sets, estimate=True)
    unrefined = make(multi_label=True, steps=0).fit(texts, sets)
    truth = [[label in labels for label in model.classes_] for labels in sets]
    assert roc_auc_score(truth, model.predict_proba(texts)) > 0.8
    assert not np.allclose(model.predict_proba(texts), unrefined.predict_proba(texts), atol=1e-4)
    assert model.estimate_.rows == len(PAIRED)  # The lone label's example is never held out.


@pytest.mark.parametrize("options", [{"other": "no"}, {"multi_label": True}], ids=str)
@pytest.mark.parametrize("count", [0, 1, 5])
def test_one_label_fits_its_own_evidence_better_than_an_empty_text(make, options, count):
    model = make([LABELS[0]], **options).fit(TEXTS[:count], LABELS[:count])
    column = model.classes_.tolist().index(LABELS[0])
    evidence, empty = model.predict_proba([TEXTS[0] if count else LABELS[0], ""])[:, column]
    assert empty < 0.5 < evidence


@pytest.mark.parametrize(
    "options", [{"other": "none", "clean": True}, {"multi_label": True, "threshold": 0.3}], ids=str
)
def test_a_reload_and_a_pickle_answer_alike(make, tmp_path, options):
    model, texts = make(**options).fit(TEXTS, LABELS), [*NEW, "", LONG, "<p>cat</p>\n> saw"]
    model.save(tmp_path)
    for again in (load(tmp_path), pickle.loads(pickle.dumps(model))):
        assert_array_equal(again.predict_proba(texts), model.predict_proba(texts))
        assert clone(again).get_params() == model.get_params()


def test_a_long_text_gets_the_mean_of_its_windows_logits(make, caplog, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_TOKENS", 1984)
    model = make().fit(TEXTS, LABELS)
    whole, *halves = np.log(model.predict_proba([LONG, "old " * 62, "cat dog " * 31]))
    assert np.ptp(whole - np.mean(halves, axis=0)) < 1e-4 < np.ptp(whole - halves[0])
    assert not caplog.text
    model.predict(["old " * 2000])
    assert "first 1986 tokens" in caplog.text


def test_the_end_of_a_long_example_counts_unless_max_length_is_given(make):
    texts = ["old " * 62 + "cat " * 62, "old " * 62 + "saw " * 62]
    windows, cut = (make(max_length=n).fit(texts, [0, 1]).predict_proba(texts) for n in (None, 64))
    assert windows[0, 0] > 0.6
    assert_allclose(cut, 0.5, atol=0.01)


def test_cleaning_hides_the_noise_unless_it_is_turned_off(make):
    def noisy(texts):
        return [f"<p>{text}</p><blockquote>my cat saw a pear</blockquote>" for text in texts]

    expected = make().fit(TEXTS, LABELS).predict_proba(NEW)
    model = make().fit(noisy(TEXTS), LABELS)
    assert_array_equal(model.predict_proba(noisy(NEW)), expected)
    plain = make(clean=False).fit(TEXTS, LABELS)
    assert_array_equal(plain.predict_proba(NEW), expected)
    assert abs(plain.predict_proba(noisy(NEW)) - expected).max() > 0.01


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"abstain_below": 80}, LABELS, "from 0 to 1"),
        ({"abstain_below": float("nan")}, LABELS, "from 0 to 1"),
        ({"threshold": 0.3}, LABELS, "is for multi-label"),
        ({"multi_label": True, "abstain_below": 0.5}, LABELS, "cannot abstain"),
        ({"multi_label": True, "other": "none"}, LABELS, "Leave other out"),
        ({"multi_label": True}, [[0, 1, 0]] * 15, "row of a matrix"),
        ({"multi_label": True}, [["a"], [1]] * 7 + [[]], "mixed types"),
        ({"multi_label": True}, [None] * 15, "labels of text 0"),
        ({}, [["a", "b"]] * 15, "set multi_label=True"),
        ({"other": 0}, LABELS, "the type of the label 'fruit'"),
        ({"other": "a"}, ["a"] * 15, "nothing to fit"),
        ({}, ["a"] * 15, "yes/no task.*other='not a'"),
        ({"clean": "yes"}, LABELS, "True or False"),
    ],
)
def test_mistakes(make, options, labels, message):
    with pytest.raises(TaskfitError, match=message):
        make(**options).fit(TEXTS, labels)
