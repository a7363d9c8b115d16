"""Tasks beside one copy of each backbone that they need."""

import shutil
from pathlib import Path
from typing import Any

from taskfit.backbones.families import FAMILIES, TEXT_TO_TEXT, Families
from taskfit.backbones.locate import files_of, locate_same
from taskfit.extract.generative.task import GenerativeTask
from taskfit.tasks.base import Task
from taskfit.tasks.locate import bundled_backbone


def add_to_bundle(task: Task[Any], name: str, bundle: Path) -> None:
    task.save(bundle / name)
    backbone = task.spec.backbone
    copy = bundled_backbone(bundle, backbone)
    if copy.exists():
        return
    families: Families = TEXT_TO_TEXT if isinstance(task, GenerativeTask) else FAMILIES
    _, folder = locate_same(backbone, families, task.bundled_backbone)
    for path in files_of(folder):
        target = copy / path.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)  # The contents: the Hub's cache holds links.
    locate_same(backbone, families, copy)
