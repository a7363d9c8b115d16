"""AMAL's path from examples to gates: encoder, relation network, latent z, decoder."""

from typing import final

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from taskfit.generators.evidence import Embedded

_MOST_PARTNERS = 256
_CHUNK = 128
_SCALE_SHIFT = -2.0
"""The noise starts well below the signal."""


@final
class GateNetwork(nn.Module):
    """A class's name, where it has one, is one more of its members, with an encoder of its own."""

    def __init__(
        self, features: int, latent: int, hidden: int, gates: int, gaussian: bool = False
    ) -> None:
        super().__init__()
        self._latent, self._gaussian = latent, gaussian
        self.example_encoder = nn.Linear(features, latent)
        self.name_encoder = nn.Linear(features, latent)
        # The relation network's first layer, split by halves so that no pair is concatenated.
        self.relation_member = nn.Linear(latent, 2 * latent)
        self.relation_partner = nn.Linear(latent, 2 * latent, bias=False)
        self.relation_output = nn.Linear(2 * latent, 2 * latent if gaussian else latent)
        self.decoder_hidden = nn.Linear(latent, hidden)
        self.decoder_output = nn.Linear(hidden, gates)

    def initialise(self, random: torch.Generator) -> None:
        """Gates start at one, unless z is Gaussian: steps on z need a decoder that heeds it."""
        for name, value in self.named_parameters():
            if name.endswith("bias") or (name.startswith("decoder_output") and not self._gaussian):
                nn.init.zeros_(value)
            else:
                nn.init.normal_(value, std=value.shape[1] ** -0.5, generator=random)

    def forward(self, task: Embedded) -> Tensor:
        """The gates e: [gates]."""
        return self.decode(self.encode(task))

    def encode(self, task: Embedded) -> Tensor:
        """z, or its mean: [classes with evidence, latent]."""
        return self._relate(task)[:, : self._latent]

    def latent(self, task: Embedded, sample: bool) -> tuple[Tensor, Tensor]:
        """A Gaussian z [classes, latent], and KL(q(z) || N(0, I)) as a mean over its components."""
        mean, raw = self._relate(task).chunk(2, dim=1)
        scale = softplus(raw + _SCALE_SHIFT) + 1e-6
        divergence = ((mean**2 + scale**2 - 1) / 2 - scale.log()).mean()
        return mean + scale * torch.randn_like(mean) if sample else mean, divergence

    def _relate(self, task: Embedded) -> Tensor:
        """AMAL, eq. 2: [classes with evidence, latent], or twice as wide with the scales.

            z_n = mean over members i of class n, and all partners j, of f_r(f_e(c_i), f_e(c_j))

        A large task uses evenly spaced partners, so that time and memory grow linearly.
        """
        spread = task.examples.shape[1] ** 0.5  # Unit vectors, to components of variance one.
        codes = torch.cat(
            [
                self.example_encoder(spread * task.examples),
                self.name_encoder(spread * task.names[task.named]),
            ]
        )
        owners = torch.cat([task.targets, task.named.nonzero().flatten()])
        chosen = torch.linspace(0, len(codes) - 1, min(len(codes), _MOST_PARTNERS)).round().long()
        partners = self.relation_partner(codes[chosen])
        related = [
            (members[:, None] + partners).relu().mean(1)
            for members in self.relation_member(codes).split(_CHUNK)
        ]
        relations = self.relation_output(torch.cat(related))
        sums = relations.new_zeros(task.classes, relations.shape[1]).index_add(0, owners, relations)
        members = task.counts + task.named
        z: Tensor = sums[members > 0] / members[members > 0, None]
        return z

    def decode(self, z: Tensor) -> Tensor:
        """e = 1 + mean over classes of f_d(z_n) (AMAL, eq. 3): [classes, latent] -> [gates]."""
        gates: Tensor = 1 + self.decoder_output(self.decoder_hidden(z).relu()).mean(0)
        return gates
