"""Adds the set `taught`: people's own texts, with written questions that `accurate` has answered.

python recipes/question_sets/make_taught.py SETS [--batches 800] [--neighbours 1]

Each text of a written batch is replaced by the public ones that are most like it. So the batch's
questions still suit the texts, and their answers still differ.
"""

import argparse
import random
from pathlib import Path

import torch
from pydantic import TypeAdapter

from taskfit.backbones.loading import load_encoder
from taskfit.backbones.precision import gains_from_bfloat16, mixed_precision
from taskfit.generators.cloze import ClozeGenerator
from taskfit.generators.question_schema import Question
from taskfit.training.cloze.rows import all_lessons, make_pass
from taskfit.training.questions.datasets import UNKNOWN, Batch, read_question_set

SOURCES = [
    *("acid", "amazon_opinions", "cebab_restaurants", "clinc150", "dstc11_finance", "emobank"),
    *("goemotions", "mams_restaurants", "memd_books", "multidogo_support_chats", "nlupp_banking"),
    *("oats_fine_foods", "reddit_titles", "tweet_sentiment", "wnut17_social"),
]
FINDER = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS_OF_A_SOURCE = 4000
CHARACTERS = range(30, 400)
QUESTIONS = 10
ROW_TOKENS = 256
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


def teach(teacher: ClozeGenerator, texts: list[str], questions: list[Question]) -> Batch:
    """Return the teacher's sure answers, to those questions on which they differ."""
    encoder, blank_id = teacher.encoder, teacher.encoder.tokenizer.mask_token_id
    asked = Batch(texts, questions, [[0] * len(texts)] * len(questions))
    read = make_pass([all_lessons(asked, encoder, blank_id)], ROW_TOKENS, blank_id)
    with mixed_precision(gains_from_bfloat16(encoder.device, encoder.width)):
        logits = read.choose(teacher(read.rows).cpu())
    odds, answers = logits.softmax(1).view(len(texts), len(questions), -1).max(2)
    batch = Batch(texts, [], [])
    for question, targets in zip(questions, answers.where(odds >= SURE, UNKNOWN).T, strict=True):
        if len(set(targets.tolist()) - {UNKNOWN}) > 1:
            batch.questions.append(question)
            batch.targets.append(targets.tolist())
    return batch


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path)
    parser.add_argument("--batches", type=int, default=800, help="of the written ones")
    parser.add_argument("--neighbours", type=int, default=1, help="for each written text")
    arguments, rng = parser.parse_args(), random.Random(0)
    texts = read_texts(arguments.sets, rng)
    finder, teacher = load_encoder(FINDER), ClozeGenerator.open("accurate")
    vectors = finder.embed(finder.token_ids(texts, ROW_TOKENS))
    written = read_question_set(arguments.sets, "written").batches
    taught = []
    for batch in rng.sample(written, arguments.batches):
        likeness = finder.embed(finder.token_ids(batch.texts, ROW_TOKENS)) @ vectors.T
        nearest = dict.fromkeys(likeness.topk(arguments.neighbours).indices.flatten().tolist())
        questions = rng.sample(batch.questions, min(len(batch.questions), QUESTIONS))
        taught.append(teach(teacher, [texts[at] for at in nearest], questions))
    lines = [TypeAdapter(Batch).dump_json(batch) for batch in taught if batch.questions]
    (arguments.sets / "taught.jsonl").write_bytes(b"\n".join(lines))
    print(f"taught: {len(lines)} batches")


if __name__ == "__main__":
    main()
