"""Tasks beside one copy of each backbone that they need."""

import shutil
from pathlib import Path

from taskfit.backbones.families import FAMILIES, TEXT_TO_TEXT, Families
from taskfit.backbones.locate import files_of, locate_same
from taskfit.classify.task import ClassifierTask
from taskfit.extract.generative.task import ExtractorTask
from taskfit.tasks.locate import bundled_backbone


def add_to_bundle(task: ClassifierTask | ExtractorTask, name: str, bundle: Path) -> None:
    task.save(bundle / name)
    backbone = task.record.backbone
    copy = bundled_backbone(bundle, backbone)
    if copy.exists():
        return
    families: Families = FAMILIES if isinstance(task, ClassifierTask) else TEXT_TO_TEXT
    _, folder = locate_same(backbone, families, task.copy)
    for path in files_of(folder):
        target = copy / path.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)  # The contents: the Hub's cache holds links.
    locate_same(backbone, families, copy)
