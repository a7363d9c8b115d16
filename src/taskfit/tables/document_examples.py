"""Labelled rows that name their documents, as in a corrected output of `predict`."""

import logging
import unicodedata
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from taskfit.documents.files import is_hidden, is_zip, open_named_files
from taskfit.documents.readers import is_document_name, read_document
from taskfit.errors import TaskfitError, brief, listing
from taskfit.storage.atomic import check_not_an_input
from taskfit.tables.formats.delimited import remove_guard
from taskfit.tables.table import Table
from taskfit.text.names import TEXT_NAMES, column_key, trimmed

log = logging.getLogger(__name__)

_FILE_HEADERS = ("file", "file name", "filename")
_REMEDY = "Name their folder or zip with --documents-in."


def add_document_texts(
    table: Table,
    path: Path,
    *,
    folder: Path | None = None,
    encoding: str | None = None,
    output: Path | None = None,
) -> Table:
    """Return a table that names documents with their texts in a last column, `text`.

    Any other table is returned as it is. This opens files that the table names, so it is not for
    a table that was sent to a server.

    Args:
        table: The labelled rows.
        path: The file that they came from.
        folder: The folder or zip that holds the documents. By default they are looked for beside
            `path` and in the current folder, and in the folders and zips directly inside those.
        encoding: That of text and HTML documents, where it is known.
        output: A file that the caller will write. It is refused if it is one of the documents.
    """
    column = _find_file_column(table, folder_is_given=folder is not None)
    if column is None:
        if folder is not None:
            raise TaskfitError(
                f"{table.source} needs a column 'file' that names documents, and none for the "
                "text. Change its columns, or leave out --documents-in."
            )
        return table
    names = [_normalise_name(row[column]) for row in table.rows]
    document_names = list(dict.fromkeys(filter(is_document_name, names)))
    if folder is None:
        folder = _find_folder(document_names, table.source, path)
    if output is not None:
        check_not_an_input(output, [folder / name for name in {*names, *map(trimmed, names)}])
    texts = _read_texts(document_names, folder, encoding)
    rows = []
    for name, row in zip(names, table.rows, strict=True):
        rows.append([*row, texts.get(name, "")])
    return replace(table, columns=[*table.columns, "text"], rows=rows)


def _find_file_column(table: Table, folder_is_given: bool) -> int | None:
    """Return the column that names documents, unless the table holds its texts itself."""
    keys = [column_key(name) for name in table.columns]
    header = next((name for name in _FILE_HEADERS if name in keys), None)
    if header is None or "text" in keys:
        return None
    # In an output of `predict`, which has a column `problem`, "description" is a field's name.
    has_usual_text_column = any(tier.intersection(keys) for tier in TEXT_NAMES)
    if has_usual_text_column and "problem" not in keys and not folder_is_given:
        return None
    column = keys.index(header)
    if any(is_document_name(trimmed(row[column])) for row in table.rows):
        return column
    return None


def _normalise_name(cell: str) -> str:
    """Return the name as `predict` found it. Spaces before it may be part of it, or a slip."""
    name = trimmed(cell)
    name = remove_guard(cell[: cell.index(name)] + name)
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./")


def _find_folder(names: list[str], source: str, path: Path) -> Path:
    """Return the place that holds most of the named documents."""
    if all(Path(name).is_absolute() for name in names):
        return Path.cwd()
    parents = dict.fromkeys([path.resolve().parent, Path.cwd()])
    counts = {}
    for parent in parents:
        counts[parent] = _count_present(names, parent)
        with suppress(OSError):
            for child in sorted(parent.iterdir()):
                if not is_hidden(child.name):
                    counts[child] = _count_present(names, child)
    most = max(counts.values())
    if not most:
        raise TaskfitError(
            f"{source} names documents, such as {brief(names[0])}, that are not near it. {_REMEDY}"
        )
    places = [place for place, count in counts.items() if count == most]
    # A zip beside the folder that it was unpacked to is no second candidate.
    places = [place for place in places if not (is_zip(place) and place.with_suffix("") in places)]
    if len(places) > 1:
        raise TaskfitError(
            f"The documents that {source} names are in several places: "
            f"{listing(place.name for place in places)}. {_REMEDY}"
        )
    return places[0]


def _count_present(names: list[str], place: Path) -> int:
    with suppress(TaskfitError, OSError):
        if place.is_dir() or is_zip(place):
            with open_named_files(place, names) as files:
                return len(files)
    return 0


def _read_texts(names: list[str], folder: Path, encoding: str | None) -> dict[str, str]:
    texts: dict[str, str] = {}
    with open_named_files(folder, names) as files:
        missing = [name for name in names if name not in files]
        if missing:
            raise TaskfitError(
                f"{folder} lacks {listing(missing)}. Put the documents back, or remove their rows."
            )
        for name in names:
            content = read_document(files[name], encoding)
            if content.problem:
                log.warning("%s: %s", brief(name), content.problem)
            texts[name] = content
    return texts
