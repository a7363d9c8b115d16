"""A real server on loopback under load, against predicting the same texts offline.

python benchmarks/product/serving.py SUITE [--clients 16] [--seconds 60] [--texts 8 1]

It serves a names-only task for each of the suite's, and each client keeps to one of them.
"""

import argparse
import json
import logging
import random
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from suite_tasks import find_tasks

from taskfit import Classifier

Expected = dict[str, dict[str, tuple[str, float]]]
"""By task, then by text: the label and its confidence."""


def client(port: int, expected: Expected, size: int, until: float, number: int) -> list[tuple]:
    """For each request: its task, seconds, errors, differing labels and largest difference."""
    name, rng = list(expected)[number % len(expected)], random.Random(number)
    connection, pool, results = HTTPConnection("127.0.0.1", port), list(expected[name]), []
    while time.perf_counter() < until:
        start = time.perf_counter()
        texts = rng.sample(pool, size)
        body, headers = json.dumps({"texts": texts}).encode(), {"content-type": "application/json"}
        connection.request("POST", f"/v1/tasks/{name}/predict", body, headers)
        response = connection.getresponse()
        predictions = json.load(response).get("predictions", [])
        pairs = list(zip(predictions, (expected[name][text] for text in texts), strict=False))
        wrong = sum(served["label"] != label for served, (label, _) in pairs)
        gap = max(
            (abs(served["confidence"] - confidence) for served, (_, confidence) in pairs), default=0
        )
        results.append((name, time.perf_counter() - start, len(predictions) != size, wrong, gap))
    connection.close()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--texts", type=int, nargs="+", default=[8, 1], help="in a request")
    options = parser.parse_args()
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    expected: Expected = {}
    cost = {}
    with tempfile.TemporaryDirectory() as scratch:
        for task in find_tasks(options.suite):
            model, texts = Classifier(task.labels).fit(), list(dict.fromkeys(task.test()[0]))
            model.save(Path(scratch, task.name))
            start = time.perf_counter()
            probabilities = model.predict_proba(texts)
            cost[task.name] = (time.perf_counter() - start) / len(texts)
            answers = zip(
                model.classes_[probabilities.argmax(1)], probabilities.max(1), strict=True
            )
            expected[task.name] = dict(zip(texts, answers, strict=True))
        command = [
            sys.executable,
            "-m",
            "taskfit",
            "serve",
            *Path(scratch).iterdir(),
            "--port",
            "0",
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.search(r":(\d+)\.", server.stderr.readline())[1])
                for size in options.texts:
                    measure(port, expected, cost, size, options)
            finally:
                server.terminate()


def measure(
    port: int, expected: Expected, cost: dict[str, float], size: int, options: argparse.Namespace
) -> None:
    start = time.perf_counter()
    with ThreadPoolExecutor(options.clients) as pool:
        work = partial(client, port, expected, size, start + options.seconds)
        results = [row for rows in pool.map(work, range(options.clients)) for row in rows]
    seconds = time.perf_counter() - start
    names, waits, errors, wrong, gaps = zip(*results, strict=True)
    offline, texts = size * sum(cost[name] for name in names), size * len(results)
    p50, p99 = 1000 * np.percentile(waits, [50, 99])
    print(
        f"{size} a request: {texts / seconds:.0f} texts/s, offline {texts / offline:.0f} "
        f"({offline / seconds:.0%}); p50 {p50:.0f} ms, p99 {p99:.0f} ms; {sum(errors)} errors and "
        f"{sum(wrong)} other labels in {len(results)} requests; confidences within {max(gaps):.0e}",
        flush=True,
    )


if __name__ == "__main__":
    main()
