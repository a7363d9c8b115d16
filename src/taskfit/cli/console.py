"""Results on standard output; notices and progress on standard error. Text is never markup."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from rich.cells import cell_len

from taskfit.text.control_characters import spell_out_controls

_SPEED_ESTIMATE_SECONDS = 600


def literal(text: object) -> str:
    """Return the text with control characters spelled out, so that it cannot drive a terminal."""
    return spell_out_controls(str(text))


def result(line: str = "") -> None:
    """Print a line on standard output."""
    _write(line, sys.stdout)


def notice(line: str) -> None:
    """Print a line on standard error."""
    _write(line, sys.stderr)


def table(rows: Sequence[Sequence[object]], align: str) -> None:
    """Print rows in columns. `align` has `<` or `>` for each column."""
    text_rows = [list(map(literal, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*text_rows, strict=True)]
    for row in text_rows:
        cells = []
        for cell, width, side in zip(row, widths, align, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if side == "<" else padding + cell)
        result(("  " + "  ".join(cells)).rstrip())


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        notice(prefix + record.getMessage())


@contextmanager
def notices() -> Iterator[None]:
    """Show what the package logs."""
    logger = logging.getLogger("taskfit")
    handler = _Notices()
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
    """Show a bar with the time left, on a terminal only. Yield the function that moves it."""
    if not sys.stderr.isatty():
        yield lambda completed: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    terminal = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(
        *columns,
        console=terminal,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=_SPEED_ESTIMATE_SECONDS,
        disable=not terminal.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=total, completed=int(done))
        yield lambda completed: bar.update(task, completed=completed)


def _write(line: str, stream: TextIO) -> None:
    # A Windows pipe may have an encoding that lacks some of a label's characters.
    encoding = stream.encoding or "utf-8"
    printable = literal(line).encode(encoding, "backslashreplace").decode(encoding)
    print(printable, file=stream, flush=True)
