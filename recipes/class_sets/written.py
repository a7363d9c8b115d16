"""Sets whose texts are put together by program, from the model-written phrases."""

import random
import re
import tomllib
from collections import defaultdict
from pathlib import Path

from rules import Rows

HERE = Path(__file__).parent
QUESTION_PHRASES = HERE.parent / "question_sets"
SLOT = re.compile(r"\{(\w+)\}")
ROWS_PER_CLASS = 700
MESSAGES = 6000
TONES = ("urgency", "anger", "politeness")
# The acts of messages.toml, in its order.
ACTS = [
    "cancellation",
    "change",
    "booking",
    "price",
    "time",
    "place",
    "reason",
    "instructions",
    "problem",
    "availability",
    "refund",
    "praise",
    "advice",
    "delay",
    "rules",
]


def write_sentences(rng: random.Random) -> dict[str, Rows]:
    """Return the sets of phrases.toml."""
    tables = tomllib.loads((HERE / "phrases.toml").read_text())
    slots = tables.pop("slots")
    sets = defaultdict(list)
    for name, classes in tables.items():
        for label, phrases in classes.items():
            choices = slots | {"word": phrases.get("words", "")}
            for _ in range(ROWS_PER_CLASS):
                text = " ".join(_fill(phrases["sentences"], choices, rng).split())
                text = re.sub(r"\ba (?=[aeiou])", "an ", text)
                sets[name].append([text + rng.choice([".", ".", ""]), label])
    return sets


def write_acts(rng: random.Random) -> Rows:
    """Return customers' messages by what they do, whichever business they are to."""
    source = tomllib.loads((QUESTION_PHRASES / "messages.toml").read_text())
    acts = list(zip(ACTS, source["acts"].values(), strict=True))
    things = []
    for business in source["things"].values():
        things += business.values()
    rows = []
    for _ in range(MESSAGES):
        act, sentences = rng.choice(acts)
        rows.append([_fill(sentences, {"x": rng.choice(things)}, rng), act])
    return rows


def write_tones(requests: list[str], rng: random.Random) -> dict[str, Rows]:
    """Return real requests with a remark added, by the level of the remark's tone."""
    tones = tomllib.loads((QUESTION_PHRASES / "tones.toml").read_text())
    sets = defaultdict(list)
    for name in TONES:
        for label, remarks in zip(tones[name]["names"][0], tones[name]["levels"], strict=True):
            for request in rng.sample(requests, ROWS_PER_CLASS):
                parts = rng.sample([request.rstrip(".") + ".", _fill(remarks, {}, rng)], 2)
                sets[f"written_{name}"].append([" ".join(parts), label])
    return sets


def _fill(choices: str, slots: dict[str, str], rng: random.Random) -> str:
    choice = rng.choice(choices.split(";"))
    return SLOT.sub(lambda slot: _fill(slots[slot[1]], slots, rng), choice)
