"""What unlabelled rows gain, and how well `count` corrects the same tasks' mistakes.

python benchmarks/product/survey.py SUITE [--shots 0 1 5] [--draws 3] [--generator NAME]

A task's test texts are its unlabelled rows. Those change only the head, so each fit's vectors are
computed once, and every variant of the head is scored on them.
"""

import argparse
import logging
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import cast

import numpy as np
from scipy.stats import binomtest
from suite_tasks import SuiteTask, find_tasks

from taskfit import Classifier, limits
from taskfit.metrics.confidence import Confidences
from taskfit.metrics.prevalence import estimate_shares
from taskfit.model.heads.pooled.head import PooledHead
from taskfit.model.heads.pooled.neighbours import Floats
from taskfit.model.heads.pooled.unlabelled import adapt_task, embed_in_parts

CHECKED_ROWS = 50
CHECKED_DRAWS = 200
MAJORITY_TO_REST = 9
WILSON = [
    binomtest(count, CHECKED_ROWS).proportion_ci(method="wilson")
    for count in range(CHECKED_ROWS + 1)
]
WILSON_WIDTHS = np.array([high - low for low, high in WILSON])


@dataclass(frozen=True)
class Rows:
    """Test rows' vectors, the numbers of their true classes, and the examples' vectors."""

    vectors: Floats
    truth: np.ndarray
    examples: Floats

    def subset(self, positions: np.ndarray) -> "Rows":
        return Rows(self.vectors[positions], self.truth[positions], self.examples)

    def probabilities(self, task: PooledHead) -> Floats:
        logits = task.window_logits(self.vectors)
        return task.output.decision_rule.probabilities(logits)

    def score(self, task: PooledHead) -> tuple[float, float]:
        """Return the accuracy in percent, and the calibration error."""
        probabilities = self.probabilities(task)
        right = probabilities.argmax(1) == self.truth
        return 100 * right.mean(), Confidences(probabilities.max(1), right).calibration_error()

    def teach(self, task: PooledHead) -> PooledHead:
        return adapt_task(task, self.vectors, anchors=self.examples[: len(self.vectors) // 2])


def measure_skewed_gains(task: PooledHead, rows: Rows) -> list[float]:
    """Return the gain with nine rows in ten of one class, for each class that has enough."""
    rng = np.random.default_rng(0)
    gains = []
    for number in np.unique(rows.truth):
        majority = np.flatnonzero(rows.truth == number)
        rest = rng.permutation(np.flatnonzero(rows.truth != number))
        chosen = np.concatenate([majority, rest[: len(majority) // MAJORITY_TO_REST]])
        if len(chosen) >= limits.FEWEST_UNLABELLED_ROWS:
            skewed = rows.subset(chosen)
            gains.append(skewed.score(skewed.teach(task))[0] - skewed.score(task)[0])
    return gains


def measure_counts(task: PooledHead, rows: Rows) -> dict[str, float]:
    """Return how often the intervals hold, their width, and the error of a share in points.

    The width is against Wilson's interval of the checked rows alone. Both are narrowed for the
    part of the rows that was checked.
    """
    probabilities = rows.probabilities(task)
    size, classes = probabilities.shape
    truth = np.eye(classes)[rows.truth]
    guesses = np.eye(classes)[probabilities.argmax(1)]
    true_shares = truth.mean(0)
    rng = np.random.default_rng(0)
    held, widths, plain_widths, errors = [], [], [], []
    for _ in range(CHECKED_DRAWS):
        checked = rng.choice(size, CHECKED_ROWS, replace=False)
        shares = estimate_shares(
            truth[checked],
            guesses[checked],
            predicted_mean=guesses.mean(0),
            rows=size,
            exclusive=True,
        )
        held.append((shares.low <= true_shares) & (true_shares <= shares.high))
        widths.append(shares.high - shares.low)
        plain_widths.append(WILSON_WIDTHS[truth[checked].sum(0).astype(int)])
        errors.append(np.abs(shares.estimate - true_shares))
    unchecked_part = np.sqrt((size - CHECKED_ROWS) / (size - 1))
    return {
        "intervals that hold, %": 100 * float(np.mean(held)),
        "width": float(np.mean(widths) / np.mean(plain_widths) / unchecked_part),
        "error of the tally": 100 * float(np.abs(guesses.mean(0) - true_shares).mean()),
        "error, corrected": 100 * float(np.mean(errors)),
    }


def measure(task: SuiteTask, shots: int, draw: int, generator: str | None) -> dict[str, float]:
    """Fit once, and return each figure by its name."""
    examples, labels = task.examples(shots, draw)
    texts, truth = task.test()
    classifier = Classifier(task.labels, generator=generator).fit(examples, labels)
    plain = cast(PooledHead, classifier.task_.head)
    started = time.process_time()
    vectors = embed_in_parts(plain, texts)
    predicted = time.process_time()
    numbers = np.array([plain.output.labels.index(label) for label in truth])
    rows = Rows(vectors, numbers, embed_in_parts(plain, examples) if examples else vectors[:0])
    taught = rows.teach(plain)
    learned = time.process_time()

    (before, error_before), (after, error_after) = rows.score(plain), rows.score(taught)
    figures = {
        "accuracy": before,
        "with unlabelled": after,
        "gain": after - before,
        "calibration": error_before,
        "calibration with": error_after,
        "time over predicting": (learned - started) / (predicted - started),
    }
    skewed_gains = measure_skewed_gains(plain, rows)
    if skewed_gains:
        figures["gain at 90%"] = fmean(skewed_gains)
        figures["least gain at 90%"] = min(skewed_gains)
    if draw == 0:
        figures |= measure_counts(taught, rows)
    return figures


def show(results: dict[str, list[dict[str, float]]], shots: int) -> None:
    """Print each task's mean over the draws, and the mean over the tasks."""
    names = list(dict.fromkeys(name for fits in results.values() for name in fits[0]))
    print(f"\n{shots} shots\n\n| task | {' | '.join(names)} |\n{'| --- ' * (len(names) + 1)}|")
    means = defaultdict(list)
    for task, fits in results.items():
        cells = []
        for name in names:
            values = [fit[name] for fit in fits if name in fit]
            cells.append(f"{fmean(values):.3g}" if values else "")
            if values:
                means[name].append(fmean(values))
        print(f"| {task} | {' | '.join(cells)} |")
    print(f"| mean | {' | '.join(f'{fmean(means[name]):.3g}' for name in names)} |")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--shots", nargs="+", type=int, default=[0, 1, 5])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--generator")
    options = parser.parse_args(arguments)
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    results: dict[int, dict[str, list[dict[str, float]]]] = defaultdict(lambda: defaultdict(list))
    for draw, shots, task in product(
        range(options.draws), options.shots, find_tasks(options.suite)
    ):
        if shots or draw == 0:
            figures = measure(task, shots, draw, options.generator)
            print(task.name, shots, draw, figures, file=sys.stderr, flush=True)
            results[shots][task.name].append(figures)
    for shots in options.shots:
        show(results[shots], shots)


if __name__ == "__main__":
    main()
