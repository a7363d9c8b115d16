"""Accuracy and calibration on a classification suite, beside the controls.

python benchmarks/product/suite.py SUITE [--methods ...] [--shots 0 1 5] [--draws 3] [--jobs 2]
"""

import argparse
import logging
import sys
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from suite_tasks import SuiteTask, find_tasks
from workers import run_all

from taskfit import Classifier
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.metrics.confidence import Confidences

OPTIONS: dict[str, dict[str, Any]] = {
    "taskfit": {},
    "shared": {"control": "shared"},
    "frozen": {"control": "frozen"},
    "logistic": {},
    "names-hidden": {},
    "nonsense": {},
    "unrefined": {"steps": 0},
    "shared-unrefined": {"control": "shared", "steps": 0},
    "int8": {"runtime": "onnx-int8"},
    "no-generator": {},
}
NONSENSE = ("blorp", "zindle", "quaff", "mimsy", "torgle", "vash", "plinth", "drogo", "snerk")


@dataclass(frozen=True)
class Result:
    task: str
    method: str
    shots: int
    draw: int
    accuracy: float
    calibration_error: float


def aliases(method: str, labels: list[str]) -> dict[str, str]:
    """Return what the method is told that each label is called."""
    if method == "names-hidden":
        return {label: str(number) for number, label in enumerate(labels)}
    if method == "nonsense":
        words = [f"{first} {second}" for first in NONSENSE for second in NONSENSE]
        picks = np.random.default_rng(0).permutation(len(words))
        return {label: words[pick] for label, pick in zip(labels, picks, strict=False)}
    return {label: label for label in labels}


def choose_options(method: str, generator: str | None) -> dict[str, Any]:
    if method == "no-generator":
        encoder = ExampleGenerator.open(generator).encoder
        return {"backbone": encoder.identity.name}
    return {"generator": generator, **OPTIONS[method]}


@cache
def frozen_vectors(generator: str | None, texts: tuple[str, ...]) -> np.ndarray:
    encoder = ExampleGenerator.open(generator).encoder
    return encoder.embed(encoder.tokenize(texts, encoder.max_length(None))).cpu().numpy()


def run(task: SuiteTask, method: str, shots: int, draw: int, generator: str | None) -> Result:
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    (texts, labels), (test, truth) = task.examples(shots, draw), task.test()
    alias = aliases(method, task.labels)
    if method != "logistic":
        model = Classifier(list(alias.values()), **choose_options(method, generator))
        model.fit(texts, [alias[label] for label in labels])
        classes, scores = model.classes_, model.predict_proba(test)
    elif shots:
        model = LogisticRegression(C=100, max_iter=1000)
        model.fit(frozen_vectors(generator, tuple(texts)), labels)
        classes, scores = (
            model.classes_,
            model.predict_proba(frozen_vectors(generator, tuple(test))),
        )
    else:  # With no examples, the frozen baseline is the most similar name.
        names = frozen_vectors(generator, tuple(task.labels))
        classes, scores = np.array(task.labels), frozen_vectors(generator, tuple(test)) @ names.T
    right = classes[scores.argmax(1)] == [alias[label] for label in truth]
    error = Confidences(scores.max(1), right).calibration_error()
    result = Result(task.name, method, shots, draw, 100 * float(right.mean()), error)
    print(result, file=sys.stderr, flush=True)
    return result


def format_cell(fits: list[Result], *, with_spread: bool) -> str:
    """Return the mean accuracy, its deviation over the draws, and the calibration error."""
    by_draw = defaultdict(list)
    for fit in fits:
        by_draw[fit.draw].append(fit.accuracy)
    means = list(map(fmean, by_draw.values()))
    spread = f" ± {stdev(means):.1f}" if with_spread and len(means) > 1 else ""
    return f"{fmean(means):.1f}{spread} ({fmean(fit.calibration_error for fit in fits):.3f})"


def show(results: list[Result], shots: int) -> None:
    results = [result for result in results if result.shots == shots]
    methods = list(dict.fromkeys(result.method for result in results))
    print(f"\n{shots} shots: accuracy in % (expected calibration error)\n")
    print("| task | " + " | ".join(methods) + " |\n" + "| --- " * (len(methods) + 1) + "|")
    for task in [*dict.fromkeys(result.task for result in results), "mean"]:
        cells = []
        for method in methods:
            fits = [r for r in results if r.method == method and task in (r.task, "mean")]
            cells.append(format_cell(fits, with_spread=task == "mean"))
        print(f"| {task} | " + " | ".join(cells) + " |")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--methods", nargs="+", choices=OPTIONS, default=list(OPTIONS)[:4])
    parser.add_argument("--shots", nargs="+", type=int, default=[0, 1, 5])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--generator")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args(arguments)
    jobs = []
    for task, method, shots in product(find_tasks(options.suite), options.methods, options.shots):
        if shots:
            jobs += [
                (task, method, shots, draw, options.generator) for draw in range(options.draws)
            ]
        elif method != "names-hidden":
            jobs.append((task, method, 0, 0, options.generator))
    results = run_all(run, jobs, options.jobs)
    for shots in options.shots:
        show(results, shots)
    print("\n± is the standard deviation of the suite's mean over the draws.")


if __name__ == "__main__":
    main()
