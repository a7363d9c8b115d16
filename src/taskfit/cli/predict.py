"""`taskfit predict`."""

import hashlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.errors import TaskfitError
from taskfit.extras import require
from taskfit.runtimes.select import RuntimeName
from taskfit.storage.atomic import check_output_file
from taskfit.tables.columns import ColumnChoice, texts_of
from taskfit.tables.formats import delimited
from taskfit.tables.io import (
    STANDARD_STREAM,
    ReadOptions,
    check_format,
    extension,
    open_table,
    write_table,
)
from taskfit.tables.output import new_names
from taskfit.tables.stream import Numbered, Stream
from taskfit.tasks.locate import TaskLocation, find_tasks
from taskfit.tasks.schema import TASKS, ClassifierSpec, ExtractorSpec
from taskfit.text.names import RESULTS, Columns
from taskfit.version import __version__
from taskfit.workflows.resume import Journal

_PART_ROWS, _FIELD_PART_ROWS = 2048, 256
"""Some seconds of work: enough to fill batches, and little to lose."""


def predict(
    tasks: Annotated[list[Path], Argument(metavar="TASK", help="Folders, bundles or Hub ids.")],
    source: Annotated[Path, Argument(metavar="INPUT", help="The texts to label; - for stdin.")],
    output: options.Output = STANDARD_STREAM,
    text_columns: options.TextColumns = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    raw: Annotated[
        bool, Option("--raw", help="CSV for programs: no guard against formulas, and no BOM.")
    ] = False,
    abstain_below: options.AbstainBelow = None,
    threshold: options.Threshold = None,
    limit: Annotated[int | None, Option(min=1, metavar="N", help="The first N rows only.")] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on where an interrupted run with this -o stopped.")
    ] = False,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    runtime: options.Runtime = "torch",
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Add a label, or each field's value, and a confidence to every row of a file."""
    places = find_tasks(tasks)
    records = [TASKS.describe(place.folder) for place in places]
    records = options.with_cutoff_flags(records, abstain_below, threshold)
    chosen = options.chosen_runtime(runtime, records)
    if cluster is not None:
        require("cluster", "--cluster")
    if output != STANDARD_STREAM:
        check_output_file(output, [source, *(place.folder / TASKS.file for place in places)])
    elif resume:
        raise TaskfitError("Standard output cannot be resumed. Give -o a file, or omit --resume.")
    choices = [ColumnChoice(Columns(text=tuple(text_columns or ())), r.columns) for r in records]
    wanted = [name for choice in choices for name in choice.names]
    with open_table(source, ReadOptions(sheet, encoding, wanted), limit) as table:
        columns = [choice.text(table.header) for choice in choices]
        header = replace(table.header, columns=_named(table.header.columns, places, records))
        extracts = any(isinstance(record, ExtractorSpec) for record in records)
        size = _FIELD_PART_ROWS if extracts else _PART_ROWS
        run = _Run(places, records, table, columns, size, chosen, device, threads, cluster)
        if output == STANDARD_STREAM:
            _to_standard_output(run, header.columns, raw)
        else:
            _to_file(run, header.columns, output, raw, resume)


@dataclass(frozen=True)
class _Run:
    """`columns`: each task's text columns. `size`: the most rows in a part."""

    places: Sequence[TaskLocation]
    records: Sequence[ClassifierSpec | ExtractorSpec]
    table: Stream
    columns: list[list[int]]
    size: int
    runtime: RuntimeName
    device: str | None
    threads: int | None
    cluster: str | None

    def texts(self) -> Iterator[list[list[str]]]:
        return ([texts_of(p, own) for own in self.columns] for p in self.table.parts(self.size))

    def digests(self) -> dict[str, str]:
        texts = hashlib.sha256()
        for part in self.texts():
            texts.update(repr(part).encode())
        tasks = b"".join((place.folder / TASKS.file).read_bytes() for place in self.places)
        return {
            "tasks": hashlib.sha256(tasks).hexdigest(),
            "cut-offs": hashlib.sha256(repr(self.records).encode()).hexdigest(),
            "input, its text columns or --limit": texts.hexdigest(),
            "runtime": self.runtime,
            "version of taskfit": __version__,
        }

    def label(self, take: Callable[[list[list[str]]], object], parts: int, rows: int) -> None:
        """Gives `take` the result cells of each part after the first `parts`, which had `rows`."""
        from taskfit.loading import restore
        from taskfit.workflows.predict import ThisProcess, Workers, label_parts

        total, pairs = self.table.count, zip(self.places, self.records, strict=True)
        stored = [(p.folder.resolve(), record, TASKS.load(p.folder)[1]) for p, record in pairs]
        with ExitStack() as stack:
            advance = stack.enter_context(console.progress("Predicting", total, rows))
            workers: Workers
            if self.cluster is None:
                options.limit_threads(self.threads)
                workers = ThisProcess(
                    [restore(*task, self.device, self.runtime) for task in stored],
                    lambda share: advance(rows + share * min(self.size, total - rows)),
                )
            else:
                from taskfit.workflows.cluster import connect

                cluster = connect(self.cluster, stored, self.device, self.runtime, self.threads)
                workers = stack.enter_context(cluster)
            for cells in label_parts(islice(self.texts(), parts, None), workers):
                take(cells)
                advance(rows := rows + len(cells))


def _named(
    columns: list[str],
    places: Sequence[TaskLocation],
    records: Sequence[ClassifierSpec | ExtractorSpec],
) -> list[str]:
    """With the columns of the results."""
    for place, record in zip(places, records, strict=True):
        prefix = f"{place.name}_" if len(places) > 1 else ""
        for pair in record.result_columns:
            columns = [*columns, *new_names(columns, [prefix + name for name in pair])]
    return columns


def _to_standard_output(run: _Run, columns: list[str], raw: bool) -> None:
    """The header waits for the first part, so that a task that cannot load prints nothing."""
    rows, waiting = run.table.rows(), [columns]

    def take(results: list[list[str]]) -> None:
        waiting.extend([*next(rows), *cells] for cells in results)
        delimited.write_rows(waiting, sys.stdout.buffer, ",", raw=raw)
        sys.stdout.buffer.flush()
        waiting.clear()

    run.label(take, 0, 0)
    take([])


def _to_file(run: _Run, columns: list[str], output: Path, raw: bool, resume: bool) -> None:
    table, as_lines = run.table, extension(output) == ".txt"
    if as_lines and len(columns) > len(table.header.columns) + 2:
        raise TaskfitError(f"{output} can hold one task's labels only, or one field. Write CSV.")
    header = replace(table.header, columns=[RESULTS[0]] if as_lines else columns)
    check_format(output, replace(table, header=header))
    journal = Journal(output, run.digests(), resume)
    if journal.rows:
        console.notice(f"Resuming after row {journal.rows:,} of {table.count:,}.")

    def numbered() -> Iterator[Numbered]:
        for (line, row), cells in zip(table.numbered(), journal.results(), strict=True):
            yield line, cells[:1] if as_lines else [*row, *cells]

    try:
        run.label(journal.add, journal.parts, journal.rows)
        write_table(Stream(header, table.count, numbered), output, raw=raw)
    except BaseException:
        if journal.parts == 1 and journal.rows == table.count:
            journal.remove()  # Seconds of work are not worth a stray file.
        elif journal.parts:
            console.notice(f"{journal.rows:,} rows are done and kept. Add --resume to go on.")
        raise
    journal.remove()
    console.notice(f"Wrote {table.count:,} rows to {output}.")
