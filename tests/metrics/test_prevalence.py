import count_coverage
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from taskfit.metrics.prevalence import estimate_shares
from taskfit.workflows.count import count_labels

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


@pytest.mark.parametrize("sample", [10, 20, 50, 200])
def test_without_a_model_the_interval_holds_any_share_and_is_about_wilsons(sample):
    """The coverage is exact: it is summed over every count that the sample could have."""
    found = np.arange(sample + 1)
    truth = (np.arange(sample)[:, None] < found).astype(float)
    nothing = np.zeros_like(truth)
    shares = estimate_shares(truth, nothing, predicted_mean=nothing[0], rows=10**9, exclusive=False)
    assert shares.estimate == pytest.approx(found / sample)
    true = np.linspace(0.001, 0.999, 999)[:, None]
    holds = (shares.low <= true) & (true <= shares.high)
    assert (binom.pmf(found, sample, true) * holds).sum(1).min() > 0.93
    low, high = binomtest(sample // 2, sample).proportion_ci(method="wilson")
    assert (shares.high - shares.low).max() < 1.15 * (high - low)


def test_a_label_that_the_model_never_gives_gets_no_credit_from_the_others():
    truth, predicted = simulate(1)
    predicted = np.eye(3)[predicted.argmax(1).clip(max=1)]
    with_model = estimate(truth, predicted, np.arange(SAMPLE))
    without = estimate(truth, np.zeros_like(truth), np.arange(SAMPLE))
    assert (with_model.low[2], with_model.high[2]) == (without.low[2], without.high[2])
    assert with_model.high[0] - with_model.low[0] < without.high[0] - without.low[0]


@pytest.mark.parametrize("case", count_coverage.CASES)
def test_each_labels_interval_holds_with_rare_labels_skips_and_a_partly_labelled_file(case):
    held, _ = count_coverage.simulate(count_coverage.CASES[case], checks=20, draws=200)
    assert held.min() >= 0.93


@given(st.data())
def test_no_count_or_bound_is_impossible(data):
    label = st.sampled_from("abc").map(list)
    row = st.tuples(label | st.just([]), label, st.sampled_from(["open", "file", "check", "skip"]))
    rows = data.draw(st.lists(row, min_size=1, max_size=12)) * data.draw(st.integers(1, 9))
    labelled = {n: truth for n, (_, truth, kind) in enumerate(rows) if kind == "file"}
    checked = {n: truth for n, (_, truth, kind) in enumerate(rows) if kind == "check"}
    skipped = {n: None for n, (*_, kind) in enumerate(rows) if kind == "skip"}
    guesses = [guess for guess, *_ in rows]
    total = count_labels("abc", guesses, labelled=labelled, checked=checked | skipped).total
    answers = [*labelled.values(), *checked.values()]
    for entry in total.labels:
        least = answers.count([entry.label])
        low, high = (round(end * len(rows)) for end in entry.interval or [entry.share] * 2)
        assert least <= low <= entry.count <= high <= least + len(rows) - len(answers)
    if all(guesses):
        assert sum(entry.count for entry in total.labels) == len(rows)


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
