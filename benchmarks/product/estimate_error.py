"""How far the accuracy estimate that `taskfit fit` prints is from the accuracy on test rows.

python benchmarks/product/estimate_error.py SUITE [--draws 3] [--jobs 2]
"""

import argparse
from pathlib import Path
from statistics import fmean

from suite_tasks import SuiteTask, find_tasks
from workers import run_all

from taskfit import Classifier


def run(task: SuiteTask, draw: int) -> tuple[str, float, float, bool]:
    classifier = Classifier().fit(*task.examples(5, draw), estimate=True)
    accuracy = classifier.score(*task.test())
    low, high = classifier.estimate_.interval
    return task.name, 100 * classifier.estimate_.accuracy, 100 * accuracy, low <= accuracy <= high


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args(arguments)
    tasks = find_tasks(options.suite)
    results = run_all(
        run, [(t, draw) for t in tasks for draw in range(options.draws)], options.jobs
    )
    print("| task | estimate | test accuracy | mean absolute error | interval holds it |")
    print("| --- " * 5 + "|")
    for name in [*(task.name for task in tasks), "all"]:
        _, estimates, accuracies, held = zip(
            *(r for r in results if name in (r[0], "all")), strict=True
        )
        error = fmean(abs(e - a) for e, a in zip(estimates, accuracies, strict=True))
        print(
            f"| {name} | {fmean(estimates):.1f} | {fmean(accuracies):.1f} | {error:.1f} "
            f"| {sum(held)} of {len(held)} |"
        )


if __name__ == "__main__":
    main()
