"""Turn the written fields into two sets of spans by question, for the span generator.

python recipes/written/make_fields.py OUTPUT_FOLDER
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from batches import Written, read_batches

from taskfit.values.spelling import find_value


def convert(batch: Written) -> Iterator[dict[str, object]]:
    """Yield a row for each text. A field with a value that its text lacks is left out there."""
    for number, text in batch.texts.items():
        questions = {}
        for line in batch.fields:
            values = line.quotes.get(number, "").replace("\\n", " ").split(";;")
            mentions = [find_value(text, value) for value in values if value.strip()]
            if all(mentions):
                wording = line.question.replace("*:", ":", 1).replace("_", " ")
                questions[wording] = sorted({span for spans in mentions for span in spans})
        if questions:
            yield {"text": text, "questions": questions}


def main() -> None:
    """Write `train.jsonl` and `validation.jsonl`."""
    output = Path(sys.argv[1])
    output.mkdir(parents=True, exist_ok=True)
    for split in ("train", "validation"):
        files = sorted((Path(__file__).parent / split).glob("*.txt"))
        rows = [row for file in files for batch in read_batches(file)[0] for row in convert(batch)]
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        (output / f"{split}.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    main()
