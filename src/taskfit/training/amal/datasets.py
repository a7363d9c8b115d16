"""Labelled sets, as `taskfit train` and `taskfit benchmark` take them."""

import json
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from typing import Any

from taskfit.errors import TaskfitError, first_line, listing, suggestion
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.examples import read_labelled
from taskfit.tables.io import ReadOptions
from taskfit.tables.labels import label_in
from taskfit.text.names import Columns
from taskfit.training.amal.bao import published_splits, read_bao, set_name

SPLITS = "splits.json"


def find_set(data: Path, name: str) -> Path:
    """The folder NAME, or else Bao et al.'s file NAME.json."""
    file = data / f"{name}.json"
    return file if file.is_file() and not (data / name).is_dir() else data / name


def read_set(
    path: Path, split: str | None = None, splits: str = SPLITS, *, needed: int = 0
) -> dict[str, list[str]]:
    """The distinct texts of each class in a folder's train.* or all.*, or in one of Bao's files.

    split: keep only the classes listed under this key in the file `splits`.
    needed: a class with fewer distinct texts keeps its repeats, as Reuters must for 5 shots.
    """
    classes: dict[str, list[str]] = defaultdict(list)
    for text, label in read_bao(path) if path.is_file() else _read_folder(path):
        classes[label].append(text)
    kept = set(classes) if split is None else set(classes) & _split(path, split, splits)
    distinct = {label: list(dict.fromkeys(classes[label])) for label in sorted(kept)}
    return {label: own if len(own) >= needed else classes[label] for label, own in distinct.items()}


def read_index(data: Path) -> dict[str, Any]:
    """index.json: for each set, its permitted `use` and its `overlap_group`."""
    return _json_object(data / "index.json")


def _read_folder(folder: Path) -> list[tuple[str, str]]:
    files = [path for stem in ("train", "all") for path in sorted(folder.glob(f"{stem}.*"))]
    if not files:
        sets = [path.name for path in folder.parent.glob("*") if path.is_dir()]
        raise TaskfitError(
            f"{folder} has no train or all file, such as train.jsonl.gz."
            f"{'' if folder.name in sets else suggestion(folder.name, sets)} Check --data and the "
            "set's name."
        )
    rows = read_labelled(files[0], ColumnChoice(Columns(), Columns()), ReadOptions())[0]
    return [(row.text, label_in(row.cell)) for row in rows]


def _split(path: Path, split: str, file: str) -> set[str]:
    """From the set's own file of splits, or else as published."""
    published = None if (path / file).is_file() else published_splits(set_name(path), file)
    listed = published or _json_object(path / file)
    splits = {key: set(map(str, value)) for key, value in listed.items() if isinstance(value, list)}
    if split not in splits:
        raise TaskfitError(f"{path} has no class split {split!r}. Use {listing(splits)}.")
    for first, second in combinations(
        [key for key in ("train", "val", "test") if key in splits], 2
    ):
        if shared := sorted(splits[first] & splits[second]):
            raise TaskfitError(
                f"{path / file} lists {listing(shared, 5)} under both {first} and {second}. "
                "Keep each class in one split."
            )
    return splits[split]


def _json_object(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise TaskfitError(
            f"{path} is needed, but cannot be read ({first_line(error)}). Check --data."
        ) from error
