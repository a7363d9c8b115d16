"""Makes a data folder that adds tasks about form and function to the labelled sets.

python recipes/derive_sets.py DATA SUPERNI OUTPUT

Some relabel the pool's own texts by rules, so that tasks conflict on them. The others are
permissively licensed sub-tasks of Super-NaturalInstructions.
"""

import argparse
import json
import random
import re
from pathlib import Path

from taskfit.tables.io import write_table
from taskfit.tables.table import Table
from taskfit.training.amal.datasets import read_index, read_set
from taskfit.training.hypter.datasets import find_split_file, read_subtasks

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
SUBTASKS = {
    "task575": "speaker",
    "task834": "maths_topic",
    "task375": "claim_kind",
    "task328": "insult",
    "task322": "threat",
    "task1517": "motion",
    "task679": "hope",
    "task673": "well_formed",
    "task317": "bias_kind",
    "task274": "overruling",
    "task429": "tense",
    "task115": "advice",
}


def label_by_rule(texts: list[str], patterns: dict[str, str]) -> list[list[str]]:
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


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("data", "superni", "output"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args(arguments)
    texts = []
    for name in TEXTS:
        for class_texts in read_set(options.data / name).values():
            texts += class_texts
    random.Random(0).shuffle(texts)
    sets = {f"rule_{name}": label_by_rule(texts, patterns) for name, patterns in RULES.items()}
    for task in read_subtasks(find_split_file(options.superni, "train")).subtasks:
        name = SUBTASKS.get(task.name.split("_")[0])
        if name is not None:
            sets[f"superni_{name}"] = [[row.input, row.outputs[0]] for row in task.examples]
    options.output.mkdir(parents=True)
    index = read_index(options.data)
    for name in index:
        (options.output / name).symlink_to((options.data / name).resolve())
    for name, rows in sets.items():
        table = Table(name, ["text", "label"], rows, [])
        write_table(table, options.output / name / "all.csv", raw=True)
    index |= {name: {"use": "training"} for name in sets}
    (options.output / "index.json").write_text(json.dumps(index), encoding="utf-8")


if __name__ == "__main__":
    main()
