"""The label, or the labels, in a cell."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from taskfit.tables.formats.delimited import remove_guard
from taskfit.tables.lists import bare_items_in, items_in
from taskfit.tables.table import Annotation, Typed
from taskfit.text.document import Document
from taskfit.text.fields import ABSENT
from taskfit.text.labels import SEPARATORS
from taskfit.text.names import label_key, trimmed

NO_LABEL = frozenset(["", ABSENT, "none"])
"""The keys of the cells that say that no label applies, in a multi-label task."""

_EXCEL_ERRORS = frozenset(
    [
        "#N/A",
        "#REF!",
        "#VALUE!",
        "#NAME?",
        "#DIV/0!",
        "#NUM!",
        "#NULL!",
        "#SPILL!",
        "#CALC!",
        "#FIELD!",
        "#BLOCKED!",
        "#BUSY!",
        "#CONNECT!",
        "#UNKNOWN!",
        "#GETTING_DATA",
        "#ERROR!",
    ]
)
_WHOLE_FLOAT = re.compile(r"(0|-?[1-9]\d*)(?:[.,]00?|\.)")
_HASH = "#"
_HASH_BETWEEN_LABELS = re.compile(r"(?<=\S)#(?=[^#\s])")
"""As doccano joins labels. It is not the one in `C#`, `#urgent` or `Issue #4`."""


def plain_text(cell: str) -> str:
    """Return a cell's text without outer spaces or the apostrophe that guards it in our CSV.

    One of Excel's error values, such as #N/A, is empty.
    """
    if isinstance(cell, Document):
        return cell
    text = cell.strip()
    if text in _EXCEL_ERRORS:
        return ""
    return remove_guard(text).strip()


def is_withheld(cell: str) -> bool:
    """Return whether the tool that exported a cell says that it is no label."""
    return isinstance(cell, Annotation) and cell.labels is None


def listed_labels(cell: str) -> list[str] | None:
    """Return a cell for each label, if this cell is a list of them."""
    items = (cell.labels or []) if isinstance(cell, Annotation) else items_in(cell)
    if items is None:
        return None
    return [item for item in items if plain_text(item)]


def label_in(cell: str) -> str:
    """Return the one label in a cell, or "" if it has none. Several are left as they are written.

    >>> [label_in(cell) for cell in (" bug ", "'+ve", '["bug"]', "[]", "#N/A")]
    ['bug', '+ve', 'bug', '', '']
    """
    labels = listed_labels(cell)
    if labels == []:
        return ""
    if labels is not None and len(labels) == 1:
        if isinstance(labels[0], Annotation):
            return label_in(labels[0])
        cell = labels[0]
    return trimmed(plain_text(trimmed(cell)))


def spelling_key(cell: str) -> str:
    """Return a key that is equal for cells that spell one label.

    >>> [spelling_key(cell) for cell in ("Bug ", "1.0", "1.10", "007")]
    ['bug', '1', '1.10', '007']
    """
    key = label_key(label_in(cell))
    whole_number = _WHOLE_FLOAT.fullmatch(key)
    return whole_number[1] if whole_number else key


def read_brackets_as_lists(cells: Sequence[str]) -> list[str]:
    """Return a column in which `[a, b]` is a list, provided that every cell has brackets.

    Otherwise they are part of the labels, as in `[UI];bug`.
    """
    converted = []
    for cell in cells:
        if listed_labels(cell) is not None or spelling_key(cell) in NO_LABEL:
            converted.append(cell)
            continue
        items = bare_items_in(cell)
        if items is None:
            return list(cells)
        converted.append(Annotation.of(cell, items))
    return converted


def find_separator(cells: Sequence[str], names: Collection[str]) -> str:
    """Return what stands between the labels in `cells`. No known label holds it.

    >>> find_separator(["a|b", "c, d"], names=["c, d"]), find_separator(["a#b", "a", "b"], ())
    ('|', '#')
    """
    labels = set(names)
    plain_cells = set()
    for cell in cells:
        listed = listed_labels(cell)
        if listed is None:
            plain_cells.add(cell)
        else:
            labels.update(map(label_in, listed))
    label_characters = set("".join(labels))
    free = [mark for mark in SEPARATORS if mark not in label_characters]
    for mark in free:
        if any(mark in cell for cell in plain_cells):
            return mark
    if _hash_joins_labels(plain_cells - labels, known=labels):
        return _HASH
    return free[0] if free else "\n"


def split_cell(cell: str, separator: str, names: Collection[str]) -> list[str]:
    """Return a cell for each label. `n/a` and `none` say that there is none, unless in `names`.

    >>> split_cell("a; b", ";", ()), split_cell("C##Java", "#", ()), split_cell("n/a", ";", ())
    (['a', 'b'], ['C#', 'Java'], [])
    """
    parts = listed_labels(cell)
    if parts is None:
        parts = _split_text(plain_text(cell), separator) if separator in cell else [cell]
    labels = []
    for part in parts:
        key = spelling_key(part)
        if key not in NO_LABEL or (key and key in map(label_key, names)):
            labels.append(part if isinstance(part, Typed) else label_in(part))
    return labels


def _split_text(text: str, separator: str) -> list[str]:
    return _HASH_BETWEEN_LABELS.split(text) if separator == _HASH else text.split(separator)


def _hash_joins_labels(cells: Iterable[str], known: Iterable[str]) -> bool:
    """Return whether some cell splits at `#` into parts that are all seen elsewhere too."""
    split_cells = [set(map(label_key, _split_text(cell, _HASH))) for cell in cells]
    counts = Counter(map(label_key, known))
    for parts in split_cells:
        counts.update(parts)
    repeated = {part for part, count in counts.items() if count > 1}
    return any(len(parts) > 1 and parts <= repeated for parts in split_cells)
