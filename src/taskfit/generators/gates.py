"""AMAL's path from examples to gates: encoder, relation network, latent z, decoder."""

from typing import final

import torch
from torch import Tensor, nn

from taskfit.generators.evidence import Embedded

_MOST_PARTNERS = 256
_CHUNK = 128


@final
class GateNetwork(nn.Module):
    """A class's name, where it has one, is one more of its members, with an encoder of its own."""

    def __init__(self, features: int, latent: int, hidden: int, gates: int) -> None:
        super().__init__()
        self.example_encoder = nn.Linear(features, latent)
        self.name_encoder = nn.Linear(features, latent)
        # The relation network's first layer, split by halves so that no pair is concatenated.
        self.relation_member = nn.Linear(latent, 2 * latent)
        self.relation_partner = nn.Linear(latent, 2 * latent, bias=False)
        self.relation_output = nn.Linear(2 * latent, latent)
        self.decoder_hidden = nn.Linear(latent, hidden)
        self.decoder_output = nn.Linear(hidden, gates)

    def initialise(self, random: torch.Generator) -> None:
        """Random weights, but for the last layer: every gate starts at one."""
        for name, value in self.named_parameters():
            if name.endswith("bias") or name.startswith("decoder_output"):
                nn.init.zeros_(value)
            else:
                nn.init.normal_(value, std=value.shape[1] ** -0.5, generator=random)

    def forward(self, task: Embedded) -> Tensor:
        """The gates e: [gates]."""
        return self.decode(self.encode(task))

    def encode(self, task: Embedded) -> Tensor:
        """z [classes with evidence, latent] (AMAL, eq. 2).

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
