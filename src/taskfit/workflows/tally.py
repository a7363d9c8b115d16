"""How often each label was predicted, for the lines that `predict` ends with."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import final

from taskfit.classify.spec import ClassifierSpec
from taskfit.tasks.schema import TaskSpec

_LABELS_SHOWN = 8
_LONGEST_LABEL = 40
_NO_LABEL = "(no label)"
_CAVEAT = "These are the model's own counts, mistakes included. count --checked corrects them."


@final
class Tally:
    """Counts the classifiers' labels in result cells. Extractors and empty rows are passed over."""

    def __init__(self, specs: Sequence[TaskSpec]) -> None:
        self._specs = specs
        self._cells: list[Counter[str]] = [Counter() for _ in specs]
        self._columns = []
        width = 0
        for spec in specs:
            self._columns.append(width)
            width += sum(len(output.names()) for output in spec.output_columns)

    def add(self, rows: Iterable[Sequence[str]]) -> None:
        """Count more rows, each of which has the result cells of all the tasks."""
        for row in rows:
            for spec, column, cells in zip(self._specs, self._columns, self._cells, strict=True):
                # A row without a text has no confidence, which is the cell after the label.
                if isinstance(spec, ClassifierSpec) and row[column + 1]:
                    cells[row[column]] += 1

    def summarise(self, task_names: Sequence[str]) -> list[str]:
        """Return a line for each classifier, with its commonest labels, and then a caveat."""
        lines = []
        for name, spec, cells in zip(task_names, self._specs, self._cells, strict=True):
            if isinstance(spec, ClassifierSpec) and cells:
                lines.append(
                    f"{name}: {_list_commonest(_count_labels(cells, spec), cells.total())}"
                )
        return [*lines, _CAVEAT] if lines else []


def _count_labels(cells: Counter[str], spec: ClassifierSpec) -> Counter[str]:
    counts: Counter[str] = Counter()
    for cell, rows in cells.items():
        labels = cell.split(spec.separator) if spec.multi_label else [cell]
        for label in labels:
            counts[label or _NO_LABEL] += rows
    return counts


def _list_commonest(counts: Counter[str], rows: int) -> str:
    parts = []
    for label, count in counts.most_common(_LABELS_SHOWN):
        shown = label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 3] + "..."
        parts.append(f"{shown} {count:,} ({count / rows:.0%})")
    if len(counts) > _LABELS_SHOWN:
        parts.append(f"and {len(counts) - _LABELS_SHOWN:,} more")
    return ", ".join(parts)
