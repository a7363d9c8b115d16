"""The generator that reads examples and label names: AMAL's network.

encoder -> relation network -> a latent z for each class -> decoder -> the adapter's gates
"""

from collections.abc import Sequence
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, softplus

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.base import Generator
from taskfit.generators.evidence import Embedded, Evidence
from taskfit.generators.head import RidgeHead
from taskfit.generators.schema import GeneratorRecord
from taskfit.generators.settings import GeneratorSettings, InnerLoop

_MOST_PARTNERS = 256
_MEMBERS_AT_A_TIME = 128
_SCALE_SHIFT = -2.0
"""Starts the noise on z well below the signal."""


@final
class ExampleGenerator(Generator[GeneratorSettings]):
    """Kernels U and V that all tasks share, a network that gates them, and the head's settings.

    Untrained, it gives an adapter that changes nothing. With `settings.inner` it starts as in
    the paper, and has the paper's `classifier` too. Its head then stays untrained, and serves
    only when a `Classifier` is fitted with it.
    """

    record_type = GeneratorRecord
    shipped = "minilm"

    def __init__(self, settings: GeneratorSettings, encoder: Encoder, seed: int) -> None:
        super().__init__(settings, encoder, seed)
        # Built without values, because torch's own initialisation uses the global random state.
        with torch.device("meta"):
            gates = GateNetwork(
                features=encoder.width if settings.reads == "cls" else encoder.features,
                latent=settings.latent,
                hidden=settings.hidden,
                gates=len(self.shared().gates),
                gaussian=settings.inner is not None,
            )
        random = torch.Generator().manual_seed(seed + 1)
        self.gates = gates.to_empty(device="cpu")
        starts_as_published = settings.inner is not None and settings.inner.kernels == "orthogonal"
        self.gates.initialise(random, neutral=not starts_as_published)
        if starts_as_published:
            self.kernels.orthogonalise(random)
        if settings.inner is not None:
            self.classifier = TaskClassifier(encoder.features, settings.inner, random)
        self.head = RidgeHead(settings.scale_spread)
        self.to(encoder.device)

    def shared(self) -> Adapter:
        """Return the adapter's task-independent part, which has every gate at one."""
        return self.kernels.adapter()

    def read(self, cache: TrunkCache, evidence: Evidence) -> Tensor:
        """Return the frozen backbone's vectors of `evidence.all_texts`: [texts, features]."""
        return cache.embed(evidence.all_texts, summary=self.settings.reads == "cls")

    def forward(self, evidence: Evidence, vectors: Tensor) -> Adapter:
        """Return the task's adapter, given the `vectors` that `read` returned."""
        if not self.settings.gated:
            return self.shared()
        return self.shared().with_gates(self.gates(evidence.embedded(vectors)))


@final
class GateNetwork(nn.Module):
    """Maps a task's evidence to the gates e of its adapter (AMAL, eqs. 2 and 3).

    A class's name, where it has one, is one more of its members, with an encoder of its own.
    """

    def __init__(
        self, features: int, latent: int, hidden: int, gates: int, gaussian: bool = False
    ) -> None:
        super().__init__()
        self._latent_width = latent
        self.example_encoder = nn.Linear(features, latent)
        self.name_encoder = nn.Linear(features, latent)
        # The relation network's first layer, split by halves so that no pair is concatenated.
        self.relation_member = nn.Linear(latent, 2 * latent)
        self.relation_partner = nn.Linear(latent, 2 * latent, bias=False)
        self.relation_output = nn.Linear(2 * latent, 2 * latent if gaussian else latent)
        self.decoder_hidden = nn.Linear(latent, hidden)
        self.decoder_output = nn.Linear(hidden, gates)

    def initialise(self, random: torch.Generator, *, neutral: bool = True) -> None:
        """Draw the weights. If `neutral`, the last layer is zero, and so every gate is one."""
        for name, value in self.named_parameters():
            if name.endswith("bias") or (name.startswith("decoder_output") and neutral):
                nn.init.zeros_(value)
            else:
                nn.init.normal_(value, std=value.shape[1] ** -0.5, generator=random)

    def forward(self, task: Embedded) -> Tensor:
        """Return the gates e: [gates]."""
        return self.decode(self.encode(task))

    def encode(self, task: Embedded) -> Tensor:
        """Return z, or its mean if it is Gaussian: [classes with evidence, latent]."""
        return self._relate(task)[:, : self._latent_width]

    def encode_gaussian(self, task: Embedded, *, sample: bool) -> tuple[Tensor, Tensor]:
        """Return z [classes, latent], and KL(q(z) || N(0, I)) as a mean over its components."""
        mean, raw_scale = self._relate(task).chunk(2, dim=1)
        scale = softplus(raw_scale + _SCALE_SHIFT) + 1e-6
        divergence = ((mean**2 + scale**2 - 1) / 2 - scale.log()).mean()
        z = mean + scale * torch.randn_like(mean) if sample else mean
        return z, divergence

    def decode(self, z: Tensor) -> Tensor:
        """Return e = 1 + the mean of f_d(z_n) (eq. 3): [classes, latent] -> [gates]."""
        gates: Tensor = 1 + self.decoder_output(self.decoder_hidden(z).relu()).mean(0)
        return gates

    def _relate(self, task: Embedded) -> Tensor:
        """Return eq. 2: [classes with evidence, latent], or twice as wide with the scales.

            z_n = mean over members i of class n, and all partners j, of f_r(f_e(c_i), f_e(c_j))

        A large task uses evenly spaced partners, so that time and memory grow linearly.
        """
        to_unit_variance = task.examples.shape[1] ** 0.5
        example_codes = self.example_encoder(to_unit_variance * task.examples)
        name_codes = self.name_encoder(to_unit_variance * task.names[task.named])
        codes = torch.cat([example_codes, name_codes])
        code_classes = torch.cat([task.targets, task.named.nonzero().flatten()])

        spaced = torch.linspace(0, len(codes) - 1, min(len(codes), _MOST_PARTNERS))
        partners = self.relation_partner(codes[spaced.round().long()])
        hidden = []
        for members in self.relation_member(codes).split(_MEMBERS_AT_A_TIME):
            hidden.append((members[:, None] + partners).relu().mean(1))
        relations: Tensor = self.relation_output(torch.cat(hidden))

        sums = relations.new_zeros(task.classes, relations.shape[1])
        sums = sums.index_add(0, code_classes, relations)
        sizes = task.counts + task.named
        return sums[sizes > 0] / sizes[sizes > 0, None]


@final
class TaskClassifier(nn.Module):
    """The starting weights theta of AMAL's two-layer classifier. Each task adapts a copy."""

    def __init__(self, features: int, settings: InnerLoop, random: torch.Generator) -> None:
        super().__init__()
        self.values = nn.ParameterList()
        for inputs, outputs in ((features, settings.hidden), (settings.hidden, settings.ways)):
            weight = torch.randn(outputs, inputs, generator=random) / inputs**0.5
            self.values.extend([weight, torch.zeros(outputs)])

    @staticmethod
    def logits(vectors: Tensor, values: Sequence[Tensor]) -> Tensor:
        """Return the logits under a task's own `values`: [texts, features] -> [texts, ways]."""
        hidden_weight, hidden_bias, output_weight, output_bias = values
        hidden = linear(vectors, hidden_weight, hidden_bias).relu()
        return linear(hidden, output_weight, output_bias)
