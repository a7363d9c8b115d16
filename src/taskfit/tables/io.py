"""The one reader and the one writer of users' tables."""

import gzip
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, cast

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.storage.atomic import atomic_file
from taskfit.tables import source as sources
from taskfit.tables.decoding import TextFile, text_file
from taskfit.tables.formats import delimited, json_rows, lines
from taskfit.tables.source import Source
from taskfit.tables.stream import Numbered, Stream
from taskfit.tables.table import Table, check_cell_count, check_width, oversized_cell

STANDARD_STREAM = sources.STANDARD_STREAM
_DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_JSON_BY_LINE = {".json": False, ".jsonl": True, ".ndjson": True}
_TEXT_FORMATS = (*_DELIMITERS, *_JSON_BY_LINE, ".txt")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class ReadOptions:
    """`wanted`: column names that the caller will look for; they help to find the header."""

    sheet: str | None = None
    encoding: str | None = None
    wanted: Sequence[str] = ()


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    """Into memory, and so within the limits on size."""
    with _in_memory(path):
        stream = _parse(sources.read_whole(path), extension(path), options or ReadOptions(), None)
        check_cell_count(stream.header.source, stream.count, len(stream.header.columns))
        numbered = list(_checked(stream))
    return replace(stream.header, rows=[row for _, row in numbered], lines=[n for n, _ in numbered])


@contextmanager
def open_table(path: Path, options: ReadOptions, limit: int | None = None) -> Iterator[Stream]:
    """A file of any size, or its first `limit` rows. It is read through once here, for faults."""
    with sources.on_disk(path) as source:
        with _in_memory(path):
            stream = _parse(source, extension(path), options, limit).first(limit)
            check_width(source.name, stream.count, len(stream.header.columns))
            count = sum(1 for _ in _checked(stream))
        yield replace(stream, count=count)


def read_text(path: Path) -> TextFile:
    """For text files that are not tables."""
    return text_file(sources.read_whole(path), None)


def extension(path: Path) -> str:
    """`.csv` for `A.CSV` and for `a.csv.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_format(path: Path, table: Table | Stream) -> None:
    """Whether `write_table` could write a table of this size to `path`."""
    kind = extension(path)
    if kind == ".xlsx" and not _is_gzip(path):
        from taskfit.tables.formats import xlsx

        xlsx.check_fits(Stream.of(table))
    elif kind not in _TEXT_FORMATS and (kind != ".parquet" or _is_gzip(path)):
        raise TaskfitError(
            f"The output's name, {path}, does not end in a known format. Use .csv, .tsv, .xlsx, "
            ".parquet, .json, .jsonl or .txt; the text formats may add .gz."
        )


def write_table(table: Table | Stream, path: Path = STANDARD_STREAM, *, raw: bool = False) -> None:
    """In the format of the extension, or as CSV on standard output."""
    table = Stream.of(table)
    if path == STANDARD_STREAM:
        delimited.write(table, sys.stdout.buffer, ",", raw=raw, mark=False)
        sys.stdout.buffer.flush()
        return
    check_format(path, table)
    with atomic_file(path) as file:
        if _is_gzip(path):
            with gzip.GzipFile(path.stem, "wb", fileobj=file) as packed:
                _write(table, cast(BinaryIO, packed), extension(path), raw)
        else:
            _write(table, file, extension(path), raw)


@contextmanager
def _in_memory(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        name = sources.name_of(path)
        raise TaskfitError(f"{name} does not fit in memory. Split it into parts.") from None


def _checked(stream: Stream) -> Iterator[Numbered]:
    for line, row in stream.numbered():
        if max(map(len, row), default=0) > limits.CELL_CHARACTERS:
            raise oversized_cell(stream.header.source, f"{stream.header.unit} {line}")
        yield line, row


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _parse(source: Source, kind: str, options: ReadOptions, limit: int | None) -> Stream:
    # Binary formats are told by their first bytes, since files are often misnamed. Their
    # libraries are slow to import, so each is loaded only when needed.
    start = source.start()
    if start.startswith(_OLD_OFFICE) or kind in (".ods", ".numbers", ".xlsb", ".zip"):
        raise TaskfitError(
            f"{source.name} is in a format that taskfit does not read, or has a password. "
            "Save it as xlsx or CSV, without one."
        )
    if start.startswith(b"PK\x03\x04") or kind == ".xlsx":
        from taskfit.tables.formats import xlsx

        return xlsx.read(source, options.sheet, options.wanted, limit)
    if (start.startswith(b"PAR1") and b"\0" in start) or kind == ".parquet":
        from taskfit.tables.formats import parquet

        return parquet.read(source)
    if source.held:
        check_cell_count(source.name, sum(block.count(b"\n") for block in source.blocks()), 1)
    file = text_file(source, options.encoding)
    if kind in _JSON_BY_LINE:
        return json_rows.read(file, limit, by_line=_JSON_BY_LINE[kind])
    if kind != ".txt" and kind not in _DELIMITERS and file.head.open().read(2) in ('{"', "[{"):
        return json_rows.read(file, limit, by_line=True)
    if kind in _DELIMITERS or delimited.has_known_header(file, options.wanted):
        return delimited.read(file, options.wanted, limit, _DELIMITERS.get(kind, ","))
    return lines.read(file, limit)


def _write(table: Stream, file: BinaryIO, kind: str, raw: bool) -> None:
    if kind in _DELIMITERS:
        delimited.write(table, file, _DELIMITERS[kind], raw=raw, mark=not raw)
    elif kind in _JSON_BY_LINE:
        json_rows.write(table, file, by_line=_JSON_BY_LINE[kind])
    elif kind == ".xlsx":
        from taskfit.tables.formats import xlsx

        xlsx.write(table, file)
    elif kind == ".parquet":
        from taskfit.tables.formats import parquet

        parquet.write(table, file)
    else:
        lines.write(table, file)
