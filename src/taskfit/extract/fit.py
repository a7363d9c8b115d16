"""Fitting an extractor. The estimator, the command line and the server all call this."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from taskfit.errors import TaskfitError, brief
from taskfit.extract.generative.fit import fit_generative
from taskfit.extract.spec import ExtractorOptions, ExtractorSpec
from taskfit.runtimes.select import RuntimeName
from taskfit.tasks.base import Task
from taskfit.tasks.validation import as_labelled_rows
from taskfit.text.fields import checked_fields
from taskfit.text.names import Columns


def fit_extractor(
    fields: Any,
    texts: Any,
    values: Any,
    options: ExtractorOptions,
    *,
    columns: Columns | None = None,
    device: str | None = None,
    runtime: RuntimeName = "torch",
) -> Task[ExtractorSpec]:
    """Fit an extractor on its fields' descriptions, and on labelled texts if there are any.

    Args:
        fields: A mapping from each field's name to its description.
        texts: The examples, as a list or a column; or None.
        values: For each text, a mapping from field to value, or a data frame of them; or None.
        options: The checked options.
        columns: The columns that the examples came from, for the task to remember.
        device: A torch device.
        runtime: What the task will predict with, if its kind can.
    """
    if not isinstance(fields, Mapping):
        raise TaskfitError(
            f"fields is {brief(fields)}. Give each field's name with a description, such as "
            "{'origin': 'City the trip starts from'}."
        )
    descriptions = checked_fields(fields.items())
    rows = []
    if texts is not None or values is not None:
        rows = as_labelled_rows(texts, values, list(descriptions))
    task = fit_generative(descriptions, rows, options, columns=columns or Columns(), device=device)
    if "onnx_runtime" in task.spec.capabilities:
        return replace(task, runtime=runtime)
    return task
