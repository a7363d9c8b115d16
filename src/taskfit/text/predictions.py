"""What a task says of a text."""

from taskfit.text.labels import Label, LabelSet

Answer = tuple[Label | LabelSet | None, float]
"""A label, several, or a field's value, with its confidence."""
