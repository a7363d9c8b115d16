"""From the tagger's logits to each field's values. Fields compete for a span.

A span's probability is that a value starts at its first token, goes on through the others, and
then stops:

    p(i, j) = start_i * continue_{i+1} * ... * continue_j * (1 - continue_{j+1})
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from taskfit.arrays import Array, sigmoid
from taskfit.generators.span_schema import SpanCalibration
from taskfit.model.heads.tagging.enumerations import share_among_items
from taskfit.model.heads.tagging.shapes import CONTINUE, START
from taskfit.model.heads.tagging.tokens import Tokens
from taskfit.text.fields import ValueType
from taskfit.values.parsing import is_candidate, whole_span
from taskfit.values.spelling import is_boundary

_LEAST_START = 0.003
_LEAST_END = 0.01
"""Less likely starts, and ends given their start, are not worth a look."""
_MOST_STARTS = 8
"""Of a field with one value."""
_LEAST_VALID_SHARE = 0.2
"""Ends that a type rules out give their probability to the others, but no more than fivefold."""
_SAME_SPAN = 0.9
_LIKE_SPAN = 0.5
"""Two fields compete for spans that have these shares of their characters in common."""
_KEEPS_LIKE_SPAN = 0.7
"""From this probability on, a field keeps a large part of another's value, such as a surname."""
_ADDRESS = re.compile(r"(https?://|www\.)\S*[\w/=#]|[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+", re.IGNORECASE)
"""A link, or an email address."""
_CERTAINTY = 1e-6


@dataclass(frozen=True)
class FieldRule:
    """How one field's values are chosen."""

    many: bool
    type: ValueType
    calibration: SpanCalibration


@dataclass(frozen=True)
class Candidate:
    """A span, in characters, that may be a value of the field with the number `field`.

    `share` is its part of the probability of all the field's candidates.
    """

    field: int
    start: int
    end: int
    probability: float
    share: float
    confidence: float

    def overlap(self, other: "Candidate") -> float:
        """Return the characters that both have, as a share of those that either has."""
        common = min(self.end, other.end) - max(self.start, other.start)
        return max(common, 0) / (max(self.end, other.end) - min(self.start, other.start))


@dataclass
class Choice:
    """A field's values, and the confidence of the best candidate that was too unlikely."""

    values: list[Candidate] = field(default_factory=list)
    best_rejected: float = 0.0


def choose_values(
    text: str, tokens: Tokens, logits: Array, rules: Sequence[FieldRule]
) -> list[Choice]:
    """Return each field's values in the text's order. logits: [fields, tokens, OUTPUTS].

    The likeliest candidate of any field chooses first. A list has each different value once.
    """
    probabilities = sigmoid(logits)
    candidates = []
    for number, rule in enumerate(rules):
        candidates += find_candidates(text, tokens, probabilities[number], number, rule)
    candidates.sort(key=lambda candidate: -candidate.probability)

    choices = [Choice() for _ in rules]
    taken = _TakenSpans()
    spellings = set()
    for candidate in candidates:
        rule, choice = rules[candidate.field], choices[candidate.field]
        if choice.values and not rule.many:
            continue
        if taken.blocks(candidate, rule.calibration.shares_from):
            continue
        spelling = (candidate.field, *text[candidate.start : candidate.end].casefold().split())
        if spelling in spellings:
            taken.add(candidate)
        elif candidate.confidence < rule.calibration.threshold:
            choice.best_rejected = max(choice.best_rejected, candidate.confidence)
        else:
            taken.add(candidate)
            spellings.add(spelling)
            choice.values.append(candidate)
    for choice in choices:
        choice.values.sort(key=lambda candidate: candidate.start)
    return choices


class _TakenSpans:
    """The spans that are values already, by character, so that long texts take linear time."""

    def __init__(self) -> None:
        self._owners: dict[int, list[Candidate]] = {}

    def add(self, candidate: Candidate) -> None:
        for character in range(candidate.start, candidate.end):
            self._owners.setdefault(character, []).append(candidate)

    def blocks(self, candidate: Candidate, shares_from: float) -> bool:
        """Return whether its own field has a part of it, or another field most of it.

        A small part of another field's value stays free, as a town is within an address.
        """
        owners: set[Candidate] = set()
        for character in range(candidate.start, candidate.end):
            owners.update(self._owners.get(character, ()))
        for owner in owners:
            if owner.field == candidate.field:
                return True
            overlap = candidate.overlap(owner)
            if overlap >= _SAME_SPAN and candidate.probability <= shares_from:
                return True
            if overlap >= _LIKE_SPAN and candidate.probability < _KEEPS_LIKE_SPAN:
                return True
        return False


def find_candidates(
    text: str, tokens: Tokens, probabilities: NDArray[np.float64], number: int, rule: FieldRule
) -> list[Candidate]:
    """Return the likely spans of the field with this `number`. probabilities: [tokens, OUTPUTS]."""
    starting = probabilities[:, START]
    firsts = np.flatnonzero(starting >= _LEAST_START).tolist()
    firsts = [first for first in firsts if is_boundary(text, tokens.offsets[first][0])]
    if not rule.many:
        firsts = sorted(firsts, key=lambda first: -starting[first])[:_MOST_STARTS]

    spans: dict[tuple[int, int], float] = {}
    for first in firsts:
        start = tokens.offsets[first][0]
        ends = _find_ends(text, tokens, probabilities[:, CONTINUE], first)
        valid = []
        for end, probability in ends.items():
            span = whole_span(rule.type, text, start, end)
            if any(is_candidate(rule.type, text[slice(*each)]) for each in (span, (start, end))):
                valid.append((span, probability))
        valid_share = max(sum(probability for _, probability in valid), _LEAST_VALID_SHARE)
        for span, probability in valid:
            earlier = spans.get(span, 0.0)
            added = float(starting[first]) * probability / valid_share
            spans[span] = min(earlier + added, 1.0)

    for start, end in list(spans) if rule.calibration.drops_number_sign else ():
        if text[start] == "#" and text[start + 1 : end].isdigit() and (start + 1, end) in spans:
            spans[start + 1, end] = min(spans[start + 1, end] + spans.pop((start, end)), 1.0)
    if rule.many and rule.type == "text" and rule.calibration.among_items:
        spans = share_among_items(text, spans, rule.calibration.among_items)
    shares = _share_by_value(text, spans)
    candidates = []
    for (start, end), probability in spans.items():
        share = shares[start, end]
        confidence = _calibrate(probability, share, rule)
        candidates.append(Candidate(number, start, end, probability, share, confidence))
    return candidates


def _find_ends(
    text: str, tokens: Tokens, continuing: NDArray[np.float64], first: int
) -> dict[int, float]:
    """Return where a value that starts at token `first` may end, with the probability of each.

    A value never ends inside a word, a link or an email address, whatever the tagger says there.
    """
    address = _ADDRESS.match(text, tokens.offsets[first][0])
    if address is not None:
        return {address.end(): 1.0}
    ends = {}
    reaching = 1.0
    for last in range(first, len(tokens)):
        end = tokens.offsets[last][1]
        if not is_boundary(text, end):
            continue
        goes_on = float(continuing[last + 1]) if last + 1 < len(tokens) else 0.0
        if reaching * (1 - goes_on) >= _LEAST_END:
            ends[end] = reaching * (1 - goes_on)
        reaching *= goes_on
        if reaching < _LEAST_END:
            break
    return ends


def _share_by_value(text: str, spans: dict[tuple[int, int], float]) -> dict[tuple[int, int], float]:
    """Return each span's share of all the probability. Mentions of one value are no rivals."""
    by_value: dict[str, float] = {}
    for (start, end), probability in spans.items():
        value = text[start:end].casefold()
        by_value[value] = by_value.get(value, 0.0) + probability
    total = sum(by_value.values())
    return {span: by_value[text[span[0] : span[1]].casefold()] / total for span in spans}


def _calibrate(probability: float, share: float, rule: FieldRule) -> float:
    calibration = rule.calibration
    probability = min(probability, 1 - _CERTAINTY)
    score = calibration.slope * math.log(probability / (1 - probability))
    if rule.many:
        score += calibration.many_bias
    else:
        score += calibration.share_weight * math.log(share) + calibration.bias
    return (1 + math.tanh(score / 2)) / 2  # The sigmoid.
