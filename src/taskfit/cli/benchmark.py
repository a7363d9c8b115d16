"""`taskfit benchmark`."""

import json
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.storage.atomic import atomic_file, check_output_file


class Control(StrEnum):
    frozen = "frozen"
    shared = "shared"
    shuffled = "shuffled"


def benchmark(
    generator: Annotated[str, Argument(metavar="GENERATOR", help="A name, a folder or a Hub id.")],
    data: Annotated[Path, Option(metavar="DIR", help="The folder of one set.")],
    split: Annotated[str, Option(metavar="NAME", help="The split to score.")] = "test",
    control: Annotated[
        Control | None, Option(help="No adapter, its shared part, or another sub-task's.")
    ] = None,
    examples: Annotated[
        int | None, Option(min=1, metavar="N", help="Only the first N of each sub-task.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write the answers, in ZEST's or KILT's format.")
    ] = None,
    scores: Annotated[
        Path | None, Option(metavar="FILE", help="Write each one's scores, for paired tests.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    seed: Annotated[int, Option(min=0, metavar="N", help="For every random choice.")] = 0,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Score a generator on unseen sub-tasks, as the papers do."""
    if not data.is_dir():
        raise TaskfitError(f"{data} is not a folder. Give --data the folder of one set.")
    for output in filter(None, (predictions, scores)):
        check_output_file(output, data.iterdir())

    from taskfit.evaluation import subtask_benchmark as protocol
    from taskfit.evaluation.subtasks import prediction_lines
    from taskfit.generators.saved import open_hypernetwork

    options.limit_threads(threads)
    opened = open_hypernetwork(generator, None, device)
    view = protocol.view_for(opened.record, data)
    found = view.read(data, split).cut(examples)
    if not found.answered and predictions is None:
        raise TaskfitError(f"{found.path} has no answers to score. Add --predictions FILE.")
    protocol.warn_of_overlap(opened.record, found)
    with console.progress("Answering", len(found.subtasks)) as advance:
        answers = protocol.answer_all(opened, view, found, control, seed, advance)
    _write(predictions, prediction_lines(found, answers))
    summary, each = protocol.report(found, answers)
    _write(scores, map(json.dumps, each))
    _show(summary, as_json)


def _write(path: Path | None, lines: Iterable[str]) -> None:
    if path is not None:
        with atomic_file(path) as file:
            file.write("".join(line + "\n" for line in lines).encode())


def _show(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        console.result(json.dumps(summary))
    else:
        console.table([(key, _shown(value)) for key, value in summary.items()], "<>")


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_shown, value))
    return f"{value:.4f}" if isinstance(value, float) else str(value)
