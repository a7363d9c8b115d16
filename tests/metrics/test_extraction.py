import pytest

from taskfit.metrics.extraction import score_fields
from taskfit.metrics.intervals import bootstrap


def test_scores_by_field():
    truth = [{"a": "The Hague", "b": "A"}, {"a": None}, {"a": "New York"}, {"a": None}]
    predicted = [{"a": "hague.", "b": "the"}, {"a": None}, {"a": "York"}, {"a": "Leeds"}]
    overall, (a, b) = score_fields(["a", "b", "c"], truth, predicted)
    assert (a.accuracy, a.answerable_accuracy, a.absent_accuracy) == (0.5, 0.5, 0.5)
    assert a.f1 == pytest.approx((1 + 1 + 2 / 3) / 4)
    assert (b.accuracy, b.absent_accuracy) == (0, None)
    assert (overall.rows, overall.accuracy) == (5, 0.4)


def test_the_bootstrap_agrees_with_the_normal_interval_and_heeds_weights():
    assert bootstrap([0, 1] * 200) == pytest.approx((0.451, 0.549), abs=0.004)
    assert bootstrap([0, 1] * 200, [1, 9] * 200)[0] > 0.85
