"""`taskfit fit --llm`: its flags, its rows, what it prints, and its file of answers."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from taskfit import extras
from taskfit.cli import console
from taskfit.errors import TaskfitError
from taskfit.model.outputs.base import Example, Output
from taskfit.storage.atomic import check_output_file
from taskfit.tables.columns import ColumnChoice, columns_named, texts_of
from taskfit.tables.example_files import read_example_file
from taskfit.tables.examples import read_sample
from taskfit.tables.guesses import ANSWERED_BY
from taskfit.tables.io import STANDARD_STREAM, ReadOptions, check_format, extension, write_table
from taskfit.tables.label_cells import is_withheld
from taskfit.tables.table import Table
from taskfit.text.fields import ABSENT, list_rows, list_values
from taskfit.text.names import Columns

if TYPE_CHECKING:
    from taskfit.model.fit import TaskFitter
    from taskfit.teaching.server import ChatServer

log = logging.getLogger(__name__)

USUAL_ROWS = 200
_PROBLEMS_SHOWN = 8


@dataclass(frozen=True)
class Teaching:
    """The flags of a fit that an LLM teaches. `answers` is the file to write its answers to."""

    url: str
    model: str
    rows: int
    answers: Path | None

    @classmethod
    def from_flags(
        cls,
        url: str | None,
        model: str | None,
        rows: int | None,
        answers: Path | None,
        *,
        inputs: Iterable[Path],
    ) -> Self | None:
        """Return the checked flags, or None without `--llm`."""
        if url is None:
            for flag, value in {"model": model, "rows": rows, "answers": answers}.items():
                if value is not None:
                    raise TaskfitError(f"--llm-{flag} needs --llm URL. Add it, or leave this out.")
            return None
        if not (model and model.strip()):
            raise TaskfitError("--llm needs --llm-model NAME: the model that the server is to use.")
        extras.require("llm", "--llm")
        if answers is not None:
            if extension(answers) == ".txt":
                raise TaskfitError(f"{answers} has no room for the answers. Write CSV instead.")
            check_format(answers, Table("", ["text"], [], ()))
            check_output_file(answers, inputs)
        return cls(url, model.strip(), rows or USUAL_ROWS, answers)

    def connect(self) -> "ChatServer":
        """Return the server's client, for a `with` block. Nothing is sent yet."""
        from taskfit.teaching.server import ChatServer

        return ChatServer(self.url, self.model)

    def run(
        self,
        fitter: "TaskFitter",
        outputs: Sequence[Output],
        texts: Sequence[str],
        examples: Sequence[Example],
        columns: Columns,
    ) -> list[Example]:
        """Say what will be sent, have it answered, and return the model-labelled rows."""
        from taskfit.teaching.teach import find_open_rows, teach

        open_rows = find_open_rows(outputs, texts, examples)
        if not open_rows:
            raise TaskfitError("There is no unlabelled row for the LLM. Add --unlabelled FILE.")
        rows = min(self.rows, len(open_rows))
        with self.connect() as server:
            console.notice(
                f"Sending up to {rows:,} of {len(open_rows):,} unlabelled rows to {server.host}, "
                f"for {self.model} to label."
            )
            # The last fit gives those of the drafts' warnings that still hold.
            with _quiet("taskfit.model"), console.progress("Asking", total=rows) as advance:
                taught = teach(fitter, server, open_rows, examples, rows=rows, on_row=advance)
        for problem, count in taught.problems.most_common(_PROBLEMS_SHOWN):
            log.warning("Dropped an answer in %s of the rows: %s.", f"{count:,}", problem)
        console.notice(
            f"{len(taught.examples):,} rows are model-labelled, by {self.model}. Of its "
            f"{len(taught.asked):,} replies, {taught.reused:,} were cached."
        )
        if self.answers is not None:
            write_table(_tabulate(outputs, taught.examples, columns), self.answers)
        return taught.examples


def read_without_label(
    paths: Sequence[Path], choice: ColumnChoice, options: ReadOptions, multi_label: bool
) -> list[str]:
    """Return a classifier's examples that have no label. A plain fit passes over a few."""
    texts = []
    with _quiet("taskfit"):
        for path in _files_among(paths):
            _, rows = read_sample(path, choice, options, multi_label=multi_label)
            texts += [row.text for row in rows if not is_withheld(row.cell)]
    return texts


def read_all_texts(
    paths: Sequence[Path], choice: ColumnChoice, options: ReadOptions, *, fields: Sequence[str]
) -> list[str]:
    """Return the texts of an extractor's examples, also of the rows that have no value."""
    texts = []
    with _quiet("taskfit"):
        for path in _files_among(paths):
            table = read_example_file(path, choice, options, fields=fields)
            taken = [column for name in fields for column in columns_named(table, name)]
            texts += texts_of(table, choice.text(table, taken))
    return texts


def _files_among(paths: Sequence[Path]) -> list[Path]:
    """Return those that can be read a second time."""
    return [path for path in paths if path != STANDARD_STREAM and path.is_file()]


@contextmanager
def _quiet(package: str) -> Iterator[None]:
    """Hold back warnings that would only be repeated."""
    logger = logging.getLogger(package)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _tabulate(outputs: Sequence[Output], examples: Sequence[Example], columns: Columns) -> Table:
    """Return the answers, marked so that no command takes them for a person's."""
    header = [columns.text[0] if len(columns.text) == 1 else "text"]
    rows = [[text] for text, _ in examples]
    for output in outputs:
        name = output.answer_column(columns.label)
        header += [name, f"{name}_{ANSWERED_BY}"]
        for row, (_, answers) in zip(rows, examples, strict=True):
            if output.name in answers:
                values = map(str, list_values(answers[output.name]))
                cell = output.answer_separator.join(values)
                if nested := list_rows(answers[output.name]):
                    cell = json.dumps(nested, ensure_ascii=False)
                row += [cell or ABSENT, "model"]
            else:
                row += ["", ""]
    return Table("", header, rows, range(2, len(rows) + 2))
