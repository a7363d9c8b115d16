"""Finding a saved task: in a folder, in a bundle or on the Hub. It needs no torch."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from taskfit.backbones.identity import BackboneId
from taskfit.errors import TaskfitError, listing
from taskfit.storage import hub
from taskfit.tasks.schema import TASKS

BACKBONES = "_backbones"
"""In a bundle, the folder beside its tasks."""


@dataclass(frozen=True)
class TaskLocation:
    name: str
    folder: Path


def find_tasks(given: Iterable[str | os.PathLike[str]]) -> list[TaskLocation]:
    """A bundle stands for all of its tasks."""
    return [place for path in given for place in _places(Path(path))]


def find_task(given: str | os.PathLike[str]) -> TaskLocation:
    first, *others = places = _places(Path(given))
    if others:
        raise TaskfitError(
            f"{given} is a bundle of {listing(place.name for place in places)}. Give one of its "
            f"tasks, such as {first.folder}."
        )
    return first


def bundled_backbone(bundle: Path, backbone: BackboneId) -> Path:
    return bundle / BACKBONES / backbone.fingerprint[:16]


def backbone_beside(task: Path, backbone: BackboneId) -> Path | None:
    """The copy that came with the task, if it is in a bundle."""
    folder = bundled_backbone(task.resolve().parent, backbone)
    return folder if folder.is_dir() else None


def _places(path: Path) -> list[TaskLocation]:
    if (path / BACKBONES).is_dir() and not TASKS.holds(path):
        folders = sorted(file.parent for file in path.glob(f"*/{TASKS.file}"))
        return [TaskLocation(folder.name, folder) for folder in folders or [path]]
    # A slip in the name of a local task should not start a download.
    if len(path.parts) == 2 and not path.parent.exists() and hub.is_hub_id(path.as_posix()):
        return [TaskLocation(path.name, hub.stored_folder(path.as_posix(), TASKS.kind))]
    return [TaskLocation(path.resolve().name, path)]
