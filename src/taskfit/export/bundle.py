"""A bundle: tasks beside one copy of each backbone that they need."""

import shutil
from pathlib import Path

from taskfit.backbones.families import FAMILIES, TEXT_TO_TEXT, Family, TextToTextFamily
from taskfit.backbones.locate import files_of, locate_same
from taskfit.model.locate import bundled_backbone
from taskfit.model.task import Task

_EVERY_FAMILY: dict[str, Family | TextToTextFamily] = {**FAMILIES, **TEXT_TO_TEXT}


def add_to_bundle(task: Task, folder: Path) -> None:
    """Save a task to `folder`, and copy its backbones into the bundle that holds that folder."""
    task.save(folder)
    for head in task.heads:
        backbone = head.spec.backbone
        copy = bundled_backbone(folder.parent, backbone)
        if copy.exists():
            continue
        _, original = locate_same(backbone, _EVERY_FAMILY, head.bundled_backbone)
        for path in files_of(original):
            target = copy / path.relative_to(original)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)  # The contents: the Hub's cache holds links.
        locate_same(backbone, _EVERY_FAMILY, copy)  # It raises unless the copy is the same.
