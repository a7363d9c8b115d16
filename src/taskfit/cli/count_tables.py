"""Counts as tables in the terminal."""

from collections.abc import Sequence

from taskfit.cli import console
from taskfit.metrics.evaluation import format_share
from taskfit.workflows.count_figures import tabulate_findings
from taskfit.workflows.count_results import GroupCounts, TaskCounts


def show_counts(tasks: Sequence[TaskCounts]) -> None:
    """Print each task's notes, its total, its groups and whatever else was asked for."""
    for number, task in enumerate(tasks):
        if number:
            console.result()
        if len(tasks) > 1:
            console.result(f"== {task.name} ==")
        _show_shares(task)
        for table in tabulate_findings(task):
            console.result()
            console.result(f"{table.title}:")
            console.table([table.columns, *table.as_text()], table.align)


def _show_shares(task: TaskCounts) -> None:
    counts = task.counts
    for note in counts.notes():
        console.result(note)
    console.result()
    _show_table(counts.total, counts.feelings)
    for group in counts.groups:
        checked = f", {group.checked:,} checked" if counts.total.checked else ""
        noun = "row" if group.rows == 1 else "rows"
        console.result()
        console.result(f"{task.by}: {group.name} ({group.rows:,} {noun}{checked})")
        _show_table(group, counts.feelings)


def _show_table(group: GroupCounts, feelings: Sequence[str]) -> None:
    header = ["label", "count", "share"]
    if group.is_corrected:
        header += ["95% interval", "model's count"]
    header += feelings
    rows = [header]
    for entry in group.labels:
        cells = [str(entry.label), f"{entry.count:,}", f"{entry.share:.1%}"]
        if entry.interval is not None:
            low, high = entry.interval
            cells += [f"{low:.1%} to {high:.1%}", f"{entry.predicted:,}"]
        cells += [format_share((entry.sentiment or {}).get(name), 0) for name in feelings]
        rows.append(cells)
    console.table(rows, "<" + ">" * (len(header) - 1))
