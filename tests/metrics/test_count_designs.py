import count_designs
import numpy as np
import pytest
from scipy.stats import beta, binom, hypergeom

from taskfit.errors import TaskfitError
from taskfit.metrics.screening import bound_remaining, find_recall_cutoff
from taskfit.workflows.count import count_labels

HARD = count_designs.SURVEYS["The model fails on just those"]


def shares(counts, key="share"):
    return {entry.label: getattr(entry, key) for entry in counts.labels}


def test_weighted_intervals_hold_where_the_model_fails_on_the_heavy_rows():
    held, width = count_designs.simulate_shares(HARD, checks=100, draws=150)
    assert held.min() >= 0.93
    assert width < 0.3


def test_changes_hold_and_chance_is_seldom_marked_even_when_every_row_is_checked():
    survey, everything = count_designs.Survey(heavy=6), count_designs.ROWS
    held, marked = count_designs.simulate_changes(survey, everything, 60, count_designs.SHARES)
    assert held.mean() >= 0.93
    assert marked.any(1).mean() <= 0.05
    _, marked = count_designs.simulate_changes(count_designs.Survey(), 300, 10)
    assert marked.mean(0).tolist() == [0, 1, 0, pytest.approx(1, abs=0.2)]


def test_weights_enter_the_correction():
    """Of the checked weight in what the model calls a, 3/8 is b. It calls 3/5 of the weight a."""
    predicted = [["a"]] * 20 + [["b"]] * 20
    weights = [3, 1, 1, 1] * 5 + [1] * 20
    checked = {0: ["b"], **{p: ["a"] for p in (1, 2, 3, 5, 6)}, **{p: ["b"] for p in range(20, 25)}}
    total = count_labels("ab", predicted, checked=checked, weights=weights).total
    assert shares(total) == pytest.approx({"a": 0.6 * 5 / 8, "b": 0.4 + 0.6 * 3 / 8})
    tiny = count_labels("ab", predicted, checked=checked, weights=[w / 1e200 for w in weights])
    assert shares(tiny.total, "interval")["a"] == pytest.approx(shares(total, "interval")["a"])


def test_a_row_of_weight_zero_is_left_out_and_labelled_rows_are_weighted_exactly():
    labelled = {0: ["a"], 1: ["b"], 2: ["b"]}
    counts = count_labels("ab", [[]] * 4, labelled=labelled, weights=[6, 1, 1, 0], groups="xxyz")
    assert shares(counts.total, "interval") == {
        "a": pytest.approx((0.75, 0.75)),
        "b": pytest.approx((0.25, 0.25)),
    }
    assert [group.name for group in counts.groups] == ["x", "y"]
    assert counts.effective_rows == pytest.approx(64 / 38)


def compare(labels, before, after):
    rows = [["a"] * (n < having) for having in (before, after) for n in range(200)]
    waves = ["1"] * 200 + ["2"] * 200
    counts = count_labels(
        labels, rows, labelled=dict(enumerate(rows)), waves=waves, multi_label=True
    )
    return counts.changes[0]


def test_beyond_chance_allows_for_the_number_of_labels():
    alone, among_many = compare("a", 60, 84), compare("abcdefghij", 60, 84)
    assert alone.change == pytest.approx(0.12)
    assert alone.interval == among_many.interval
    assert alone.interval == pytest.approx((0.026, 0.211), abs=0.006)  # Newcombe's method 10.
    assert (alone.beyond_chance, among_many.beyond_chance) == (True, False)


def test_a_wave_without_checks_is_refused():
    with pytest.raises(TaskfitError, match="wave '2' has no checked rows"):
        count_labels(
            "a",
            [["a"]] * 40,
            checked={0: ["a"]} | dict.fromkeys(range(12), ()),
            waves="1" * 20 + "2" * 20,
        )


def test_feelings_are_weighted_shares_of_a_themes_mentions():
    feelings = [{"a": "negative", "b": "positive"}, {"a": "positive"}, {}]
    rows = [list(row) for row in feelings]
    counts = count_labels("abc", rows, feelings=feelings, weights=[3, 1, 1], multi_label=True)
    assert shares(counts.total, "sentiment") == {
        "a": pytest.approx({"negative": 0.75, "positive": 0.25}),
        "b": {"negative": 0, "positive": 1},
        "c": None,
    }


@pytest.mark.parametrize("positives", [59, 92, 93, 300])
def test_the_cutoff_is_the_highest_that_assures_the_recall(positives):
    scores = np.linspace(0.1, 0.9, positives)
    found = find_recall_cutoff("yes", [*scores, 0.01], [True] * positives + [False], 0.95)
    missed = int((scores < found.cutoff).sum())
    assert binom.cdf(missed, positives, 0.05) <= 0.05 < binom.cdf(missed + 1, positives, 0.05)
    assert found.interval[0] == pytest.approx(beta.ppf(0.05, positives - missed, missed + 1))
    assert found.to_read == (positives - missed) / (positives + 1)


@pytest.mark.parametrize("positives", [0, 58])
def test_too_few_positives_assure_no_cutoff(positives):
    found = find_recall_cutoff("yes", [0.9] * positives + [0.1], [True] * positives + [False], 0.95)
    assert (found.cutoff, found.to_read, found.rows_needed) == (0, 1, 59)
    assert "read every row" in found.describe(0.95)


def test_cutoffs_reach_the_recall_where_the_samples_own_quantile_does_not():
    reached, to_read, plain = count_designs.simulate_cutoff(1500, draws=200)
    assert reached >= 0.95 > 0.7 > plain
    assert to_read < 0.5


def test_the_bound_on_what_remains_holds_for_any_number_of_positives():
    found = np.arange(21)
    bounds = np.array([bound_remaining(100, 20, n) for n in found])
    for positives in range(101):
        assert hypergeom.pmf(found, 100, positives, 20)[positives - found <= bounds].sum() >= 0.95
    assert (bounds[0], bounds[-1]) == (12, 80)
