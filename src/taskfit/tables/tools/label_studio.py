"""Label Studio: its full JSON export, and the flat CSV and JSON-MIN ones."""

from collections.abc import Sequence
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


def read_tasks(table: Stream, sample: Sequence[list[str]]) -> Stream | None:
    """Add a column for each key of a task's `data`, and one for each control that was answered."""
    names = table.header.columns
    annotations = next((names.index(key) for key in _ANNOTATION_KEYS if key in names), None)
    if "data" not in names or (annotations is None and not _TASK_KEYS.issuperset(names)):
        return None
    data = names.index("data")
    if not sample or not all(isinstance(structure_in(row[data]), dict) for row in sample):
        return None

    def data_of(row: list[str]) -> dict[str, Any]:
        structure = structure_in(row[data])
        return structure if isinstance(structure, dict) else {}

    def results_of(row: list[str]) -> list[dict[str, Any]]:
        return [] if annotations is None else _final_results(row[annotations])

    data_keys: dict[str, None] = {}
    controls: dict[str, None] = {}
    span_controls = set()
    targets = set()
    for row in table.rows():
        data_keys.update(dict.fromkeys(data_of(row)))
        for result in results_of(row):
            controls[result["from_name"]] = None
            targets.add(str(result.get("to_name")))
            if "labels" in result["value"]:
                span_controls.add(result["from_name"])

    def flatten(row: list[str]) -> list[str]:
        task_data = data_of(row)
        results = results_of(row)
        cells = [cell_of_json(task_data[key]) if key in task_data else EMPTY for key in data_keys]
        for control in controls:
            cells.append(_cell_of_control(results, control, has_spans=control in span_controls))
        return [*row, *cells]

    data_names = [f"data.{key}" if key in names or key in controls else key for key in data_keys]
    control_names = [f"result.{name}" if name in names else name for name in controls]
    texts = [key for key in data_keys if key in targets] or list(data_keys)
    labels = [control for control in controls if control not in span_controls]
    text_hint = len(names) + list(data_keys).index(texts[0]) if len(texts) == 1 else None
    label_hint = None
    if len(labels) == 1:
        label_hint = len(names) + len(data_keys) + list(controls).index(labels[0])
    return table.map_rows(flatten).with_header(
        columns=[*names, *data_names, *control_names], text_hint=text_hint, label_hint=label_hint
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


def _final_results(cell: str) -> list[dict[str, Any]]:
    """Return the results of the annotation that is the ground truth, or else of the last one."""
    annotations = []
    for annotation in structure_in(cell) or ():
        if isinstance(annotation, dict) and not annotation.get("was_cancelled"):
            annotations.append(annotation)
    ground_truths = [annotation for annotation in annotations if annotation.get("ground_truth")]
    for annotation in reversed(ground_truths or annotations):
        results = annotation.get("result")
        if isinstance(results, list) and results:
            return list(filter(_is_answer, results))
    return []


def _is_answer(result: Any) -> bool:
    """Relations between spans are results too, but have no value."""
    if not isinstance(result, dict) or not isinstance(result.get("from_name"), str):
        return False
    value = result.get("value")
    # A choice with offsets is about that span, and not about the text.
    return isinstance(value, dict) and ("labels" in value or "start" not in value)


def _cell_of_control(results: Sequence[dict[str, Any]], control: str, *, has_spans: bool) -> str:
    values = [result["value"] for result in results if result["from_name"] == control]
    if has_spans:
        return cell_of_json(values) if results else EMPTY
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
