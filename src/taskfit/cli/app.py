"""The `taskfit` command: its sub-commands, and how mistakes are reported."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from taskfit.cli import console
from taskfit.cli.benchmark import benchmark
from taskfit.cli.count import count
from taskfit.cli.demo import demo
from taskfit.cli.discover import discover
from taskfit.cli.evaluate import evaluate
from taskfit.cli.export import export
from taskfit.cli.fit import fit
from taskfit.cli.panels import CommandWithPanels
from taskfit.cli.predict import predict
from taskfit.cli.score import score
from taskfit.cli.serve import serve
from taskfit.cli.suggest import suggest
from taskfit.cli.train import train
from taskfit.errors import TaskfitError, first_line
from taskfit.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_EVERYDAY_COMMANDS = (demo, discover, fit, predict, suggest, evaluate, count, export, serve)
for command in (*_EVERYDAY_COMMANDS, train, benchmark, score):
    app.command(cls=CommandWithPanels)(command)


def _show_version(asked: bool) -> None:
    if asked:
        console.result(f"taskfit {__version__}")
        raise typer.Exit


@app.callback()
def _taskfit(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Label a spreadsheet or extract fields from it, given descriptions or a few examples."""


def main() -> None:
    """Run the command. A mistake ends it with one message and the status 2."""
    atexit.register(gc.freeze)  # Searching all modules for garbage would only delay the exit.
    try:
        with console.notices():
            app(prog_name="taskfit")
    except TaskfitError as error:
        console.notice(f"Error: {error}")
        sys.exit(2)
    except OSError as error:  # Such as standard output on a full disk.
        console.notice(f"Error: {first_line(error)}. Check the free space and the permissions.")
        # Python would try the same write again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
