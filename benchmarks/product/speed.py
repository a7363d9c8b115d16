"""Prediction speed, in turn with sentence-transformers on the same texts and threads.

python benchmarks/product/speed.py rates|tasks SUITE [--rival-python PYTHON] [--rounds 3]

`rates` is one task in each runtime. `tasks` is eight tasks together, against one after another.
"""

import argparse
import json
import logging
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import torch
from fit_time import BACKBONE
from suite_tasks import find_tasks

from taskfit import Classifier
from taskfit.classify.task import ClassifierTask
from taskfit.runtimes.base import embed_under
from taskfit.tasks.encoder_task import open_runtime
from taskfit.workflows.together import predict_together

RUNTIMES = ("torch", "onnx", "onnx-int8")
Timer = Callable[[], float]


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def in_turn(timers: Mapping[str, Timer], rounds: int) -> dict[str, list[float]]:
    """Return each timer's seconds in each round. They take turns, so that noise hits all alike."""
    times = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            times[name].append(timer())
    return times


def ratio(slow: list[float], quick: list[float]) -> str:
    ratios = [first / second for first, second in zip(slow, quick, strict=True)]
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def rival(python: str, precision: str, texts: list[str], stack: ExitStack) -> Timer:
    command = [python, Path(__file__).with_name("encode_rival.py"), BACKBONE, precision]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = stack.enter_context(subprocess.Popen(command, **pipes))

    def ask(texts: list[str]) -> str:
        print(json.dumps(texts), file=process.stdin, flush=True)
        return process.stdout.readline().strip()

    print(f"sentence-transformers, {precision}: {ask(texts[::4])}")
    return lambda: float(ask(texts))


def measure_ceiling(task: ClassifierTask) -> float:
    """Return the operations a second in torch's quickest product of a feed-forward shape."""
    width = task.encoder.width
    weight, rates = torch.randn(4 * width, width), []
    for rows in (256, 1024, 4096):
        x, result = torch.randn(rows, width), torch.empty(rows, 4 * width)
        best = min(seconds(partial(torch.mm, x, weight.T, out=result)) for _ in range(20))
        rates.append(2 * rows * weight.numel() / best)
    return max(rates)


def count_operations(task: ClassifierTask, texts: list[str]) -> int:
    """Return the operations in the matrix products that the texts need, without padding."""
    encoder = task.encoder
    weights = sum(linear.weight.numel() for linear in encoder.linears(encoder.depth).values())
    lengths = map(len, encoder.tokenize(texts, task.spec.max_length))
    return sum(2 * n * (weights + 2 * n * encoder.width * encoder.depth) for n in lengths)


def rates(tasks: list[ClassifierTask], texts: list[str], options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        timers = {"encode, fp32": rival(sys.executable, "fp32", texts, stack)}
        if options.rival_python:
            timers["encode, int8"] = rival(options.rival_python, "int8", texts, stack)
        rivals = list(timers)
        for name in RUNTIMES:
            task = replace(tasks[0], runtime=name)
            task.predict(texts[:32])
            timers[name] = partial(seconds, task.predict, texts)
        times = in_turn(timers, options.rounds)
    most, needed = measure_ceiling(tasks[0]), count_operations(tasks[0], texts)
    print(f"The ceiling is {most / 1e9:.0f} GFLOP/s.\n")
    print(f"| | texts a second | share of the ceiling | against {' | against '.join(rivals)} |")
    print("| --- " * (3 + len(rivals)) + "|")
    for name, durations in times.items():
        ratios = " | ".join(ratio(times[other], durations) for other in rivals)
        rate, share = len(texts) / median(durations), needed / median(durations) / most
        print(f"| {name} | {rate:.0f} | {share:.0%} | {ratios} |")


def predict_apart(tasks: list[ClassifierTask], texts: list[str]) -> None:
    for task in tasks:
        task.predict(texts)


def several(tasks: list[ClassifierTask], texts: list[str], options: argparse.Namespace) -> None:
    """With a share t of one task's time in the trunk, n tasks allow n / (t + n (1 - t))."""
    first, count = tasks[0], len(tasks)
    tokens = first.encoder.token_ids(texts, first.spec.max_length)
    print("| runtime | times faster together | the trunk allows | share of that |")
    print("| --- " * 4 + "|")
    for name in RUNTIMES:
        group = [replace(task, runtime=name) for task in tasks]
        predict_together(group, [texts[:32]] * count)
        runtime = open_runtime(group, sum(map(len, tokens)))
        timers = {
            "trunk": partial(seconds, lambda r: list(embed_under(r, tokens, [])), runtime),
            "apart": partial(seconds, predict_apart, group, texts),
            "together": partial(seconds, predict_together, group, [texts] * count),
        }
        times = in_turn(timers, options.rounds)
        trunk, apart, together = map(median, times.values())
        allowed = apart / (apart - (count - 1) * trunk)
        speed_up = ratio(times["apart"], times["together"])
        print(f"| {name} | {speed_up} | {allowed:.2f} | {apart / together / allowed:.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=("rates", "tasks"))
    parser.add_argument("suite", type=Path)
    parser.add_argument("--rival-python", help="one that has sentence-transformers[onnx]")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--every", type=int, default=1, help="take every Nth test text")
    options = parser.parse_args()
    logging.getLogger("taskfit").setLevel(logging.ERROR)
    suite = find_tasks(options.suite)
    texts = []
    for task in suite:
        texts += task.test()[0]
    texts = list(dict.fromkeys(texts))[:: options.every]
    tasks = [Classifier(task.labels, device="cpu").fit().task_ for task in suite]
    print(f"{len(texts)} different texts, {torch.get_num_threads()} threads.")
    (rates if options.part == "rates" else several)(tasks, texts, options)


if __name__ == "__main__":
    main()
