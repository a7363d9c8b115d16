"""A folder of labelled sets, as `taskfit train` takes it."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from taskfit.data.columns import ColumnChoice, Columns
from taskfit.data.examples import read_labelled
from taskfit.data.files import ReadOptions
from taskfit.data.labels import label_in
from taskfit.errors import TaskfitError, first_line, listing, suggestion


def read_set(data: Path, name: str, split: str | None = None) -> dict[str, list[str]]:
    """The distinct texts of each class in NAME/train.* or NAME/all.*.

    split: keep only the classes listed under this key in NAME/splits.json.
    """
    files = [path for stem in ("train", "all") for path in sorted((data / name).glob(f"{stem}.*"))]
    if not files:
        sets = [path.name for path in data.glob("*") if path.is_dir()]
        raise TaskfitError(
            f"{data / name} has no train or all file, such as train.jsonl.gz."
            f"{'' if name in sets else suggestion(name, sets)} Check --data and the recipe."
        )
    classes: dict[str, dict[str, None]] = defaultdict(dict)
    for row in read_labelled(files[0], ColumnChoice(Columns(), Columns()), ReadOptions())[0]:
        classes[label_in(row.cell)][row.text] = None
    kept = set(classes)
    if split is not None:
        splits = _json_object(data / name / "splits.json")
        if split not in splits:
            raise TaskfitError(f"{name} has no class split {split!r}. Use {listing(splits)}.")
        kept &= set(map(str, splits[split]))
    return {label: list(classes[label]) for label in sorted(kept)}


def read_index(data: Path) -> dict[str, Any]:
    """index.json: for each set, its permitted `use` and its `overlap_group`."""
    return _json_object(data / "index.json")


def _json_object(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise TaskfitError(
            f"The recipe needs {path}, which cannot be read ({first_line(error)}). Check --data."
        ) from error
