"""`taskfit score`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console
from taskfit.training.hypter.benchmark_files import KiltRow, ZestTask, read_zest_predictions
from taskfit.training.hypter.kilt import score_kilt
from taskfit.training.jsonl import read_rows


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
    from taskfit.training.hypter.zest import score_zest

    if metric is Metric.zest:
        scores = score_zest(read_rows(gold, ZestTask), read_zest_predictions(predictions))
    else:
        scores = score_kilt(read_rows(gold, KiltRow), read_rows(predictions, KiltRow))
    if as_json:
        console.result(json.dumps(scores))
    else:
        console.table([(k, f"{v:.4f}") for k, v in scores.items() if k != "by_type"], "<>")
