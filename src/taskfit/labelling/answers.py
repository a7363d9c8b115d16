"""The answers that count under a plan: the file's own labels, and what people said."""

from collections.abc import Sequence
from typing import final

from taskfit.labelling.file_labels import Answer, FileLabels
from taskfit.labelling.ledger import Ledger
from taskfit.labelling.questions import PlanQuestion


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
            values = question.resolve(entry.values)
            if question.accepts(values) and texts[row] and not question.removed:
                spans = entry.spans if len(entry.spans) == len(values) else ()
                self.by_row[row] = Answer(row, values, "person", entry.check, spans)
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
