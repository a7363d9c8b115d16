"""Flags that several commands share."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from taskfit.classify.decision import with_cutoffs
from taskfit.errors import TaskfitError
from taskfit.runtimes.select import RuntimeName, runtime_name
from taskfit.tasks.schema import ClassifierSpec, ExtractorSpec

log = logging.getLogger(__name__)

TextColumns = Annotated[
    list[str] | None,
    Option("--text-column", metavar="NAME", help="The column of texts. Repeat it to join several."),
]
Output = Annotated[
    Path, Option("-o", "--output", metavar="FILE", help="Its extension gives the format.")
]
LabelColumn = Annotated[str | None, Option(metavar="NAME", help="The column of labels.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of an xlsx workbook.")]
Encoding = Annotated[
    str | None,
    Option(metavar="NAME", help="The input's encoding, if not UTF-8, UTF-16 or Windows-1252."),
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda or mps. By default a CUDA GPU, if present.")
]
Runtime = Annotated[
    str, Option(metavar="torch|onnx|onnx-int8", help="What classifiers predict with.")
]
AbstainBelow = Annotated[
    float | None, Option(metavar="SHARE", help="No label under this confidence, from 0 to 1.")
]
Threshold = Annotated[
    float | None,
    Option(metavar="SHARE", help="The probability from which one of several labels applies."),
]
Separator = Annotated[
    str | None,
    Option(metavar="TEXT", help="Between a cell's labels. By default ; or | or a comma."),
]
Precision = Annotated[
    str | None,
    Option(metavar="fp32|bf16", help="bf16 is mixed precision, for GPUs and CPUs that have it."),
]
Threads = Annotated[int | None, Option(min=1, metavar="N", help="The most CPU threads to use.")]


def chosen_runtime(name: str, records: Sequence[ClassifierSpec | ExtractorSpec]) -> RuntimeName:
    runtime = runtime_name(name)
    extracts = [isinstance(record, ExtractorSpec) for record in records]
    if runtime != "torch" and any(extracts):
        if all(extracts):
            raise TaskfitError("Extractors run on torch only. Leave --runtime out.")
        log.warning("--runtime is for the classifiers. Extractors run on torch.")
    return runtime


def with_cutoff_flags(
    records: Sequence[ClassifierSpec | ExtractorSpec],
    abstain_below: float | None,
    threshold: float | None,
) -> list[ClassifierSpec | ExtractorSpec]:
    """Each flag replaces the stored cut-off of the tasks that have its kind."""
    changed = list(records)
    for option, value in (("abstain_below", abstain_below), ("threshold", threshold)):
        multi_label = option == "threshold"
        suited = {
            n: record
            for n, record in enumerate(changed)
            if isinstance(record, ClassifierSpec) and record.multi_label == multi_label
        }
        if value is not None and not suited:
            flag, kind = option.replace("_", "-"), "multi" if multi_label else "single"
            raise TaskfitError(f"--{flag} is for {kind}-label classifiers. Leave it out.")
        for n, record in suited.items() if value is not None else ():
            changed[n] = with_cutoffs(record, **{option: value})
    return changed


def limit_threads(threads: int | None) -> None:
    if threads is not None:
        import torch

        torch.set_num_threads(threads)  # The ONNX runtimes follow it.
        os.environ["RAYON_NUM_THREADS"] = str(threads)  # The tokenizers' own pool.
