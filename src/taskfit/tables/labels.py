"""Labels as people type them: declared in a file or a flag, and spelled in several ways."""

import json
import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from taskfit.errors import TaskfitError, listing
from taskfit.tables.columns import usual_column
from taskfit.tables.header import is_code_fence
from taskfit.tables.io import ReadOptions, extension, read_table
from taskfit.tables.label_cells import label_in, spelling_key
from taskfit.tables.table import Annotation, Table, Typed
from taskfit.text.labels import Label
from taskfit.text.names import DECLARED_NAMES, DESCRIPTION_NAMES, label_key, trimmed

log = logging.getLogger(__name__)

_PUNCTUATION = re.compile(r"(?<=\w)[\s_-]+|\.$")


def parse_label(flag: str) -> tuple[str, str]:
    """Return the name and the description in `NAME` or `NAME=DESCRIPTION`."""
    name, _, description = flag.partition("=")
    if not name.strip():
        raise TaskfitError(f"The label {flag!r} has no name. Write NAME or NAME=DESCRIPTION.")
    return name, description


def read_label_file(path: Path, encoding: str | None = None) -> list[tuple[str, str]]:
    """Return names with descriptions, from lines as `parse_label` takes them or from a table."""
    table = read_table(path, ReadOptions(encoding=encoding))
    labels = []
    for name, description in _declarations(table, path):
        if trimmed(name) and not is_code_fence(name):
            labels.append((name, description))
    if not labels:
        raise TaskfitError(f"{path} names no label. Write one on each line.")
    return labels


def merge_spellings(declared: Iterable[str], cells: Iterable[str]) -> dict[str, Label]:
    """Return one label for each `spelling_key`: as declared, or else as most rows spell it."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    stored_values: dict[str, int] = {}
    for cell in cells:
        key = spelling_key(cell)
        is_named = isinstance(cell, Annotation)
        spellings[key][label_in(cell) if is_named else str(cell)] += 1
        if isinstance(cell, Typed) and isinstance(cell.value, int) and not is_named:
            stored_values[key] = cell.value
    names = {spelling_key(name): trimmed(name) for name in declared}
    for key, counts in spellings.items():
        name = names.setdefault(key, _best_spelling(key, counts))
        others = sorted(set(counts) - {name})
        if others:
            log.warning("Merged the label %s into %r.", listing(others), name)
    _warn_of_near_twins(names)
    return _with_their_type(names, stored_values)


def match_labels(cells: Iterable[str], known: Sequence[Label]) -> list[Label]:
    """Return the known label that each cell spells. Any other is kept, under its first spelling.

    >>> match_labels([" BUG", "4", "new", "New"], ["bug", 4.0])
    ['bug', 4.0, 'new', 'new']
    """
    by_text = {str(label): label for label in known}
    by_key = {spelling_key(text): label for text, label in by_text.items()}
    labels = []
    for cell in cells:
        text = label_in(cell)
        key = spelling_key(cell)
        if text in by_text:
            labels.append(by_text[text])
        elif key not in by_key and cell in by_text:  # The task knows the code, and not its name.
            labels.append(by_text[cell])
        else:
            labels.append(by_key.setdefault(key, text))
    return labels


def typed_like(name: str, labels: Sequence[Label]) -> Label:
    """Return a flag's text as a label of the type of `labels`, which may be numbers or booleans."""
    (label,) = match_labels([name], labels)
    if isinstance(label, str) and labels and not isinstance(labels[0], str):
        with suppress(ValueError):
            return cast(Label, json.loads(label.lower()))
    return label


def _declarations(table: Table, path: Path) -> list[tuple[str, str]]:
    """Return the names and descriptions in a file of labels, in whichever layout it has."""
    if not table.has_header:
        return [parse_label(line) for line in table.column(0) if line.strip()]
    name = usual_column(table, DECLARED_NAMES, "label", None)
    description = usual_column(table, DESCRIPTION_NAMES, "description", None)
    if name is not None and description is not None:
        return list(zip(table.column(name), table.column(description), strict=True))
    if name is not None:
        return [(cell, "") for cell in table.column(name)]
    if extension(path) == ".json" and len(table.rows) == 1:  # {"name": "description", ...}
        return list(zip(table.columns, table.rows[0], strict=True))
    if len(table.columns) == 1:  # The first name was taken for a header.
        return [(cell, "") for cell in (*table.columns, *table.column(0))]
    raise TaskfitError(
        f"{path} has the columns {listing(table.columns)}. In a file of labels, name them "
        "'label' and 'description'."
    )


def _best_spelling(key: str, counts: Counter[str]) -> str:
    """Return the commonest spelling, but `1` before `1.0`, which only a program would write."""

    def rank(text: str) -> tuple[bool, int, str]:
        return label_key(label_in(text)) == key, counts[text], text

    return label_in(max(counts, key=rank))


def _warn_of_near_twins(names: Mapping[str, str]) -> None:
    """Warn of labels such as `top up`, `top-up` and `top up.`, which only the user may merge."""
    first_names: dict[str, str] = {}
    for key, name in names.items():
        loose_key = _PUNCTUATION.sub("", unicodedata.normalize("NFKC", key))
        twin = first_names.setdefault(loose_key, name)
        if twin != name:
            log.warning(
                "%r and %r are separate labels. If they are one, spell them alike.", twin, name
            )


def _with_their_type(names: Mapping[str, str], values: Mapping[str, int]) -> dict[str, Label]:
    """Return the labels as integers or booleans if the file stored all as one, else as names."""
    is_plain = all(key in values and str(values[key]).lower() == key for key in names)
    if is_plain and len(set(map(type, values.values()))) == 1:
        return dict(values)
    return dict(names)
