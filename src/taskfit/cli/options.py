"""Flags that several commands share."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from taskfit.errors import TaskfitError
from taskfit.runtimes.names import RuntimeName, runtime_name
from taskfit.tasks.record import ExtractorRecord, TaskRecord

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
Precision = Annotated[
    str | None,
    Option(metavar="fp32|bf16", help="bf16 is mixed precision, for GPUs and CPUs that have it."),
]
Threads = Annotated[int | None, Option(min=1, metavar="N", help="The most CPU threads to use.")]


def chosen_runtime(name: str, records: Sequence[TaskRecord | ExtractorRecord]) -> RuntimeName:
    runtime = runtime_name(name)
    extracts = [isinstance(record, ExtractorRecord) for record in records]
    if runtime != "torch" and any(extracts):
        if all(extracts):
            raise TaskfitError("Extractors run on torch only. Leave --runtime out.")
        log.warning("--runtime is for the classifiers. Extractors run on torch.")
    return runtime


def limit_threads(threads: int | None) -> None:
    if threads is not None:
        import torch

        torch.set_num_threads(threads)  # The ONNX runtimes follow it.
        os.environ["RAYON_NUM_THREADS"] = str(threads)  # The tokenizers' own pool.
