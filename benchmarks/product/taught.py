"""Accuracy after `fit --llm` with a faultless teacher, against as many rows at random.

python benchmarks/product/taught.py SUITE DATA [--tasks NAME...] [--rows 200] [--seed 0]

A sample of DATA/NAME/train.* without the test texts is the unlabelled file, and its true labels
stand in for the LLM. Both fits also learn from that file's other rows, as the command does. Each is
scored on the suite's test rows, which are not in the file, and on the file's rows that it was not
taught. There, chosen rows also gain by taking the hardest ones away.
"""

import argparse
import json
import logging
import random
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from scipy.stats import ttest_1samp
from suite_tasks import SuiteTask, find_tasks

from taskfit.model.declare import declare_labels
from taskfit.model.fit import TaskFitter
from taskfit.model.heads.label_fit import remembering
from taskfit.model.heads.pooled.head import PooledHead
from taskfit.model.options import FitOptions
from taskfit.model.task import Task
from taskfit.teaching.prompt import LlmPrompt
from taskfit.teaching.replies import Reply
from taskfit.teaching.teach import find_open_rows, teach
from taskfit.training.amal.datasets import read_set

POOL = 1000


@dataclass(frozen=True)
class TrueLabels:
    labels: dict[str, str]
    identity: str = "truth"

    def ask(self, prompt: LlmPrompt, text: str) -> Reply:
        (name,) = prompt.schema["properties"]
        return Reply(content=json.dumps({name: self.labels[text]}))


def read_each_text_once() -> None:
    """Keep each adapter's vectors. That changes no answer, and saves most of the time."""
    read, readers = PooledHead.features, {}

    def features(head, texts):
        if id(head.adapter) not in readers:  # The reader keeps the adapter, and so its id, alive.
            readers[id(head.adapter)] = remembering(partial(read, head), "cpu")
        return readers[id(head.adapter)](texts).numpy()

    def probabilities(head, texts):
        return head.output.decision_rule.probabilities(head.window_logits(head.embed(texts)))

    PooledHead.features, PooledHead.probabilities = features, probabilities


def accuracy(task: Task, rows: list[tuple[str, str]]) -> float:
    best = task.head.probabilities([text for text, _ in rows]).argmax(1)
    labels = task.spec.labelling().labels
    return 100 * fmean(labels[n] == label for n, (_, label) in zip(best, rows, strict=True))


def run(task: SuiteTask, data: Path, rows: int, seed: int) -> list[float]:
    """Return the accuracy of chosen and of random rows on the test rows, then on the file's."""
    test = list(zip(*task.test(), strict=True))
    output = declare_labels(task.labels)
    by_label = read_set(data / task.name)
    truth = {text: label for label in task.labels for text in by_label.get(label, ())}
    untested = find_open_rows([output], list(truth), [(t, {output.name: [y]}) for t, y in test])
    texts = random.Random(seed).sample(list(untested), min(POOL, len(untested)))

    fitter = TaskFitter([output], FitOptions(seed=seed))
    open_rows = {text: untested[text] for text in texts}
    with tempfile.TemporaryDirectory() as cache:
        chosen = teach(fitter, TrueLabels(truth), open_rows, rows=rows, cache=Path(cache)).examples
    drawn = [(text, {output.name: [truth[text]]}) for text in texts[:rows]]
    on_test, on_file = [], []
    for examples in (chosen, drawn):
        fitted = fitter.fit(examples, unlabelled=texts).task
        taught = {text for text, _ in examples}
        on_test.append(accuracy(fitted, test))
        on_file.append(accuracy(fitted, [(t, truth[t]) for t in texts if t not in taught]))
    return [*on_test, *on_file]


def show(name: str, scores: list[float]) -> None:
    print(f"| {name} |", *(f"{score:.1f} |" for score in scores), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    print("| task | test rows: chosen | at random | the file's other rows: chosen | at random |")
    print("| --- " * 5 + "|")
    read_each_text_once()
    results = []
    named = [SuiteTask(options.suite / name) for name in options.tasks or ()]
    for task in named or find_tasks(options.suite):
        results.append(run(task, options.data, options.rows, options.seed))
        show(task.name, results[-1])
    show("mean", [fmean(column) for column in zip(*results, strict=True)])
    for name, first in (("test rows", 0), ("file's other rows", 2)):
        gaps = [scores[first] - scores[first + 1] for scores in results]
        low, high = ttest_1samp(gaps, 0).confidence_interval()
        print(f"\nGap on the {name}: {fmean(gaps):+.1f}; 95% interval {low:+.1f} to {high:+.1f}.")


if __name__ == "__main__":
    main()
