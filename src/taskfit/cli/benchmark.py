"""`taskfit benchmark`."""

import json
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.storage.atomic import atomic_file, check_output_file
from taskfit.training.hypter.datasets import read_view

_FOR_EPISODES = (
    "splits",
    "ways",
    "shots",
    "queries",
    "episodes",
    "label_names",
    "steps",
    "max_length",
    "precision",
)
_FOR_SUBTASKS = ("examples", "predictions")


class Control(StrEnum):
    frozen = "frozen"
    shared = "shared"
    shuffled = "shuffled"


def benchmark(
    context: Context,
    generator: Annotated[str, Argument(metavar="GENERATOR", help="A name, a folder or a Hub id.")],
    data: Annotated[
        Path, Option(metavar="DIR", help="One set: its folder, or a file of Bao et al.")
    ],
    split: Annotated[str, Option(metavar="NAME", help="The split to score.")] = "test",
    splits: Annotated[str, Option(metavar="FILE", help="The set's class splits.")] = "splits.json",
    ways: Annotated[int, Option(min=2, metavar="N", help="Classes an episode.")] = 5,
    shots: Annotated[int, Option(min=0, metavar="K", help="Examples a class.")] = 5,
    queries: Annotated[int, Option(min=1, metavar="N", help="Queries a class.")] = 15,
    episodes: Annotated[int, Option(min=1, metavar="N", help="Episodes to score.")] = 100,
    label_names: Annotated[
        bool, Option("--label-names", help="Show the classes' names too.")
    ] = False,
    steps: Annotated[
        int | None, Option(min=0, metavar="N", help="Refinement or inner steps in an episode.")
    ] = None,
    max_length: Annotated[
        int | None, Option(min=1, metavar="N", help="Tokens read of an episode's text.")
    ] = None,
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
        Path | None, Option(metavar="FILE", help="Write each episode's or sub-task's score.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores as JSON.")] = False,
    seed: Annotated[int, Option(min=0, metavar="N", help="For every random choice.")] = 0,
    precision: options.Precision = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Score a generator on episodes of unseen classes, or on unseen sub-tasks, as the papers do."""
    if not data.exists():
        raise TaskfitError(f"There is no {data}. Give --data one set's folder or file.")
    for output in filter(None, (predictions, scores)):
        check_output_file(output, data.iterdir() if data.is_dir() else [data])

    from taskfit.backbones.hooks import is_mixed, mixed_precision
    from taskfit.generators.loading import find_generator
    from taskfit.generators.schema import GENERATORS, HypernetworkRecord
    from taskfit.training.amal import benchmark as protocol

    options.limit_threads(threads)
    mixed = is_mixed(precision or "fp32")
    record = GENERATORS.describe(find_generator(generator))
    if isinstance(record, HypernetworkRecord):
        _refuse(context, _FOR_EPISODES, "episodes, and this generator answers sub-tasks")
        summary, each = _subtasks(
            generator, data, split, control, examples, predictions, seed, device
        )
    else:
        _refuse(context, _FOR_SUBTASKS, "sub-tasks, and this generator classifies")
        if control is Control.shuffled:
            raise TaskfitError("The shuffled control is for sub-tasks. Use frozen or shared.")
        tasks = protocol.episodes(
            data,
            ways=ways,
            shots=shots,
            count=episodes,
            queries=queries,
            split=split,
            splits=splits,
            label_names=label_names,
            seed=seed,
        )
        protocol.check_suits(record, tasks)
        chosen: Any = control and control.value
        learner = protocol.open_learner(
            generator,
            record,
            control=chosen,
            steps=steps,
            max_length=max_length,
            device=device,
            seed=seed,
        )
        with mixed_precision(mixed), console.progress("Episodes", episodes) as advance:
            found = protocol.benchmark(learner, tasks, advance)
        summary = {"episodes": episodes, "accuracy": found.accuracy, "interval": found.interval}
        each = [task.row(accuracy) for task, accuracy in zip(tasks, found.episodes, strict=True)]
    _write(scores, map(json.dumps, each))
    _show(summary, as_json)


def _subtasks(
    generator: str,
    data: Path,
    split: str,
    control: str | None,
    examples: int | None,
    predictions: Path | None,
    seed: int,
    device: str | None,
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    from taskfit.generators.loading import open_hypernetwork
    from taskfit.training.hypter import benchmark as protocol
    from taskfit.training.hypter.scoring import prediction_lines
    from taskfit.training.overlap import warn_of_overlap

    opened = open_hypernetwork(generator, None, device)
    view = protocol.view_for(opened.record, data)
    found = read_view(view, data, split).cut(examples)
    if not found.answered and predictions is None:
        raise TaskfitError(f"{found.path} has no answers to score. Add --predictions FILE.")
    warn_of_overlap(opened.record, {task.name for task in found.subtasks})
    with console.progress("Answering", len(found.subtasks)) as advance:
        answers = protocol.answer_all(opened, view, found, control, seed, advance)
    _write(predictions, prediction_lines(found, answers))
    return protocol.report(found, answers)


def _refuse(context: Context, names: Iterable[str], reason: str) -> None:
    """An option that would be ignored is a mistake."""
    for option in context.command.params:
        if option.name in names and context.params[option.name] != option.default:
            raise TaskfitError(f"{option.opts[0]} is for {reason}. Leave it out.")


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
