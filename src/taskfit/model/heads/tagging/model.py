"""The encoder's adapter, the tagger and the fields, in torch: what is trained and refined."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.arrays import Array, to_array
from taskfit.backbones.encoder import Encoder
from taskfit.model.heads.tagging.head import TaggingHead
from taskfit.model.heads.tagging.reading import tag_texts
from taskfit.model.heads.tagging.tagger import FieldAdapters, Tagger, WindowBatch, take_part
from taskfit.model.heads.tagging.tokens import Tokens
from taskfit.runtimes.torch import TorchRuntime


@dataclass(frozen=True, eq=False)
class SpanModel:
    """All the weights that extract some fields, but the backbone's.

    Attributes:
        layers: The number of the encoder's top layers, below which the layout is added.
        adapter: What changes those layers, for every field alike.
        fields: Each field's own adapter and head, [fields].
    """

    layers: int
    adapter: Adapter | None
    tagger: Tagger
    fields: FieldAdapters

    @classmethod
    def from_head(cls, head: TaggingHead) -> Self:
        """Return the model of a head, in torch, to be refined further."""
        device = head.encoder.device
        weights = {name: torch.tensor(array, device=device) for name, array in head.weights.items()}
        with torch.device("meta"):
            tagger = Tagger(head.encoder.width, head.spec.tagger)
        tagger.load_state_dict(take_part(weights, "tagger"), assign=True)
        return cls(
            layers=head.spec.layers,
            adapter=None if head.adapter is None else Adapter.from_arrays(head.adapter, device),
            tagger=tagger.requires_grad_(False),
            fields=FieldAdapters(**take_part(weights, "fields")),
        )

    def weight_arrays(self) -> dict[str, Array]:
        """Return the tagger's and the fields' weights, as a task holds them."""
        weights = {}
        for name, tensor in self.tensors().items():
            if not name.startswith("adapter."):
                weights[name] = to_array(tensor)
        return weights

    def tensors(self) -> dict[str, Tensor]:
        """Return every weight, by the name that it is saved under."""
        parts = {
            "adapter": {} if self.adapter is None else self.adapter.tensors,
            "tagger": self.tagger.state_dict(),
            "fields": self.fields.tensors,
        }
        tensors = {}
        for part, named in parts.items():
            for name, value in named.items():
                # A copy, because safetensors refuses views, as of an LSTM's weights on a GPU.
                tensors[f"{part}.{name}"] = value.clone()
        return tensors

    def with_tensors(self, tensors: Mapping[str, Tensor], device: torch.device) -> Self:
        """Return a model of this shape with the weights that `tensors` gave."""
        tensors = {name: value.to(device) for name, value in tensors.items()}
        tagger = deepcopy(self.tagger)
        tagger.load_state_dict(take_part(tensors, "tagger"), assign=True)
        return type(self)(
            layers=self.layers,
            adapter=None
            if self.adapter is None
            else self.adapter.replace(take_part(tensors, "adapter")),
            tagger=tagger.requires_grad_(False),
            fields=FieldAdapters(**take_part(tensors, "fields")),
        )

    def tag_batch(self, encoder: Encoder, batch: WindowBatch, asked: Tensor) -> Tensor:
        """Return the logits [windows, fields, tokens, OUTPUTS], with their gradients.

        asked: [windows or 1, fields], the numbers of the fields to look for in each window.
        """
        trunk = encoder.run_trunk(batch.ids, batch.mask, self.layers)
        trunk = trunk + self.tagger.embed_layout(batch)[:, :, None]
        states = encoder.run_top(
            batch.ids, batch.mask, trunk, top=self.layers, adapter=self.adapter
        )
        spellings = encoder.model.get_input_embeddings()(batch.ids)
        logits: Tensor = self.tagger(states, spellings, batch, self.fields.select(asked))
        return logits

    def tag_texts(self, encoder: Encoder, texts: Sequence[Tokens], window: int) -> list[Array]:
        """Return each text's logits [fields, tokens, OUTPUTS], as a task of this model would."""
        return tag_texts(
            TorchRuntime(encoder, self.layers),
            texts,
            adapter=None if self.adapter is None else self.adapter.to_arrays(),
            weights=self.weight_arrays(),
            shape=self.tagger.shape,
            window=window,
        )
