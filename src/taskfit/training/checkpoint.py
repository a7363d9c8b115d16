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
    """What `checkpoint.json` holds."""

    run: Fingerprints
    step: int
    metrics: list[dict[str, Any]]


CHECKPOINTS = Store("checkpoint", 1, CheckpointRecord)


def fingerprints(recipe: object, data: object, backbone: str) -> Fingerprints:
    """Return a run's digests. `recipe` and `data` are anything that JSON can hold."""
    return Fingerprints(recipe=_digest(recipe), data=_digest(data), backbone=backbone)


@dataclass
class RunState:
    """All that a checkpoint holds. It needs no random state: draws follow from seed and step.

    Attributes:
        metrics: The entries of the metrics log so far.
        best: The weights at the best validation so far.
    """

    run: Fingerprints
    model: nn.Module
    optimiser: torch.optim.Optimizer
    step: int = 0
    metrics: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        """Write the tensors as `GROUP:NAME`. A parameter's number is the group of its moments."""
        groups = {"model": self.model.state_dict(), "best": self.best}
        groups.update(self.optimiser.state_dict()["state"])
        tensors = {}
        for group, members in groups.items():
            for name, value in members.items():
                tensors[f"{group}:{name}"] = value
        record = CheckpointRecord(run=self.run, step=self.step, metrics=self.metrics)
        CHECKPOINTS.save(folder, record, tensors)

    def restore(self, folder: Path) -> None:
        """Take the state from a checkpoint. Refuse one of another recipe, data or backbone."""
        record, tensors = CHECKPOINTS.load(folder)
        for part, digest in self.run:
            if getattr(record.run, part) != digest:
                raise TaskfitError(
                    f"Cannot resume from {folder}: the {part} has changed since it was written. "
                    "Undo the change, give -o another folder, or start again with --restart."
                )
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            group, name = key.split(":", 1)
            groups.setdefault(group, {})[name] = value.clone()
        self.step = record.step
        self.metrics = record.metrics
        self.best = groups.pop("best", {})
        self.model.load_state_dict(groups.pop("model"))
        moments = {int(number): values for number, values in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
