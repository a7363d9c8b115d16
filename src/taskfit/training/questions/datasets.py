"""Sets of texts labelled under several questions, and the batches that are drawn from them.

NAME.jsonl holds rows `{"text", "answers": {key: label}}`, and NAME.questions.json describes each
key: either `{"question", "labels", "ordered"}`, or a list of `wordings`. A set without the second
file holds a whole `Batch` on each line.
"""

import hashlib
import random
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from taskfit.errors import TaskfitError, first_line, problems
from taskfit.generators.question_schema import Question
from taskfit.schema import Record
from taskfit.training.questions.recipe import Batches, QuestionValidation

UNKNOWN = -1
_MAX_TRIES = 400


class Row(Record):
    """A label of None is unknown, even where the key has a default.

    `group` joins texts of one domain, among which a question cannot be answered by topic alone.
    """

    text: str
    group: int | None = None
    answers: dict[str, str | None]


class Wording(Record):
    """One way to ask. `answers` names the labels, and may merge them; `rest` names all others."""

    question: str
    answers: dict[str, str]
    rest: str | None = None
    ordered: bool = False

    def name(self, label: str) -> str | None:
        """Return the answer for a label, or None if its texts are left out."""
        return self.answers.get(label, self.rest)

    def as_question(self) -> Question:
        """Return what the generator is given."""
        names = [*self.answers.values(), *([self.rest] if self.rest else [])]
        return Question(self.question, tuple(dict.fromkeys(names)), self.ordered)


class AnswerKey(Record):
    """What a key means. `default` is the label of the rows that lack the key."""

    question: str | None = None
    labels: tuple[str, ...] = ()
    ordered: bool = False
    default: str | None = None
    wordings: tuple[Wording, ...] = ()

    def all_wordings(self) -> list[Wording]:
        """Return `wordings`, and the question itself if there is one."""
        if self.question is None:
            return list(self.wordings)
        answers = {label: label for label in self.labels}
        plain = Wording(question=self.question, answers=answers, ordered=self.ordered)
        return [plain, *self.wordings]


@dataclass(frozen=True)
class Batch:
    """`targets[q][t]`: the number of question q's answer for text t, or `UNKNOWN`."""

    texts: list[str]
    questions: list[Question]
    targets: list[list[int]]


class QuestionSet:
    """The rows of one set, and every wording of its questions."""

    def __init__(self, rows: list[Row], annotations: dict[str, AnswerKey]) -> None:
        self.rows = rows
        self.annotations = annotations
        self._wordings: list[tuple[str, Wording]] = []
        self._rows_by_label: dict[str, dict[str, list[int]]] = {}
        for key, annotation in annotations.items():
            self._wordings += [(key, wording) for wording in annotation.all_wordings()]

    def draw_batch(self, settings: Batches, rng: random.Random) -> Batch:
        """Return a few texts, and questions on which they differ."""
        if len(self._groups) > 1 and rng.random() < settings.within_group:
            batch = self._groups[rng.choice(self.rows).group].draw_batch(settings, rng)
            if batch.questions:
                return batch
        numbers: list[int] = []
        asked: list[tuple[str, Wording]] = []
        for key, wording in rng.choices(self._wordings, k=_MAX_TRIES):
            if sum(len(self.rows[n].text) for n in numbers) < settings.characters:
                numbers += self._draw_rows(key, wording, numbers, settings.texts_per_answer, rng)
            if len(set(self._targets(key, wording, numbers)) - {UNKNOWN}) >= 2:
                asked.append((key, wording))
            if len(asked) == settings.questions:
                break
        return self._batch(asked, numbers)

    def validation_batches(self, settings: QuestionValidation) -> list[Batch]:
        """Return the same questions and texts at every call."""
        rng = random.Random(0)
        numbers: list[int] = []
        asked = rng.sample(self._wordings, min(settings.questions, len(self._wordings)))
        for key, wording in asked:
            numbers += self._draw_rows(key, wording, numbers, settings.texts_per_answer, rng)
        return [self._batch(asked, numbers)]

    @cached_property
    def _groups(self) -> dict[int | None, "QuestionSet"]:
        members = defaultdict(list)
        for row in self.rows:
            members[row.group].append(row)
        return {group: QuestionSet(rows, self.annotations) for group, rows in members.items()}

    def _draw_rows(
        self, key: str, wording: Wording, taken: list[int], count: int, rng: random.Random
    ) -> list[int]:
        """Return the rows to add to `taken`, so that each answer has `count` where it can."""
        candidates: dict[str | None, list[int]] = defaultdict(list)
        for label, numbers in self._index(key).items():
            candidates[wording.name(label)] += numbers
        if len(candidates.keys() - {None}) < 2:
            return []
        targets = self._targets(key, wording, taken)
        drawn = []
        for target, name in enumerate(wording.as_question().answers):
            missing = max(count - targets.count(target), 0)
            drawn += rng.sample(candidates[name], min(missing, len(candidates[name])))
        return [number for number in drawn if number not in taken]

    def _index(self, key: str) -> dict[str, list[int]]:
        if key not in self._rows_by_label:
            index = defaultdict(list)
            for number in range(len(self.rows)):
                label = self._label(key, number)
                if label is not None:
                    index[label].append(number)
            self._rows_by_label[key] = index
        return self._rows_by_label[key]

    def _label(self, key: str, number: int) -> str | None:
        return self.rows[number].answers.get(key, self.annotations[key].default)

    def _targets(self, key: str, wording: Wording, numbers: Iterable[int]) -> list[int]:
        names = wording.as_question().answers
        targets = []
        for number in numbers:
            label = self._label(key, number)
            name = None if label is None else wording.name(label)
            targets.append(UNKNOWN if name is None else names.index(name))
        return targets

    def _batch(self, asked: list[tuple[str, Wording]], numbers: list[int]) -> Batch:
        return Batch(
            texts=[self.rows[number].text for number in numbers],
            questions=[wording.as_question() for _, wording in asked],
            targets=[self._targets(key, wording, numbers) for key, wording in asked],
        )


class BatchSet:
    """A set whose texts come in small groups, each with questions of its own."""

    def __init__(self, batches: list[Batch]) -> None:
        self.batches = batches
        self.annotations: dict[str, AnswerKey] = {}

    def draw_batch(self, settings: Batches, rng: random.Random) -> Batch:
        """Return one of the groups."""
        return rng.choice(self.batches)

    def validation_batches(self, settings: QuestionValidation) -> list[Batch]:
        """Return the same groups at every call."""
        return self.batches[: settings.groups]


def digest_sets(data: Path, names: Iterable[str]) -> list[str]:
    """Return a digest of each file of the sets."""
    files = [file for name in names for file in _set_files(data, name) if file.exists()]
    return [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]


def _set_files(data: Path, name: str) -> tuple[Path, Path]:
    return data / f"{name}.jsonl", data / f"{name}.questions.json"


def read_question_set(data: Path, name: str) -> QuestionSet | BatchSet:
    """Read the set `name` from the folder `data`."""
    rows_file, questions_file = _set_files(data, name)
    try:
        lines = [line for line in rows_file.read_bytes().splitlines() if line.strip()]
        if not questions_file.exists():
            return BatchSet(list(map(TypeAdapter(Batch).validate_json, lines)))
        rows = [Row.model_validate_json(line) for line in lines]
        annotations = TypeAdapter(dict[str, AnswerKey]).validate_json(questions_file.read_bytes())
    except OSError as error:
        raise TaskfitError(
            f"Cannot read the set {name} ({first_line(error)}). Check --data and the set's name."
        ) from None
    except ValidationError as error:
        raise TaskfitError(
            f"The set {name} in {data} has mistakes: {problems(error)}. Correct it, or take it "
            "out of the recipe."
        ) from None
    return QuestionSet(rows, annotations)
