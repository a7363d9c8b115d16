"""Time, peak memory and accuracy of one 5-shot fit per task, for taskfit and for SetFit.

    python benchmarks/fit_time.py SUITE [--methods taskfit setfit] [--max-classes 25]

Every fit runs in a process of its own, timed once the backbone is loaded. Needs setfit==1.2.0,
and Linux for the memory figure.
"""

import argparse
import contextlib
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from suite_tasks import SuiteTask, find_tasks

BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"

Predict = Callable[[list[str]], Sequence[str]]
Fit = Callable[[list[str], list[str]], Predict]


def load_taskfit() -> Fit:
    from taskfit import Classifier

    Classifier(labels=["load", "the backbone"]).fit()
    return lambda texts, labels: Classifier().fit(texts, labels).predict


def load_setfit() -> Fit:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(BACKBONE)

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


METHODS = {"taskfit": load_taskfit, "setfit": load_setfit}


def measure(method: str, task: SuiteTask) -> str:
    fit = METHODS[method]()
    start = time.perf_counter()
    predict = fit(*task.examples(shots=5, draw=0))
    seconds = time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    texts, labels = task.test()
    right = sum(guess == label for guess, label in zip(predict(texts), labels, strict=True))
    accuracy = 100 * right / len(labels)
    return f"| {task.name} | {method} | {seconds:.1f} | {gigabytes:.2f} | {accuracy:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--max-classes", type=int, default=25)
    options = parser.parse_args()
    print("| task | method | fit, s | peak memory, GB | accuracy |\n" + "| --- " * 5 + "|")
    for task in find_tasks(options.suite):
        if len(task.labels) <= options.max_classes:
            for method in options.methods:
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    print(pool.apply(measure, (method, task)), flush=True)


if __name__ == "__main__":
    main()
