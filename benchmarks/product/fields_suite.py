"""The suite's sets of fields, and its own scorer."""

import json
import runpy
from pathlib import Path
from typing import Any


class FieldsSuite:
    """A folder with `fields/NAME.json` and the `score.py` that defines their F1."""

    def __init__(self, folder: Path) -> None:
        self.sets: dict[str, Any] = {}
        for path in sorted(folder.glob("fields/*.json")):
            self.sets[path.stem] = json.loads(path.read_bytes())
        scorer = runpy.run_path(str(folder / "score.py"))
        self.value_f1 = scorer["value_f1"]
        self.normalised = scorer["normalised"]


def texts_of(rows: list[dict]) -> list[str]:
    return [row["text"] for row in rows]


def print_row(title: str, figures: list[float]) -> None:
    """Print a table's row of one figure for each set, and their mean."""
    cells = [f"{figure:.1f}" for figure in (*figures, sum(figures) / len(figures))]
    print(f"| {title} | {' | '.join(cells)} |", flush=True)
