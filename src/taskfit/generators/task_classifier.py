"""AMAL's inner update (algorithm 1, lines 7 to 16): gradient steps on z and on a classifier."""

from collections.abc import Sequence
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from taskfit.generators.settings import InnerLoop


@final
class TaskClassifier(nn.Module):
    """Where the classifier of table 2 starts: theta_tau. Each task adapts a copy of it."""

    def __init__(self, features: int, settings: InnerLoop, random: torch.Generator) -> None:
        super().__init__()
        self.values = nn.ParameterList()
        for inputs, outputs in ((features, settings.hidden), (settings.hidden, settings.ways)):
            weight = torch.randn(outputs, inputs, generator=random) / inputs**0.5
            self.values.extend([weight, torch.zeros(outputs)])

    @staticmethod
    def logits(vectors: Tensor, values: Sequence[Tensor]) -> Tensor:
        """[texts, features] -> [texts, ways], under the task's own `values`."""
        return linear(linear(vectors, *values[:2]).relu(), *values[2:])
