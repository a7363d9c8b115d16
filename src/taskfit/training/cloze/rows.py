"""From batches of texts and questions to the rows that a cloze generator trains on."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from taskfit.arrays import Array
from taskfit.backbones.branches import Branch
from taskfit.backbones.outline import EncoderOutline
from taskfit.backbones.trees import Tree, TreeRows, pack
from taskfit.generators.cloze_schema import is_yes_no, text_tokens, word_branches
from taskfit.generators.question_schema import Question
from taskfit.training.cloze.recipe import Rows
from taskfit.training.questions.datasets import UNKNOWN, Batch

_NO, _UNUSED = -2, -1
"""In `ClozePass.choices`: the no of a yes/no question, whose logit is zero, and padding."""
_MOST_MISSES = 8


@dataclass(frozen=True)
class Asked:
    """A question that is put to a text, and the number of its true answer."""

    question: Question
    branch: Branch
    target: int


@dataclass(frozen=True)
class Lesson:
    """A text's token ids in their frame, and what is asked of it."""

    text: list[int]
    asked: list[Asked]

    @property
    def tree(self) -> Tree:
        return Tree(self.text, [asked.branch for asked in self.asked])

    def cut_to(self, tokens: int) -> "Lesson":
        """Return the lesson with those of its questions that fit, the earlier ones first."""
        room = tokens - len(self.text)
        kept = []
        for asked in self.asked:
            if len(asked.branch) <= room:
                kept.append(asked)
                room -= len(asked.branch)
        return Lesson(self.text, kept)


@dataclass(frozen=True)
class ClozePass:
    """Rows to read at once, and the questions that are asked in them.

    Attributes:
        choices: [questions, answers], the number of each answer's blank.
        targets: [questions], the number of the true answer.
        ordered: [questions], whether each is a scale.
    """

    rows: TreeRows
    choices: Array
    targets: Array
    ordered: Array

    def choose(self, blanks: Tensor) -> Tensor:
        """Return the answers' logits [questions, answers], from those of the blanks [blanks]."""
        choices = torch.from_numpy(self.choices).to(blanks.device)
        return torch.cat([blanks, blanks.new_tensor([0.0, -torch.inf])])[choices]


def make_pass(groups: list[list[Lesson]], length: int, blank_id: int) -> ClozePass:
    """Lay each group out in its own rows of `length` tokens. The questions keep their order."""
    asked = [entry for lessons in groups for lesson in lessons for entry in lesson.asked]
    choices = np.full((len(asked), max(len(entry.question.answers) for entry in asked)), _UNUSED)
    first = 0
    for row, entry in zip(choices, asked, strict=True):
        answers = entry.question.answers
        if is_yes_no(entry.question):
            row[:2] = [first if answer == "yes" else _NO for answer in answers]
        else:
            row[: len(answers)] = range(first, first + len(answers))
        first += entry.branch.blanks
    packed = [pack([lesson.tree for lesson in lessons], length, blank_id) for lessons in groups]
    starts = np.cumsum([0, *(rows.ids.size for rows in packed)])
    return ClozePass(
        rows=TreeRows(
            np.concatenate([rows.ids for rows in packed]),
            np.concatenate([rows.places for rows in packed]),
            np.concatenate([rows.blanks + at for rows, at in zip(packed, starts, strict=False)]),
        ),
        choices=choices,
        targets=np.array([entry.target for entry in asked]),
        ordered=np.array([entry.question.ordered for entry in asked]),
    )


def all_lessons(batch: Batch, encoder: EncoderOutline, mask_id: int) -> list[Lesson]:
    """Return each text with every question whose answer is known."""
    branches = word_branches(encoder, batch.questions, mask_id)
    lessons = []
    for number, text in enumerate(text_tokens(encoder, batch.texts)):
        asked = [
            Asked(question, branch, targets[number])
            for question, branch, targets in zip(
                batch.questions, branches, batch.targets, strict=True
            )
            if targets[number] != UNKNOWN
        ]
        lessons.append(Lesson(text, asked))
    return [lesson for lesson in lessons if lesson.asked]


def choose_lessons(lessons: list[Lesson], settings: Rows, rng: random.Random) -> list[Lesson]:
    """Return a few of a batch's texts, all with the same few questions.

    Those on which the texts differ are preferred. Most answers are a plain no, and the same
    question with another answer shows what in the text decides.
    """
    whole = [lesson for lesson in lessons if len(lesson.text) <= settings.max_length]
    chosen = rng.sample(whole, min(settings.texts, len(whole)))
    targets = defaultdict(set)
    for lesson in chosen:
        for asked in lesson.asked:
            targets[asked.question].add(asked.target)
    ranks = {
        question: rng.expovariate(1 if len(found) > 1 else settings.agreeing)
        for question, found in targets.items()
    }
    questions = sorted(ranks, key=ranks.__getitem__)[: settings.questions]
    return [
        Lesson(lesson.text, [a for q in questions for a in lesson.asked if a.question == q])
        for lesson in chosen
    ]


def fill_rows(lessons: Iterator[Lesson], settings: Rows) -> list[list[Lesson]]:
    """Return a step's rows. A lesson that fits in none goes into the emptiest, cut short."""
    rows: list[list[Lesson]] = [[] for _ in range(settings.per_step)]
    room = [settings.length] * settings.per_step
    misses = 0
    while misses < _MOST_MISSES or not all(rows):
        lesson = next(lessons)
        size = len(lesson.tree)
        fitting = [row for row, free in enumerate(room) if size <= free]
        row = min(fitting, key=room.__getitem__) if fitting else room.index(max(room))
        lesson = lesson.cut_to(room[row])
        if lesson.asked:
            rows[row].append(lesson)
            room[row] -= len(lesson.tree)
        else:
            misses += 1
    return rows
