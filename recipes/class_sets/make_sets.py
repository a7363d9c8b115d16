"""Makes the data folder that the shipped classifiers' recipes train on.

python recipes/class_sets/make_sets.py DATA OUTPUT

DATA holds the folders `classification`, `questions` and `text_to_text`. OUTPUT gets links to the
labelled sets, and new sets about tone, form and function.
"""

import argparse
import json
import random
from pathlib import Path

from asked import convert_questions
from rules import Rows, label_forms, label_roles
from written import write_acts, write_sentences, write_tones

from taskfit.tables.io import write_table
from taskfit.tables.table import Table
from taskfit.training.amal.datasets import read_index, read_set
from taskfit.training.hypter.datasets import find_split_file, read_subtasks

# Sub-tasks of Super-NaturalInstructions.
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
    "task046": "question_kind",
    "task364": "regard",
    "task682": "privacy_topic",
    "task761": "app_reviews",
    "task823": "replies",
    "task1489": "sarcasm",
    "task1495": "drug_effect",
    "task1599": "turn",
}
NON_COMMERCIAL = ("superni_privacy_topic",)


def convert_subtasks(folder: Path) -> dict[str, Rows]:
    """Return a set for each of `SUBTASKS`."""
    sets = {}
    for split in ("train", "dev"):
        for task in read_subtasks(find_split_file(folder, split)).subtasks:
            name = SUBTASKS.get(task.name.split("_")[0])
            if name is not None:
                sets[f"superni_{name}"] = [[row.input, row.outputs[0]] for row in task.examples]
    return sets


def make_sets(data: Path, rng: random.Random) -> dict[str, Rows]:
    """Return every new set, by name."""
    labelled = data / "classification"
    requests = []
    for name in ("acid", "clinc150"):
        for texts in read_set(labelled / name).values():
            requests += texts
    return {
        **label_forms(labelled),
        "rule_role": label_roles(labelled),
        **convert_subtasks(data / "text_to_text" / "superni_short"),
        **convert_questions(data / "questions"),
        **write_sentences(rng),
        **write_tones(requests, rng),
        "written_acts": write_acts(rng),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    options.output.mkdir(parents=True)
    labelled = options.data / "classification"
    index = read_index(labelled)
    for name in index:
        (options.output / name).symlink_to((labelled / name).resolve())
    for name, rows in make_sets(options.data, random.Random(0)).items():
        table = Table(name, ["text", "label"], rows, [])
        write_table(table, options.output / name / "all.csv", raw=True)
        index[name] = {"use": "evaluation only: licence" if name in NON_COMMERCIAL else "training"}
    (options.output / "index.json").write_text(json.dumps(index), encoding="utf-8")


if __name__ == "__main__":
    main()
