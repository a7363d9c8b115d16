"""`taskfit export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.export.folder import check_names, exporting
from taskfit.extras import require
from taskfit.tasks.kinds import open_task, read_spec
from taskfit.tasks.locate import find_tasks


class Format(StrEnum):
    onnx = "onnx"
    peft = "peft"
    bundle = "bundle"


def export(
    tasks: Annotated[list[Path], Argument(metavar="TASK", help="Folders, bundles or Hub ids.")],
    kind: Annotated[Format, Option("--format", help="For ONNX Runtime, PEFT, or taskfit offline.")],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write.")],
    int8: Annotated[bool, Option("--int8", help="With onnx: quicker, and less exact.")] = False,
    threads: options.Threads = None,
) -> None:
    """Write tasks in a form that runs without taskfit, or without a network."""
    places = find_tasks(tasks)
    check_names([place.name for place in places])
    records = [read_spec(place.folder) for place in places]
    if kind is Format.onnx:
        require("onnx", "--format onnx")
        for place, record in zip(places, records, strict=True):
            if "onnx_export" not in record.capabilities:
                raise TaskfitError(
                    f"{place.name} is an extractor, and only classifiers have an ONNX form. Use "
                    "--format peft or bundle."
                )
    elif int8:
        raise TaskfitError("--int8 is for --format onnx. Leave it out.")
    with exporting(output) as folder, console.progress("Exporting", total=None):
        from taskfit.classify.task import ClassifierTask
        from taskfit.export.bundle import add_to_bundle
        from taskfit.export.peft import write_peft

        options.limit_threads(threads)
        for place in places:
            task = open_task(place.folder, "cpu")
            own = folder / place.name if len(places) > 1 else folder
            if kind is Format.bundle:
                add_to_bundle(task, place.name, folder)
            elif kind is Format.peft:
                write_peft(task, place.name, own)
            elif isinstance(task, ClassifierTask):
                from taskfit.export.onnx import write_onnx

                gap = write_onnx(task, own, int8=int8)
                console.notice(f"Checked {place.name}: its probabilities are within {gap:.1g}.")
    console.notice(f"Wrote {output}.")
