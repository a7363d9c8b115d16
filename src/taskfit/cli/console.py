"""Results on standard output; notices and progress on standard error. Text is never markup."""

import logging
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def literal(text: object) -> str:
    """With control characters spelled out, so that a label cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def result(line: str = "") -> None:
    _write(line, sys.stdout)


def notice(line: str) -> None:
    _write(line, sys.stderr)


def table(rows: Sequence[Sequence[object]], align: str) -> None:
    """`align` has `<` or `>` for each column."""
    cells = [[literal(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (c + g if a == "<" else g + c for c, g, a in zip(row, gaps, align, strict=True))
        result(("  " + "  ".join(padded)).rstrip())


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notice(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


@contextmanager
def notices() -> Iterator[None]:
    """Shows what the package logs."""
    logger, handler = logging.getLogger("taskfit"), _Notices()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def progress(title: str, total: float | None, done: float = 0) -> Iterator[Callable[[float], None]]:
    """On a terminal, a bar with the time left; yields the function that moves it."""
    terminal = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(
        *columns,
        console=terminal,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=600,
        disable=not terminal.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=total, completed=int(done))
        yield lambda completed: bar.update(task, completed=completed)


def _write(line: str, stream: TextIO) -> None:
    # A Windows pipe may have an encoding that lacks some of a label's characters.
    encoding = stream.encoding or "utf-8"
    print(
        literal(line).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True
    )
