"""`taskfit export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.export.formats import Format, export_tasks
from taskfit.model.locate import find_tasks


def export(
    tasks: Annotated[list[Path], Argument(metavar="TASK", help="Folders, bundles or Hub ids.")],
    export_format: Annotated[
        Format, Option("--format", help="For ONNX Runtime, PEFT, or taskfit offline.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    int8: Annotated[bool, Option("--int8", help="With onnx: quicker, and less exact.")] = False,
    threads: options.Threads = None,
) -> None:
    """Write tasks in a form that runs without taskfit, or without a network."""
    locations = find_tasks(tasks)
    options.limit_threads(threads)
    with console.progress("Exporting", total=None):
        export_tasks(locations, export_format, output, int8=int8)
    console.notice(f"Wrote {output}.")
