"""Scoring one ZEST example, plain or structured.

The official evaluator's quirks are kept, and marked, so that scores compare with published ones.
"""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from taskfit.training.hypter.zest_spans import spans_f1

Fields = dict[str, Any]


@dataclass(frozen=True)
class Item:
    """A plain example, or one gold field of a structured one."""

    score: float
    gold_absent: bool
    predicted_absent: bool


def items(prediction: str, golds: Sequence[str]) -> list[Item]:
    structured = [_records(gold) for gold in golds if "}" in gold]
    if structured and structured[0]:
        return list(_structured_items(_records(prediction), structured[0]))
    guess = _parsed(prediction) if "[" in prediction else prediction
    return [Item(_plain_score(guess, golds), _absent(golds[0]), _absent(guess))]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _records(text: str) -> list[Fields]:
    value = _parsed(text)
    return [r if isinstance(r, dict) else {} for r in value] if isinstance(value, list) else []


def _absent(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_absent, value))
    if isinstance(value, str) and "{" in value:
        cells = [cell for record in _records(value) for cell in record.values()]
        return bool(cells) and all(_absent(cell) or str(cell).lower() == "nan" for cell in cells)
    return value is None or (isinstance(value, str) and value.lower() in ("n/a", "na"))


def _alternatives(value: Any) -> list[str]:
    return [str(item) for item in (value or ["n/a"] if isinstance(value, list) else [value])]


def _plain_score(guess: Any, golds: Sequence[str]) -> float:
    if isinstance(guess, list) and guess:
        # Officially a random pick; seeded here, so that a file always gets the same score.
        guess = random.Random(json.dumps(guess)).choice(guess)
    if not isinstance(guess, str):
        return 0.0
    return max(spans_f1(guess.split("|"), gold.split("|")) for gold in golds)


def _structured_items(predicted: list[Fields], gold: list[Fields]) -> Iterator[Item]:
    size = max(len(predicted), len(gold))
    predicted, gold = ([*records, *[{}] * (size - len(records))] for records in (predicted, gold))
    # Quirk: the match found for each prediction is used as if it had been found for each gold.
    for wanted, match in zip(gold, _matches(predicted, gold), strict=True):
        given = list(predicted[match].items())
        for position, (key, value) in enumerate(wanted.items()):
            golds = ["n/a"] if _absent(value) else _alternatives(value)
            if position >= len(given):
                yield Item(0.0, _absent(golds[0]), predicted_absent=False)
                continue
            # Quirk: fields are paired by position, not by name.
            given_key, guess = given[position]
            keys = _plain_score(given_key.replace("_", " "), [key.replace("_", " ")])
            yield Item(_plain_score(guess, golds) * keys, _absent(golds[0]), _absent(guess))


def _matches(predicted: list[Fields], gold: list[Fields]) -> list[int]:
    """For each predicted record in turn, the most similar gold record that is still free."""
    free = list(range(len(gold)))
    if predicted == gold:
        return free
    matches = []
    for record in predicted:
        likeness = [_likeness(record, gold[number]) for number in free]
        matches.append(free.pop(likeness.index(max(likeness))))
    return matches


def _likeness(predicted: Fields, gold: Fields) -> float:
    if not predicted or not gold:
        return 0.0
    spans = _spans({key: _alternatives(value)[0] for key, value in predicted.items()})
    return max(spans_f1(spans, _spans(variant)) for variant in _variants(gold))


def _spans(record: Fields) -> list[str]:
    return [
        f"{key.replace('_', ' ')} {part}"
        for key, value in record.items()
        for part in str(value).split("|")
    ]


def _variants(gold: Fields) -> Iterator[Fields]:
    """Quirk: a variant lacks the list-valued fields before the one that it varies."""
    settled = {key: value for key, value in gold.items() if not isinstance(value, list)}
    for key in [key for key in reversed(gold) if key not in settled]:
        first, *others = _alternatives(gold[key])
        yield from (settled | {key: other} for other in others)
        settled[key] = first
    yield settled
