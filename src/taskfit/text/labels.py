"""Labels, sets of them, and the text that a model reads for each."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

Label = str | int | bool | float

SEPARATORS = (";", "|", ",")
"""Between the labels in one cell, in the order in which they are tried."""

_CAMEL_HUMP = re.compile(r"(?<=[A-Za-z][a-z])(?=[A-Z][a-z])")
_BARE_ANSWERS = {"yes", "no", "true", "false"}


def as_numbers(labels: Iterable[Label]) -> list[float] | None:
    """Return the labels as numbers, or None if any is not one."""
    try:
        numbers = [float(label) for label in labels]
    except (ValueError, OverflowError):
        return None
    return numbers if all(map(math.isfinite, numbers)) else None


def scale_values(labels: Sequence[Label]) -> list[float]:
    """Return each label's value on a scale: its own if all are numbers, else its place from 1.

    >>> scale_values(["0", "5", "10"]), scale_values(["low", "high"])
    ([0.0, 5.0, 10.0], [1.0, 2.0])
    """
    return as_numbers(labels) or [float(place) for place in range(1, len(labels) + 1)]


class LabelSet(tuple[Label, ...]):
    """A text's labels in a multi-label task, or a field's many values.

    As a string, it is their cell.

    >>> str(LabelSet.of(["bug", "billing"], "|"))
    'bug|billing'
    """

    separator = SEPARATORS[0]

    @classmethod
    def of(cls, labels: Iterable[Label], separator: str) -> Self:
        """Return the labels, to be written with `separator` between them."""
        label_set = cls(labels)
        label_set.separator = separator
        return label_set

    def __str__(self) -> str:
        return self.separator.join(map(str, self))


def wordings(descriptions: Mapping[Label, str]) -> list[str | None]:
    """Return the text to embed for each label, or None if nothing describes it.

    >>> wordings({"card_lost": "or stolen", "42": ""})
    ['card lost: or stolen', None]
    """
    names = [as_words(label) for label in descriptions]
    names_are_codes = _are_codes([name.casefold() for name in names])
    texts: list[str | None] = []
    for name, description in zip(names, descriptions.values(), strict=True):
        if names_are_codes or not any(character.isalpha() for character in name):
            texts.append(description or None)
        elif description:
            texts.append(f"{name}: {description}")
        else:
            texts.append(name)
    return texts


def as_words(label: Label) -> str:
    """Return a label's name with spaces between its words.

    >>> as_words("card_not_working"), as_words("cardNotWorking")
    ('card not working', 'card Not Working')
    """
    words = _CAMEL_HUMP.sub(" ", str(label)).replace("_", " ").split()
    return " ".join(words) or str(label)


def _are_codes(names: Sequence[str]) -> bool:
    """Return whether the names say nothing of the texts: A, B, C; LABEL_0, LABEL_1; yes, no."""
    are_letters = all(len(name) == 1 and name.isascii() for name in names)
    stems = {name.rstrip("0123456789 -") for name in names}
    are_numbered = len(names) > 1 and len(stems) == 1
    return are_letters or are_numbered or set(names) <= _BARE_ANSWERS
