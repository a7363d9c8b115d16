import numpy as np
import pytest
from scipy.stats import binomtest

from taskfit.metrics.prevalence import estimate_shares

ROWS = 2000
SAMPLE = 50


def simulate(accuracy, shares=(0.55, 0.3, 0.15)):
    """Return one-hot truths and predictions. The model's mistakes all go to the last label."""
    rng = np.random.default_rng(0)
    truth = rng.choice(len(shares), ROWS, p=shares)
    predicted = np.where(rng.random(ROWS) < accuracy, truth, len(shares) - 1)
    return np.eye(len(shares))[truth], np.eye(len(shares))[predicted]


def estimate(truth, predicted, sample):
    return estimate_shares(
        truth[sample],
        predicted[sample],
        predicted_mean=predicted.mean(0),
        rows=len(truth),
        exclusive=True,
    )


@pytest.mark.parametrize(("accuracy", "widest"), [(0.9, 0.7), (0.6, 0.95), (0, 1.05)])
def test_intervals_hold_the_truth_and_narrow_with_a_better_model(accuracy, widest):
    truth, predicted = simulate(accuracy)
    rng = np.random.default_rng(1)
    estimates, held, widths = [], [], []
    for _ in range(300):
        shares = estimate(truth, predicted, rng.choice(ROWS, SAMPLE, replace=False))
        estimates.append(shares.estimate)
        held.append((shares.low <= truth.mean(0)) & (truth.mean(0) <= shares.high))
        widths.append(shares.high - shares.low)
    plain_widths = []
    for share in truth.mean(0):
        low, high = binomtest(round(share * SAMPLE), SAMPLE).proportion_ci(method="wilson")
        plain_widths.append(high - low)
    assert np.mean(held) > 0.93
    assert np.mean(widths) < widest * np.mean(plain_widths)
    assert np.mean(estimates, axis=0) == pytest.approx(truth.mean(0), abs=0.015)


def test_a_model_that_knows_nothing_leaves_the_samples_own_wilson_interval():
    truth = np.eye(2)[[0] * 15 + [1] * 35]
    flat = np.full((SAMPLE, 2), 0.5)
    shares = estimate_shares(truth, flat, predicted_mean=flat[0], rows=10**9, exclusive=True)
    expected = binomtest(15, SAMPLE).proportion_ci(method="wilson")
    assert shares.estimate == pytest.approx([0.3, 0.7])
    assert (shares.low[0], shares.high[0]) == pytest.approx(tuple(expected), abs=1e-6)


def test_a_label_that_the_sample_lacks_still_gets_an_interval():
    truth, predicted = simulate(1, shares=(0.7, 0.29, 0.01))
    shares = estimate(truth, predicted, np.flatnonzero(truth[:, 2] == 0)[:SAMPLE])
    assert shares.low[2] == 0
    assert shares.high[2] > truth[:, 2].mean()
    assert shares.estimate.sum() == pytest.approx(1)


def test_checking_every_row_gives_the_exact_shares():
    truth, predicted = simulate(0.5)
    shares = estimate(truth, predicted, np.arange(ROWS))
    assert shares.low.tolist() == shares.high.tolist() == truth.mean(0).tolist()
