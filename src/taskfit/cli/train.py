"""`taskfit train`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError


def train(
    recipe: Annotated[Path, Argument(metavar="RECIPE", help="A TOML file.")],
    data: Annotated[Path, Option(metavar="DIR", help="The folder that holds the sets.")],
    output: Annotated[
        Path, Option("-o", "--output", metavar="GENERATOR", help="The folder to train into.")
    ],
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a key of the recipe. Repeat for more."),
    ] = None,
    grid: Annotated[
        bool, Option("--grid", help="Train each point of the recipe's grid, and keep the best.")
    ] = False,
    restart: Annotated[
        bool, Option("--restart", help="Start again, instead of resuming from a checkpoint.")
    ] = False,
    workers: Annotated[
        int, Option(min=0, metavar="N", help="Processes that prepare batches, to keep a GPU busy.")
    ] = 0,
    precision: options.Precision = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Train a generator. The same command resumes a run that was stopped."""
    from taskfit.training.methods import read_recipe, run_recipe

    checked = read_recipe(recipe, overrides or ())
    if grid and not getattr(checked, "grid", None):
        raise TaskfitError(f"The recipe {recipe} has no grid table. Add one, or leave --grid out.")

    from taskfit.training.distributed import Processes
    from taskfit.training.job import Job, hide_progress

    options.limit_threads(threads)
    processes = Processes(device, precision)
    speaks = processes.rank == 0  # The first process speaks for all.
    if not speaks:
        logging.getLogger("taskfit").setLevel(logging.ERROR)
    job = Job(
        data=data,
        output=output,
        processes=processes,
        restart=restart,
        grid=grid,
        workers=workers,
        progress=console.progress if speaks else hide_progress,
    )
    outcome = run_recipe(checked, job)
    processes.disband()
    if speaks:
        best = outcome.best
        console.result(
            f"Saved the generator from step {best['step']} of {outcome.folder or outcome.steps} "
            f"to {output}. Validation {best.get('metric', 'accuracy')}: {best['accuracy']:.1%}."
        )
