"""Reading labelled sets: folders of tables, and the few-shot sets of Bao et al. (2020)."""

import json
import tomllib
from collections import defaultdict
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from taskfit.errors import TaskfitError, first_line, listing, suggestion
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.examples import read_labelled
from taskfit.tables.io import ReadOptions
from taskfit.tables.label_cells import label_in
from taskfit.text.names import Columns
from taskfit.training.jsonl import Native, read_rows

SPLITS = "splits.json"

_BAO_MOST_WORDS = 500
"""As in their loader."""
_BAO_REMEDY = (
    'Each line needs a numeric "label" and a "text" that is a list of words. RCV1 comes without '
    "its texts: add them from your licensed copy."
)


class _BaoRow(Native):
    text: list[str]
    label: NonNegativeInt


def find_set(data: Path, name: str) -> Path:
    """Return the folder NAME in `data`, or else Bao et al.'s file NAME.json."""
    file = data / f"{name}.json"
    if file.is_file() and not (data / name).is_dir():
        return file
    return data / name


def name_set(path: Path) -> str:
    """Return the name of the set in a folder, or in a file such as `huffpost.json`."""
    return path.resolve().name.removesuffix(".json")


def read_set(
    path: Path, split: str | None = None, splits: str = SPLITS, *, needed: int = 0
) -> dict[str, list[str]]:
    """Return the distinct texts of each class, with the classes sorted.

    Args:
        path: A folder with a `train.*` or `all.*` table, or one of Bao et al.'s files.
        split: Keep only the classes listed under this key in the file `splits`.
        needed: A class with fewer distinct texts keeps its repeats, as Reuters must for 5 shots.
    """
    rows = _read_bao_file(path) if path.is_file() else _read_folder(path)
    all_texts: dict[str, list[str]] = defaultdict(list)
    for text, label in rows:
        all_texts[label].append(text)
    labels = set(all_texts)
    if split is not None:
        labels &= _read_split(path, split, splits)
    classes = {}
    for label in sorted(labels):
        distinct = list(dict.fromkeys(all_texts[label]))
        classes[label] = distinct if len(distinct) >= needed else all_texts[label]
    return classes


def read_index(data: Path) -> dict[str, Any]:
    """Return index.json, which gives each set's permitted `use` and its `overlap_group`."""
    return _read_json_object(data / "index.json")


def _read_folder(folder: Path) -> list[tuple[str, str]]:
    files = sorted(folder.glob("train.*")) or sorted(folder.glob("all.*"))
    if not files:
        siblings = [path.name for path in folder.parent.glob("*") if path.is_dir()]
        hint = "" if folder.name in siblings else suggestion(folder.name, siblings)
        raise TaskfitError(
            f"{folder} has no train or all file, such as train.jsonl.gz.{hint} Check --data and "
            "the set's name."
        )
    rows, _ = read_labelled(files[0], ColumnChoice(Columns(), Columns()), ReadOptions())
    return [(row.text, label_in(row.cell)) for row in rows]


def _read_bao_file(path: Path) -> list[tuple[str, str]]:
    """Return texts with their classes' names, or their numbers if the set is not a known one."""
    names = _load_bao_sets().get(name_set(path), {}).get("classes", [])
    rows = []
    for row in read_rows(path, _BaoRow, _BAO_REMEDY):
        label = names[row.label] if row.label < len(names) else str(row.label)
        rows.append((" ".join(row.text[:_BAO_MOST_WORDS]), label))
    return rows


def _read_split(path: Path, split: str, file: str) -> set[str]:
    """Return a split's classes, from the set's own file of splits or else as published."""
    published = None if (path / file).is_file() else _find_published_splits(name_set(path), file)
    splits = {}
    for key, classes in (published or _read_json_object(path / file)).items():
        if isinstance(classes, list):
            splits[key] = set(map(str, classes))
    if split not in splits:
        raise TaskfitError(f"{path} has no class split {split!r}. Use {listing(splits)}.")
    for first, second in combinations(("train", "val", "test"), 2):
        in_both = splits.get(first, set()) & splits.get(second, set())
        if in_both:
            raise TaskfitError(
                f"{path / file} lists {listing(sorted(in_both), 5)} under both {first} and "
                f"{second}. Keep each class in one split."
            )
    return splits[split]


def _find_published_splits(set_name: str, file: str) -> dict[str, list[str]] | None:
    known = _load_bao_sets().get(set_name, {})
    if file not in known:
        return None
    splits = {}
    for split, numbers in known[file].items():
        splits[split] = [known["classes"][number] for number in numbers]
    return splits


@cache
def _load_bao_sets() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("bao_classes.toml").read_text(encoding="utf-8"))


def _read_json_object(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise TaskfitError(
            f"{path} is needed, but cannot be read ({first_line(error)}). Check --data."
        ) from error
