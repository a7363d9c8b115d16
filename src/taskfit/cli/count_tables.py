"""Counts as tables in the terminal."""

from taskfit.cli import console
from taskfit.workflows.count import Counts, GroupCounts


def show_counts(counts: Counts, by: str | None) -> None:
    """Print the notes, the total, and each group of the column `by`."""
    for note in counts.notes():
        console.result(note)
    console.result()
    _show_table(counts.total)
    for group in counts.groups:
        checked = f", {group.checked:,} checked" if counts.total.checked else ""
        noun = "row" if group.rows == 1 else "rows"
        console.result()
        console.result(f"{by}: {group.name} ({group.rows:,} {noun}{checked})")
        _show_table(group)


def _show_table(group: GroupCounts) -> None:
    header = ["label", "count", "share"]
    if group.is_corrected:
        header += ["95% interval", "model's count"]
    rows = [header]
    for entry in group.labels:
        cells = [str(entry.label), f"{entry.count:,}", f"{entry.share:.1%}"]
        if entry.interval is not None:
            low, high = entry.interval
            cells += [f"{low:.1%} to {high:.1%}", f"{entry.predicted:,}"]
        rows.append(cells)
    console.table(rows, "<" + ">" * (len(header) - 1))
