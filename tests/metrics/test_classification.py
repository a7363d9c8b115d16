import pytest

from taskfit.metrics.classification import Confusion, LabelScore, score


def test_scores_worked_by_hand():
    scores = score(["a", "a", "a", "b", "c"], ["a", "b", "b", "b", "a"])
    assert scores.accuracy == 0.4
    assert scores.macro_f1 == pytest.approx((0.4 + 0.5 + 0) / 3)
    assert scores.labels[0] == LabelScore("a", 0.5, pytest.approx(1 / 3), pytest.approx(0.4), 3)
    assert scores.confusions == [Confusion("a", "b", 2), Confusion("c", "a", 1)]


def test_wilsons_interval():
    assert score([1] * 10, [1] * 8 + [0] * 2).interval == pytest.approx((0.4902, 0.9433), abs=1e-4)
