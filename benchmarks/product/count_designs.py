"""How often weighted intervals, those of changes, and screening's promises hold the truth.

python benchmarks/product/count_designs.py [--draws 1000] [--checks 30 100] [--ppi]

The rows and the model's answers are made up. Each draw is a new survey with new checked rows, and
a cell of a table is that of the worst label. `--ppi` needs `pip install ppi-python`.
"""

import argparse
from dataclasses import dataclass

import numpy as np

from taskfit.metrics.screening import bound_remaining, find_recall_cutoff
from taskfit.workflows.count import count_labels

ROWS = 600
LABELS = range(4)
SHARES = np.array([0.05, 0.15, 0.3, 0.5])
SHIFTED = np.array([0.05, 0.3, 0.3, 0.35])
HEAVY_SHARES = SHARES[::-1]
HEAVY_ROWS = 0.1


@dataclass(frozen=True)
class Survey:
    """The respondents, and a model of them.

    Attributes:
        spread: The standard deviation of the weights' logarithm.
        heavy: By how much a tenth of the rows weigh more. Those have other shares, if it is not 1.
        accuracy: On the other rows, and on that tenth. The mistakes are at random.
    """

    spread: float = 0
    heavy: float = 1
    accuracy: tuple[float, float] = (0.85, 0.85)

    def true_shares(self, shares: np.ndarray) -> np.ndarray:
        """Return the weighted shares in the population."""
        if self.heavy == 1:
            return shares
        return np.average([shares, HEAVY_SHARES], 0, [1 - HEAVY_ROWS, HEAVY_ROWS * self.heavy])

    def draw(self, shares: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """Return each row's true label, the model's, and its weight."""
        is_heavy = (rng.random(ROWS) < HEAVY_ROWS) & (self.heavy != 1)
        truth = np.where(is_heavy, *(rng.choice(4, ROWS, p=p) for p in (HEAVY_SHARES, shares)))
        is_right = rng.random(ROWS) < np.array(self.accuracy)[is_heavy.astype(int)]
        guesses = np.where(is_right, truth, (truth + rng.integers(1, 4, ROWS)) % 4)
        weights = rng.lognormal(0, self.spread, ROWS) * np.where(is_heavy, self.heavy, 1)
        return [truth, guesses, weights]


SURVEYS = {
    "Equal weights": Survey(),
    "Usual weights (design effect 1.3)": Survey(spread=0.5),
    "Wild weights (2.7)": Survey(spread=1),
    "A tenth weigh 6 times more, and differ": Survey(heavy=6),
    "The model fails on just those": Survey(heavy=6, accuracy=(0.97, 0.4)),
}


def check_at_random(truth: np.ndarray, checks: int, rng: np.random.Generator) -> dict:
    return {row: [truth[row].item()] for row in rng.choice(ROWS, checks, replace=False).tolist()}


def simulate_shares(survey: Survey, checks: int, draws: int, ppi: bool = False) -> tuple:
    """Return how often each label's interval held the file's weighted share, and the mean width."""
    rng = np.random.default_rng(0)
    held, widths = [], []
    for _ in range(draws):
        truth, guesses, weights = survey.draw(SHARES, rng)
        checked = check_at_random(truth, checks, rng)
        if ppi:
            low, high = ask_ppi(truth, guesses, weights, list(checked))
        else:
            predicted = guesses[:, None].tolist()
            counts = count_labels(LABELS, predicted, checked=checked, weights=weights.tolist())
            entries = sorted(counts.total.labels, key=lambda entry: entry.label)
            low, high = np.array([entry.interval for entry in entries]).T
        true = np.bincount(truth, weights, len(LABELS)) / weights.sum()
        held.append((low <= true + 1e-9) & (true - 1e-9 <= high))
        widths.append(high - low)
    return np.mean(held, 0), np.mean(widths)


def ask_ppi(truth: np.ndarray, guesses: np.ndarray, weights: np.ndarray, drawn: list) -> np.ndarray:
    """Return the ends of PPI++'s intervals, [2, labels]."""
    from ppi_py import ppi_mean_ci

    rest = np.setdiff1d(np.arange(ROWS), drawn)
    ends = []
    for label in LABELS:
        true, given = (truth == label).astype(float), (guesses == label).astype(float)
        options = {"alpha": 0.05, "w": weights[drawn], "w_unlabeled": weights[rest]}
        ends.append(np.ravel(ppi_mean_ci(true[drawn], given[drawn], given[rest], **options)))
    return np.array(ends).T.clip(0, 1)


def simulate_changes(survey: Survey, checks: int, draws: int, after: np.ndarray = SHIFTED) -> tuple:
    """Return how often each change's interval held the population's, and which were marked.

    The first is [labels], and the second [draws, labels]. `checks` is for each wave.
    """
    rng = np.random.default_rng(0)
    true = survey.true_shares(after) - survey.true_shares(SHARES)
    held, marked = [], []
    for _ in range(draws):
        first, second = survey.draw(SHARES, rng), survey.draw(after, rng)
        later = check_at_random(second[0], checks, rng)
        checked = check_at_random(first[0], checks, rng) | {ROWS + p: later[p] for p in later}
        _, guesses, weights = np.concatenate([first, second], axis=1)
        counts = count_labels(
            LABELS,
            guesses.astype(int)[:, None].tolist(),
            checked=checked,
            weights=weights.tolist(),
            waves=["1"] * ROWS + ["2"] * ROWS,
        )
        changes = sorted(counts.changes, key=lambda change: change.label)
        low, high = np.array([change.interval for change in changes]).T
        held.append((low <= true) & (true <= high))
        marked.append([change.beyond_chance for change in changes])
    return np.mean(held, 0), np.array(marked)


def simulate_cutoff(checks: int, draws: int, wanted: float = 0.95) -> tuple[float, float, float]:
    """Return how often the cut-off reached the recall on 20,000 rows, a tenth of them positive.

    Then the mean share that it left to read, and how often the sample's own quantile reached it.
    """
    rng = np.random.default_rng(0)
    has_label = rng.random(20_000) < 0.1
    scores = 1 / (1 + np.exp(2 - rng.normal(2.5 * has_label)))
    results = []
    for _ in range(draws):
        drawn = rng.choice(len(scores), checks, replace=False)
        cutoff = find_recall_cutoff("yes", scores[drawn], has_label[drawn], wanted).cutoff
        plain = np.quantile(scores[drawn][has_label[drawn]], 1 - wanted, method="lower")
        reached = [(scores[has_label] >= value).mean() >= wanted for value in (cutoff, plain)]
        results.append([reached[0], (scores >= cutoff).mean(), reached[1]])
    return tuple(np.mean(results, 0))


def simulate_remaining(positives: int, checks: int, draws: int, unread: int = 5000) -> float:
    """Return how often the bound held the positives that were left."""
    found = np.random.default_rng(0).hypergeometric(positives, unread - positives, checks, draws)
    bounds = {n: bound_remaining(unread, checks, n) for n in set(found.tolist())}
    return np.mean([positives - n <= bounds[n] for n in found.tolist()])


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--checks", nargs="+", type=int, default=[30, 100])
    parser.add_argument("--ppi", action="store_true")
    options = parser.parse_args(arguments)
    draws = options.draws
    print_row("% that hold (width)", "checks", "shares", *["ppi_py"] * options.ppi, "changes")
    for name, survey in SURVEYS.items():
        for checks in options.checks:
            results = [simulate_shares(survey, checks, draws, p) for p in {False, options.ppi}]
            cells = [f"{100 * held.min():.1f} ({100 * width:.0f})" for held, width in results]
            held, _ = simulate_changes(survey, checks, draws)
            print_row(name, checks, *cells, f"{100 * held.min():.1f}")
    usual = Survey(spread=0.5)
    for checks in (100, ROWS):
        held, alarms = simulate_changes(usual, checks, draws, SHARES)
        _, marked = simulate_changes(usual, checks, draws // 4)
        print(
            f"{checks} checks a wave, no change: {held.min():.1%} hold, and "
            f"{alarms.any(1).mean():.1%} mark any. A rise from 15% to 30% is marked "
            f"{marked[:, 1].mean():.0%} of the time."
        )
    for checks in (300, 700, 1500, 3000):
        reached, to_read, plain = simulate_cutoff(checks, draws)
        print(
            f"{checks} scored rows: {reached:.1%} of cut-offs reach 95% recall, reading "
            f"{to_read:.0%}. Of the samples' own quantiles, {plain:.1%} do."
        )
    worst = min(simulate_remaining(positives, 300, draws) for positives in (5, 20, 50, 200))
    print(f"The bound on the remaining positives holds {worst:.1%} of the time, at worst.")


if __name__ == "__main__":
    main()
