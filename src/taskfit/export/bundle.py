"""A bundle: tasks beside one copy of each backbone that they need."""

import shutil
from pathlib import Path
from typing import Any

from taskfit.backbones.families import FAMILIES, TEXT_TO_TEXT, Family, TextToTextFamily
from taskfit.backbones.locate import files_of, locate_same
from taskfit.tasks.base import Task
from taskfit.tasks.locate import bundled_backbone

_EVERY_FAMILY: dict[str, Family | TextToTextFamily] = {**FAMILIES, **TEXT_TO_TEXT}


def add_to_bundle(task: Task[Any], folder: Path) -> None:
    """Save a task to `folder`, and copy its backbone into the bundle that holds that folder."""
    task.save(folder)
    backbone = task.spec.backbone
    copy = bundled_backbone(folder.parent, backbone)
    if copy.exists():
        return
    _, original = locate_same(backbone, _EVERY_FAMILY, task.bundled_backbone)
    for path in files_of(original):
        target = copy / path.relative_to(original)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)  # The contents: the Hub's cache holds links.
    locate_same(backbone, _EVERY_FAMILY, copy)  # It raises unless the copy is the same.
