"""An export's folder appears whole or not at all, and replaces nothing but an earlier export."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from taskfit.errors import TaskfitError, listing
from taskfit.storage.atomic import check_writable_in, scratch_beside, writing
from taskfit.tasks.locate import BACKBONES

ABOUT, MANIFEST = "taskfit.json", "taskfit-export.json"


def check_names(names: Sequence[str]) -> None:
    """Each task gets a folder of its name, also where case does not count."""
    counts = Counter(name.casefold() for name in (*names, BACKBONES, MANIFEST))
    if clash := next((name for name in names if counts[name.casefold()] > 1), None):
        raise TaskfitError(f"The name {clash!r} would be used twice. Rename that task's folder.")


def write_json(path: Path, document: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


@contextmanager
def exporting(output: Path) -> Iterator[Path]:
    """An empty folder, which takes the place of `output` if the block ends without an error."""
    target = output.resolve()
    _check_free(output)
    check_writable_in(target.parent, output)
    scratch, earlier = scratch_beside(target), scratch_beside(target)
    with writing(output):
        try:
            scratch.mkdir(parents=True)
            yield scratch
            write_json(scratch / MANIFEST, {"files": _contents(scratch)})
            _check_free(output)
            if target.exists():
                target.rename(earlier)
            scratch.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
            for folder in (scratch, earlier):
                shutil.rmtree(folder, ignore_errors=True)


def _contents(folder: Path) -> dict[str, int]:
    """Each file's size."""
    files = sorted(path for path in folder.rglob("*") if not path.is_dir())
    return {path.relative_to(folder).as_posix(): path.lstat().st_size for path in files}


def _check_free(output: Path) -> None:
    with writing(output):
        if not output.exists() or (output.is_dir() and not any(output.iterdir())):
            return
        ours = {}
        with suppress(OSError, ValueError, KeyError, TypeError):
            ours = dict(json.loads((output / MANIFEST).read_bytes())["files"])
        cause = "is not a taskfit export"
        if ours:
            others = [name for name, size in _contents(output).items() if ours.get(name) != size]
            if others == [MANIFEST]:
                return
            cause = f"holds your own {listing([name for name in others if name != MANIFEST], 3)}"
    raise TaskfitError(f"{output} {cause}, so it is left alone. Choose a new or an empty folder.")
