"""Time, peak memory and accuracy of one 5-shot fit per task, for taskfit and for SetFit.

    python benchmarks/product/fit_time.py SUITE [--methods taskfit unrefined estimated setfit]

The methods take turns, each in a process of its own, and are timed once the backbone is loaded and
warm. Needs setfit==1.2.0, and Linux for the memory figure.
"""

import argparse
import contextlib
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from suite_tasks import SuiteTask, find_tasks

BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"

WARM_UP = ["load", "the backbone"]

Predict = Callable[[list[str]], Sequence[str]]
Fit = Callable[[list[str], list[str]], Predict]


def load_taskfit(steps: int | str = "auto", estimate: bool = False) -> Fit:
    from taskfit import Classifier

    def fit(texts: list[str], labels: list[str]) -> Predict:
        return Classifier(steps=steps).fit(texts, labels, estimate=estimate).predict

    fit(WARM_UP, ["one", "two"])
    return fit


def load_setfit(**head: object) -> Fit:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(BACKBONE, head_params=head)
    model.encode(WARM_UP)

    def fit(texts: list[str], labels: list[str]) -> Predict:
        with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
            settings = TrainingArguments(
                output_dir=scratch,
                num_iterations=20,
                batch_size=16,
                num_epochs=1,
                max_length=128,
                save_strategy="no",
                report_to="none",
            )
            examples = Dataset.from_dict({"text": texts, "label": labels})
            Trainer(model=model, args=settings, train_dataset=examples).train()
        return model.predict

    return fit


METHODS = {
    "taskfit": load_taskfit,
    "unrefined": partial(load_taskfit, steps=0),
    "estimated": partial(load_taskfit, estimate=True),
    "setfit": load_setfit,
}


def measure(method: str, task: SuiteTask) -> tuple[float, float, float]:
    """Return the seconds, peak gigabytes, and accuracy in %."""
    fit = METHODS[method]()
    start = time.perf_counter()
    predict = fit(*task.examples(shots=5, draw=0))
    seconds = time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    texts, labels = task.test()
    right = sum(guess == label for guess, label in zip(predict(texts), labels, strict=True))
    return seconds, gigabytes, 100 * right / len(labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--max-classes", type=int, default=1000)
    options = parser.parse_args()
    totals, peaks = dict.fromkeys(options.methods, 0.0), {}
    print("| task | method | fit, s | accuracy | peak memory, GB |\n" + "| --- " * 5 + "|")
    with contextlib.ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        pools = {method: stack.enter_context(spawn.Pool(1)) for method in options.methods}
        for pool in pools.values():
            pool.apply(int)  # No process may still be starting while another is timed.
        for task in find_tasks(options.suite):
            if len(task.labels) > options.max_classes:
                continue
            for method in options.methods:
                seconds, peaks[method], accuracy = pools[method].apply(measure, (method, task))
                totals[method] += seconds
                print(f"| {task.name} | {method} | {seconds:.2f} | {accuracy:.1f} | |", flush=True)
    for method, peak in peaks.items():
        print(f"| all | {method} | {totals[method]:.2f} | | {peak:.2f} |")


if __name__ == "__main__":
    main()
