import numpy as np
import pytest

from taskfit.metrics.extraction import score_fields
from taskfit.metrics.intervals import bootstrap, wilson, wilson_by_rows


def test_wilsons_interval():
    assert wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)


def test_the_bootstrap_agrees_with_the_normal_interval():
    assert bootstrap([0, 1] * 200) == pytest.approx((0.451, 0.549), abs=0.004)


def test_the_bootstrap_heeds_weights():
    low, high = bootstrap([0, 1] * 200, [1, 9] * 200)
    assert 0.85 < low < 0.9 < high


def test_with_one_cell_in_each_row_the_interval_is_wilsons():
    assert wilson_by_rows([[True]] * 8 + [[False]] * 2) == pytest.approx(wilson(8, 10))


@pytest.mark.parametrize("together", [0, 0.5, 1])
def test_an_extractors_interval_holds_where_a_rows_fields_fail_together(together):
    rng = np.random.default_rng(0)
    fields = list("abcdef")
    held = []
    for _ in range(300):
        chances = np.where(rng.random((25, 1)) < together, rng.random((25, 1)), rng.random((25, 6)))
        found = [dict(zip(fields, row, strict=True)) for row in np.where(chances < 0.8, "x", "y")]
        overall, _ = score_fields(fields, [dict.fromkeys(fields, "x")] * 25, found)
        held.append(overall.interval[0] <= 0.8 <= overall.interval[1])
    assert np.mean(held) >= 0.93
