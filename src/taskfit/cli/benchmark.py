"""`taskfit benchmark`."""

import json
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.storage.atomic import atomic_file, check_output_file

Report = tuple[dict[str, Any], list[dict[str, Any]]]
"""The summary, and a row for each episode or sub-task."""

_EPISODES = "Episodes, for a generator that classifies"
_SUBTASKS = "Sub-tasks, for a hypernetwork"
_EPISODE_OPTIONS = (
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
_SUBTASK_OPTIONS = ("examples", "predictions")


class Control(StrEnum):
    frozen = "frozen"
    shared = "shared"
    shuffled = "shuffled"


_EPISODE_CONTROLS: dict[Control | None, Literal["frozen", "shared"] | None] = {
    None: None,
    Control.frozen: "frozen",
    Control.shared: "shared",
}


def benchmark(
    context: Context,
    generator: Annotated[str, Argument(metavar="GENERATOR", help="A name, a folder or a Hub id.")],
    data: Annotated[
        Path, Option(metavar="DIR", help="One set: its folder, or a file of Bao et al.")
    ],
    split: Annotated[str, Option(metavar="NAME", help="The split to score.")] = "test",
    splits: Annotated[
        str, Option(metavar="FILE", help="The set's class splits.", rich_help_panel=_EPISODES)
    ] = "splits.json",
    ways: Annotated[
        int, Option(min=2, metavar="N", help="Classes an episode.", rich_help_panel=_EPISODES)
    ] = 5,
    shots: Annotated[
        int, Option(min=0, metavar="K", help="Examples a class.", rich_help_panel=_EPISODES)
    ] = 5,
    queries: Annotated[
        int, Option(min=1, metavar="N", help="Queries a class.", rich_help_panel=_EPISODES)
    ] = 15,
    episodes: Annotated[
        int, Option(min=1, metavar="N", help="Episodes to score.", rich_help_panel=_EPISODES)
    ] = 100,
    label_names: Annotated[
        bool,
        Option("--label-names", help="Show the classes' names too.", rich_help_panel=_EPISODES),
    ] = False,
    steps: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Refinement or inner steps.", rich_help_panel=_EPISODES),
    ] = None,
    max_length: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Tokens read of a text.", rich_help_panel=_EPISODES),
    ] = None,
    control: Annotated[
        Control | None, Option(help="No adapter, its shared part, or another sub-task's.")
    ] = None,
    examples: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Only the first N of each.", rich_help_panel=_SUBTASKS),
    ] = None,
    predictions: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write the answers, in ZEST's or KILT's format.",
            rich_help_panel=_SUBTASKS,
        ),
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
    if predictions and scores and predictions.resolve() == scores.resolve():
        raise TaskfitError("--predictions and --scores name one file. Give each its own.")
    for output in filter(None, (predictions, scores)):
        check_output_file(output, [data, Path(generator, "generator.json")])

    from taskfit.backbones.precision import is_mixed, mixed_precision
    from taskfit.generators.loading import generator_kind, read_generator
    from taskfit.generators.schema import GeneratorRecord
    from taskfit.training.amal import benchmark as amal

    options.limit_threads(threads)
    mixed = is_mixed(precision or "fp32")
    kind = generator_kind(generator)
    if kind == "hypter":
        _refuse_options(context, _EPISODE_OPTIONS, "episodes, and this generator answers sub-tasks")
        summary, rows = _benchmark_subtasks(
            generator,
            data,
            split=split,
            control=control,
            examples=examples,
            predictions=predictions,
            seed=seed,
            device=device,
        )
    elif kind == "amal":
        _refuse_options(context, _SUBTASK_OPTIONS, "sub-tasks, and this generator classifies")
        if control not in _EPISODE_CONTROLS:
            raise TaskfitError("The shuffled control is for sub-tasks. Use frozen or shared.")
        tasks = amal.episodes(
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
        _, record, _ = read_generator(generator, GeneratorRecord)
        amal.check_episodes(record, tasks)
        learner = amal.open_learner(
            generator,
            record,
            control=_EPISODE_CONTROLS[control],
            steps=steps,
            max_length=max_length,
            device=device,
            seed=seed,
        )
        with mixed_precision(mixed), console.progress("Episodes", episodes) as on_progress:
            result = amal.benchmark(learner, tasks, on_progress)
        summary = {"episodes": episodes, "accuracy": result.accuracy, "interval": result.interval}
        rows = [task.row(accuracy) for task, accuracy in zip(tasks, result.episodes, strict=True)]
    else:
        raise TaskfitError(
            f"The generator {generator} is of the kind {kind!r}, which neither paper's protocol "
            "takes. Fit a task with it, and score that with taskfit evaluate."
        )
    if scores is not None:
        _write_lines(scores, map(json.dumps, rows))
    if as_json:
        console.result(json.dumps(summary))
    else:
        console.table([(name, _format_figure(value)) for name, value in summary.items()], "<>")


def _benchmark_subtasks(
    generator: str,
    data: Path,
    *,
    split: str,
    control: str | None,
    examples: int | None,
    predictions: Path | None,
    seed: int,
    device: str | None,
) -> Report:
    from taskfit.generators.loading import open_hypernetwork
    from taskfit.training.hypter import benchmark as hypter
    from taskfit.training.hypter.datasets import read_split
    from taskfit.training.overlap import warn_of_overlap

    opened = open_hypernetwork(generator, backbone=None, device=device)
    view = hypter.choose_view(opened.record, data)
    subtask_set = read_split(view, data, split).truncate(examples)
    if subtask_set.find_unanswered() is not None and predictions is None:
        raise TaskfitError(f"{subtask_set.path} has no answers to score. Add --predictions FILE.")
    warn_of_overlap(opened.record, {task.name for task in subtask_set.subtasks})
    with console.progress("Answering", len(subtask_set.subtasks)) as on_progress:
        answers = hypter.answer_set(
            opened, view, subtask_set, control=control, seed=seed, on_progress=on_progress
        )
    if predictions is not None:
        _write_lines(predictions, hypter.format_predictions(subtask_set, answers))
    return hypter.summarise(subtask_set, answers)


def _refuse_options(context: Context, names: Iterable[str], reason: str) -> None:
    """Refuse any of these options that was given, because it would be ignored."""
    for option in context.command.params:
        if option.name in names and context.params[option.name] != option.default:
            raise TaskfitError(f"{option.opts[0]} is for {reason}. Leave it out.")


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with atomic_file(path) as file:
        for line in lines:
            file.write(line.encode() + b"\n")


def _format_figure(value: object) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_format_figure, value))
    return f"{value:.4f}" if isinstance(value, float) else str(value)
