"""The generator from examples and label names."""

from typing import final

import torch
from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.gates import GateNetwork
from taskfit.generators.head import Head
from taskfit.generators.kernels import Kernels
from taskfit.generators.settings import GeneratorSettings
from taskfit.generators.task_classifier import TaskClassifier


@final
class ExampleGenerator(nn.Module):
    """Kernels U and V that all tasks share, a network that gates them, and the head's settings.

    Untrained and without `settings.inner`, it gives an adapter that changes nothing.
    """

    def __init__(self, settings: GeneratorSettings, encoder: Encoder, seed: int) -> None:
        super().__init__()
        self.settings = settings
        neutral = encoder.neutral_adapter(settings.adapter, seed)
        self.kernels = Kernels(neutral)
        features = encoder.wired.width if settings.reads == "cls" else encoder.features
        sizes = (features, settings.latent, settings.hidden, len(neutral.gates))
        # Built without values, because torch's own initialisation uses the global random state.
        with torch.device("meta"):
            gates = GateNetwork(*sizes, gaussian=settings.inner is not None)
        random = torch.Generator().manual_seed(seed + 1)
        self.gates = gates.to_empty(device="cpu")
        self.gates.initialise(random)
        if settings.inner is not None:
            self.kernels.orthogonalise(random)
            self.classifier = TaskClassifier(encoder.features, settings.inner, random)
        self.head = Head()
        self.to(encoder.device)

    def shared(self) -> Adapter:
        """The task-independent part: every gate at one."""
        return self.kernels.adapter()

    def read(self, cache: TrunkCache, evidence: Evidence) -> Tensor:
        """The frozen backbone's view of the evidence: [len(evidence.all_texts), features]."""
        return cache.embed(evidence.all_texts, summary=self.settings.reads == "cls")

    def forward(self, evidence: Evidence, vectors: Tensor) -> Adapter:
        """The task's adapter, from the `vectors` that `read` gave."""
        if not self.settings.gated:
            return self.shared()
        return self.shared().with_gates(self.gates(evidence.embedded(vectors)))
