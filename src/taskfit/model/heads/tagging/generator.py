"""The generator from fields' descriptions to their adapters and heads (HYPTER, section 3)."""

from collections.abc import Sequence
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, gelu, layer_norm, normalize

from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.encoder import Encoder
from taskfit.errors import TaskfitError
from taskfit.generators.base import Generator
from taskfit.generators.span_schema import SpanGeneratorRecord, SpanSettings, TaggerShape
from taskfit.model.heads.tagging.model import SpanModel
from taskfit.model.heads.tagging.shapes import OUTPUTS
from taskfit.model.heads.tagging.tagger import MASKED, FieldAdapters, Tagger

DESCRIPTION_TOKENS = 40
_HIDDEN = 256
_RESIDUAL_RANK = 48
_DROPOUT = 0.15
_FIRST_BIASES = (-4.0, 0.0, -3.0)
"""Most tokens are no value."""


@final
class SpanGenerator(Generator[SpanSettings]):
    """The encoder's adapter and the tagger, which all fields share, and the hypernetwork."""

    record_type = SpanGeneratorRecord
    shipped = "spans"

    @classmethod
    def untrained_settings(cls, encoder: Encoder) -> SpanSettings:
        layers = max(min(SpanSettings().adapter.layers, encoder.depth - 1), 1)
        return SpanSettings(adapter=AdapterSpec(layers=layers))

    def __init__(self, settings: SpanSettings, encoder: Encoder, seed: int) -> None:
        super().__init__(settings, encoder, seed)
        if settings.adapter.layers >= encoder.depth:
            raise TaskfitError(
                f"The adapter has {settings.adapter.layers} layers, and {encoder.identity.name} "
                f"has {encoder.depth}. Leave at least the lowest one frozen."
            )
        # torch's layers draw their first weights from the global random state.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self._build_layers(encoder.width, settings.tagger)
        self.to(encoder.device)

    def _build_layers(self, features: int, shape: TaggerShape) -> None:
        width = shape.width
        self.tagger = Tagger(features, shape)
        self.weigh = nn.Linear(2 * features, 1 + shape.probes)
        self.to_values = nn.Linear(features, width)
        self.to_keys = _residual(features, features)
        self.to_probes = _residual(features, shape.probes * features)
        self.summarise = nn.Linear(2 * features, _HIDDEN)
        self.many = nn.Embedding(2, _HIDDEN)
        self.decoder = nn.Linear(_HIDDEN, 2 * width + OUTPUTS * (width + 1))
        self.head = nn.Parameter(torch.randn(OUTPUTS, width + 1) / width**0.5)
        self.head.data[:, -1] = torch.tensor(_FIRST_BIASES)
        nn.init.normal_(self.many.weight, std=0.1)
        nn.init.zeros_(self.decoder.weight)
        nn.init.zeros_(self.decoder.bias)

    def forward(
        self, rows: Sequence[list[int]], many: Sequence[bool], adapted: Encoder | None = None
    ) -> FieldAdapters:
        """Return the adapters [fields] for the descriptions' rows of ids (HYPTER, eqs. 1 and 2).

            h_0 = Encoder(d), a vector for each token;  phi = W_2 GELU(W_1 h_0 + b_1) + b_2

        `adapted` is a copy of the encoder that has the shared adapter built in.
        """
        ids, _ = self.encoder.pad(rows)
        if not self.settings.adapts_descriptions:
            states, mask = self.encoder.states(rows, None)
        elif adapted is None:
            states, mask = self.encoder.states(rows, self.kernels.adapter())
        else:
            states, mask = adapted.states(rows, None)
        states = self._drop(layer_norm(states, states.shape[-1:]))
        spellings = normalize(self.encoder.model.get_input_embeddings()(ids), dim=-1)
        spread = states.shape[-1] ** 0.5  # From unit vectors to components of variance one.
        weights = self.weigh(torch.cat([states, spread * spellings], dim=-1))
        weights = weights.masked_fill(mask[..., None] == 0, MASKED)
        pooled = weights[..., 1:].softmax(1).mT @ states
        mean = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        is_many = torch.tensor(many, dtype=torch.long, device=ids.device)
        summary = self.summarise(torch.cat([mean, pooled[:, 0]], dim=-1)) + self.many(is_many)
        decoded = self.decoder(self._drop(gelu(summary)))
        width = self.settings.tagger.width
        gates, shift, head = decoded.split([width, width, self.head.numel()], dim=-1)
        probes = pooled + self.to_probes(pooled.mean(1)).view_as(pooled)
        keys = states + self.to_keys(states)
        return FieldAdapters(
            gates=1 + gates,
            shift=shift,
            head=self.head + head.unflatten(-1, self.head.shape) / width**0.5,
            probes=normalize(probes, dim=-1),
            keys=normalize(keys, dim=-1),
            spellings=spellings,
            values=self.to_values(states),
            weights=weights[..., 0],
        )

    def make_model(self, wordings: Sequence[str], many: Sequence[bool]) -> SpanModel:
        """Return the model that extracts the fields that are so described."""
        fields = self(self.encoder.token_ids(wordings, DESCRIPTION_TOKENS), many)
        return SpanModel(self.settings.adapter.layers, self.kernels.adapter(), self.tagger, fields)

    def _drop(self, values: Tensor) -> Tensor:
        return dropout(values, _DROPOUT, self.training)


def _residual(inputs: int, outputs: int) -> nn.Module:
    """Return a low-rank change that starts at zero, so that the encoder's own space is kept."""
    down = nn.Linear(inputs, _RESIDUAL_RANK)
    up = nn.Linear(_RESIDUAL_RANK, outputs, bias=False)
    nn.init.zeros_(up.weight)
    return nn.Sequential(down, nn.GELU(), up)
