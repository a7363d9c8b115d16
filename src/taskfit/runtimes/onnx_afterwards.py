"""Exporting graphs after a command has ended, so that only later commands notice, and gain.

As a program, it takes each `Wish` as an argument.
"""

import atexit
import os
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from taskfit.backbones.identity import BackboneId
from taskfit.errors import TaskfitError
from taskfit.runtimes import onnx_cache
from taskfit.runtimes.needs import Placement
from taskfit.runtimes.onnx_parts import Part
from taskfit.schema import Record
from taskfit.storage.cache import cache_folder

LOCK_FILE = "afterwards.lock"
"""In the cache. Of many commands in a loop, only one exports."""
_NICENESS = 10


class Wish(Record):
    """The parts that a command lacked."""

    backbone: BackboneId
    bundled: Path | None
    parts: list[Part]


_wishes: dict[Placement, set[Part]] = {}


def export_afterwards(placement: Placement, parts: Collection[Part]) -> None:
    """Have the parts made once this process ends, unless they are there by then."""
    if not _wishes:
        atexit.register(_start)
    _wishes.setdefault(placement, set()).update(parts)


def _start() -> None:
    wishes = [
        Wish(backbone=place.backbone, bundled=place.bundled, parts=list(parts)).model_dump_json()
        for place, parts in _wishes.items()
        if not onnx_cache.holds(place.backbone, parts)
    ]
    if wishes:
        # With none of our pipes, since a caller may be waiting for them to close.
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *wishes],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def main() -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS)
    with FileLock(cache_folder("onnx") / LOCK_FILE, blocking=False):
        for wish in map(Wish.model_validate_json, sys.argv[1:]):
            with suppress(TaskfitError):  # A refusal is kept in the cache.
                onnx_cache.prepare(Placement(wish.backbone, "cpu", wish.bundled), wish.parts)


if __name__ == "__main__":
    main()
