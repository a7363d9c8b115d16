"""Fitting an extractor. The estimator, the command line and the server all call this."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from taskfit.backbones.locate import is_text_to_text
from taskfit.errors import TaskfitError, brief
from taskfit.extract.generative.fit import fit_generative
from taskfit.extract.spans.fit import fit_spans
from taskfit.extract.spec import ExtractorOptions, ExtractorSpec
from taskfit.generators.loading import generator_kind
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
        fields: A mapping from each field's name to its description or its definition.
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
    definitions = checked_fields(fields.items())
    rows = []
    if texts is not None or values is not None:
        many = [name for name, field in definitions.items() if field.many]
        rows = as_labelled_rows(texts, values, list(definitions), many)
    columns = columns or Columns()
    if _writes_values(options):
        return fit_generative(definitions, rows, options, columns=columns, device=device)
    task = fit_spans(definitions, rows, options, columns=columns, device=device)
    return replace(task, runtime=runtime)


def _writes_values(options: ExtractorOptions) -> bool:
    """Return whether the options ask for a text-to-text model, and not for spans of an encoder."""
    if options.free_text:
        return True
    if options.generator is not None:
        return generator_kind(options.generator) == "hypter"
    return options.backbone is not None and is_text_to_text(options.backbone)
