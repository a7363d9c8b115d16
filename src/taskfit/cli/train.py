"""`taskfit train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.training.recipe import read_recipe


def train(
    recipe: Annotated[Path, Argument(metavar="RECIPE", help="A TOML file.")],
    data: Annotated[Path, Option(metavar="DIR", help="The folder of labelled sets.")],
    output: Annotated[
        Path, Option("-o", "--output", metavar="GENERATOR", help="The folder to train into.")
    ],
    restart: Annotated[
        bool, Option("--restart", help="Start again, instead of resuming from a checkpoint.")
    ] = False,
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Meta-train a generator. The same command resumes a run that was stopped."""
    settings = read_recipe(recipe)

    from taskfit.training.loop import Run

    options.limit_threads(threads)
    run = Run(settings, data, output, device, restart)
    with console.progress("Training", settings.optimisation.steps, run.state.step) as advance:
        run.train(advance)
    console.result(
        f"Saved the generator from step {run.best['step']} of {run.state.step} to {output}. "
        f"Validation accuracy: {run.best['accuracy']:.1%}."
    )
