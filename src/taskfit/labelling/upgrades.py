"""How a sheet of an earlier version becomes today's. Each step may be run again after a kill.

Version 1 held one `setup` and the `verdicts`, and named labels and fields by their names. Version 2
moved those to the journal. Both read the upload anew each time; version 3 stores its rows.
"""

import datetime
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import NonNegativeInt

from taskfit.errors import TaskfitError
from taskfit.labelling.errors import writing_to_disk
from taskfit.labelling.ledger import Entry, SheetChange
from taskfit.labelling.plan import Plan
from taskfit.labelling.questions import UNNAMED_QUESTION, PlanLabel, PlanQuestion
from taskfit.labelling.upload import SheetRecord, store_rows
from taskfit.labelling.workspace import JOURNAL, Document, Upgrades, Workspace
from taskfit.schema import Record
from taskfit.storage.journal import Journal
from taskfit.tables.io import ReadOptions, read_table
from taskfit.text.fields import ABSENT
from taskfit.text.names import trimmed

_MOST_CELLS_EVER_ACCEPTED = 50_000_000
"""A stored sheet must open, even if it is over today's limits."""


class Setup(Record):
    """Columns count from 0. Rows that `label_column` gives a declared label are examples too."""

    text_column: NonNegativeInt
    label_column: NonNegativeInt | None = None
    labels: dict[str, str] | None = None
    fields: dict[str, str] | None = None


class Verdict(Record):
    """A row's `label`, or its `values`. A `check` is held back, to estimate the accuracy."""

    label: str | None = None
    values: dict[str, str | None] | None = None
    check: bool = False


class _FirstAnswers(Record):
    setup: Setup | None = None
    verdicts: dict[NonNegativeInt, Verdict] = {}


def sheet_upgrades(workspace: Workspace, name: str) -> Upgrades:
    """Return the upgrades of one sheet's `sheet.json`."""
    return {1: partial(_start_journal, workspace, name), 2: partial(_fix_rows, workspace, name)}


def _start_journal(workspace: Workspace, name: str, sheet: Document) -> Document:
    answers = _FirstAnswers(setup=sheet.pop("setup", None), verdicts=sheet.pop("verdicts", {}))
    changes = [change.model_dump(exclude_defaults=True) for change in _list_changes(answers)]
    with writing_to_disk():
        Journal(workspace.path(name, JOURNAL)).append(changes)
    return sheet


def _fix_rows(workspace: Workspace, name: str, sheet: Document) -> Document:
    """Read the upload for the last time, with its rows counted as they were for its answers."""
    path = workspace.path(name, Path(sheet["file"]).name)
    options = ReadOptions(
        sheet=sheet.get("worksheet"),
        encoding=sheet.get("encoding"),
        keep_header_rows=not sheet.get("skips_header_rows"),
        every_cell=True,
        max_rows=_MOST_CELLS_EVER_ACCEPTED,
        max_cells=_MOST_CELLS_EVER_ACCEPTED,
    )
    table = replace(read_table(path, options), source=sheet["title"])
    if sheet.setdefault("rows", len(table.rows)) != len(table.rows):
        raise TaskfitError(
            f"{path} had {sheet['rows']:,} rows when it was answered, and now reads as "
            f"{len(table.rows):,}, so answers could be on the wrong rows. Restore a copy."
        )
    modified = datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.UTC)
    sheet.setdefault("uploaded", modified.isoformat(timespec="seconds"))
    sheet = {key: value for key, value in sheet.items() if key in SheetRecord.model_fields}
    store_rows(workspace, name, SheetRecord(**sheet), table)
    return sheet


def read_values(value: str | None) -> list[str] | None:
    """Return a verdict's value as an entry's. A blank is no answer; None and n/a say "none"."""
    if value is None or trimmed(value).casefold() == ABSENT:
        return []
    return [trimmed(value)] if trimmed(value) else None


def _list_changes(record: _FirstAnswers) -> list[SheetChange]:
    """Return the changes that give a version 1 sheet's state.

    A label or a field that only the verdicts still name becomes a removed one, with its answers.
    """
    setup = record.setup
    if setup is None:
        return []
    labels = _list_labels(setup, record)
    fields = _list_fields(setup, record)
    questions = list(fields.values())
    labels_id = f"q{len(fields) + 1}"
    if labels:
        question = PlanQuestion(
            id=labels_id,
            name=UNNAMED_QUESTION,
            kind="labels",
            labels=list(labels.values()),
            file_column=setup.label_column,
            removed=setup.labels is None,
        )
        questions.append(question)
    changes = [SheetChange(plan=Plan(text_columns=[setup.text_column], questions=questions))]
    for row, verdict in record.verdicts.items():
        answers: dict[str, list[str] | None] = {}
        if verdict.label is not None:
            answers[labels_id] = [labels[verdict.label].id]
        for name, value in (verdict.values or {}).items():
            answers[fields[name].id] = read_values(value)
        entries = []
        for question_id, values in answers.items():
            entries.append(Entry(row=row, question=question_id, values=values, check=verdict.check))
        changes.append(SheetChange(entries=entries))
    return changes


def _list_labels(setup: Setup, record: _FirstAnswers) -> dict[str, PlanLabel]:
    declared = setup.labels or {}
    names = [*declared, *(verdict.label for verdict in record.verdicts.values())]
    labels: dict[str, PlanLabel] = {}
    for name in names:
        if name is not None and name not in labels:
            labels[name] = PlanLabel(
                id=f"l{len(labels) + 1}",
                name=name,
                description=declared.get(name, ""),
                removed=name not in declared,
            )
    return labels


def _list_fields(setup: Setup, record: _FirstAnswers) -> dict[str, PlanQuestion]:
    declared = setup.fields or {}
    names = list(declared)
    for verdict in record.verdicts.values():
        names.extend(verdict.values or ())
    fields: dict[str, PlanQuestion] = {}
    for name in dict.fromkeys(names):
        fields[name] = PlanQuestion(
            id=f"q{len(fields) + 1}",
            name=name,
            description=declared.get(name, name),
            kind="field",
            removed=name not in declared,
        )
    return fields
