"""`taskfit train`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.training.hypter.recipe import HypterRecipe
from taskfit.training.methods import read_recipe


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
    precision: options.Precision = None,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Train a generator. The same command resumes a run that was stopped."""
    settings = read_recipe(recipe, overrides or ())
    if grid and not (isinstance(settings, HypterRecipe) and settings.grid):
        raise TaskfitError(f"The recipe {recipe} has no grid table. Add one, or leave --grid out.")

    from taskfit.training.amal.train import Run
    from taskfit.training.distributed import Processes
    from taskfit.training.hypter.train import HypterRun, silent

    options.limit_threads(threads)
    team = Processes(device, precision)
    if team.rank:
        logging.getLogger("taskfit").setLevel(logging.ERROR)  # The first process speaks for all.
    progress = silent if team.rank else console.progress
    if isinstance(settings, HypterRecipe):
        stages = HypterRun(settings, data, output, team, restart, progress)
        best, steps = stages.search() if grid else stages.train(), settings.adaptation.steps
    else:
        run = Run(settings, data, output, team, restart)
        with progress("Training", settings.optimisation.steps, run.loop.state.step) as move:
            run.train(move)
        best, steps = run.loop.best, run.loop.state.step
    team.disband()
    if team.rank:
        return
    step = f"step {best['step']}"
    origin = f"{step} of {best['folder']}" if grid else f"{step} of {steps}"
    console.result(
        f"Saved the generator from {origin} to {output}. "
        f"Validation {best.get('metric', 'accuracy')}: {best['accuracy']:.1%}."
    )
