"""What an export says of a classifier, for the program that will run it."""

from typing import Any

from taskfit.model.heads.labelling import LabelHead
from taskfit.text.labels import scale_values
from taskfit.text.names import Columns


def describe_classifier(head: LabelHead[Any], columns: Columns) -> dict[str, Any]:
    """Return the contents of taskfit.json: how the task reads a text, and how it answers."""
    spec, output = head.spec, head.output
    return {
        "labels": output.labels,
        "scale": scale_values(output.labels) if output.ordered else None,
        "text_columns": columns.text,
        "max_length": spec.max_length,
        "most_tokens": head.tokenizer.reach,
        "preprocessing": spec.preprocessing._asdict(),
        "skips_empty": spec.skips_empty,
        **output.labelling_options(),
    }
