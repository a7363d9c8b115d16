"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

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
Threads = Annotated[int | None, Option(min=1, metavar="N", help="The most CPU threads to use.")]


def limit_threads(threads: int | None) -> None:
    if threads is not None:
        import torch

        torch.set_num_threads(threads)
