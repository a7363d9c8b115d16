"""An export's folder appears whole or not at all, and replaces nothing but an earlier export."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from taskfit.errors import TaskfitError, listing
from taskfit.model.locate import BACKBONES
from taskfit.storage.atomic import (
    check_writable_in,
    is_empty_folder,
    is_litter,
    scratch_folder,
    writing,
)

ABOUT = "taskfit.json"
"""Tells the program that runs an export how the task reads and answers."""
MANIFEST = "taskfit-export.json"
"""Lists the export's files, so that a later one can tell them from the user's."""


def check_names(names: Sequence[str]) -> None:
    """Refuse tasks that could not each have a folder, also where case does not count."""
    counts = Counter(name.casefold() for name in (*names, BACKBONES, MANIFEST))
    for name in names:
        if counts[name.casefold()] > 1:
            raise TaskfitError(f"The name {name!r} would be used twice. Rename that task's folder.")


def write_json(path: Path, document: object) -> None:
    """Write a file of an export, and make its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


@contextmanager
def exporting(output: Path) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `output` if the block raises no error."""
    target = output.resolve()
    with writing(output), scratch_folder(target) as draft, scratch_folder(target) as earlier:
        _check_replaceable(output)
        check_writable_in(target.parent, output)
        try:
            draft.mkdir(parents=True)
            yield draft
            write_json(draft / MANIFEST, {"files": _measure_files(draft)})
            _check_replaceable(output)  # The user may have put something there meanwhile.
            if target.exists():
                target.rename(earlier)
            draft.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)


def _measure_files(folder: Path) -> dict[str, int]:
    """Return the size of each file by its relative path, without the manifest or litter."""
    sizes = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        is_in_litter = any(is_litter(Path(part)) for part in relative.parts)
        if not path.is_dir() and not is_in_litter and relative != Path(MANIFEST):
            sizes[relative.as_posix()] = path.lstat().st_size
    return sizes


def _check_replaceable(output: Path) -> None:
    """Refuse an output that holds anything but an untouched export."""
    if not output.exists() or is_empty_folder(output):
        return
    remedy = "so it is left alone. Choose a new or an empty folder."
    try:
        exported = dict(json.loads((output / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        raise TaskfitError(f"{output} is not a taskfit export, {remedy}") from None
    changed = [name for name, size in _measure_files(output).items() if exported.get(name) != size]
    if changed:
        raise TaskfitError(f"{output} holds your own {listing(changed, 3)}, {remedy}")
