"""Counts as an Excel workbook: a sheet for each table, with a chart of the shares."""

import io
import re
from collections.abc import Sequence
from typing import Any

import xlsxwriter

from taskfit.tables.formats.xlsx_writer import write_text
from taskfit.workflows.count_figures import tabulate_findings, tabulate_shares
from taskfit.workflows.count_results import TaskCounts
from taskfit.workflows.figures import Figures, Points, Share

_NAME_CHARACTERS = 28
"""Excel allows 31, and a repeated name gets a number."""
_NOT_IN_A_NAME = re.compile(r"[^\w ,.-]+")
_WIDEST_COLUMN = 100
_CHARTED_LABELS = 40


def render_workbook(tasks: Sequence[TaskCounts]) -> bytes:
    """Return the workbook. Figures are numbers there, and users' texts are never formulas."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        styles = {
            Figures: book.add_format({"bold": True, "bottom": 1}),
            Share: book.add_format({"num_format": "0.0%"}),
            Points: book.add_format({"num_format": "+0.0%;-0.0%;0.0%"}),
            int: book.add_format({"num_format": "#,##0"}),
        }
        for task in tasks:
            prefix = f"{task.name[: _NAME_CHARACTERS // 2]} " if len(tasks) > 1 else ""
            total, *others = tabulate_shares(task)
            _add_chart(book, _add_sheet(book, prefix, total, styles), task)
            for table in (*others, *tabulate_findings(task)):
                _add_sheet(book, prefix, table, styles)
        notes = [(task.name, note) for task in tasks for note in task.counts.notes()]
        _add_sheet(book, "", Figures("Notes", ("task", "note"), notes), styles)
    return file.getvalue()


def _add_sheet(book: Any, prefix: str, table: Figures, styles: dict[type, Any]) -> Any:
    title = prefix + table.title.partition(",")[0]
    name = " ".join(_NOT_IN_A_NAME.sub(" ", title).split())[:_NAME_CHARACTERS].strip()
    if any(name.lower() == sheet.name.lower() for sheet in book.worksheets()):
        name += str(len(book.worksheets()) + 1)
    sheet = book.add_worksheet(name)
    sheet.set_row(0, None, styles[Figures])
    sheet.freeze_panes(1, 0)
    for row, cells in enumerate([table.columns, *table.rows]):
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                write_text(sheet, row, column, cell)
            elif cell is not None:
                sheet.write_number(row, column, cell + 0, styles[type(cell)])
    for column, texts in enumerate(zip(table.columns, *table.as_text(), strict=True)):
        sheet.set_column(column, column, min(max(map(len, texts)) + 3, _WIDEST_COLUMN))
    return sheet


def _add_chart(book: Any, sheet: Any, task: TaskCounts) -> None:
    """Chart the first two columns of the sheet for all rows: the labels and their shares."""
    entries = task.counts.total.labels[:_CHARTED_LABELS]
    series: dict[str, Any] = {
        "categories": [sheet.name, 1, 0, len(entries), 0],
        "values": [sheet.name, 1, 1, len(entries), 1],
        "gap": 60,
    }
    if task.counts.is_corrected:
        series["x_error_bars"] = {
            "type": "custom",
            "minus_values": [round(e.share - e.interval[0], 4) for e in entries if e.interval],
            "plus_values": [round(e.interval[1] - e.share, 4) for e in entries if e.interval],
        }
    chart = book.add_chart({"type": "bar"})
    chart.add_series(series)
    chart.set_legend({"none": True})
    chart.set_y_axis({"reverse": True})
    chart.set_x_axis({"num_format": "0%"})
    chart.set_size({"width": 640, "height": 100 + 24 * len(entries)})
    sheet.insert_chart(len(task.counts.total.labels) + 2, 0, chart)
