"""A sheet's `sheet.json`, and the migration from its first format.

Version 1 held one `setup` and the `verdicts`, and named labels and fields by their names. Version 2
only says how to read the upload; the rest is in the journal beside it.
"""

from pydantic import NonNegativeInt

from taskfit.schema import Record, added_key
from taskfit.serving.sheets.ledger import Change, Entry
from taskfit.serving.sheets.plan import Label, Plan, Question
from taskfit.text.fields import ABSENT
from taskfit.text.names import RESULTS, trimmed

UNNAMED_QUESTION = RESULTS[0]
"""The name of a set of labels that was given none. Its columns are those of `predict`."""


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


class SheetRecord(Record):
    """A sheet's `sheet.json`.

    Attributes:
        file: The name of the upload, beside this record.
        title: The name that the user gave that file.
        has_journal: False until a sheet of version 1 is first changed.
        uploaded: When, in ISO 8601.
        skips_header_rows: Whether the rows are counted without a survey's further header rows.
        holds_documents: Whether `file` is the table of the uploaded documents' texts.
    """

    file: str
    title: str
    setup: Setup | None = added_key(None)
    verdicts: dict[NonNegativeInt, Verdict] = added_key({})
    has_journal: bool = added_key(False)
    uploaded: str | None = added_key(None)
    rows: NonNegativeInt | None = added_key(None)
    worksheet: str | None = added_key(None)
    encoding: str | None = added_key(None)
    skips_header_rows: bool = added_key(False)
    holds_documents: bool = added_key(False)

    @property
    def format_version(self) -> int:  # type: ignore[override]
        return 2 if self.has_journal else 1


def read_values(value: str | None) -> list[str] | None:
    """Return a verdict's value as an entry's. A blank is no answer; None and n/a say "none"."""
    if value is None or trimmed(value).casefold() == ABSENT:
        return []
    return [trimmed(value)] if trimmed(value) else None


def migrate(record: SheetRecord) -> list[Change]:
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
        question = Question(
            id=labels_id,
            name=UNNAMED_QUESTION,
            kind="labels",
            labels=list(labels.values()),
            file_column=setup.label_column,
            removed=setup.labels is None,
        )
        questions.append(question)
    changes = [Change(plan=Plan(text_columns=[setup.text_column], questions=questions))]
    for row, verdict in record.verdicts.items():
        answers: dict[str, list[str] | None] = {}
        if verdict.label is not None:
            answers[labels_id] = [labels[verdict.label].id]
        for name, value in (verdict.values or {}).items():
            answers[fields[name].id] = read_values(value)
        entries = []
        for question_id, values in answers.items():
            entries.append(Entry(row=row, question=question_id, values=values, check=verdict.check))
        changes.append(Change(entries=entries))
    return changes


def _list_labels(setup: Setup, record: SheetRecord) -> dict[str, Label]:
    declared = setup.labels or {}
    names = [*declared, *(verdict.label for verdict in record.verdicts.values())]
    labels: dict[str, Label] = {}
    for name in names:
        if name is not None and name not in labels:
            labels[name] = Label(
                id=f"l{len(labels) + 1}",
                name=name,
                description=declared.get(name, ""),
                removed=name not in declared,
            )
    return labels


def _list_fields(setup: Setup, record: SheetRecord) -> dict[str, Question]:
    declared = setup.fields or {}
    names = list(declared)
    for verdict in record.verdicts.values():
        names.extend(verdict.values or ())
    fields: dict[str, Question] = {}
    for name in dict.fromkeys(names):
        fields[name] = Question(
            id=f"q{len(fields) + 1}",
            name=name,
            description=declared.get(name, name),
            kind="field",
            removed=name not in declared,
        )
    return fields
