"""The answers that a sheet's file holds already, in a column of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from taskfit.labelling.upload import Upload
from taskfit.tables.guesses import find_guesses
from taskfit.tables.label_cells import label_in, spelling_key

if TYPE_CHECKING:
    from taskfit.labelling.questions import PlanQuestion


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


def match_labels(upload: Upload, question: "PlanQuestion", column: int) -> FileLabels:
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
