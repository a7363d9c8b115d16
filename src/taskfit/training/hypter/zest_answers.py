"""Scoring one ZEST example, plain or structured, by DROP's score for spans (Dua et al. 2019).

The official evaluator's quirks are kept, and marked, so that scores compare with published ones.
"""

import json
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from taskfit.metrics.extraction import NO_PUNCTUATION, without_articles

Fields = dict[str, Any]
"""One record of a structured answer."""


@dataclass(frozen=True)
class ScoredItem:
    """A plain example, or one gold field of a structured one."""

    score: float
    gold_absent: bool
    predicted_absent: bool


def score_example(prediction: str, golds: Sequence[str]) -> list[ScoredItem]:
    """Return one item for a plain example, and one for each gold field of a structured one."""
    structured = [gold for gold in golds if "}" in gold]
    gold_records = _parse_records(structured[0]) if structured else []
    if gold_records:
        return list(_score_records(_parse_records(prediction), gold_records))
    guess = _parse_json(prediction) if "[" in prediction else prediction
    return [ScoredItem(_score_plain(guess, golds), _is_absent(golds[0]), _is_absent(guess))]


def score_spans(predicted: Sequence[str], gold: Sequence[str]) -> float:
    """Return the F1 of the spans' best one-to-one matching, over the longer list, to 2 decimals."""
    scores = np.zeros((len(gold), len(predicted)))
    for row, column in np.ndindex(scores.shape):
        scores[row, column] = _score_words(_split_words(predicted[column]), _split_words(gold[row]))
    # Summed in the official order, because the rounding can turn on the last bit.
    matched = np.zeros(max(len(gold), len(predicted), 1))
    rows, columns = linear_sum_assignment(-scores)
    matched[rows] = scores[rows, columns]
    return float(np.round(matched.mean(), 2))


def compute_f1(right: float, *, predicted: int, gold: int) -> float:
    """Return the F1 of some counts. With nothing to divide by, precision or recall is one."""
    precision = right / predicted if predicted else 1.0
    recall = right / gold if gold else 1.0
    if precision + recall == 0:
        return 0.0
    return 2 * precision * recall / (precision + recall)


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _split_words(span: str) -> set[str]:
    words = set()
    for word in re.split("[ -]", span.lower()):
        if not _is_number(word):
            word = word.translate(NO_PUNCTUATION)
        if _is_number(word):
            word = str(float(word))
        words.update(without_articles(word))
    return words


def _score_words(predicted: set[str], gold: set[str]) -> float:
    """Return the F1 of two bags of words; zero if the gold one has numbers and none is given."""
    gold_numbers = set(filter(_is_number, gold))
    if gold_numbers and not gold_numbers & predicted:
        return 0.0
    return compute_f1(len(predicted & gold), predicted=len(predicted), gold=len(gold))


def _parse_json(text: str) -> object:
    """Return what the text means as JSON, or else the text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _parse_records(text: str) -> list[Fields]:
    value = _parse_json(text)
    if not isinstance(value, list):
        return []
    return [item if isinstance(item, dict) else {} for item in value]


def _is_absent(value: object) -> bool:
    if isinstance(value, list):
        return all(map(_is_absent, value))
    if not isinstance(value, str):
        return value is None
    if "{" not in value:
        return value.lower() in ("n/a", "na")
    cells: list[object] = []
    for record in _parse_records(value):
        cells += record.values()
    return bool(cells) and all(_is_absent(cell) or str(cell).lower() == "nan" for cell in cells)


def _list_alternatives(value: object) -> list[str]:
    if isinstance(value, list):
        return list(map(str, value)) or ["n/a"]
    return [str(value)]


def _score_plain(guess: object, golds: Sequence[str]) -> float:
    if isinstance(guess, list) and guess:
        # Officially a random pick; seeded here, so that a file always gets the same score.
        guess = random.Random(json.dumps(guess)).choice(guess)
    if not isinstance(guess, str):
        return 0.0
    return max(score_spans(guess.split("|"), gold.split("|")) for gold in golds)


def _score_records(predicted: list[Fields], gold: list[Fields]) -> Iterator[ScoredItem]:
    size = max(len(predicted), len(gold))
    predicted = predicted + [{}] * (size - len(predicted))
    gold = gold + [{}] * (size - len(gold))
    # Quirk: the match found for each prediction is used as if it had been found for each gold.
    for gold_record, match in zip(gold, _match_records(predicted, gold), strict=True):
        predicted_fields = list(predicted[match].items())
        for position, (gold_key, value) in enumerate(gold_record.items()):
            golds = ["n/a"] if _is_absent(value) else _list_alternatives(value)
            if position >= len(predicted_fields):
                yield ScoredItem(0.0, _is_absent(golds[0]), predicted_absent=False)
                continue
            # Quirk: fields are paired by position, not by name.
            key, guess = predicted_fields[position]
            key_score = _score_plain(key.replace("_", " "), [gold_key.replace("_", " ")])
            score = _score_plain(guess, golds) * key_score
            yield ScoredItem(score, _is_absent(golds[0]), _is_absent(guess))


def _match_records(predicted: list[Fields], gold: list[Fields]) -> list[int]:
    """Return, for each predicted record in turn, the most similar gold one that is still free."""
    free = list(range(len(gold)))
    if predicted == gold:
        return free
    matches = []
    for record in predicted:
        similarities = [_compare_records(record, gold[number]) for number in free]
        matches.append(free.pop(similarities.index(max(similarities))))
    return matches


def _compare_records(predicted: Fields, gold: Fields) -> float:
    if not predicted or not gold:
        return 0.0
    first_values = {key: _list_alternatives(value)[0] for key, value in predicted.items()}
    spans = _list_spans(first_values)
    return max(score_spans(spans, _list_spans(variant)) for variant in _vary_record(gold))


def _list_spans(record: Fields) -> list[str]:
    spans = []
    for key, value in record.items():
        for part in str(value).split("|"):
            spans.append(f"{key.replace('_', ' ')} {part}")
    return spans


def _vary_record(gold: Fields) -> Iterator[Fields]:
    """Yield the record with one alternative in place of each list of them.

    Quirk: a variant lacks the list-valued fields before the one that it varies.
    """
    settled = {key: value for key, value in gold.items() if not isinstance(value, list)}
    for key in reversed(gold):
        if isinstance(gold[key], list):
            first, *others = _list_alternatives(gold[key])
            for other in others:
                yield settled | {key: other}
            settled[key] = first
    yield settled
