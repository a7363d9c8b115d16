"""How often the 95% intervals of `count` and the page hold each label's true count.

python benchmarks/product/count_coverage.py [--draws 2000] [--checks 10 20 50 200]

The rows and the model's answers are made up. A cell of the table is that of the worst label.
"""

import argparse
from dataclasses import dataclass

import numpy as np

from taskfit.workflows.count import count_labels

ROWS = 1000


@dataclass(frozen=True)
class Case:
    """A file, a model and a person.

    Attributes:
        shares: Each label's true share.
        recall: For each label, the share of its rows that the model gets right.
        mistaken_for: The label that its mistakes get. None: any, at random.
        skipped: The share of the model's mistakes that the person skips too.
        labelled: The share of the rows that the file labels: first those that the model gets right.
    """

    shares: tuple[float, ...]
    recall: tuple[float, ...]
    mistaken_for: int | None = None
    skipped: float = 0
    labelled: float = 0


SIX = (0.1, 0.1, 0.2, 0.2, 0.2, 0.2)
RARE = (0.01, 0.03, 0.16, 0.2, 0.3, 0.3)
CASES = {
    "A good model": Case(SIX, (0.9,) * 6),
    "A model that guesses": Case((0.3, 0.7), (0, 0)),
    "It misses a tenth of one label": Case((0.5, 0.5), (0.9, 1), mistaken_for=1),
    "It never gives a 10% label": Case(SIX, (0, 1, 1, 1, 1, 1), mistaken_for=1),
    "It never gives a 30% label": Case((0.3, 0.7), (0, 1), mistaken_for=1),
    "It never gives labels of 1% and 3%": Case(RARE, (0, 0, 1, 1, 1, 1), mistaken_for=2),
    "It gives a 2% label ten times too often": Case((0.02, 0.98), (1, 0.8), mistaken_for=0),
    "Rare labels, and half the mistakes skipped": Case(RARE, (0.7,) * 6, skipped=0.5),
    "Every mistake skipped": Case((0.5, 0.5), (0.6, 1), mistaken_for=1, skipped=1),
    "The file labels the easiest 70%": Case(RARE, (0.75,) * 6, mistaken_for=5, labelled=0.7),
}


def simulate(case: Case, checks: int, draws: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return for each label how often its interval held, and the interval's mean width."""
    rng = np.random.default_rng(seed)
    labels = list(range(len(case.shares)))
    truth = rng.choice(labels, ROWS, p=case.shares)
    mistakes = rng.choice(labels, ROWS) if case.mistaken_for is None else case.mistaken_for
    guesses = np.where(rng.random(ROWS) < np.array(case.recall)[truth], truth, mistakes)
    is_skipped = (guesses != truth) & (rng.random(ROWS) < case.skipped)
    easiest_first = np.argsort(guesses != truth, kind="stable")
    known, others = np.split(easiest_first, [round(case.labelled * ROWS)])
    answers = truth[:, None].tolist()
    labelled = {row: answers[row] for row in known.tolist()}
    predicted = guesses[:, None].tolist()
    ends = np.empty((2, draws, len(labels)))
    for draw in range(draws):
        drawn = rng.choice(others, checks, replace=False).tolist()
        checked = {row: None if is_skipped[row] else answers[row] for row in drawn}
        counts = count_labels(labels, predicted, labelled=labelled, checked=checked)
        for entry in counts.total.labels:
            ends[:, draw, entry.label] = entry.interval
    low, high = ends
    shares = np.bincount(truth, minlength=len(labels)) / ROWS
    return ((low <= shares) & (shares <= high)).mean(0), (high - low).mean(0)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--checks", nargs="+", type=int, default=[10, 20, 50, 200])
    options = parser.parse_args(arguments)
    print(f"| % that hold (mean width in points) | {' | '.join(map(str, options.checks))} |")
    print("| --- " * (len(options.checks) + 1) + "|")
    for name, case in CASES.items():
        results = [simulate(case, checks, options.draws) for checks in options.checks]
        cells = [f"{100 * held.min():.1f} ({100 * width.mean():.0f})" for held, width in results]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
