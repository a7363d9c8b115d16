"""The one reader and the one writer of users' tables."""

import gzip
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import BinaryIO, cast

from taskfit import limits
from taskfit.documents.readers import is_document_name
from taskfit.documents.unread import describe_unread
from taskfit.errors import TaskfitError
from taskfit.storage import source as sources
from taskfit.storage.atomic import atomic_file
from taskfit.storage.decoding import TextFile, text_file
from taskfit.storage.sizes import (
    SizeLimit,
    check_size,
    check_unpacked_size,
    oversized_cell,
    too_many,
)
from taskfit.storage.source import Source
from taskfit.tables.formats import delimited, json, lines, other_programs
from taskfit.tables.nested import file_beside, sheet_name, take_apart
from taskfit.tables.table import Numbered, Stream, Table
from taskfit.tables.tools import read_export

STANDARD_STREAM = sources.STANDARD_STREAM

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_JSON_IS_BY_LINE = {".json": False, ".jsonl": True, ".ndjson": True}
_TEXT_FORMATS = (*_DELIMITERS, *_JSON_IS_BY_LINE, ".txt")
_BINARY_FORMATS = (".xlsx", ".parquet")
_OTHER_WORKBOOKS = (".xlsm", ".xltx", ".xltm")
_OLD_OFFICE_START = b"\xd0\xcf\x11\xe0"
_ZIP_START = b"PK\x03\x04"
_PARQUET_START = b"PAR1"


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table.

    Attributes:
        sheet: The name of a workbook's sheet.
        encoding: The encoding of a text file, in place of the detected one.
        wanted: Column names that the caller will look for. They help to find the header.
        keep_header_rows: Leave a survey's further header rows among the rows.
        every_cell: Leave a workbook's totals and uncalculated formulas there too.
        max_rows: A lower limit than `limits.ROWS` for `read_table`.
        max_cells: Likewise for `limits.CELLS`.
        documents_in: The folder or zip of the documents that a file of examples names.
        output: A file that the caller will write, and that none of those documents may be.
    """

    sheet: str | None = None
    encoding: str | None = None
    wanted: Sequence[str] = ()
    _: KW_ONLY
    keep_header_rows: bool = False
    every_cell: bool = False
    max_rows: int | None = None
    max_cells: int | None = None
    documents_in: Path | None = None
    output: Path | None = None


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    """Read a table into memory, within the limits on its size."""
    options = options or ReadOptions()
    size_limit = SizeLimit(options.max_rows or limits.ROWS, options.max_cells or limits.CELLS)
    with _refusing_what_memory_cannot_hold(path):
        stream = _read(sources.read_whole(path, size_limit), extension(path), options, limit=None)
        return replace(stream, numbered=lambda: _checked_rows(stream)).collect()


@contextmanager
def open_table(path: Path, options: ReadOptions, limit: int | None = None) -> Iterator[Stream]:
    """Open a table of any size, or its first `limit` rows.

    The rows are read through once here, so that no later pass meets a fault.
    """
    with sources.on_disk(path) as source:
        with _refusing_what_memory_cannot_hold(path):
            stream = _read(source, extension(path), options, limit=limit)
            count = sum(1 for _ in _checked_rows(stream))
        yield replace(stream, count=count)


def read_text(path: Path) -> TextFile:
    """Read a text file that is not a table."""
    source = sources.read_whole(path)
    source.check_unpacked_size()
    return text_file(source, None)


def list_sheets(path: Path) -> list[str]:
    """Return the names of a workbook's sheets that hold a table. Any other file has none."""
    source = sources.read_whole(path)
    if _is_other_workbook(source.start(), extension(path)):
        source.check_unpacked_size()
        return other_programs.list_sheets(source)
    if not source.start().startswith(_ZIP_START) or _describe_non_table(extension(path)):
        return []
    from taskfit.tables.formats import xlsx

    source.check_unpacked_size()
    return xlsx.list_sheets(source)


def write_table(
    table: Table | Stream,
    path: Path = STANDARD_STREAM,
    *,
    raw: bool = False,
    delimiter: str | None = None,
) -> None:
    """Write a table in the format of the extension, or as CSV on standard output.

    `raw` leaves out what CSV needs for spreadsheets: the guard against formulas, and the BOM.
    `delimiter` replaces the comma of a .csv file, or the tab of a .tsv file.
    """
    stream = Stream.of(table)
    if path == STANDARD_STREAM:
        delimited.write(stream, sys.stdout.buffer, ",", raw=raw, mark=False)
        sys.stdout.buffer.flush()
        return
    _check_extension(path)
    with atomic_file(path) as file:
        if _is_gzip(path):
            with gzip.GzipFile(path.stem, "wb", fileobj=file) as packed:
                _write(stream, cast(BinaryIO, packed), path, raw=raw, delimiter=delimiter)
        else:
            _write(stream, file, path, raw=raw, delimiter=delimiter)


def write_nested(
    table: Stream, path: Path, nested: Mapping[int, Sequence[str]], *, key: int | None, raw: bool
) -> None:
    """Write a table whose cells hold rows, given as `take_apart` takes them.

    JSON and Parquet nest. A workbook gets a sheet for each inner table, and CSV a file.
    """
    if not nested or extension(path) not in (".xlsx", *_DELIMITERS):
        write_table(table, path, raw=raw)
        return
    main, others = take_apart(table, nested, key=key)
    if extension(path) == ".xlsx":
        from taskfit.tables.formats import xlsx_writer

        sheets = {sheet_name(name): other for name, other in others.items()}
        with atomic_file(path) as file:
            xlsx_writer.write(main, file, beside=path, others=sheets)
        return
    for name, other in others.items():
        write_table(other, file_beside(path, name), raw=raw)
    write_table(main, path, raw=raw)


def files_beside(path: Path, nested: Iterable[str]) -> list[Path]:
    """Return the further files that `write_nested` writes for the tables of these names."""
    return [file_beside(path, name) for name in nested] if extension(path) in _DELIMITERS else []


def check_format(path: Path, table: Table | Stream) -> None:
    """Refuse an output whose format is unknown, or cannot hold the table."""
    _check_extension(path)
    if extension(path) == ".xlsx":
        from taskfit.tables.formats import xlsx_writer

        xlsx_writer.check_fits(Stream.of(table))


def _check_extension(path: Path) -> None:
    formats = _TEXT_FORMATS if _is_gzip(path) else (*_TEXT_FORMATS, *_BINARY_FORMATS)
    if extension(path) not in formats:
        raise TaskfitError(
            f"The output's name, {path}, does not end in a known format. Use .csv, .tsv, .xlsx, "
            ".parquet, .json, .jsonl or .txt; the text formats may add .gz."
        )


def extension(path: Path) -> str:
    """Return the extension that names the format.

    >>> extension(Path("A.CSV")), extension(Path("a.csv.gz"))
    ('.csv', '.csv')
    """
    return Path(path.name.lower().removesuffix(".gz")).suffix


def output_extension(name: str | Path) -> str:
    """Return the extension in which to give back a file of this name, with columns added.

    >>> [output_extension(name) for name in ("a.tsv.gz", "book.xlsm", "chat.log", "a.txt")]
    ['.tsv', '.xlsx', '.csv', '.csv']
    """
    kind = extension(Path(name))
    if kind in _OTHER_WORKBOOKS:
        return ".xlsx"
    if kind != ".txt" and kind in (*_TEXT_FORMATS, *_BINARY_FORMATS):
        return kind
    return ".csv"


def _read(source: Source, kind: str, options: ReadOptions, *, limit: int | None) -> Stream:
    """Return the table as the tool that exported it meant it."""
    # A survey's further header rows come out of the rows that are read.
    rows_to_parse = None if limit is None else limit + 2
    stream = _parse(source, kind, options, limit=rows_to_parse)
    check_size(source.name, source.limit, rows=stream.count, columns=len(stream.header.columns))
    stream = read_export(stream, keep_header_rows=options.keep_header_rows)
    check_size(source.name, source.limit, rows=stream.count, columns=len(stream.header.columns))
    return stream.first(limit)


def _parse(source: Source, kind: str, options: ReadOptions, *, limit: int | None) -> Stream:
    # Binary formats are told by their first bytes, since files are often misnamed. Their
    # libraries are slow to import, so each is loaded only when needed.
    start = source.start()
    if known := _describe_non_table(kind):
        raise TaskfitError(f"{source.name} is {known}")
    if _is_other_workbook(start, kind):
        source.check_unpacked_size()
        return other_programs.read_workbook(source, options.sheet, options.wanted)
    if start.startswith(other_programs.SPSS_STARTS) or kind in (".sav", ".zsav"):
        source.check_unpacked_size()
        return other_programs.read_spss(source)
    if start.startswith(_ZIP_START) or kind == ".xlsx":
        from taskfit.tables.formats import xlsx

        source.check_unpacked_size()
        return xlsx.read(
            source,
            sheet=options.sheet,
            wanted=options.wanted,
            limit=limit,
            every_cell=options.every_cell,
        )
    if (start.startswith(_PARQUET_START) and b"\0" in start) or kind == ".parquet":
        from taskfit.tables.formats import parquet

        source.check_unpacked_size()
        return parquet.read(source)
    if source.limit is not None:
        _check_text_size(source)
    return _parse_text(text_file(source, options.encoding), kind, options.wanted, limit=limit)


def _describe_non_table(kind: str) -> str | None:
    """Return what follows "This is" for a known format that holds no table."""
    if kind in (".zip", ".mbox") or (is_document_name(f"a{kind}") and kind not in (".txt", ".md")):
        return "not a table. Give an xlsx or CSV file, which may name documents in a column 'file'."
    return describe_unread(kind)


def _is_other_workbook(start: bytes, kind: str) -> bool:
    is_zip = start.startswith(_ZIP_START)
    return start.startswith(_OLD_OFFICE_START) or (is_zip and kind in (".ods", ".xlsb"))


def _parse_text(file: TextFile, kind: str, wanted: Sequence[str], *, limit: int | None) -> Stream:
    if kind == ".ris" or other_programs.holds_references(file):
        return other_programs.read_references(file)
    if kind in _JSON_IS_BY_LINE:
        return json.read(file, limit, by_line=_JSON_IS_BY_LINE[kind])
    if kind in _DELIMITERS:
        return delimited.read(file, wanted, limit, usual_delimiter=_DELIMITERS[kind])
    if kind != ".txt" and file.head.startswith(('{"', "[{")):
        return json.read(file, limit, by_line=True)
    if delimited.has_known_header(file, wanted):
        return delimited.read(file, wanted, limit)
    return lines.read(file, limit)


def _write(table: Stream, file: BinaryIO, path: Path, *, raw: bool, delimiter: str | None) -> None:
    kind = extension(path)
    if kind in _DELIMITERS:
        delimited.write(table, file, delimiter or _DELIMITERS[kind], raw=raw, mark=not raw)
    elif kind in _JSON_IS_BY_LINE:
        json.write(table, file, by_line=_JSON_IS_BY_LINE[kind])
    elif kind == ".xlsx":
        from taskfit.tables.formats import xlsx_writer

        xlsx_writer.write(table, file, beside=path)
    elif kind == ".parquet":
        from taskfit.tables.formats import parquet

        parquet.write(table, file)
    else:
        lines.write(table, file)


def _check_text_size(source: Source) -> None:
    """Refuse too many bytes or lines. Empty lines are no rows, but each takes time to pass over."""
    size = 0
    line_count = 0
    for block in source.blocks():
        size += len(block)
        line_count += block.count(b"\n" if b"\n" in block else b"\r")
        if source.packed:
            check_unpacked_size(source.name, size)
        if line_count > limits.LINES:
            raise too_many(source.name, "lines", limits.LINES)


def _checked_rows(stream: Stream) -> Iterator[Numbered]:
    for line, row in stream.numbered():
        if max(map(len, row), default=0) > limits.CELL_CHARACTERS:
            raise oversized_cell(stream.header.source, f"{stream.header.unit} {line}")
        yield line, row


@contextmanager
def _refusing_what_memory_cannot_hold(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        name = sources.name_of(path)
        raise TaskfitError(f"{name} does not fit in memory. Split it into parts.") from None


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
