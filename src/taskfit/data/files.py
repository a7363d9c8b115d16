"""The one reader and the one writer of users' tables."""

import gzip
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from taskfit import limits
from taskfit.data.decoding import TextFile, gunzip, text_file
from taskfit.data.formats import delimited, json_rows, lines
from taskfit.data.table import Table, check_cell_count, oversized_cell
from taskfit.errors import TaskfitError, first_line
from taskfit.storage.atomic import atomic_file

STANDARD_STREAM = Path("-")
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
    source = _source(path)
    try:
        table = _parse(source, _read_bytes(path), extension(path), options or ReadOptions())
    except MemoryError:
        raise TaskfitError(f"{source} does not fit in memory. Split it into parts.") from None
    for number, row in enumerate(table.rows):
        if max(map(len, row), default=0) > limits.CELL_CHARACTERS:
            raise oversized_cell(source, table.place(number))
    return table


def read_text(path: Path) -> TextFile:
    """For text files that are not tables."""
    return text_file(_source(path), _read_bytes(path), None)


def extension(path: Path) -> str:
    """`.csv` for `A.CSV` and for `a.csv.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_format(path: Path, table: Table) -> None:
    """Whether `write_table` could write a table of this size to `path`."""
    kind = extension(path)
    if kind == ".xlsx" and not _is_gzip(path):
        from taskfit.data.formats import xlsx

        xlsx.check_fits(table)
    elif kind not in _TEXT_FORMATS and (kind != ".parquet" or _is_gzip(path)):
        raise TaskfitError(
            f"The output's name, {path}, does not end in a known format. Use .csv, .tsv, .xlsx, "
            ".parquet, .json, .jsonl or .txt; the text formats may add .gz."
        )


def write_table(table: Table, path: Path = STANDARD_STREAM, *, raw: bool = False) -> None:
    """In the format of the extension, or as CSV on standard output."""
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


def _source(path: Path) -> str:
    return "Standard input" if path == STANDARD_STREAM else str(path)


def _read_bytes(path: Path) -> bytes:
    try:
        data = sys.stdin.buffer.read() if path == STANDARD_STREAM else path.read_bytes()
    except OSError as error:
        raise TaskfitError(f"Cannot read {path} ({first_line(error)}). Check the path.") from None
    return gunzip(_source(path), data) if data.startswith(b"\x1f\x8b") else data


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _parse(source: str, data: bytes, kind: str, options: ReadOptions) -> Table:
    # Binary formats are told by their first bytes, since files are often misnamed. Their
    # libraries are slow to import, so each is loaded only when needed.
    if data.startswith(_OLD_OFFICE) or kind in (".ods", ".numbers", ".xlsb", ".zip"):
        raise TaskfitError(
            f"{source} is in a format that taskfit does not read, or has a password. "
            "Save it as xlsx or CSV, without one."
        )
    if data.startswith(b"PK\x03\x04") or kind == ".xlsx":
        from taskfit.data.formats import xlsx

        return xlsx.read(source, data, options.sheet, options.wanted)
    if (data.startswith(b"PAR1") and data.endswith(b"PAR1")) or kind == ".parquet":
        from taskfit.data.formats import parquet

        return parquet.read(source, data)
    check_cell_count(source, data.count(b"\n"), 1)
    file = text_file(source, data, options.encoding)
    if kind in _JSON_BY_LINE:
        return json_rows.read(file, by_line=_JSON_BY_LINE[kind])
    if kind != ".txt" and kind not in _DELIMITERS and file.open().read(2) in ('{"', "[{"):
        return json_rows.read(file, by_line=True)
    if kind in _DELIMITERS or delimited.has_known_header(file, options.wanted):
        return delimited.read(file, options.wanted, _DELIMITERS.get(kind, ","))
    return lines.read(file)


def _write(table: Table, file: BinaryIO, kind: str, raw: bool) -> None:
    if kind in _DELIMITERS:
        delimited.write(table, file, _DELIMITERS[kind], raw=raw, mark=not raw)
    elif kind in _JSON_BY_LINE:
        json_rows.write(table, file, by_line=_JSON_BY_LINE[kind])
    elif kind == ".xlsx":
        from taskfit.data.formats import xlsx

        xlsx.write(table, file)
    elif kind == ".parquet":
        from taskfit.data.formats import parquet

        parquet.write(table, file)
    else:
        lines.write(table, file)
