"""Zero-shot labelling by entailment, beside taskfit with names only, on a sample of each task.

python benchmarks/product/nli.py SUITE [--rows 40] [--max-classes 6]
"""

import argparse
import random
from pathlib import Path

import numpy as np
from suite_tasks import find_tasks
from transformers import pipeline

from taskfit import Classifier
from taskfit.metrics.intervals import bootstrap

MODEL = "facebook/bart-large-mnli"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--rows", type=int, default=40)
    parser.add_argument("--max-classes", type=int, default=6, help="it reads a text for each")
    options = parser.parse_args(arguments)
    rival, right = pipeline("zero-shot-classification", MODEL), []
    print(f"| task | {MODEL} | taskfit |\n| --- | --- | --- |")
    for task in find_tasks(options.suite):
        if len(task.labels) <= options.max_classes:
            rows = random.Random(0).sample(list(zip(*task.test(), strict=True)), options.rows)
            texts, truth = map(list, zip(*rows, strict=True))
            theirs = [
                rival(t, task.labels, batch_size=len(task.labels))["labels"][0] for t in texts
            ]
            ours = Classifier(task.labels).fit().predict(texts)
            right.append(np.array([theirs, ours]) == np.array(truth))
            print("| {} | {:.1%} | {:.1%} |".format(task.name, *right[-1].mean(1)), flush=True)
    both = np.concatenate(right, axis=1).astype(float)
    print("| mean | {:.1%} | {:.1%} |".format(*both.mean(1)))
    print("Its lead, paired over rows: {:+.1%} to {:+.1%}.".format(*bootstrap(both[0] - both[1])))


if __name__ == "__main__":
    main()
