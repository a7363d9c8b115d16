"""Sets whose real texts are labelled by patterns, so that tasks conflict on the same texts."""

import random
import re
from pathlib import Path

from taskfit.training.amal.datasets import read_set

Rows = list[list[str]]

TEXTS = ("clinc150", "acid", "mtop_intent", "goemotions", "reddit_titles")
MOST = 600
# The first pattern that a text holds gives its class.
RULES = {
    "sentence_kind": {"question": r"\?$", "exclamation": r"!$", "statement": r"\w\.$"},
    "wanted_answer": {
        "person": r"^who\b",
        "place": r"^where\b|^(what|which) (city|country|state|place)\b",
        "time": r"^when\b|^what (time|day|date|year)\b",
        "reason": r"^why\b",
        "amount": r"^how (many|much|long|old|far)\b",
        "method": r"^how (do|can|to|should)\b",
        "meaning": r"^what does .* mean|^what is an? \w+( \w+)?\??$",
        "yes or no": r"^(is|are|does|did|am|was) ",
    },
    "negation": {"negated": r"\b(not|never|no|cannot)\b|n['\u2019]t\b", "affirmed": ""},
    "number": {"number": r"\d", "no number": ""},
    "person": {"self": r"^(i|my|we)\b", "reader": r"^your?\b", "others": r"^(he|she|they)\b"},
    "time": {
        "future": r"\b(will|going to|gonna)\b",
        "past": r"\b(was|were|had|did|went|got)\b",
        "present": r"\b(is|are|am)\b",
    },
    "certainty": {
        "unsure": r"\b(maybe|perhaps|probably|might|i guess|not sure)\b",
        "sure": r"\b(definitely|absolutely|certainly|obviously|always|clearly)\b",
    },
}
ROLES = {
    "aim": r"\b(purpose|aim|objective|goal) of\b|^to (determine|assess|evaluate|test|examine)\b|"
    r"\bwe (sought|aimed|investigated)\b|\b(undertaken|designed) to\b",
    "conclusion": r"\b(we conclude|in conclusion|suggests? that|should be|indicate that)\b|"
    r"^(thus|therefore)\b",
    "result": r"\bp (less|=|greater)|\d ?%|\+/-|\bsignificantly\b|\bthere (was|were) no\b",
    "method": r"\b(was|were) (measured|randomi[sz]ed|assessed|performed|recorded|obtained|given|"
    r"reviewed|divided|analy[sz]ed|determined|used|enrolled|collected)\b",
}
SENTENCE_END = re.compile(r"(?<=[a-z)]\.) (?=[A-Z])")
LONGEST_SENTENCE = 220


def label_by_rule(texts: list[str], patterns: dict[str, str]) -> Rows:
    """Return rows of text and label, with up to `MOST` of each label."""
    classes = {label: [] for label in patterns}
    for text in texts:
        for label, pattern in patterns.items():
            if re.search(pattern, text, re.IGNORECASE):
                classes[label].append(text)
                break
    rows = []
    for label, members in classes.items():
        rows += [[text, label] for text in members[:MOST]]
    return rows


def label_forms(data: Path) -> dict[str, Rows]:
    """Return a set for each of `RULES`."""
    texts = []
    for name in TEXTS:
        for class_texts in read_set(data / name).values():
            texts += class_texts
    random.Random(0).shuffle(texts)
    return {f"rule_{name}": label_by_rule(texts, patterns) for name, patterns in RULES.items()}


def label_roles(data: Path) -> Rows:
    """Return sentences of abstracts by their role. An opening with no cue is the background."""
    openings, sentences = [], []
    for abstracts in read_set(data / "medical_abstracts").values():
        for abstract in abstracts:
            _title, *body = SENTENCE_END.split(abstract)
            openings += [text for text in body[:1] if len(text) <= LONGEST_SENTENCE]
            sentences += [text for text in body if len(text) <= LONGEST_SENTENCE]
    random.Random(0).shuffle(sentences)
    random.Random(0).shuffle(openings)
    not_background = re.compile("|".join([*ROLES.values(), r"\b(we|was|were)\b"]), re.IGNORECASE)
    background = [[text, "background"] for text in openings if not not_background.search(text)]
    return label_by_rule(sentences, ROLES) + background[:MOST]
