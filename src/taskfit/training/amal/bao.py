"""The few-shot sets of Bao et al. (2020), as their archive holds them, and their class splits."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from taskfit.training.jsonl import Native, read_rows

_MOST_WORDS = 500
"""As in their loader."""
_REMEDY = (
    'Each line needs a numeric "label" and a "text" that is a list of words. RCV1 comes without '
    "its texts: add them from your licensed copy."
)


class _Row(Native):
    text: list[str]
    label: NonNegativeInt


def read_bao(path: Path) -> list[tuple[str, str]]:
    """Texts with their classes' names, or with their numbers if the set is not a known one."""
    names = dict(enumerate(_known().get(set_name(path), {}).get("classes", ())))
    rows = read_rows(path, _Row, _REMEDY)
    return [(" ".join(r.text[:_MOST_WORDS]), names.get(r.label, str(r.label))) for r in rows]


def published_splits(name: str, file: str) -> dict[str, list[str]] | None:
    known = _known().get(name, {})
    if file not in known:
        return None
    return {split: [known["classes"][n] for n in numbers] for split, numbers in known[file].items()}


def set_name(path: Path) -> str:
    """Of a set's folder, or of a file such as `huffpost.json`."""
    return path.resolve().name.removesuffix(".json")


@cache
def _known() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("bao_classes.toml").read_text(encoding="utf-8"))
