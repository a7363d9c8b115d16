"""What an export says of a classifier, for the program that will run it."""

from typing import Any

from taskfit.classify.task import ClassifierTask

_KEYS = {"max_length", "clean", "other", "multi_label", "threshold", "abstain_below"}


def about_classifier(task: ClassifierTask) -> dict[str, Any]:
    record = task.spec
    reading = {
        "text_columns": record.columns.text,
        "most_tokens": task.tokenizer.reach,
        "preprocessing": record.preprocessing._asdict(),
    }
    return {"labels": record.labels} | reading | record.model_dump(include=_KEYS)
