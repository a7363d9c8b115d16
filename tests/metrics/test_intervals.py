import pytest

from taskfit.metrics.intervals import bootstrap, wilson


def test_wilsons_interval():
    assert wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_the_bootstrap_agrees_with_the_normal_interval():
    assert bootstrap([0, 1] * 200) == pytest.approx((0.451, 0.549), abs=0.004)


def test_the_bootstrap_heeds_weights():
    low, high = bootstrap([0, 1] * 200, [1, 9] * 200)
    assert 0.85 < low < 0.9 < high
