"""Reviews made of real sentences, each about one named thing and labelled by a teacher model."""

import random
import re
from collections import Counter
from collections.abc import Sequence

from transformers import pipeline
from wordings import ABSENT
from written import QuestionSet, Row, ask_aspects

TEACHER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
# The teacher knows no neutral, and calls many plain statements negative with little doubt.
LEAST_CONFIDENCE = {"positive": 0.995, "negative": 0.998}
LONGEST_SENTENCE = 110
WHOLE = "the product as a whole"
WHOLE_SENTENCES_PER_CATEGORY = 90
REVIEWS_PER_SENTENCE = 2

PART = re.compile(
    r"\b(?:the|its) ((?:[a-z]{3,} )?[a-z]{3,}) (?:is|are|was|were|seems?|feels?|looks?|works?|"
    r"smells?|does|did|broke|fits?|lasts?|keeps?|tends?|makes?|could|stopped)(?:n't)?\b"
    r"|\b(?:love|loved|like|liked|hate|dislike|care for) the ([a-z]{3,})(?:[.,!]| of\b| and\b)"
)
VERDICT = re.compile(
    r"\b(recommend|overall|all in all|buy (it |this )?again|waste of|returned it|sent it back|"
    r"(love|hate) (it|this)|disappointed|not worth|great product|(happy|pleased) with (it|this))"
)
TWO_SIDED = re.compile(r"\b(but|however|although|though|except|if|other than)\b|\?")
NOT_A_PART = re.compile(
    r"\b(that|which|one|ones|thing|things|product|item|other|others|first|second|and|you|they|"
    r"this|problem|issue|reason|fact|way|time|rest|same|only|best|last|two|reviews?|not|also|"
    r"has|have|had|will|would|can|really|just|still|like|she|itself|idea|answer|person)\b"
)


def mine_opinions(reviews: dict[str, list[str]], rng: random.Random) -> QuestionSet:
    """Return short reviews, each joined from sentences of one category of product."""
    teacher = pipeline("text-classification", TEACHER, dtype="bfloat16")
    rows = []
    for group, texts in enumerate(reviews.values()):
        found = sorted(_find_opinions(texts).items(), key=lambda pair: len(pair[0]))
        verdicts = teacher([sentence for sentence, _ in found], batch_size=32)
        by_label: dict[str, list[tuple[str, str]]] = {"positive": [], "negative": []}
        for opinion, verdict in zip(found, verdicts, strict=True):
            label = verdict["label"].lower()
            if verdict["score"] >= LEAST_CONFIDENCE[label]:
                by_label[label].append(opinion)
        for _ in range(REVIEWS_PER_SENTENCE * sum(map(len, by_label.values()))):
            rows.append(_join_opinions(by_label, rng) | {"group": group})

    counts = Counter(aspect for row in rows for aspect in row["answers"])
    aspects = {aspect: aspect for aspect, count in counts.items() if count >= 5}
    for row in rows:
        for aspect in aspects:
            # Its word in another sentence leaves the answer unknown.
            if aspect != WHOLE and aspect.split()[-1].rstrip("s") in row["text"]:
                row["answers"].setdefault(aspect, None)
    return rows, ask_aspects(rows, aspects, rng, ABSENT)


def _find_opinions(reviews: Sequence[str]) -> dict[str, str]:
    """Return the short, one-sided sentences, and what each is about."""
    parts = {}
    verdicts = []
    for review in reviews:
        joined = re.sub(r" (n't|'s|'m|'ve|'re|'ll|'d|[.,!?])", r"\1", review)
        for sentence in re.split(r"(?<=[.!?]) +|,? but ", joined):
            if len(sentence) > LONGEST_SENTENCE or TWO_SIDED.search(sentence):
                continue
            sentence = sentence if sentence.endswith((".", "!")) else sentence + "."
            named = ["".join(groups) for groups in PART.findall(sentence)]
            if VERDICT.search(sentence):
                verdicts += [] if named else [sentence]
            elif len(named) == 1 and not NOT_A_PART.search(named[0]):
                parts[sentence] = f"the {named[0]}"
    return parts | dict.fromkeys(verdicts[:WHOLE_SENTENCES_PER_CATEGORY], WHOLE)


def _join_opinions(by_label: dict[str, list[tuple[str, str]]], rng: random.Random) -> Row:
    answers = {}
    sentences = []
    for label in rng.choices(list(by_label), k=rng.choice([1, 2, 2, 3])):
        sentence, aspect = rng.choice(by_label[label])
        if aspect not in answers:
            answers[aspect] = label
            sentences.append(sentence)
    return {"text": " ".join(sentences), "answers": answers}
