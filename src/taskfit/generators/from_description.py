"""The generator from a description: HYPTER's hypernetwork (section 3)."""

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


@final
class Hypernetwork(nn.Module):
    """A description encoder, and one two-layer decoder for each adapted layer of the backbone.

    Of a dense adapter the decoders write every weight, as in the paper. Of a low-rank one they
    write the gates, and all tasks share the kernels. Untrained, it changes nothing.
    """

    def __init__(
        self, settings: HypernetworkSettings, backbone: TextToText, reader: Encoder, seed: int
    ) -> None:
        super().__init__()
        self.settings, self.reader = settings, reader
        self.encoder = deepcopy(reader.wired.model) if settings.train_encoder else None
        self._read: dict[str, Tensor] = {}
        random = torch.Generator().manual_seed(seed)
        neutral = backbone.neutral_adapter(settings.adapter(backbone.depth), random)
        self.kernels = Kernels(neutral)
        by_layer: dict[int, dict[str, torch.Size]] = {}
        for name in sorted(neutral.tensors.keys() - neutral.kernels.keys()):
            by_layer.setdefault(layer_of(name), {})[name] = neutral.tensors[name].shape
        self._shapes = [by_layer[layer] for layer in sorted(by_layer)]
        hidden = settings.hidden or backbone.width // 4
        self.decoders = nn.ModuleList(
            self._decoder(hidden, sum(shape.numel() for shape in shapes.values()), random)
            for shapes in self._shapes
        )
        self.to(backbone.device).requires_grad_()

    def read(self, description: str) -> Tensor:
        """h_0 = Encoder(d) (eq. 1): [width]."""
        if description in self._read:
            return self._read[description]
        ids = self.reader.tokenize([description], self.reader.longest)[0].to(self.reader.device)
        model = self.reader.wired.model if self.encoder is None else self.encoder
        states: Tensor = model(input_ids=ids[None]).last_hidden_state[0]
        first = self.settings.reads == "cls"
        vector = states[0] if first else layer_norm(states.mean(0), states.shape[1:])
        if self.encoder is None:
            self._read[description] = vector
        return vector

    def forward(self, description: str) -> Adapter:
        """The adapter of the task that `description` states."""
        return self._decode(self.read(description if self.settings.described else ""))

    def shared(self) -> Adapter:
        """The task-independent part: every gate at one; of a dense adapter, that for h_0 = 0."""
        if self.settings.kind == "low_rank":
            return self.kernels.adapter()
        return self._decode(torch.zeros(self.reader.wired.width, device=self.reader.device))

    def _decode(self, vector: Tensor) -> Adapter:
        """phi_i = W_i2 ReLU(W_i1 h_0 + b_i1) + b_i2 (eq. 2), sliced and reshaped."""
        offset = float(self.settings.kind == "low_rank")
        tensors: dict[str, Tensor] = {}
        for decoder, shapes in zip(self.decoders, self._shapes, strict=True):
            slices = (offset + decoder(vector)).split([shape.numel() for shape in shapes.values()])
            tensors |= {n: s.view(shapes[n]) for n, s in zip(shapes, slices, strict=True)}
        return self.kernels.adapter().replace(tensors)

    def _decoder(self, hidden: int, outputs: int, random: torch.Generator) -> nn.Module:
        # Built without values, because torch's own initialisation uses the global random state.
        first = nn.utils.skip_init(nn.Linear, self.reader.wired.width, hidden)
        second = nn.utils.skip_init(nn.Linear, hidden, outputs)
        for layer, gain in ((first, self.settings.gain), (second, 1e-7)):
            nn.init.xavier_uniform_(layer.weight, gain, generator=random)
            nn.init.zeros_(layer.bias)
        return nn.Sequential(first, _ACTIVATIONS[self.settings.activation](), second)
