"""The formats of export: which tasks each can hold, and writing tasks in one of them.

Importing it needs no torch, so that a task is refused before any model loads.
"""

import logging
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name

from taskfit.errors import TaskfitError
from taskfit.export.folder import check_names, exporting
from taskfit.model.heads.specs import Capability
from taskfit.model.kinds import PEFT_WRITERS
from taskfit.model.locate import TaskLocation, read_spec
from taskfit.model.spec import TaskSpec

log = logging.getLogger(__name__)


class Format(StrEnum):
    onnx = "onnx"
    peft = "peft"
    bundle = "bundle"


_NEEDS: dict[Format, Capability] = {Format.onnx: "onnx_runtime", Format.peft: "peft"}
"""A bundle can hold any task."""


def export_tasks(
    locations: Sequence[TaskLocation], export_format: Format, output: Path, *, int8: bool = False
) -> None:
    """Write saved tasks to the folder `output`. Of several, each gets a folder in it."""
    check_names([location.name for location in locations])
    for location in locations:
        _check_format(location.name, read_spec(location.folder), export_format)
    if int8 and export_format is not Format.onnx:
        raise TaskfitError("--int8 is for --format onnx. Leave it out.")
    with exporting(output) as draft:
        if any(
            location.folder.resolve().is_relative_to(output.resolve()) for location in locations
        ):
            raise TaskfitError(f"The output {output} holds the input. Give -o another name.")
        for location in locations:
            has_own_folder = len(locations) > 1 or export_format is Format.bundle
            folder = draft / location.name if has_own_folder else draft
            _write_task(location, export_format, folder, int8=int8)


def _check_format(name: str, spec: TaskSpec, export_format: Format) -> None:
    possible = [option for option, need in _NEEDS.items() if need in spec.capabilities]
    possible.append(Format.bundle)
    if export_format in possible:
        return
    if export_format is Format.peft:
        cause = "needs more than LoRA weights to predict, so it has no PEFT form"
    else:
        cause = "runs only in torch, so it has no ONNX form"
    raise TaskfitError(f"{name} {cause}. Use --format {' or '.join(possible)}.")


def _write_task(location: TaskLocation, export_format: Format, folder: Path, *, int8: bool) -> None:
    from taskfit.model.task import Task

    task = Task.open(location.folder, "cpu")
    if export_format is Format.bundle:
        from taskfit.export.bundle import add_to_bundle

        add_to_bundle(task, folder)
    elif export_format is Format.peft:
        write = resolve_name(PEFT_WRITERS[task.head.spec.kind])
        write(task.head, task.spec.columns, location.name, folder)
    elif "onnx_export" not in task.spec.capabilities:
        from taskfit.export.packaged import write_packaged

        write_packaged(task, folder, int8=int8)
        log.info("Checked %s: it gives the task's answers.", location.name)
    else:
        from taskfit.export.onnx import write_onnx

        gap = write_onnx(task, folder, int8=int8)
        log.info("Checked %s: its probabilities are within %.1g.", location.name, gap)
