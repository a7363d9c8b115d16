"""What an export says of a classifier, for the program that will run it."""

from typing import Any

from taskfit.classify.base import BaseClassifierTask
from taskfit.text.labels import scale_values


def describe_classifier(task: BaseClassifierTask) -> dict[str, Any]:
    """Return the contents of taskfit.json: how the task reads a text, and how it answers."""
    spec = task.spec
    return {
        "labels": spec.labels,
        "scale": scale_values(spec.labels) if spec.ordered else None,
        "text_columns": spec.columns.text,
        "max_length": spec.max_length,
        "most_tokens": task.tokenizer.reach,
        "preprocessing": spec.preprocessing._asdict(),
        "skips_empty": spec.skips_empty,
        **spec.labelling_options(),
    }
