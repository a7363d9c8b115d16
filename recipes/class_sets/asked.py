"""Sets made from texts that people have labelled under several questions."""

import json
from pathlib import Path

from rules import Rows

SCALES = {
    "cebab_stars": ("cebab_restaurants", "stars"),
    "emobank_valence": ("emobank", "valence"),
    "emobank_arousal": ("emobank", "arousal"),
}
REVIEWS = {
    "book_polarity": "memd_books",
    "food_polarity": "oats_fine_foods",
    "clothing_polarity": "memd_clothing",
}
# Yes/no questions that become the classes of one set.
CHOICES = {
    "nlupp_acts": (
        "nlupp_banking",
        "affirm deny dont_know greet end_call handoff thank cancel_close_leave_freeze change "
        "make_open_apply_setup_get_activate how why when how_much wrong_notworking_notshowing",
    ),
    "disaster_needs": (
        "disaster_messages",
        "medical_help water food shelter money death transport floods storm earthquake",
    ),
    "ethos_target": ("ethos_hate", "gender race disability religion sexual_orientation"),
}


def convert_questions(folder: Path) -> dict[str, Rows]:
    """Return the sets of `SCALES`, `REVIEWS` and `CHOICES`."""
    sets = {}
    for name, (source, key) in SCALES.items():
        answered = _read_answers(folder, source)
        sets[name] = [[text, answers[key]] for text, answers in answered if key in answers]
    for name, source in REVIEWS.items():
        sets[name] = []
        for text, answers in _read_answers(folder, source):
            verdicts = set(answers.values()) - {"not mentioned"}
            if verdicts in ({"positive"}, {"negative"}):
                sets[name].append([text, verdicts.pop()])
    for name, (source, keys) in CHOICES.items():
        sets[name] = []
        for text, answers in _read_answers(folder, source):
            chosen = [key for key in keys.split() if answers.get(key) == "yes"]
            if len(chosen) == 1:
                sets[name].append([text, chosen[0].replace("_", " ")])
    return sets


def _read_answers(folder: Path, name: str) -> list[tuple[str, dict[str, str]]]:
    with (folder / f"{name}.jsonl").open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return [(row["text"], row["answers"]) for row in rows]
