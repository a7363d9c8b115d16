"""Adds the set `taught`: people's own texts, with written questions that `accurate` has answered.

python recipes/question_sets/make_taught.py SETS [--batches 800]

Each text of a written batch is replaced by the public one that is most like it. So the batch's
questions still suit the texts, and their answers still differ.
"""

import argparse
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from taskfit import Classifier
from taskfit.arrays import softmax
from taskfit.generators.cloze_schema import is_yes_no, text_tokens, word_branches
from taskfit.generators.question_schema import Question
from taskfit.model.heads.cloze.head import ClozeHead, read_windows
from taskfit.training.questions.datasets import UNKNOWN, Batch, read_question_set

SOURCES = [
    *("acid", "amazon_opinions", "cebab_restaurants", "clinc150", "dstc11_finance", "emobank"),
    *("goemotions", "mams_restaurants", "memd_books", "multidogo_support_chats", "nlupp_banking"),
    *("oats_fine_foods", "reddit_titles", "tweet_sentiment", "wnut17_social"),
]
TEXTS_OF_A_SOURCE = 2000
CHARACTERS = range(30, 400)
QUESTIONS = 10
SURE = 0.7


def read_texts(sets: Path, rng: random.Random) -> list[str]:
    """Return some texts of each source, without their labels."""
    texts = set()
    for name in SOURCES:
        own = [
            row.text for row in read_question_set(sets, name).rows if len(row.text) in CHARACTERS
        ]
        texts.update(rng.sample(own, min(len(own), TEXTS_OF_A_SOURCE)))
    return sorted(texts)


def teach(teacher: ClozeHead, texts: list[str], questions: list[Question]) -> Batch:
    """Return the teacher's sure answers, to those questions on which they differ."""
    branches = word_branches(teacher.outline, questions, teacher.spec.blank_id)
    head = replace(teacher, spec=teacher.spec.model_copy(update={"branches": branches}))
    ((logits, _),) = read_windows([head], text_tokens(teacher.outline, texts))
    stops = np.cumsum([branch.blanks for branch in branches])[:-1]
    batch = Batch(texts, [], [])
    for question, own in zip(questions, np.hsplit(logits, stops), strict=True):
        odds = softmax(own * [a == "yes" for a in question.answers] if is_yes_no(question) else own)
        targets = np.where(odds.max(1) >= SURE, odds.argmax(1), UNKNOWN).tolist()
        if len(set(targets) - {UNKNOWN}) > 1:
            batch.questions.append(question)
            batch.targets.append(targets)
    return batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--batches", type=int, default=800)
    arguments, rng = parser.parse_args(), random.Random(0)
    texts = read_texts(arguments.sets, rng)
    finder = Classifier(["one", "another"], control="frozen", runtime="onnx-int8").fit().task_.head
    vectors = finder.embed(texts)
    teacher = Classifier(question="Is it?", generator="accurate").fit().task_.head
    taught = []
    for batch in rng.sample(
        read_question_set(arguments.sets, "written").batches, arguments.batches
    ):
        nearest = dict.fromkeys((finder.embed(batch.texts) @ vectors.T).argmax(1))
        questions = rng.sample(batch.questions, min(len(batch.questions), QUESTIONS))
        taught.append(teach(teacher, [texts[at] for at in nearest], questions))
    lines = [TypeAdapter(Batch).dump_json(batch) for batch in taught if batch.questions]
    (arguments.sets / "taught.jsonl").write_bytes(b"\n".join(lines))
    print(f"taught: {len(lines)} batches")


if __name__ == "__main__":
    main()
