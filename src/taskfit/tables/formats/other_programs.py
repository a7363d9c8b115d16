"""Tables that are read and never written: old Excel, OpenDocument, SPSS, and references in RIS."""

import datetime
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from taskfit.errors import TaskfitError, first_line, listing
from taskfit.storage.decoding import TextFile
from taskfit.storage.sizes import check_size
from taskfit.storage.source import Source
from taskfit.tables.header import count_names, has_content, header_record, stream_from_grid
from taskfit.tables.table import Numbered, Stream, Table, cell_of
from taskfit.text.names import column_key

SPSS_STARTS = (b"$FL2", b"$FL3")

_FIRST_REFERENCE = re.compile(r"(?:[^\n]{0,200}\n){0,8}?TY  - [A-Z]{3,}\s*\n[A-Z][A-Z\d]  - ")
_REFERENCE_KEYS = {
    "title": ("title", "primary_title"),
    "abstract": ("abstract", "notes_abstract"),
    "authors": ("authors", "first_authors"),
    "year": ("year", "publication_year"),
    "journal": ("journal_name", "secondary_title", "alternate_title3"),
    "doi": ("doi",),
    "keywords": ("keywords",),
}


def list_sheets(source: Source) -> list[str]:
    """Return the names of a workbook's visible sheets that hold anything."""
    return list(_read_sheets(source))


def read_workbook(source: Source, sheet: str | None, wanted: Collection[str]) -> Stream:
    """Return the table on the sheet of that name, or else on the one sheet that has a table."""
    sheets = _read_sheets(source)
    headers = {name: header_record(rows, wanted) for name, rows in sheets.items()}
    known = [name for name, row in headers.items() if row and any(count_names(row[1], wanted))]
    names = known or list(sheets) or [""]
    if sheet is not None:
        names = [name for name in sheets if column_key(name) == column_key(sheet)][:1]
    if len(names) != 1:
        fault = f"has no sheet {sheet!r}" if sheet else "has several sheets with data"
        raise TaskfitError(f"{source.name} {fault}. Give --sheet one of {listing(sheets)}.")
    rows = sheets.get(names[0], [])
    stream = stream_from_grid(source, lambda: rows, headers.get(names[0]), unit="row")
    return stream.with_header(sheet=names[0])


def read_spss(source: Source) -> Stream:
    """Return the cases, with each code's label in its place and the variables' labels as titles."""
    import pyreadstat

    with _reading(source, "SPSS file"), source.open() as file:
        data = file.read()
        _, about = pyreadstat.read_sav(io.BytesIO(data), metadataonly=True, output_format="dict")
        check_size(
            source.name, source.limit, rows=about.number_rows or 0, columns=len(about.column_names)
        )
        values, about = pyreadstat.read_sav(io.BytesIO(data), output_format="dict")
    columns = [
        [_cell(about.variable_value_labels.get(name, {}).get(value, value)) for value in column]
        for name, column in values.items()
    ]
    rows = [list(row) for row in zip(*columns, strict=True)]
    titles = [title or "" for title in about.column_labels]
    numbers = range(1, len(rows) + 1)
    return Stream.of(Table(source.name, list(values), rows, numbers, unit="case", titles=titles))


def holds_references(file: TextFile) -> bool:
    """Return whether a text file is in RIS, whatever it is called."""
    return _FIRST_REFERENCE.match(file.head[:2000].translate({0x0D: "", 0xA0: " "})) is not None


def read_references(file: TextFile) -> Stream:
    """Return a row for each reference. Its `text` is its title and its abstract."""
    import rispy

    with _reading(file.data, "RIS file"):
        # The last reference counts even where its closing line was cut off.
        lines = [*file.read().splitlines(), "ER  - ", ""]
        # Pasted from a web page, a tag is followed by no-break spaces.
        entries = rispy.loads("\n".join(line[:6].replace("\xa0", " ") + line[6:] for line in lines))
    rows = []
    for entry in entries:
        found = (next(filter(None, map(entry.get, keys)), "") for keys in _REFERENCE_KEYS.values())
        cells = [value if isinstance(value, str) else "; ".join(value) for value in found]
        rows.append(["\n".join(filter(None, cells[:2])), cells[0], *cells[2:]])
    columns = ["text", *(name for name in _REFERENCE_KEYS if name != "abstract")]
    numbers = range(1, len(rows) + 1)
    return Stream.of(Table(file.source, columns, rows, numbers, unit="reference", text_hint=0))


def _read_sheets(source: Source) -> dict[str, list[Numbered]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    sheets = {}
    with _reading(source, "workbook"), source.open() as file:
        book = CalamineWorkbook.from_filelike(file)
        for about in book.sheets_metadata:
            if about.visible != SheetVisibleEnum.Visible:
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            check_size(source.name, source.limit, rows=sheet.height, columns=sheet.width)
            first = (sheet.start or (0, 0))[0] + 1
            rows = [list(map(_cell, row)) for row in sheet.to_python()]
            if any(map(has_content, rows)):
                sheets[about.name] = list(enumerate(rows, first))
    return sheets


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return cell_of(None if value != value else int(value) if value.is_integer() else value)
    return str(value) if isinstance(value, datetime.time | datetime.timedelta) else cell_of(value)


@contextmanager
def _reading(source: Source, kind: str) -> Iterator[None]:
    try:
        yield
    except (TaskfitError, MemoryError):
        raise
    except Exception as error:  # None of these libraries has one error for a damaged file.
        raise TaskfitError(
            f"{source.name} is not a readable {kind} ({first_line(error)}), or has a password. "
            "Save it as xlsx or CSV, without one."
        ) from error
