"""How often each label was predicted, for the lines that `predict` ends with."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import final

from taskfit.model.spec import TaskSpec

_LABELS_SHOWN = 8
_LONGEST_LABEL = 40
_NO_LABEL = "(no label)"
_CAVEAT = "These are the model's own counts, mistakes included. count --checked corrects them."


@final
class LabelTally:
    """Counts the classifiers' labels in result cells. Extractors and empty rows are passed over."""

    def __init__(self, specs: Sequence[TaskSpec]) -> None:
        self._outputs = [spec.outputs[0] for spec in specs]
        self._cells: list[Counter[str]] = [Counter() for _ in specs]
        widths = [sum(len(columns.names()) for columns in spec.output_columns) for spec in specs]
        self._columns = list(accumulate(widths[:-1], initial=0))

    def add(self, rows: Iterable[Sequence[str]]) -> None:
        """Count more rows, each of which has the result cells of all the tasks."""
        for row in rows:
            for output, column, cells in zip(
                self._outputs, self._columns, self._cells, strict=True
            ):
                # A row without a text has no confidence, which is the cell after the label.
                if row[column + 1] and output.counted_in(row[column]):
                    cells[row[column]] += 1

    def summarise(self, task_names: Sequence[str]) -> list[str]:
        """Return a line for each classifier, with its commonest labels, and then a caveat."""
        lines = []
        for name, output, cells in zip(task_names, self._outputs, self._cells, strict=True):
            counts: Counter[str] = Counter()
            for cell, rows in cells.items():
                counts.update({label or _NO_LABEL: rows for label in output.counted_in(cell)})
            if cells:
                lines.append(f"{name}: {_list_commonest(counts, cells.total())}")
        return [*lines, _CAVEAT] if lines else []


def _list_commonest(counts: Counter[str], rows: int) -> str:
    parts = []
    for label, count in counts.most_common(_LABELS_SHOWN):
        shown = label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 3] + "..."
        parts.append(f"{shown} {count:,} ({count / rows:.0%})")
    if len(counts) > _LABELS_SHOWN:
        parts.append(f"and {len(counts) - _LABELS_SHOWN:,} more")
    return ", ".join(parts)
