"""How long the reader takes, and how much memory, to refuse input past each limit.

    python benchmarks/product/limits.py [WORD]

WORD keeps the inputs whose title or file name has it.
Each input is read in a fresh process. The time is the CPU time of reading, without the imports.
The last rows are awkward inputs within the limits, which are read and written out again.
"""

import gzip
import multiprocessing
import resource
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, repeat
from pathlib import Path

import docx
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pypdfium2
from openpyxl.styles import PatternFill

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.tables.document_rows import open_documents
from taskfit.tables.examples import read_examples
from taskfit.tables.fields_file import read_fields_file
from taskfit.tables.io import ReadOptions, open_table, read_table, write_table
from taskfit.text.names import Columns

Maker = Callable[[Path], None]
MILLION = 1_000_000


def packed(start: bytes, piece: bytes, count: int, end: bytes = b"") -> Maker:
    """Return a maker of gzip that holds `piece` `count` times."""

    def make(path: Path) -> None:
        with gzip.open(path, "wb", compresslevel=1) as file:
            file.writelines(chain([start], blocks(piece, count), [end]))

    return make


def blocks(piece: bytes, count: int) -> Iterable[bytes]:
    per_block = max(1, MILLION // len(piece))
    return chain(repeat(piece * per_block, count // per_block), [piece * (count % per_block)])


def sheet_of(row: bytes, count: int) -> Maker:
    """Return a maker of a workbook whose sheet repeats the XML of one row."""

    def make(path: Path) -> None:
        empty = path.with_name("empty.xlsx")
        openpyxl.Workbook().save(empty)
        with (
            zipfile.ZipFile(empty) as original,
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for name in original.namelist():
                parts: Iterable[bytes] = [original.read(name)]
                if name.endswith("sheet1.xml"):
                    start = original.read(name).partition(b"<sheetData")[0] + b"<sheetData>"
                    parts = chain([start], blocks(row, count), [b"</sheetData></worksheet>"])
                with archive.open(name, "w") as part:
                    part.writelines(parts)

    return make


def far_empty_cell(path: Path) -> None:
    book = openpyxl.Workbook()
    for number in range(11):
        book.active.append([f"text {number}" if number else "text"])
    book.active["A1048576"].fill = PatternFill("solid", fgColor="FF0000")
    book.save(path)


def long_parquet(path: Path) -> None:
    pq.write_table(pa.table({"text": pa.repeat("a", 3 * MILLION)}), path)


def repeated(piece: bytes, count: int, start: bytes = b"") -> Maker:
    """Return a maker of a plain file that holds `piece` `count` times."""

    def make(path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(chain([start], blocks(piece, count)))

    return make


def zip_of(files: int, size: int) -> Maker:
    """Return a maker of a zip whose text files each have `size` bytes."""

    def make(path: Path) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for number in range(files):
                archive.writestr(f"{number}.txt", b"a" * size)

    return make


def word_of(paragraph: bytes, count: int) -> Maker:
    """Return a maker of a Word document that repeats the XML of one paragraph."""

    def make(path: Path) -> None:
        empty = path.with_name("empty.docx")
        docx.Document().save(str(empty))
        with (
            zipfile.ZipFile(empty) as original,
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for name in original.namelist():
                body = b"<w:body>" + paragraph * count
                archive.writestr(name, original.read(name).replace(b"<w:body>", body))

    return make


def blank_pdf(path: Path) -> None:
    document = pypdfium2.PdfDocument.new()
    for _ in range(limits.DOCUMENT_PAGES + 1):
        document.new_page(612, 792)
    document.save(path)


def documents(path: Path) -> None:
    with open_documents(path) as table:
        _, _, problem = next(iter(table.rows()))
    if problem:
        raise TaskfitError(problem)


def fields(path: Path) -> None:
    read_fields_file(path)


def hold(path: Path) -> None:
    read_table(path)


def fit(path: Path) -> None:
    read_examples([path], (), Columns(), ReadOptions())


def stream(path: Path) -> None:
    with open_table(path, ReadOptions()) as table:
        write_table(table, path.with_name("out.xlsx" if path.suffix == ".xlsx" else "out.jsonl"))


NUMBER = b"<c><v>1</v></c>"
WIDE_ROW = b",".join([b"ab"] * 100) + b"\n"
WIDE_OBJECT = b"{" + b",".join(b'"%d":1' % key for key in range(100)) + b"},"
PARAGRAPH = b"<w:p><w:r><w:t>" + b"word " * 20 + b"</w:t></w:r></w:p>"
CASES: list[tuple[str, str, Maker, Callable[[Path], None]]] = [
    ("3 million rows", "a.csv.gz", packed(b"text\n", b"a\n", 3 * MILLION), hold),
    ("3 million rows", "a.txt.gz", packed(b"", b"a\n", 3 * MILLION), hold),
    ("3 million rows", "a.jsonl.gz", packed(b"", b'{"text":"a"}\n', 3 * MILLION), hold),
    ("3 million rows", "a.json.gz", packed(b"[", b'{"text":"a"},', 3 * MILLION, b"{}]"), hold),
    ("3 million rows", "a.parquet", long_parquet, hold),
    ("1 million rows", "a.xlsx", sheet_of(b"<row>" + NUMBER + b"</row>", MILLION), hold),
    ("1.4 million rows", "a.json.gz", packed(b"[", b'{"text":"a"},', 1_400_000, b"{}]"), hold),
    ("20 million cells", "a.csv.gz", packed(b"", WIDE_ROW, 200_000), hold),
    ("20 million cells", "a.json.gz", packed(b"[", WIDE_OBJECT, 200_000, b"{}]"), hold),
    ("20 million cells", "a.xlsx", sheet_of(b"<row>" + NUMBER * 100 + b"</row>", 200_000), hold),
    ("400 million empty lines", "a.csv.gz", packed(b"text\n", b"\n", 400 * MILLION), hold),
    ("400 million empty cells", "a.csv.gz", packed(b"a,b\n", b"," * 99 + b"\n", 4 * MILLION), hold),
    ("99 million commas", "a.csv.gz", packed(b"text", b",", 99 * MILLION), stream),
    ("A line of 200 MB", "a.txt.gz", packed(b"", b"a", 200 * MILLION), stream),
    ("A cell of 6 MB", "a.csv.gz", packed(b"text\n", b"a", 6 * MILLION), stream),
    ("600 MB unpacked", "a.csv.gz", packed(b"text\n", b"a" * 999 + b"\n", 600_000), hold),
    ("JSON 200,000 deep", "a.json.gz", packed(b"", b"[", 200_000), stream),
    ("A label of 3.2 MB", "a.csv.gz", packed(b"text,label\na,", b"x", 3_200_000), fit),
    ("Fields of 2 MB", "a.csv", repeated(b"a,b\n", 500_000), fields),
    ("Fields that unpack to 400 MB", "a.json.gz", packed(b"[", b"1,", 200 * MILLION), fields),
    ("A document of 60 MB", "a.txt", repeated(b"a", 60 * MILLION), documents),
    ("45 million characters", "a.txt", repeated("café ".encode("cp1252"), 9 * MILLION), documents),
    ("22 million lines", "a.eml", repeated(b"a\n", 22 * MILLION, b"Subject: a\n\n"), documents),
    ("HTML of 12 MB", "a.html", repeated(b"<p>a</p>", 1_500_000), documents),
    ("3 million characters", "a.html", repeated(b"<p>word word</p>", 300_000), documents),
    ("XML of 27 MB", "a.docx", word_of(PARAGRAPH, 200_000), documents),
    ("6 million characters", "a.docx", word_of(PARAGRAPH, 60_000), documents),
    ("501 pages", "a.pdf", blank_pdf, documents),
    ("100,001 files", "a.zip", zip_of(limits.DOCUMENT_FILES + 1, 0), documents),
    ("A member of 200 MB", "a.zip", zip_of(1, 200 * MILLION), documents),
    ("The most rows", "a.csv.gz", packed(b"text\n", b"a\n", limits.ROWS), hold),
    ("The most cells", "a.csv.gz", packed(b"", WIDE_ROW, limits.CELLS // 100), hold),
    ("2,000 columns of one name", "a.csv.gz", packed(b"", b"a," * 1999 + b"a\n", 4), stream),
    ("An empty cell in the last row", "a.xlsx", far_empty_cell, stream),
    ("100,000 rows", "a.xlsx", sheet_of(b"<row>" + NUMBER + b"</row>", 100_000), stream),
]


def measure(read: Callable[[Path], None], path: Path) -> tuple[float, int, str]:
    """Return the CPU seconds, the process's peak memory in MB, and what came of it."""
    started = time.process_time()
    outcome = "read"
    try:
        read(path)
    except TaskfitError as error:
        outcome = str(error).replace(str(path), "...")[:70]
    seconds = time.process_time() - started
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024, outcome


def main() -> None:
    print("| input | file | seconds | MB | outcome |\n| --- | --- | --- | --- | --- |")
    context = multiprocessing.get_context("fork")
    word = sys.argv[1] if len(sys.argv) > 1 else ""
    for title, name, make, read in CASES:
        if word not in f"{title} {name}":
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            make(path)
            with ProcessPoolExecutor(1, context) as process:
                seconds, memory, outcome = process.submit(measure, read, path).result()
        print(f"| {title} | {name} | {seconds:.1f} | {memory} | {outcome} |", flush=True)


if __name__ == "__main__":
    main()
