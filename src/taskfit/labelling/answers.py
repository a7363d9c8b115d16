"""The answers that count under a plan: the file's own labels, and what people said."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, final

from taskfit.labelling.ledger import Ledger
from taskfit.labelling.plan import PlanQuestion
from taskfit.labelling.upload import Upload
from taskfit.tables.fields import values_in_cells
from taskfit.tables.guesses import find_guesses
from taskfit.tables.label_cells import label_in, spelling_key
from taskfit.values.spelling import find_value


@dataclass(frozen=True)
class Answer:
    """Label ids or a field's values, and the row for which they were given."""

    row: int
    values: Sequence[str]
    source: Literal["person", "file"]
    check: bool = False


@dataclass(frozen=True)
class FileLabels:
    """What a file's column of labels says.

    Attributes:
        answers: By row, where each of the row's spellings is a label's.
        unmatched: The number of rows with each spelling that is no label's.
    """

    answers: dict[int, Answer]
    unmatched: Counter[str]


def read_file_labels(upload: Upload, question: PlanQuestion, texts: Sequence[str]) -> FileLabels:
    """Return the answers in the question's `file_column`. A field's are read beside `texts`."""
    if question.file_column is None:
        return FileLabels({}, Counter())
    if question.kind != "field":
        return match_labels(upload, question, question.file_column)
    answers = {}
    guesses = find_guesses(upload.table, question.file_column)
    for row, cell in enumerate(upload.table.column(question.file_column)):
        values = values_in_cells([cell], texts[row], has_many=question.many)
        if values is not None and row not in guesses:
            answers[row] = Answer(row, values if question.many else values[:1], "file")
    return FileLabels(answers, Counter())


def match_labels(upload: Upload, question: PlanQuestion, column: int) -> FileLabels:
    """Match a column's cells against the question's labels."""
    file_labels = FileLabels({}, Counter())
    ids = {spelling_key(label.name): label.id for label in question.active_labels}
    names = [label.name for label in question.active_labels]
    for label in question.active_labels:  # After a rename, these say what a name used to mean.
        ids.update(dict.fromkeys(map(spelling_key, label.spellings), label.id))
        names += label.spellings
    first_spellings: dict[str, str] = {}
    rows = upload.read_labels(column, many=question.many, names=names)
    for row in find_guesses(upload.table, column):
        rows.pop(row, None)
    for row, cells in rows.items():
        keys = {spelling_key(cell): cell for cell in cells}
        for key in keys.keys() - ids.keys():
            spelling = first_spellings.setdefault(key, str(label_in(keys[key])))
            file_labels.unmatched[spelling] += 1
        if keys.keys() <= ids.keys():
            values = list(dict.fromkeys(ids[key] for key in keys))
            if question.accepts(values):
                file_labels.answers[row] = Answer(row, values, "file")
    return file_labels


@final
class Answers:
    """One question's answers.

    Attributes:
        by_row: The file's, then people's, with the latest last.
        by_text: For each text, its latest answer, which also goes for other rows with that text.
        set_aside: The rows whose answer is kept but does not count, as its label is removed, say.
    """

    def __init__(
        self, question: PlanQuestion, ledger: Ledger, texts: Sequence[str], file_labels: FileLabels
    ) -> None:
        self._texts = texts
        self.by_row = dict(file_labels.answers)
        self.set_aside: set[int] = set()
        for row, recorded in ledger.entries[question.id].items():
            entry = recorded.entry
            if entry.restores_file:
                continue
            self.by_row.pop(row, None)
            if entry.values is None:
                continue
            if question.accepts(entry.values) and texts[row] and not question.removed:
                self.by_row[row] = Answer(row, entry.values, "person", entry.check)
            else:
                self.set_aside.add(row)
        self.by_text: dict[str, Answer] = {}
        for row, answer in list(self.by_row.items()):
            if texts[row]:
                self.by_text[texts[row]] = answer
            else:
                del self.by_row[row]

    @property
    def checks(self) -> list[Answer]:
        """The answers that are held back, to measure the task."""
        return [answer for answer in self.by_row.values() if answer.check]

    def find(self, row: int) -> Answer | None:
        """Return the row's own answer, or else that of another row with the same text."""
        return self.by_row.get(row) or self.by_text.get(self._texts[row])


def find_unlearnable(text: str, values: Sequence[str]) -> list[str]:
    """Return those of a field's values that the text does not spell, which teach it nothing.

    >>> find_unlearnable("To New  York on 3 March", ["new york", "2031-03-03"])
    ['2031-03-03']
    """
    return [value for value in values if not find_value(text, value)]
