"""What the backbone reads for a label."""

import re
from collections.abc import Iterable, Mapping
from typing import Self

Label = str | int | bool | float
SEPARATORS = (";", "|", ",")
"""Between the labels in one cell, in the order in which they are tried."""


_CAMEL_HUMP = re.compile(r"(?<=[A-Za-z][a-z])(?=[A-Z][a-z])")
_ANSWERS = {"yes", "no", "true", "false"}


def wordings(descriptions: Mapping[Label, str]) -> list[str | None]:
    """`name: description` for each label, leaving out a name that says nothing of the texts."""
    names = [as_words(label) for label in descriptions]
    codes = _are_codes([name.casefold() for name in names])
    return [
        ": ".join(filter(None, ("" if codes or not any(map(str.isalpha, name)) else name, text)))
        or None
        for name, text in zip(names, descriptions.values(), strict=True)
    ]


def as_words(label: Label) -> str:
    """`card_not_working` and `cardNotWorking` are read as words."""
    return " ".join(_CAMEL_HUMP.sub(" ", str(label)).replace("_", " ").split()) or str(label)


def _are_codes(names: list[str]) -> bool:
    """Such as A, B, C; or LABEL_0, LABEL_1; or yes, no."""
    letters = all(len(name) == 1 and name.isascii() for name in names)
    numbered = len(names) > 1 and len({name.rstrip("0123456789 -") for name in names}) == 1
    return letters or numbered or set(names) <= _ANSWERS


class LabelSet(tuple[Label, ...]):
    """A text's labels in a multi-label task. As a string, it is their cell."""

    separator = SEPARATORS[0]

    @classmethod
    def of(cls, labels: Iterable[Label], separator: str) -> Self:
        found = cls(labels)
        found.separator = separator
        return found

    def __str__(self) -> str:
        return self.separator.join(map(str, self))
