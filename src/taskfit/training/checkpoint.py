"""The state of a run, from which it resumes to the same result."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from taskfit.errors import TaskfitError
from taskfit.schema import Record
from taskfit.storage.store import Store


class Fingerprints(Record):
    """Digests of everything that decides a run's result."""

    recipe: str
    data: str
    backbone: str


class CheckpointRecord(Record):
    run: Fingerprints
    step: int
    metrics: list[dict[str, Any]]


CHECKPOINTS = Store("checkpoint", 1, CheckpointRecord)


def fingerprints(recipe: object, data: object, backbone: str) -> Fingerprints:
    """`recipe` and `data` are anything that JSON can hold."""
    return Fingerprints(recipe=_digest(recipe), data=_digest(data), backbone=backbone)


@dataclass
class RunState:
    """Every draw is a function of the seed and the step, so no random state is kept."""

    run: Fingerprints
    model: nn.Module
    optimiser: torch.optim.Optimizer
    step: int = 0
    metrics: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        tensors = {f"model:{name}": value for name, value in self.model.state_dict().items()}
        tensors |= {f"best:{name}": value for name, value in self.best.items()}
        for number, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"{number}:{name}": value for name, value in moments.items()}
        record = CheckpointRecord(run=self.run, step=self.step, metrics=self.metrics)
        CHECKPOINTS.save(folder, record, tensors)

    def restore(self, folder: Path) -> None:
        record, tensors = CHECKPOINTS.load(folder)
        if changed := [part for part, digest in self.run if getattr(record.run, part) != digest]:
            raise TaskfitError(
                f"Cannot resume from {folder}: the {changed[0]} has changed since it was written. "
                "Undo the change, give -o another folder, or start again with --restart."
            )
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, name = key.split(":", 1)
            groups.setdefault(group, {})[name] = value.clone()
        self.model.load_state_dict(groups.pop("model"))
        self.step, self.metrics, self.best = record.step, record.metrics, groups.pop("best", {})
        moments = {int(number): values for number, values in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
