"""What the papers' scripts share: flags, scores that are kept between runs, and tables."""

import argparse
import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from taskfit import TaskfitError
from taskfit.metrics.intervals import bootstrap
from taskfit.storage.atomic import atomic_file

log = logging.getLogger("taskfit")

RECIPES = Path(__file__).parents[2] / "recipes"

Rows = list[dict[str, Any]]
"""A row for each episode or sub-task, as `taskfit benchmark --scores` writes them."""


def make_parser(docstring: str, recipes: list[Path]) -> argparse.ArgumentParser:
    """Return the flags of a script that trains and scores recipes; by default, `recipes`."""
    parser = argparse.ArgumentParser(description=docstring.splitlines()[0])
    parser.add_argument("recipes", type=Path, nargs="*", default=recipes)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the sets")
    parser.add_argument("-o", "--output", type=Path, required=True, help="for runs and scores")
    parser.add_argument("--set", dest="overrides", action="append", default=[])
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--device")
    return parser


def run_script(main: Callable[[], None]) -> None:
    """Call `main`, showing its progress, and a user's mistake without a traceback."""
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        main()
    except TaskfitError as error:
        raise SystemExit(f"Error: {error}") from None


def keep_scores(path: Path, settings: object, compute: Callable[[], Rows]) -> Rows:
    """Return the rows in `path` if they were computed with these settings; else compute them.

    The settings are written last, so a run that is stopped leaves nothing that looks finished.
    """
    settings_path = path.with_suffix(".settings.json")
    written = json.dumps(settings, indent=1)
    if path.is_file() and settings_path.is_file() and settings_path.read_text("utf-8") == written:
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    rows = compute()
    settings_path.unlink(missing_ok=True)
    write_text(path, "".join(json.dumps(row) + "\n" for row in rows))
    write_text(settings_path, written)
    return rows


def format_score(rows: Rows, metric: str = "accuracy") -> str:
    """Return the mean over all examples and its 95% interval, in %."""
    return format_mean([row[metric] for row in rows], [row["examples"] for row in rows])


def format_lead(rows: Rows, others: Rows, metric: str = "accuracy") -> str:
    """Return the lead of `rows` over `others`, which are of the same episodes or sub-tasks."""
    gaps = [row[metric] - other[metric] for row, other in zip(rows, others, strict=True)]
    return format_mean(gaps, [row["examples"] for row in rows], sign="+")


def format_mean(values: list[float], weights: list[int], sign: str = "", digits: int = 1) -> str:
    """Return the weighted mean and its 95% interval, in %."""
    figures = (fmean(values, weights), *bootstrap(values, weights))
    mean, low, high = (f"{100 * figure:{sign}.{digits}f}" for figure in figures)
    return f"{mean} ({low} to {high})"


def format_table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Return a table in Markdown."""
    text = ""
    for cells in (header, ["---"] * len(header), *lines):
        text += f"| {' | '.join(cells)} |\n"
    return text


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        file.write(text.encode())
