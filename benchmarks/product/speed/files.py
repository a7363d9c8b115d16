"""What `predict` spends on its files, without the model: xlsx against CSV."""

import datetime
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from speed.report import Row, format_ratios, format_seconds
from speed.setting import Setting, number_texts
from speed.timing import call_in, new_process, take_turns, time_call

_ROWS = 100_000
_HEADER = ["id", "text", "day"]
_SHEET_PART = "xl/worksheets/sheet1.xml"
_COLOURED_LAST_ROW = b'<row r="1048576"><c r="A1048576" s="1"/></row></sheetData>'


def measure_formats(setting: Setting) -> Iterator[Row]:
    rows = []
    for number, text in enumerate(number_texts(list(setting.sources), setting.size(_ROWS))):
        rows.append([number, text, datetime.date(2030, 1, 1) + datetime.timedelta(number % 700)])
    paths = {
        "csv": setting.write_csv("table.csv", _HEADER, rows),
        "xlsx": setting.scratch / "table.xlsx",
        "coloured": setting.scratch / "coloured.xlsx",
    }
    _write_workbook(paths["xlsx"], rows)
    _colour_last_row(paths["xlsx"], paths["coloured"])
    with new_process() as process:
        call_in(process, _import_formats)
        timers = {}
        for name, path in paths.items():
            timers[name] = partial(call_in, process, _time_files, setting.folders[0], path)
        seconds = take_turns(timers, min(setting.rounds, 2))

    def compare(what: str, ours: str, peer: str, aim: str) -> Row:
        return Row(
            what=what,
            ours=format_seconds(seconds[ours]),
            peer=format_seconds(seconds[peer]),
            ratio=format_ratios(seconds[ours], seconds[peer]),
            aim=aim,
        )

    yield compare(f"xlsx to xlsx, against CSV to CSV, {len(rows):,} rows", "xlsx", "csv", "6; 3")
    yield compare("With a coloured cell in Excel's last row, against none", "coloured", "xlsx", "")


def _write_workbook(path: Path, rows: Sequence[Sequence[object]]) -> None:
    """Write it as Excel does, with the texts in a table of their own. Style 1 is a colour."""
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, _HEADER, book.add_format({"bg_color": "yellow"}))
        date_style = book.add_format({"num_format": "dd/mm/yyyy"})
        for row, (number, text, day) in enumerate(rows, start=1):
            sheet.write_row(row, 0, [number, text])
            sheet.write(row, 2, day, date_style)


def _colour_last_row(path: Path, copy: Path) -> None:
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            xml = old.read(name)
            if name == _SHEET_PART:
                xml = xml.replace(b"</sheetData>", _COLOURED_LAST_ROW)
            new.writestr(name, xml)


def _import_formats() -> None:
    import taskfit.tables.formats.xlsx
    import taskfit.tables.formats.xlsx_writer  # noqa: F401


def _time_files(task: Path, path: Path) -> float:
    """Return the seconds of the passes that `predict` makes over a file, and of its output."""
    from taskfit.model.locate import read_spec
    from taskfit.tables.io import ReadOptions, check_format, write_table
    from taskfit.tables.table import cell_of
    from taskfit.text.names import RESULTS, Columns
    from taskfit.workflows.predict import open_table_input

    output = path.with_stem("output")
    results = ["a label", cell_of(0.9312)]
    opening = open_table_input(
        path, [read_spec(task)], given=Columns(), options=ReadOptions(), limit=None
    )

    def pass_through() -> None:
        with opening as rows:
            table = rows.copied.with_header(columns=[*_HEADER, *RESULTS[:2]])
            check_format(output, table)
            for _ in ("the digest that lets a run resume", "the model"):
                for _ in rows.parts():
                    pass
            write_table(table.map_rows(lambda row: [*row, *results]), output)

    return time_call(pass_through)
