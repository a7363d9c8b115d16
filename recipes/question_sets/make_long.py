"""Adds long texts to the folder that make_sets.py wrote.

PYTHONPATH=recipes/written python recipes/question_sets/make_long.py SETS

`written_long` are the written texts of over 150 words. `written_joined` are joined from a batch's
texts, under the questions whose answer follows from those of the parts.
"""

import argparse
import random
import re
from pathlib import Path

from make_batches import convert, read_written, write_set

from taskfit.generators.cloze_schema import YES_NO
from taskfit.generators.question_schema import Question
from taskfit.text.passages import sentences
from taskfit.training.questions.datasets import UNKNOWN, Batch

LONG_WORDS = 150
JOINED_WORDS = range(130, 280)
_STORY_WORDS = 50
_MOST_REMARKS = 2
_LEAST_WORDS = 90
_OF_THE_WHOLE = re.compile(
    r"\b(but|and|both|than|besides|apart|except|yet|though|although|despite|while|without|only"
    r"|just|overall|whole|mainly|mostly|purely|entirely|wholly|simply|short|brief|long|mixed"
    r"|neutral|glowing|routine|sender|writer is)\b",
    re.IGNORECASE,
)
"""A question with such a word may have another answer for the parts together."""
_NEGATION = re.compile(r"\b(no|not|nothing|nobody|none|never|neither)\b|n't\b", re.IGNORECASE)


def select(batch: Batch, numbers: list[int]) -> Batch:
    """Return the batch with only these texts."""
    targets = [[row[number] for number in numbers] for row in batch.targets]
    return Batch([batch.texts[number] for number in numbers], batch.questions, targets)


def find_deciding_answer(question: Question, targets: list[int]) -> int | None:
    """Return the answer that one remark gives to a whole text: yes, or no to a negated question."""
    if question.answers != YES_NO or _OF_THE_WHOLE.search(question.text):
        return None
    deciding = YES_NO.index("no" if _NEGATION.search(question.text) else "yes")
    return deciding if 2 * targets.count(deciding) < targets.count(1 - deciding) else None


def join(batch: Batch, rng: random.Random) -> Batch:
    """Return three texts with one body, each with other remarks between its sentences."""
    lengths = [len(text.split()) for text in batch.texts]
    remarks = [n for n, length in enumerate(lengths) if length < _STORY_WORDS]
    stories = [n for n, length in enumerate(lengths) if _STORY_WORDS <= length <= LONG_WORDS]
    rng.shuffle(remarks)
    rng.shuffle(stories)
    added, body, room = [remarks[:1], remarks[1:3], []], [], rng.choice(JOINED_WORDS)
    for number in stories + remarks[3 : 3 + _MOST_REMARKS]:
        if lengths[number] <= room:
            body.append(number)
            room -= lengths[number]
    rng.shuffle(body)
    gap = rng.choice([" ", "\n", "\n\n"])
    texts = []
    for numbers in added:
        text = gap.join(batch.texts[number] for number in body)
        for number in numbers:
            at = rng.choice([*(start for start, _ in sentences(text)), len(text)])
            text = gap.join([text[:at].rstrip(), batch.texts[number], text[at:]]).strip()
        texts.append(text)
    undecided, decided = [], []
    for question, own in zip(batch.questions, batch.targets, strict=True):
        deciding = find_deciding_answer(question, own)
        if deciding is not None:
            row = [_combine({own[n] for n in body + numbers}, deciding) for numbers in added]
            (decided if row[-1] == deciding else undecided).append((question, row))
    # Many parts say many things, and it would learn that a long text is a yes.
    kept = undecided + rng.sample(decided, min(len(decided), len(undecided) // 4))
    return Batch(texts, [question for question, _ in kept], [row for _, row in kept])


def _combine(answers: set[int], deciding: int) -> int:
    return next((answer for answer in (deciding, UNKNOWN) if answer in answers), 1 - deciding)


def make_long(batches: list[Batch], rng: random.Random) -> dict[str, list[Batch]]:
    """Return both sets, by name."""
    long = []
    for batch in batches:
        numbers = [n for n, text in enumerate(batch.texts) if len(text.split()) > LONG_WORDS]
        long += [select(batch, numbers)] if numbers else []
    joined = [join(batch, rng) for batch in batches * 4]
    useful = [b for b in joined if len(b.questions) > 5 and len(b.texts[-1].split()) > _LEAST_WORDS]
    return {"written_long": long, "written_joined": useful}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    folder = parser.parse_args().sets
    batches = [convert(batch) for batch in read_written("train") if batch.lines]
    for name, made in make_long(batches, random.Random(0)).items():
        write_set(folder, name, made)


if __name__ == "__main__":
    main()
