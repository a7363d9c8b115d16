"""The generator that reads a description: HYPTER's hypernetwork (section 3)."""

from copy import deepcopy
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from taskfit.adapters.adapter import Adapter, layer_of
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.seq2seq import TextToText
from taskfit.generators.kernels import Kernels
from taskfit.generators.settings import HypernetworkSettings

_ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU}
_OUTPUT_GAIN = 1e-7
"""So small that an untrained decoder writes an adapter that changes nothing."""


@final
class Hypernetwork(nn.Module):
    """A description encoder, and one two-layer decoder for each adapted layer of the backbone.

    Of a dense adapter the decoders write every weight, as in the paper. Of a low-rank one they
    write the gates, and all tasks share the kernels.

    Args:
        reader: The frozen description encoder. With `settings.train_encoder`, a copy is trained.
    """

    def __init__(
        self, settings: HypernetworkSettings, backbone: TextToText, reader: Encoder, seed: int
    ) -> None:
        super().__init__()
        self.settings = settings
        self.reader = reader
        self.encoder = deepcopy(reader.model) if settings.train_encoder else None
        self._frozen_vectors: dict[str, Tensor] = {}
        random = torch.Generator().manual_seed(seed)
        neutral = backbone.neutral_adapter(settings.adapter(backbone.depth), random)
        self.kernels = Kernels(neutral)
        self._shapes_by_layer = _list_generated_shapes(neutral)
        hidden = settings.hidden or backbone.width // 4
        self.decoders = nn.ModuleList()
        for shapes in self._shapes_by_layer:
            outputs = sum(shape.numel() for shape in shapes.values())
            self.decoders.append(self._build_decoder(hidden, outputs, random))
        self.to(backbone.device).requires_grad_()

    def forward(self, description: str) -> Adapter:
        """Return the adapter of the task that `description` states."""
        return self._decode(self.read(description if self.settings.described else ""))

    def shared(self) -> Adapter:
        """Return the task-independent part: every gate at one, or a dense adapter for h_0 = 0."""
        if self.settings.kind == "low_rank":
            return self.kernels.adapter()
        return self._decode(torch.zeros(self.reader.width, device=self.reader.device))

    def read(self, description: str) -> Tensor:
        """Return h_0 = Encoder(d) (eq. 1): [width]."""
        if self.encoder is not None:
            return self._encode(self.encoder, description)
        if description not in self._frozen_vectors:
            self._frozen_vectors[description] = self._encode(self.reader.model, description)
        return self._frozen_vectors[description]

    def _encode(self, model: nn.Module, description: str) -> Tensor:
        ids = self.reader.tokenize([description], self.reader.longest)[0].to(self.reader.device)
        states: Tensor = model(input_ids=ids[None]).last_hidden_state[0]
        if self.settings.reads == "cls":
            return states[0]
        return layer_norm(states.mean(0), states.shape[1:])

    def _decode(self, vector: Tensor) -> Adapter:
        """Return phi_i = W_i2 ReLU(W_i1 h_0 + b_i1) + b_i2 (eq. 2), cut into the tensors."""
        neutral_value = 1.0 if self.settings.kind == "low_rank" else 0.0
        tensors: dict[str, Tensor] = {}
        for decoder, shapes in zip(self.decoders, self._shapes_by_layer, strict=True):
            sizes = [shape.numel() for shape in shapes.values()]
            pieces = (neutral_value + decoder(vector)).split(sizes)
            for (name, shape), piece in zip(shapes.items(), pieces, strict=True):
                tensors[name] = piece.view(shape)
        return self.kernels.adapter().replace(tensors)

    def _build_decoder(self, hidden: int, outputs: int, random: torch.Generator) -> nn.Module:
        # Built without values, because torch's own initialisation uses the global random state.
        first = nn.utils.skip_init(nn.Linear, self.reader.width, hidden)
        second = nn.utils.skip_init(nn.Linear, hidden, outputs)
        for layer, gain in ((first, self.settings.gain), (second, _OUTPUT_GAIN)):
            nn.init.xavier_uniform_(layer.weight, gain, generator=random)
            nn.init.zeros_(layer.bias)
        return nn.Sequential(first, _ACTIVATIONS[self.settings.activation](), second)


def _list_generated_shapes(adapter: Adapter) -> list[dict[str, torch.Size]]:
    """Return, for each layer in order, the shapes of its tensors that are not kernels."""
    by_layer: dict[int, dict[str, torch.Size]] = {}
    for name in sorted(adapter.tensors.keys() - adapter.kernels.keys()):
        by_layer.setdefault(layer_of(name), {})[name] = adapter.tensors[name].shape
    return [by_layer[layer] for layer in sorted(by_layer)]
