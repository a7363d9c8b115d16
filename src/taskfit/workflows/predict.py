"""Predicting for a file or for documents, of any size: in parts, and resumably.

Importing it needs no torch, so that a mistake in the input is reported at once.
"""

import hashlib
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from taskfit.errors import TaskfitError, listing
from taskfit.model.locate import TaskLocation, read_task
from taskfit.model.outputs.base import EVIDENCE
from taskfit.model.spec import TASKS, TaskSpec
from taskfit.model.threads import limit_threads
from taskfit.runtimes.select import RuntimeName
from taskfit.tables.columns import ColumnChoice, texts_of
from taskfit.tables.document_rows import TEXT_COLUMN, open_documents, without_texts
from taskfit.tables.formats import delimited
from taskfit.tables.io import (
    ReadOptions,
    check_format,
    extension,
    files_beside,
    open_table,
    write_nested,
)
from taskfit.tables.output import new_names
from taskfit.tables.table import Numbered, Stream
from taskfit.text.document import fingerprint
from taskfit.text.names import RESULTS, Columns
from taskfit.version import __version__
from taskfit.workflows.problem_column import ProblemColumn
from taskfit.workflows.resume import KeptResults
from taskfit.workflows.tally import LabelTally

if TYPE_CHECKING:
    from taskfit.workflows.parts import Workers

log = logging.getLogger(__name__)

_LONG_JOB_SECONDS = 120

ShowProgress = Callable[[str, float | None, float], AbstractContextManager[Callable[[float], None]]]
"""Takes a title, the total and what is already done; yields a function that takes what is done."""

_DOCUMENTS_PER_PART = 64


@dataclass(frozen=True, kw_only=True)
class Input:
    """The rows to predict for.

    Attributes:
        table: What the texts are read from.
        text_columns: For each task, the positions of its text columns.
        copied: The part of `table` that the output repeats.
        rows_per_part: The most rows that are computed at a time.
        of_documents: Whether the rows are documents, and so have a column for problems.
    """

    table: Stream
    text_columns: list[list[int]]
    copied: Stream
    rows_per_part: int
    of_documents: bool = False

    def parts(self) -> Iterator[list[list[str]]]:
        """Yield each part's texts: by task, then by row."""
        for part in self.table.parts(self.rows_per_part):
            yield [texts_of(part, columns) for columns in self.text_columns]


@contextmanager
def open_table_input(
    path: Path,
    specs: Sequence[TaskSpec],
    *,
    given: Columns,
    options: ReadOptions,
    limit: int | None,
) -> Iterator[Input]:
    """Open a table, and find each task's text columns: those `given`, or else its own."""
    choices = [ColumnChoice(given, spec.columns) for spec in specs]
    wanted: list[str] = []
    for choice in choices:
        wanted += choice.names
    with open_table(path, replace(options, wanted=wanted), limit) as table:
        yield Input(
            table=table,
            text_columns=[choice.text(table.header) for choice in choices],
            copied=table,
            rows_per_part=min(spec.rows_per_part for spec in specs),
        )


@contextmanager
def open_document_input(
    path: Path,
    specs: Sequence[TaskSpec],
    *,
    encoding: str | None,
    limit: int | None,
    progress: ShowProgress,
) -> Iterator[Input]:
    """Open a folder, a zip or one document. The output names each file, without its text."""
    with ExitStack() as stack:
        with progress("Reading", 1, 0) as advance:
            documents = open_documents(
                path,
                encoding=encoding,
                limit=limit,
                on_progress=lambda done, total: advance(done / total),
            )
            table = stack.enter_context(documents)
        yield Input(
            table=table,
            text_columns=[[TEXT_COLUMN] for _ in specs],
            copied=without_texts(table),
            rows_per_part=_DOCUMENTS_PER_PART,
            of_documents=True,
        )


@dataclass(frozen=True, kw_only=True)
class PredictionJob:
    """Some tasks, the rows that they predict for, and where they run.

    Attributes:
        specs: Each task's spec, with any cut-off that replaces the saved one.
        cluster: The address of a Dask scheduler, or None to run in this process.
    """

    locations: Sequence[TaskLocation]
    specs: Sequence[TaskSpec]
    input: Input
    runtime: RuntimeName
    device: str | None
    threads: int | None
    cluster: str | None
    progress: ShowProgress

    def write_to_standard_output(self, *, raw: bool) -> LabelTally:
        """Write CSV, each part as soon as it is done."""
        tally = LabelTally(self.specs)
        input_rows = enumerate(self.input.copied.rows(), start=1)
        columns = self._output_columns
        layout: ProblemColumn | None = None
        unmarked: list[int] = []

        def write_part(results: list[list[str]]) -> None:
            nonlocal layout
            tally.add(results)
            rows = []
            # The header waits for the first part, so that a task that cannot load prints nothing.
            if layout is None:
                layout = self._place_problems(columns, results)
                rows.append(layout.columns)
            for cells, (number, row) in zip(results, input_rows, strict=False):
                rows.append(layout.fill(row, cells))
                if cells[-1] and layout.position is None:
                    unmarked.append(number)
            delimited.write_rows(rows, sys.stdout.buffer, ",", raw=raw)
            sys.stdout.buffer.flush()

        self._run(write_part)
        write_part([])
        if unmarked:
            log.warning(
                "Rows that could not be read, after the header was written: %s. Give -o a file, to "
                "get a column that marks them.",
                listing(unmarked),
            )
        return tally

    def write_to_file(self, output: Path, *, raw: bool, resume: bool) -> LabelTally:
        """Keep the results in a journal as they come, and write the output whole at the end."""
        copied = self.input.copied
        columns = self._output_columns
        values_only = extension(output) == ".txt"
        if values_only and sum(len(spec.output_columns) for spec in self.specs) > 1:
            raise TaskfitError(
                f"{output} can hold one task's labels only, or one field. Write CSV."
            )
        table = copied.with_header(columns=[RESULTS[0]] if values_only else columns)
        check_format(output, table)
        journal = KeptResults(output, self._digests(), resume=resume)
        if journal.rows:
            log.info("Resuming after row %s of %s.", f"{journal.rows:,}", f"{table.count:,}")

        def output_rows(layout: ProblemColumn) -> Iterator[Numbered]:
            for (line, row), cells in zip(copied.numbered(), journal.results(), strict=True):
                yield line, cells[:1] if values_only else layout.fill(row, cells)

        try:
            self._run(journal.add, parts_done=journal.parts, rows_done=journal.rows)
            layout = self._place_problems(columns, journal.results())
            if not values_only:
                table = copied.with_header(columns=layout.columns)
            rows = replace(table, numbered=partial(output_rows, layout))
            key = 0 if self.input.of_documents else None
            write_nested(rows, output, self._nested_columns(), key=key, raw=raw)
        except BaseException:
            if journal.parts == 1 and journal.rows == table.count:
                journal.remove()  # Seconds of work are not worth a stray file.
            elif journal.parts:
                log.info("%s rows are done and kept. Add --resume to go on.", f"{journal.rows:,}")
            raise
        tally = LabelTally(self.specs)
        tally.add(journal.results())
        journal.remove()
        return tally

    def further_files(self, output: Path) -> list[Path]:
        """Return the files that are written beside the output, for the rows of tables."""
        nested = self._nested_columns()
        return files_beside(output, [self._output_columns[position] for position in nested])

    def _nested_columns(self) -> dict[int, Sequence[str]]:
        nested: dict[int, Sequence[str]] = {}
        position = len(self.input.copied.header.columns)
        for output in (output for spec in self.specs for output in spec.output_columns):
            if output.nested:
                nested[position] = output.nested
            position += len(output.names())
        return nested

    @cached_property
    def _output_columns(self) -> list[str]:
        columns = list(self.input.copied.header.columns)
        for location, spec in zip(self.locations, self.specs, strict=True):
            prefix = f"{location.name}_" if len(self.locations) > 1 else ""
            for output in spec.output_columns:
                if output.evidence == EVIDENCE and not prefix:
                    output = output._replace(evidence=f"{location.name}_{EVIDENCE}")
                columns += new_names(columns, output.names(prefix))
        return columns

    def _place_problems(self, columns: list[str], results: Iterable[list[str]]) -> ProblemColumn:
        is_needed = any(cells[-1] for cells in results)
        return ProblemColumn.choose(
            columns, of_documents=self.input.of_documents, is_needed=is_needed
        )

    def _digests(self) -> dict[str, str]:
        """Return a digest of each thing that shapes the results, by its name in messages."""
        texts = hashlib.sha256()
        for part in self.input.parts():
            texts.update(b"".join(map(fingerprint, part)))
        tasks = hashlib.sha256()
        for location in self.locations:
            tasks.update((location.folder / TASKS.file).read_bytes())
        return {
            "tasks": tasks.hexdigest(),
            "cut-offs": hashlib.sha256(repr(self.specs).encode()).hexdigest(),
            "input, its text columns or --limit": texts.hexdigest(),
            "runtime": self.runtime,
            "version of taskfit": __version__,
        }

    def _run(
        self,
        on_part: Callable[[list[list[str]]], object],
        *,
        parts_done: int = 0,
        rows_done: int = 0,
    ) -> None:
        """Give `on_part` the result cells of each part that is not yet done."""
        from taskfit.workflows.parts import predict_parts

        total = self.input.table.count
        with self.progress("Predicting", total, rows_done) as advance:

            def on_progress(share: float) -> None:
                advance(rows_done + share * min(self.input.rows_per_part, total - rows_done))

            with self._open_workers(on_progress) as workers:
                parts = islice(self.input.parts(), parts_done, None)
                started = time.monotonic()
                for number, results in enumerate(predict_parts(parts, self.specs, workers)):
                    on_part(results)
                    rows_done += len(results)
                    advance(rows_done)
                    if number == 0:
                        pace = (time.monotonic() - started) / max(len(results), 1)
                        self._tell_of_long_job(pace * (total - rows_done))

    def _tell_of_long_job(self, seconds_left: float) -> None:
        is_large = any(head.is_large for spec in self.specs for head in spec.heads)
        if is_large and seconds_left >= _LONG_JOB_SECONDS:
            log.info(
                "About %.0f minutes are left. A task that is fitted with --generator fast is many "
                "times quicker, and less often right.",
                seconds_left / 60,
            )

    @contextmanager
    def _open_workers(self, on_progress: Callable[[float], None]) -> Iterator["Workers"]:
        # One at a time: an opened task takes far less memory than its file.
        saved_tasks = (
            replace(read_task(location.folder), spec=spec)
            for location, spec in zip(self.locations, self.specs, strict=True)
        )
        if self.cluster is None:
            from taskfit.model.task import Task
            from taskfit.workflows.parts import ThisProcess

            limit_threads(self.threads)
            tasks = [Task.restore(saved, self.device, self.runtime) for saved in saved_tasks]
            yield ThisProcess(tasks, on_progress)
            return

        from taskfit.workflows.cluster import connect

        with connect(
            self.cluster,
            list(saved_tasks),
            device=self.device,
            runtime=self.runtime,
            threads=self.threads,
        ) as cluster:
            yield cluster
