"""What the user says of a row, held against a sheet's labels or fields."""

from collections.abc import Collection, Sequence

from taskfit.errors import TaskfitError, brief, listing, suggestion
from taskfit.extract.values import parse_value
from taskfit.metrics.extraction import list_values
from taskfit.serving.schemas import FieldDefinition, SentValues, Setup, Verdict
from taskfit.tables.labels import match_labels
from taskfit.text.fields import ABSENT
from taskfit.text.names import trimmed
from taskfit.text.predictions import Prediction

_Value = str | list[str] | None


def check_verdict(verdict: Verdict, setup: Setup) -> Verdict:
    """Return a new verdict as it is stored, or refuse one that does not suit the setup."""
    if setup.labels is not None:
        if verdict.label not in setup.labels or verdict.values is not None:
            raise _not_one_of(verdict.label, "this sheet's labels", setup.labels)
        return verdict
    fields = _define_fields(setup)
    if verdict.label is not None:
        raise TaskfitError(f"This sheet has fields, not labels. Give values of {listing(fields)}.")
    values: SentValues = {}
    for name, value in (verdict.values or {}).items():
        if name not in fields:
            raise _not_one_of(name, "this sheet's fields", fields)
        if _labels_field(value, fields[name]):
            values[name] = _shape_value(name, value, fields[name])
    if not values:
        raise TaskfitError(f"The row got no value. Give one of {listing(fields)}, or null.")
    return Verdict(values=values, check=verdict.check)


def restrict_verdict(verdict: Verdict, setup: Setup) -> Verdict | None:
    """Return as much of a stored verdict as suits a setup, which may have changed since."""
    if setup.labels is not None:
        return verdict if verdict.label in setup.labels else None
    fields = _define_fields(setup)
    values: SentValues = {}
    for name, value in (verdict.values or {}).items():
        if name in fields and _labels_field(value, fields[name]):
            try:
                values[name] = _shape_value(name, value, fields[name])
            except TaskfitError:
                continue
    return Verdict(values=values, check=verdict.check) if values else None


def apply_verdict(
    verdict: Verdict, predictions: Sequence[Prediction], setup: Setup
) -> list[Prediction]:
    """Return a row's predictions with the user's own answers in their place, at confidence 1."""
    if verdict.values is None:
        return [Prediction(verdict.label, 1.0)]
    corrected = []
    for (name, field), prediction in zip(_define_fields(setup).items(), predictions, strict=True):
        if name in verdict.values:
            prediction = _to_prediction(verdict.values[name], field)
        corrected.append(prediction)
    return corrected


def _define_fields(setup: Setup) -> dict[str, FieldDefinition]:
    fields = {}
    for name, field in (setup.fields or {}).items():
        fields[name] = FieldDefinition(description=field) if isinstance(field, str) else field
    return fields


def _labels_field(value: _Value, field: FieldDefinition) -> bool:
    """Return whether a value says anything. A blank does not, nor does null among choices."""
    if isinstance(value, str):
        return bool(trimmed(value))
    return bool(value) or field.choices is None


def _shape_value(name: str, value: _Value, field: FieldDefinition) -> _Value:
    """Return a value as its field takes it: a list for many, and otherwise one or None."""
    items = [trimmed(item) for item in list_values(value)]
    if field.choices is None:
        items = [item for item in items if item and item.casefold() != ABSENT]
    else:
        items = [str(choice) for choice in match_labels(items, field.choices)]
        for item in items:
            if item not in field.choices:
                raise _not_one_of(item, f"the choices of {name!r}", field.choices)
    if field.many:
        return items
    if len(items) > 1:
        raise TaskfitError(f"{name!r} takes one value. Give one, or give the field `many`.")
    return items[0] if items else None


def _to_prediction(value: _Value, field: FieldDefinition) -> Prediction:
    items = []
    for text in list_values(value):
        parsed = None if field.type == "text" else parse_value(field.type, text).value
        items.append(Prediction(text, 1.0, parsed=parsed))
    if field.many:
        return Prediction.from_items(items, 1.0)
    return items[0] if items else Prediction(None, 1.0)


def _not_one_of(given: str | None, what: str, known: Collection[str]) -> TaskfitError:
    hint = suggestion(given, known) or f" Use {listing(known)}."
    return TaskfitError(f"{brief(given)} is not one of {what}.{hint}")
