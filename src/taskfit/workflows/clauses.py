"""Cutting texts into clauses, each of which is likely to have one theme."""

import re
from collections.abc import Sequence
from statistics import fmean, median

from taskfit.text.passages import sentences

_CONTRAST = re.compile(r"\b(?:but|however|although|though|whereas|except)\b", re.IGNORECASE)
_BREAKS = (
    (re.compile(rf";|\s[-\u2013]+\s|\u2014|\.\.+|{_CONTRAST.pattern}", re.IGNORECASE), 2),
    (re.compile(r"[,:]\s(?:and\s)?"), 2),
    (re.compile(r"\s(?:and|&)\s"), 3),
)
"""The surest first, each with the fewest words that it may leave on either side."""
_WORD = re.compile(r"\w\S*")
_SENTENCES_READ = 30

_FEWEST_TEXTS = 30
_MOST_WORDS = 150
_CONTRASTS_PER_WORD = 0.006
"""Reviews and answers to surveys have 0.007 to 0.014; short news and abstracts, under 0.004."""
_SHARE_WITH_CLAUSES = 0.4


def clauses(text: str) -> list[list[str]]:
    """Return the clauses of each of a text's first sentences.

    >>> clauses("Tastes great but costs too much. Salt and pepper, please")
    [['Tastes great', 'costs too much.'], ['Salt and pepper, please']]
    """
    by_sentence = []
    for start, end in sentences(text)[:_SENTENCES_READ]:
        parts = [" ".join(text[start:end].split())]
        for pattern, fewest in _BREAKS:
            parts = [piece for part in parts for piece in _cut(part, pattern, fewest)]
        by_sentence.append(parts)
    return by_sentence


def have_themes(texts: Sequence[str]) -> bool:
    """Return whether the texts read like reviews: short, and weighing one point against another."""
    words = [len(text.split()) for text in texts]
    if len(texts) < _FEWEST_TEXTS or median(words) > _MOST_WORDS:
        return False
    if sum(len(_CONTRAST.findall(text)) for text in texts) < _CONTRASTS_PER_WORD * sum(words):
        return False
    return fmean(sum(map(len, clauses(text))) > 1 for text in texts) >= _SHARE_WITH_CLAUSES


def _cut(text: str, pattern: re.Pattern[str], fewest: int) -> list[str]:
    pieces = []
    start = 0
    for match in pattern.finditer(text):
        before, after = text[start : match.start()], text[match.end() :]
        if min(len(_WORD.findall(before)), len(_WORD.findall(after))) >= fewest:
            pieces.append(before.strip(" ,"))
            start = match.end()
    return [*pieces, text[start:].lstrip(" ,") if pieces else text]
