"""Labels as people type them: declared in a file or a flag, and spelled in several ways."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from taskfit.errors import TaskfitError, listing
from taskfit.tables.columns import usual_column
from taskfit.tables.formats.delimited import neutralised
from taskfit.tables.io import ReadOptions, extension, read_table
from taskfit.tables.table import Typed
from taskfit.text.labels import Label
from taskfit.text.names import DECLARED_NAMES, DESCRIPTION_NAMES, label_key, trimmed

log = logging.getLogger(__name__)


def parse_label(flag: str) -> tuple[str, str]:
    """`NAME` or `NAME=DESCRIPTION`."""
    name, _, description = flag.partition("=")
    if not name.strip():
        raise TaskfitError(f"The label {flag!r} has no name. Write NAME or NAME=DESCRIPTION.")
    return name, description


def read_label_file(path: Path, encoding: str | None = None) -> list[tuple[str, str]]:
    """Names with descriptions: lines as `parse_label` takes them, or a table."""
    table = read_table(path, ReadOptions(encoding=encoding))
    name = usual_column(table, DECLARED_NAMES, "label", None)
    description = usual_column(table, DESCRIPTION_NAMES, "description", None)
    if not table.has_header:
        found = [parse_label(row[0]) for row in table.rows if row[0].strip()]
    elif name is not None:
        found = [(row[name], "" if description is None else row[description]) for row in table.rows]
    elif extension(path) == ".json" and len(table.rows) == 1:  # {"name": "description", ...}
        found = list(zip(table.columns, table.rows[0], strict=True))
    elif len(table.columns) == 1:
        found = [(row[0], "") for row in (table.columns, *table.rows)]
    else:
        raise TaskfitError(
            f"{path} has the columns {listing(table.columns)}. In a file of labels, name them "
            "'label' and 'description'."
        )
    if not (found := [(name, text) for name, text in found if trimmed(name)]):
        raise TaskfitError(f"{path} names no label. Write one on each line.")
    return found


def label_in(cell: str) -> str:
    """Without outer spaces, or the apostrophe that our own CSV files put before `=` or `+`."""
    label = trimmed(cell)
    return label[1:] if label[1:] and neutralised(label[1:]) == label else label


def merge_spellings(declared: Iterable[str], cells: Iterable[str]) -> dict[str, Label]:
    """One label for each `label_key`: spelled as declared, or else as most rows spell it."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    values: dict[str, object] = {}
    for cell in cells:
        spellings[key := label_key(label_in(cell))][str(cell)] += 1
        values[key] = cell.value if isinstance(cell, Typed) else cell
    chosen = {label_key(name): trimmed(name) for name in declared}
    for key, counts in spellings.items():
        chosen.setdefault(key, label_in(max(counts, key=lambda text: (counts[text], text))))
        if others := sorted(set(counts) - {chosen[key]}):
            log.warning("Merged the label %s into %r.", listing(others), chosen[key])
    _warn_of_near_twins(chosen)
    return _with_their_type(chosen, values)


def _warn_of_near_twins(names: Mapping[str, str]) -> None:
    """Such as `top up`, `top-up` and `top up.`: probably one label, but the user must say so."""
    first: dict[str, str] = {}
    for key, name in names.items():
        loose = re.sub(r"(?<=\w)[\s_-]+|\.$", "", unicodedata.normalize("NFKC", key))
        if (twin := first.setdefault(loose, name)) != name:
            log.warning(
                "%r and %r are separate labels. If they are one, spell them alike.", twin, name
            )


def _with_their_type(names: dict[str, str], values: Mapping[str, object]) -> dict[str, Label]:
    """Integers and booleans stay so if the file stored every label as one, plainly spelled."""
    plain: dict[str, Label] = {
        key: value
        for key, value in values.items()
        if isinstance(value, int) and str(value).lower() == key
    }
    if plain.keys() == names.keys() and len(set(map(type, plain.values()))) == 1:
        return plain
    return dict(names)


def match_labels(cells: Iterable[str], known: Sequence[Label]) -> list[Label]:
    """The known label that each cell spells; any other is kept, under its first spelling."""
    exact = {str(label): label for label in known}
    # A task fitted in Python on 4.0 meets `4` in a spreadsheet.
    loose = {str(label).removesuffix(".0"): label for label in known if isinstance(label, float)}
    by_key: dict[str, Label] = {label_key(text): label for text, label in (loose | exact).items()}
    return [
        exact[text] if text in exact else by_key.setdefault(label_key(text), text)
        for text in map(label_in, cells)
    ]
