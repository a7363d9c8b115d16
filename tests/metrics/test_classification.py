import pytest

from taskfit.metrics.classification import (
    Confusion,
    LabelScore,
    score,
    score_micro_f1,
    score_on_scale,
    score_sets,
)

SCALE = ["low", "medium", "high", "urgent"]


def test_scores_worked_by_hand():
    scores = score(["a", "a", "a", "b", "c"], ["a", "b", "b", "b", "a"])
    assert scores.accuracy == 0.4
    assert scores.macro_f1 == pytest.approx((0.4 + 0.5 + 0) / 3)
    assert scores.labels[0] == LabelScore("a", 0.5, pytest.approx(1 / 3), pytest.approx(0.4), 3)
    assert scores.confusions == [Confusion("a", "b", 2), Confusion("c", "a", 1)]


def test_labels_of_mixed_types_keep_them():
    scores = score([1, "other", 2.5], [1, 1, 2.5])
    assert {entry.label: entry.precision for entry in scores.labels} == {1: 0.5, 2.5: 1, "other": 0}


def test_sets_of_labels():
    truth = [["a", "b"], ["a"], []]
    predicted = [["b", "a"], ["b"], []]
    scores = score_sets(truth, predicted)
    assert scores.accuracy == 2 / 3
    assert scores.labels == [
        LabelScore("a", precision=1, recall=0.5, f1=pytest.approx(2 / 3), rows=2),
        LabelScore("b", precision=0.5, recall=1, f1=pytest.approx(2 / 3), rows=1),
    ]
    assert score_micro_f1(truth, predicted) == 2 / 3


def test_a_single_label_is_scored_on_the_rows_that_have_it():
    (entry,) = score_sets([["spam"], [], []], [["spam"], ["spam"], []]).labels
    assert entry == LabelScore("spam", precision=0.5, recall=1, f1=pytest.approx(2 / 3), rows=1)


def test_no_label_anywhere_is_perfect():
    assert score_sets([[]], [[]]).macro_f1 == 1


def test_distances_on_a_scale_count_the_steps_that_no_row_has():
    truth = ["low", "low", "medium", "urgent", "unknown"]
    predicted = ["low", "medium", "urgent", "urgent", "low"]
    scores = score_on_scale(truth, predicted, SCALE)
    assert scores.rows == 4
    assert scores.mean_absolute_error == (0 + 1 + 2 + 0) / 4
    # The mean squared distance is 5 / 4. Over all 16 pairs of a truth and a prediction, 60 / 16.
    assert scores.weighted_kappa == pytest.approx(1 - (5 / 4) / (60 / 16))


def test_a_scale_without_variety_or_without_rows():
    assert score_on_scale(["low"], ["low"], SCALE).weighted_kappa is None
    assert score_on_scale(["unknown"], ["low"], SCALE) is None
