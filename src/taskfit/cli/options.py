"""Flags that several commands share, and the checks that relate them to tasks."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from taskfit.errors import TaskfitError
from taskfit.model.spec import TaskSpec
from taskfit.model.threads import limit_threads as limit_threads
from taskfit.runtimes.select import ONNX_RUNTIMES, RuntimeName, runtime_name
from taskfit.storage.atomic import check_output_file

log = logging.getLogger(__name__)

# The panels of --help.
READING = "Reading files"
LABELS = "Labels"
FIELDS = "Fields"
MODEL = "Model"
MACHINE = "Machine"

Output = Annotated[
    Path, Option("-o", "--output", metavar="FILE", help="Its extension gives the format.")
]
TextColumns = Annotated[
    list[str] | None,
    Option(
        "--text-column",
        metavar="NAME",
        help="The column of texts. Repeat it to join several.",
        rich_help_panel=READING,
    ),
]
LabelColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column of labels.", rich_help_panel=READING)
]
Sheet = Annotated[
    str | None,
    Option(metavar="NAME", help="The sheet of an xlsx workbook.", rich_help_panel=READING),
]
Encoding = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The input's encoding, in place of the detected one.",
        rich_help_panel=READING,
    ),
]
DocumentsIn = Annotated[
    Path | None,
    Option(
        metavar="FOLDER|ZIP",
        help="Where the documents are that a column 'file' names.",
        rich_help_panel=READING,
    ),
]
Separator = Annotated[
    str | None,
    Option(
        metavar="TEXT",
        help="Between a cell's labels. By default ; or | or a comma.",
        rich_help_panel=READING,
    ),
]
AbstainBelow = Annotated[
    float | None,
    Option(
        metavar="SHARE", help="No label under this confidence, from 0 to 1.", rich_help_panel=LABELS
    ),
]
Threshold = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="The probability from which one of several labels applies.",
        rich_help_panel=LABELS,
    ),
]
Device = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="cpu, cuda or mps. By default a CUDA GPU, if present.",
        rich_help_panel=MACHINE,
    ),
]
Runtime = Annotated[
    str,
    Option(
        metavar="auto|torch|onnx|onnx-int8",
        help="What predicts. auto takes ONNX where it is quicker.",
        rich_help_panel=MACHINE,
    ),
]
Precision = Annotated[
    str | None,
    Option(
        metavar="fp32|bf16",
        help="bf16 is mixed precision, for GPUs and CPUs that have it.",
        rich_help_panel=MACHINE,
    ),
]
Threads = Annotated[
    int | None,
    Option(min=1, metavar="N", help="The most CPU threads to use.", rich_help_panel=MACHINE),
]


def chosen_runtime(name: str, specs: Sequence[TaskSpec]) -> RuntimeName:
    """Return the runtime that --runtime names, unless none of the tasks can use it."""
    runtime = runtime_name(name)
    torch_only = [spec for spec in specs if "onnx_runtime" not in spec.capabilities]
    if runtime not in ONNX_RUNTIMES or not torch_only:
        return runtime
    if len(torch_only) == len(specs):
        raise TaskfitError("Generative extractors run on torch only. Leave --runtime out.")
    log.warning("--runtime is for the other tasks. Generative extractors run on torch.")
    return runtime


def check_report_file(report: Path, inputs: Sequence[Path]) -> None:
    """Refuse a --report that is not named as a web page, or that cannot be written."""
    if report.suffix.lower() not in (".html", ".htm"):
        raise TaskfitError(f"The report is a web page. End its name, {report}, in .html.")
    check_output_file(report, inputs)


def with_cutoff_flags(
    specs: Sequence[TaskSpec], abstain_below: float | None, threshold: float | None
) -> list[TaskSpec]:
    """Return the specs with each flag in place of the saved cut-off, in the tasks that have it."""
    specs = list(specs)
    for key, value, kind in (
        ("abstain_below", abstain_below, "single-label"),
        ("threshold", threshold, "multi-label"),
    ):
        if value is None:
            continue
        if not any(output.cutoff == key for spec in specs for output in spec.outputs):
            flag = key.replace("_", "-")
            raise TaskfitError(f"--{flag} is for {kind} classifiers. Leave it out.")
        specs = [spec.with_cutoff(key, value) for spec in specs]
    return specs
