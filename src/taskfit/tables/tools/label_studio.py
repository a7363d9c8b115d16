"""Label Studio: its full JSON export, and the flat CSV and JSON-MIN ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from taskfit.tables.formats.json import cell_of_json
from taskfit.tables.lists import structure_in
from taskfit.tables.table import EMPTY, Stream
from taskfit.text.names import TEXT_NAMES, column_key

_ANNOTATION_KEYS = ("annotations", "completions")
_TASK_KEYS = frozenset(["id", "data", "meta", "predictions"])
_FLAT_KEYS = frozenset(["annotation_id", "annotator"])
_FLAT_METADATA = _FLAT_KEYS | {"id", "lead_time", "created_at", "updated_at", "agreement"}
_VALUE_KEYS = ("choices", "taxonomy", "text", "rating", "number")


@dataclass
class _Layout:
    """Where a file's tasks keep their data and annotations, and the keys that occur in those.

    Attributes:
        data_keys: The keys of the tasks' `data`, in the order in which they first occur.
        controls: Each control that was answered, and whether it marks spans.
        targets: The keys of `data` that the controls are about.
    """

    data_column: int
    annotations_column: int | None
    data_keys: dict[str, None] = field(default_factory=dict)
    controls: dict[str, bool] = field(default_factory=dict)
    targets: set[str] = field(default_factory=set)

    def add_keys(self, row: list[str]) -> None:
        """Note the keys and the controls of one task."""
        self.data_keys.update(dict.fromkeys(self._read_data(row)))
        for result in self._read_results(row) or ():
            control = result["from_name"]
            self.controls[control] = self.controls.get(control) or "labels" in result["value"]
            self.targets.add(str(result.get("to_name")))

    def flatten(self, row: list[str]) -> list[str]:
        """Return the row with a cell for each key of the data, and then one for each control."""
        cells = list(row)
        data = self._read_data(row)
        for key in self.data_keys:
            cells.append(cell_of_json(data[key]) if key in data else EMPTY)
        results = self._read_results(row)
        for control, has_spans in self.controls.items():
            cells.append(
                EMPTY
                if results is None
                else _cell_of_control(results, control, has_spans=has_spans)
            )
        return cells

    def _read_data(self, row: list[str]) -> dict[str, Any]:
        structure = structure_in(row[self.data_column])
        return structure if isinstance(structure, dict) else {}

    def _read_results(self, row: list[str]) -> list[dict[str, Any]] | None:
        if self.annotations_column is None:
            return None
        return _final_results(row[self.annotations_column])


def read_tasks(table: Stream, sample: Sequence[list[str]]) -> Stream | None:
    """Add a column for each key of a task's `data`, and one for each control that was answered."""
    names = table.header.columns
    annotations = next((names.index(key) for key in _ANNOTATION_KEYS if key in names), None)
    if "data" not in names or (annotations is None and not _TASK_KEYS.issuperset(names)):
        return None
    data = names.index("data")
    if not sample or not all(isinstance(structure_in(row[data]), dict) for row in sample):
        return None
    layout = _Layout(data, annotations)
    for row in table.rows():
        layout.add_keys(row)

    columns = list(names)
    data_columns = []
    target_columns = []
    for key in layout.data_keys:
        data_columns.append(len(columns))
        if key in layout.targets:
            target_columns.append(len(columns))
        columns.append(f"data.{key}" if key in names or key in layout.controls else key)
    label_columns = []
    for control, has_spans in layout.controls.items():
        if not has_spans:
            label_columns.append(len(columns))
        columns.append(f"result.{control}" if control in names else control)
    return table.map_rows(layout.flatten).with_header(
        columns=columns,
        text_hint=_only_column(target_columns or data_columns),
        label_hint=_only_column(label_columns),
    )


def read_flat_export(table: Stream, sample: Sequence[list[str]]) -> Stream | None:
    """Take the labels from the one column that is neither the text nor Label Studio's own."""
    names = table.header.columns
    if not _FLAT_KEYS.issubset(names):
        return None
    text_names = frozenset().union(*TEXT_NAMES)
    others = [column for column, name in enumerate(names) if name not in _FLAT_METADATA]
    labels = [column for column in others if column_key(names[column]) not in text_names]
    if len(others) != 2 or len(labels) != 1:
        return None
    return table.with_header(label_hint=labels[0])


def _only_column(columns: Sequence[int]) -> int | None:
    return columns[0] if len(columns) == 1 else None


def _final_results(cell: str) -> list[dict[str, Any]] | None:
    """Return the results of the annotation that is the ground truth, or else of the last one."""
    annotations = []
    for annotation in structure_in(cell) or ():
        if isinstance(annotation, dict) and not annotation.get("was_cancelled"):
            annotations.append(annotation)
    ground_truths = [annotation for annotation in annotations if annotation.get("ground_truth")]
    for annotation in reversed(ground_truths or annotations):
        results = annotation.get("result")
        if isinstance(results, list):
            return list(filter(_is_answer, results))
    return None


def _is_answer(result: Any) -> bool:
    """Return whether a result is a label or a span. A relation between spans has no value."""
    if not isinstance(result, dict) or not isinstance(result.get("from_name"), str):
        return False
    value = result.get("value")
    # A choice with offsets is about that span, and not about the text.
    return isinstance(value, dict) and ("labels" in value or "start" not in value)


def _cell_of_control(results: Sequence[dict[str, Any]], control: str, *, has_spans: bool) -> str:
    values = [result["value"] for result in results if result["from_name"] == control]
    if has_spans:
        return cell_of_json(values)
    answers = []
    for value in values:
        for key in _VALUE_KEYS:
            answers += _as_list(value.get(key))
    return cell_of_json(answers) if answers else EMPTY


def _as_list(answer: Any) -> list[Any]:
    if not isinstance(answer, list):
        return [] if answer is None else [answer]
    # A taxonomy gives the path to each chosen label.
    return [item[-1] if isinstance(item, list) and item else item for item in answer]
