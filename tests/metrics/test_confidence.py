import pytest

from taskfit.metrics.confidence import Confidences

SURE = [0.95] * 20 + [0.65] * 10 + [0.35] * 10
RIGHT = [True] * 19 + [False] + [True, False] * 5 + [False] * 10


def test_the_calibration_error_weighs_each_bin_by_its_rows():
    found = Confidences(SURE, RIGHT)
    assert [(b.low, b.rows) for b in found.bins()] == [(0.3, 10), (0.6, 10), (0.9, 20)]
    assert found.calibration_error() == pytest.approx((0.15 * 10 + 0.35 * 10) / 40)
    assert Confidences([1.0], [True]).bins()[0].low == 0.9


@pytest.mark.parametrize(("wanted", "coverage"), [(0.6, 1), (0.8, 0.75), (0.95, 0.5), (0.96, None)])
def test_the_cutoff_is_the_lowest_that_reaches_the_accuracy(wanted, coverage):
    found = Confidences(SURE, RIGHT).find_cutoff(wanted)
    assert (found and found.coverage) == coverage


def test_a_few_lucky_rows_give_no_cutoff():
    assert Confidences([0.9] * 3 + [0.5] * 20, [True] * 3 + [False] * 20).find_cutoff(0.9) is None


def test_a_printed_cutoff_keeps_its_own_row():
    curve = Confidences([0.123456, 0.654321, 0.999999], [False, True, True]).curve(3)
    assert [c.cutoff for c in curve] == [0.1234, 0.6543, 0.9999]
    assert [c.coverage for c in curve] == pytest.approx([1, 2 / 3, 1 / 3])
