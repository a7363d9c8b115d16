"""`taskfit score`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console


class Metric(StrEnum):
    zest = "zest"
    kilt = "kilt"


def score(
    metric: Annotated[Metric, Option(help="The benchmark whose formats and scores to use.")],
    gold: Annotated[Path, Argument(metavar="GOLD", help="The benchmark's file, with answers.")],
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="In its official format.")],
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score predictions with ZEST's or KILT's official metrics."""
    # SciPy is slow to import, and --help should be quick.
    from taskfit.training.hypter import formats, kilt, zest

    if metric is Metric.zest:
        tasks = formats.read_zest_gold(gold)
        scores = zest.score_zest(tasks, formats.read_zest_predictions(predictions))
    else:
        scores = kilt.score_kilt(formats.read_kilt_rows(gold), formats.read_kilt_rows(predictions))
    if as_json:
        console.result(json.dumps(scores))
    else:
        scores.pop("by_type", None)
        console.table([(name, f"{value:.4f}") for name, value in scores.items()], "<>")
