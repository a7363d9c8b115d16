"""Finding a saved task: in a folder, a zip or a bundle, or on the Hub. It needs no torch."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from taskfit.backbones.identity import BackboneId
from taskfit.errors import TaskfitError, listing
from taskfit.model.archive import is_archive, unpack_tasks
from taskfit.model.spec import TASKS, TaskSpec

if TYPE_CHECKING:
    from taskfit.arrays import Array, Shape

BACKBONES = "_backbones"
"""In a bundle, the folder beside its tasks."""


@dataclass(frozen=True)
class TaskLocation:
    """A task's folder, and the name by which results and routes refer to the task."""

    name: str
    folder: Path


@dataclass(frozen=True)
class SavedTask:
    """The contents of a task's folder.

    Its paths are strings, because it travels to workers that may run another operating system.

    Attributes:
        folder: Where it was read from, for messages.
        bundle: The folder of the bundle that holds it, if there is one.
    """

    folder: str
    spec: TaskSpec
    tensors: Mapping[str, "Array"]
    bundle: str | None = None

    def find_backbone(self, backbone: BackboneId) -> Path | None:
        """Return the folder of a backbone that came with the task, if this machine has it."""
        folder = None if self.bundle is None else bundled_backbone(Path(self.bundle), backbone)
        return folder if folder is not None and folder.is_dir() else None

    def check_tensors(self, tensors: Mapping[str, "Array"], shapes: Mapping[str, "Shape"]) -> None:
        """Refuse a head's tensors unless they have these names and shapes, and finite values."""
        import numpy as np

        wrong = tensors.keys() ^ shapes.keys()
        for name in tensors.keys() & shapes.keys():
            array = tensors[name]
            if array.shape != shapes[name] or array.dtype != "f4" or not np.isfinite(array).all():
                wrong.add(name)
        if wrong:
            raise TASKS.wrong_tensors(Path(self.folder), sorted(wrong))


def read_spec(folder: Path) -> TaskSpec:
    """Return the checked description of a saved task."""
    return TASKS.describe(folder)


def read_task(folder: Path) -> SavedTask:
    """Return the contents of a task's folder."""
    return SavedTask(str(folder), *TASKS.load_arrays(folder), bundle=str(folder.resolve().parent))


def find_tasks(paths: Iterable[str | os.PathLike[str]]) -> list[TaskLocation]:
    """Return the tasks that the paths or Hub ids name. A bundle stands for all of its tasks."""
    locations = []
    for path in paths:
        locations.extend(_find_tasks_at(Path(path)))
    return locations


def find_task(path: str | os.PathLike[str]) -> TaskLocation:
    """Return the one task that a path or a Hub id names."""
    locations = _find_tasks_at(Path(path))
    if len(locations) > 1:
        names = listing(location.name for location in locations)
        if is_archive(Path(path)):
            raise TaskfitError(f"{path} holds the tasks {names}. Unzip it, and give one of them.")
        raise TaskfitError(
            f"{path} is a bundle of {names}. Give one of its tasks, such as {locations[0].folder}."
        )
    return locations[0]


def bundled_backbone(bundle: Path, backbone: BackboneId) -> Path:
    """Return the folder in which a bundle keeps a backbone."""
    return bundle / BACKBONES / backbone.fingerprint[:16]


def _find_tasks_at(path: Path) -> list[TaskLocation]:
    if is_archive(path):
        return [TaskLocation(folder.name, folder) for folder in unpack_tasks(path)]
    is_bundle = (path / BACKBONES).is_dir() and not TASKS.holds(path)
    if is_bundle:
        folders = sorted(file.parent for file in path.glob(f"*/{TASKS.file}"))
        return [TaskLocation(folder.name, folder) for folder in folders or [path]]
    # A slip in the name of a local task should not start a download.
    if len(path.parts) == 2 and not path.parent.exists():
        from taskfit.storage import hub  # Its client takes a fifth of a second to import.

        if hub.is_hub_id(path.as_posix()):
            return [TaskLocation(path.name, hub.stored_folder(path.as_posix(), TASKS.kind))]
    return [TaskLocation(path.resolve().name, path)]
