"""Names for clusters of texts, made of the phrases that set each one apart."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from taskfit.model.heads.pooled.neighbours import Floats, unit_rows
from taskfit.text.names import label_key

Embed = Callable[[Sequence[str]], Floats]
"""Returns a unit vector for each text: [texts, features]."""

_WORDS_READ = 200
_LONGEST_PHRASE = 3
_LONGEST_WORD = 30
_COMMON_PHRASES = 44
_DESCRIBING_PHRASES = 32
_NAME_FREQUENCY_POWER = 0.25
_LONE_WORD_DISCOUNT = 0.9
"""A phrase such as "late delivery" says more than either of its words."""
_PUNCTUATION = (
    "\"'`.,;:!?()[]{}<>*_~|/\\=-\u2013\u2014\u2018\u2019\u201c\u201d\u2026\u00bf\u00a1\u3002"
)
_NOT_IN_WORDS = frozenset('@=;|,<>"/\\')
"""These mark an address or markup, or would split a label in a file."""

# No phrase begins or ends with one. scikit-learn's list has "bill", "call", "system" and "top".
_FUNCTION_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being between
    both but by can can't could did didn't do does doesn't don't during each either even ever every
    for from get got had has have having he hello her here hi him his how i i'd i'll i'm i've if im
    in inc into is isn't it it's its just know let like me might more most much must my need no not
    now of on one or other our per please really said same shall she should since so some still such
    tell than thank thanks that that's the their them then there these they this those though
    through to too toward towards until upon us very via want was we were what what's when where
    whether which while who why will with within without would yet you your
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Candidates:
    """A cluster's name, and the other phrases that may describe it.

    Attributes:
        vectors: [phrases, features].
    """

    name: str
    phrases: list[str]
    vectors: Floats


def name_clusters(
    clusters: Sequence[Sequence[str]], centres: Floats, embed: Embed, *, taken: Collection[str] = ()
) -> list[Candidates]:
    """Return a name and some more phrases for each cluster. No two have the same name.

    Args:
        clusters: The texts of each. An earlier cluster has the first choice of names.
        centres: [clusters, features], the mean of each one's vectors.
        embed: What made those vectors.
        taken: Names that are in use already.
    """
    frequencies = [_count_phrases(texts) for texts in clusters]
    overall: Counter[str] = Counter()
    for frequency in frequencies:
        overall.update(frequency)
    # From the mean of all clusters, so that what they share draws no phrase.
    directions = unit_rows(centres - centres.mean(0) if len(centres) > 1 else centres)
    used_names = set(map(label_key, taken))
    named = []
    for frequency, direction in zip(frequencies, directions, strict=True):
        phrases = _choose_common_phrases(frequency, overall)
        vectors = embed(phrases)
        cosines = vectors @ direction
        ranked_names = _rank_names(phrases, cosines, frequency)
        name = next(name for name in _then_numbered(ranked_names) if name not in used_names)
        used_names.add(name)
        # A phrase that is far from the cluster's subject would puzzle a reader.
        nearest = np.argsort(-cosines, kind="stable")[:_DESCRIBING_PHRASES]
        kept = [number for number in nearest if phrases[number] != name]
        named.append(Candidates(name, [phrases[number] for number in kept], vectors[kept]))
    return named


def find_phrases(text: str) -> set[str]:
    """Return a text's runs of up to three words that could name something.

    >>> sorted(find_phrases("The parcel is late, order 1234"))
    ['late', 'order', 'parcel', 'parcel is late']
    """
    phrases = set()
    run: list[str] = []
    for token in label_key(text).replace("\u2019", "'").split()[:_WORDS_READ]:
        word = token.strip(_PUNCTUATION).lstrip("#+")
        if not token.startswith(word):
            run = []
        if not _is_word(word):
            run = []
            continue
        run.append(word)
        for length in range(1, min(len(run), _LONGEST_PHRASE) + 1):
            if _carries_meaning(run[-length]) and _carries_meaning(word):
                phrases.add(" ".join(run[-length:]))
        if not token.endswith(word):
            run = []
    return phrases


def _is_word(word: str) -> bool:
    is_plain = word.isprintable() and _NOT_IN_WORDS.isdisjoint(word)
    return is_plain and len(word) <= _LONGEST_WORD and any(map(str.isalpha, word))


def _carries_meaning(word: str) -> bool:
    return word not in _FUNCTION_WORDS and not (len(word) == 1 and word.isascii())


def _count_phrases(texts: Sequence[str]) -> Counter[str]:
    """Return how many of the texts have each phrase."""
    frequency: Counter[str] = Counter()
    for text in texts:
        frequency.update(find_phrases(text))
    return frequency


def _choose_common_phrases(frequency: Counter[str], overall: Counter[str]) -> list[str]:
    """Return the phrases that are both common in a cluster and rare outside it."""

    def rank(phrase: str) -> tuple[float, int, str]:
        inside = frequency[phrase]
        return -inside * math.sqrt(inside / overall[phrase]), len(phrase.split()), phrase

    return sorted(frequency, key=rank)[:_COMMON_PHRASES]


def _rank_names(phrases: Sequence[str], cosines: Floats, frequency: Counter[str]) -> list[str]:
    """Return the phrases, first those that are near the cluster's centre and common in it."""
    scores = {}
    for phrase, cosine in zip(phrases, cosines.tolist(), strict=True):
        discount = 1 if " " in phrase else _LONE_WORD_DISCOUNT
        scores[phrase] = cosine * discount * frequency[phrase] ** _NAME_FREQUENCY_POWER
    return sorted(phrases, key=scores.__getitem__, reverse=True)


def _then_numbered(names: Sequence[str]) -> Iterator[str]:
    """Yield the names and then, for a cluster that has no word of its own, numbered ones."""
    yield from names
    for number in count(1):
        yield f"category {number}"
