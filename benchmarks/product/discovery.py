"""How near the discovered categories are to the true ones, beside k-means and BERTopic.

python benchmarks/product/discovery.py SUITE [--tasks ...] [--seeds 3] [--no-bertopic]

The score is the normalised mutual information with the true labels of a task's test texts, with
their number given. All methods read with the same backbone. Needs `pip install bertopic`.
"""

import argparse
import logging
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from suite_tasks import SuiteTask

from taskfit import Classifier, discover
from taskfit.generators.from_examples import ExampleGenerator

TASKS = ["ag_news", "banking77", "hint3_sofmattress", "stackoverflow"]
SMALLEST_TOPICS = (3, 5, 10)
"""BERTopic's default of 10 is too large for some tasks, so each gets the best of these."""


def run_taskfit(texts: list[str], count: int, seed: int) -> dict[str, Any]:
    """Return each text's category, by a task fitted without and with the texts."""
    classifier = Classifier(discover(texts, count, seed=seed), seed=seed)
    return {
        "discover, fit": classifier.fit().predict(texts),
        "discover, fit with unlabelled": classifier.fit(unlabelled=texts).predict(texts),
    }


def run_bertopic(texts: list[str], vectors: np.ndarray, count: int, seed: int) -> dict[str, Any]:
    """Return each text's topic, under HDBSCAN with several sizes and under k-means.

    Outliers are given to their nearest topic, as one more group of them would lower the score.
    """
    from bertopic import BERTopic
    from bertopic.dimensionality import BaseDimensionalityReduction
    from umap import UMAP

    # BERTopic's own settings, with a seed. All of the variants share this step.
    umap = UMAP(n_neighbors=15, n_components=5, min_dist=0.0, metric="cosine", random_state=seed)
    reduced = umap.fit_transform(vectors)

    class Reduced(BaseDimensionalityReduction):
        def transform(self, _: np.ndarray) -> Any:
            return reduced

    kmeans = KMeans(count, n_init=10, random_state=seed)
    model = BERTopic(umap_model=Reduced(), hdbscan_model=kmeans)
    found = {"BERTopic with k-means": model.fit_transform(texts, vectors)[0]}
    for size in SMALLEST_TOPICS:
        # The outliers count as a topic in `nr_topics`.
        model = BERTopic(umap_model=Reduced(), min_topic_size=size, nr_topics=count + 1)
        topics, _ = model.fit_transform(texts, vectors)
        if -1 in topics and max(topics) >= 0:
            topics = model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors)
        found[f"BERTopic, size {size}"] = topics
    return found


def measure(task: SuiteTask, seeds: int, *, with_bertopic: bool) -> dict[str, list[float]]:
    """Return each method's score with each seed."""
    texts, truth = task.test()
    count = len(set(truth))
    encoder = ExampleGenerator.open().encoder
    vectors = encoder.embed(encoder.tokenize(texts, encoder.max_length(None))).cpu().numpy()
    scores = defaultdict(list)
    for seed in range(seeds):
        found = run_taskfit(texts, count, seed)
        found["k-means"] = KMeans(count, n_init=10, random_state=seed).fit_predict(vectors)
        if with_bertopic:
            found |= run_bertopic(texts, vectors, count, seed)
        for method, groups in found.items():
            scores[method].append(100 * normalized_mutual_info_score(truth, groups))
        print(task.name, dict(scores), file=sys.stderr, flush=True)
    if with_bertopic:
        by_size = [scores.pop(f"BERTopic, size {size}") for size in SMALLEST_TOPICS]
        scores["BERTopic, default"] = by_size[-1]
        scores["BERTopic, best size"] = max(by_size, key=fmean)
    return scores


def format_cell(scores: Sequence[float]) -> str:
    """Return the mean over the seeds, with their range."""
    spread = f" ({min(scores):.1f} to {max(scores):.1f})" if len(scores) > 1 else ""
    return f"{fmean(scores):.1f}{spread}"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--bertopic", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args(arguments)
    # UMAP's compiler would otherwise set the number of threads for torch too.
    os.environ.setdefault("NUMBA_NUM_THREADS", str(torch.get_num_threads()))
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    results = []
    for name in options.tasks:
        task = SuiteTask(options.suite / name)
        results.append(measure(task, options.seeds, with_bertopic=options.bertopic))
    print(f"| method | {' | '.join(options.tasks)} | mean |\n{'| --- ' * (len(results) + 2)}|")
    for method in results[0]:
        by_task = [scores[method] for scores in results]
        cells = map(format_cell, [*by_task, np.mean(by_task, axis=0).tolist()])
        print(f"| {method} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
