"""Sets of many small tasks, whose classes are named `TASK :: NAME`."""

import gzip
import json
import re
from pathlib import Path

from batches import read_batches
from rules import Rows

WRITTEN = Path(__file__).parents[1] / "written" / "train"
# The first four have terms of their own, and the others validate.
LEFT_OUT = ("task397", "task398", "task399", "task746", "task1488", "task1495", "task1599")
ROWS_OF_A_TASK = 600
_NEEDS_QUESTION = re.compile(r"(yes|no|not|none|neither|both|unclear)\b")


def convert_written() -> Rows:
    """Return the written batches' categories. A class's name may have a description."""
    rows = []
    for path in sorted(WRITTEN.glob("*.txt")):
        for number, batch in enumerate(read_batches(path)[0]):
            for at, line in enumerate(batch.lines):
                if line.kind != "C" or any(map(_NEEDS_QUESTION.match, line.texts_by_label)):
                    continue
                for label, texts in line.texts_by_label.items():
                    name = dict.fromkeys([label, label.partition(": ")[0]])
                    named = f"{path.stem} {number} {at} :: {' | '.join(name)}"
                    rows += [[batch.texts[text], named] for text in texts]
    return rows


def convert_instructions(folder: Path) -> Rows:
    """Return the tasks whose answers say something without their question."""
    rows = []
    for path in sorted(folder.glob("*.jsonl.gz")):
        read = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
        is_named = all(label != "yes" and not label.isdigit() for label in read[0]["labels"])
        if is_named and len({row["question"] for row in read}) == 1:
            task = path.name.partition("_")[0]
            kept = [] if task in LEFT_OUT else read[:ROWS_OF_A_TASK]
            rows += [[row["text"], f"{task} :: {row['answer']}"] for row in kept]
    return rows
