"""Macro-F1 on a suite of questions, beside the controls, and what ten questions cost.

python benchmarks/product/questions.py SUITE [--generator NAME]

SUITE holds a file NAME.json for each set: a list of `{"question", "labels", "shots", "test"}`,
the last two with rows of `text` and `label`. Scores are means over questions, then over sets.
"""

import argparse
import json
import time
from itertools import cycle, islice, product
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from sklearn.metrics import f1_score

from taskfit import Classifier
from taskfit.model.task import predict_together

Question = dict[str, Any]

# The controls keep the head, which is generated from the question too. The last variant shows what
# the answers' names give alone.
OPTIONS: dict[str, dict[str, str]] = {
    "generated": {},
    "shared": {"control": "shared"},
    "shuffled": {"control": "shuffled"},
    "question withheld": {"question": "What is the answer?"},
}
VARIANTS = list(product([False, True], OPTIONS))
TIMED_TEXTS = 200
TIMED_ROUNDS = 3


def fit(question: Question, with_examples: bool, /, **options: Any) -> Classifier:
    """Return a classifier for the question."""
    classifier = Classifier(question["labels"], question=question["question"]).set_params(**options)
    if not with_examples:
        return classifier.fit()
    shots = question["shots"]
    return classifier.fit([row["text"] for row in shots], [row["label"] for row in shots])


def score_variants(question: Question, generator: str | None) -> list[float]:
    """Return the macro-F1 of each of `VARIANTS`, which share one pass over the texts."""
    tasks = []
    for with_examples, name in VARIANTS:
        tasks.append(fit(question, with_examples, generator=generator, **OPTIONS[name]).task_)
    texts = [row["text"] for row in question["test"]]
    truth = [row["label"] for row in question["test"]]
    scores = []
    for rows in predict_together(tasks, [texts] * len(tasks)):
        predicted = [prediction.value for (prediction,) in rows]
        scores.append(100 * f1_score(truth, predicted, labels=sorted(set(truth)), average="macro"))
    return scores


def time_questions(questions: list[Question], generator: str | None) -> tuple[float, float]:
    """Return the least CPU seconds that one question and ten take, over the same texts."""
    texts = set()
    for question in questions:
        texts.update(row["text"] for row in question["test"])
    sample = sorted(texts)[:: max(len(texts) // TIMED_TEXTS, 1)][:TIMED_TEXTS]
    tasks = [fit(q, False, generator=generator).task_ for q in islice(cycle(questions), 10)]
    seconds: dict[int, list[float]] = {1: [], 10: []}
    for _ in range(TIMED_ROUNDS):
        for count, times in seconds.items():
            started = time.process_time()
            predict_together(tasks[:count], [sample] * count)
            times.append(time.process_time() - started)
    return min(seconds[1]), min(seconds[10])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--generator")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    files = sorted(arguments.suite.glob("*.json"))
    if not files:
        raise SystemExit(f"{arguments.suite} holds no set. Give the folder that holds NAME.json.")

    all_questions = []
    means_by_set = []
    for file in files:
        questions = json.loads(file.read_bytes())
        all_questions += questions
        scores = [score_variants(question, arguments.generator) for question in questions]
        means_by_set.append([fmean(column) for column in zip(*scores, strict=True)])

    print("| examples | adapter |", " | ".join(file.stem for file in files), "| mean |")
    print("| --- " * (len(files) + 3) + "|")
    for number, (with_examples, name) in enumerate(VARIANTS):
        means = [row[number] for row in means_by_set]
        cells = " | ".join(f"{mean:.1f}" for mean in [*means, fmean(means)])
        print(f"| {'the shots' if with_examples else 'none'} | {name} | {cells} |")
    one, ten = time_questions(all_questions, arguments.generator)
    print(f"\nCPU time: one question {one:.2f} s, ten {ten:.2f} s, {ten / one:.2f} times as much.")


if __name__ == "__main__":
    main()
