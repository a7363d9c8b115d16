"""Counts as tables, with one figure a cell."""

from collections.abc import Sequence

from taskfit.workflows.count_results import GroupCounts, TaskCounts
from taskfit.workflows.figures import Figure, Figures, Points, Share, share_of

_ENDS = ("95% low", "95% high")
_VERDICTS = {True: "yes", False: "no", None: None}


def tabulate_shares(task: TaskCounts) -> list[Figures]:
    """Return the shares of all rows, and those of any groups and waves."""
    counts = task.counts
    return _filled(
        _tabulate_groups("All rows", "", [counts.total], counts.feelings),
        _tabulate_groups(f"By {task.by}", task.by, counts.groups, counts.feelings),
        _tabulate_groups(f"By {task.compare}", task.compare, counts.waves, counts.feelings),
    )


def tabulate_findings(task: TaskCounts) -> list[Figures]:
    """Return what there is of changes, unread rows and quotes."""
    return _filled(_tabulate_changes(task), tabulate_unread(task), _tabulate_quotes(task))


def tabulate_unread(task: TaskCounts) -> Figures:
    """Return each label's bound on the rows that nobody has read."""
    rows: list[Sequence[Figure]] = [
        (str(entry.label), entry.found, entry.at_most, share_of(entry.recall_at_least))
        for entry in task.counts.remaining
    ]
    columns = ("label", "found", "unread, at most", "recall, at least")
    return Figures("Still to find, with 95% confidence", columns, rows)


def _filled(*tables: Figures) -> list[Figures]:
    return [table.without_empty_columns() for table in tables if table.rows]


def _tabulate_groups(
    title: str, column: str | None, groups: Sequence[GroupCounts], feelings: Sequence[str]
) -> Figures:
    rows = []
    for group in groups:
        size = (None, None) if group.name is None else (group.rows, group.checked or None)
        for entry in group.labels:
            ends = map(share_of, entry.interval or (None, None))
            felt = [share_of((entry.sentiment or {}).get(name)) for name in feelings]
            figures = (Share(entry.share), *ends, entry.count, entry.predicted, *felt, *size)
            rows.append((group.name, str(entry.label), *figures))
    columns = ("label", "share", *_ENDS, "count", "model's count", *feelings, "of rows", "checked")
    return Figures(title, (column or "", *columns), rows)


def _tabulate_changes(task: TaskCounts) -> Figures:
    rows: list[Sequence[Figure]] = []
    for change in task.counts.changes:
        group = change.group or ("all rows" if task.by else None)
        ends = [None if end is None else Points(end) for end in change.interval or (None, None)]
        figures = (Share(change.before), Share(change.after), Points(change.change), *ends)
        names = (group, change.from_wave, change.to_wave, str(change.label))
        rows.append((*names, *figures, _VERDICTS[change.beyond_chance]))
    columns = ("from", "to", "label", "before", "after", "change", *_ENDS, "beyond chance")
    return Figures("Changes, in percentage points", (task.by or "", *columns), rows)


def _tabulate_quotes(task: TaskCounts) -> Figures:
    quotes = task.counts.quotes or {}
    rows = [
        (str(entry.label), quote.sentiment, quote.text)
        for entry in task.counts.total.labels
        for quote in quotes.get(entry.label, ())
    ]
    return Figures("Quotes", ("label", "feeling", "passage"), rows)
