"""A generator whose backbone reads the question, and answers through its masked-word head.

This is HYPTER's set-up with the description in the input. The adapter is shared by all questions;
a task's examples make its head.
"""

from typing import final

import torch
from safetensors import safe_open
from torch import Tensor

from taskfit.backbones.encoder import Encoder
from taskfit.backbones.trees import TreeRows
from taskfit.errors import TaskfitError
from taskfit.generators.base import Generator
from taskfit.generators.cloze_schema import ClozeGeneratorRecord, ClozeSettings


@final
class ClozeGenerator(Generator[ClozeSettings]):
    """The shared adapter, and the masked-word head cut down to the logit of yes against no.

    Attributes:
        dense: [width, width], the head's frozen first map.
        direction: [width], from its normalised output to the logit.
        bias: A scalar.
    """

    record_type = ClozeGeneratorRecord
    shipped = "accurate"
    dense: Tensor
    direction: Tensor
    bias: Tensor

    def __init__(self, settings: ClozeSettings, encoder: Encoder, seed: int) -> None:
        super().__init__(settings, encoder, seed)
        # Frozen: one step of Adam on the direction would move every logit by about a half.
        for name, value in zip(("dense", "direction", "bias"), _read_head(encoder), strict=True):
            self.register_buffer(name, value, persistent=False)

    def forward(self, rows: TreeRows) -> Tensor:
        """Return the logit of yes at each blank, [blanks]."""
        hidden = self.encoder.read_blanks(rows, self.dense, self.kernels.adapter())
        return hidden @ self.direction + self.bias


def _read_head(encoder: Encoder) -> tuple[Tensor, Tensor, Tensor]:
    """Return `dense`, `direction` and `bias` as pretraining left them."""
    file = encoder.folder / "model.safetensors"
    if encoder.model.config.architectures != ["ModernBertForMaskedLM"] or not file.is_file():
        raise TaskfitError(
            f"The backbone {encoder.identity.name} has no masked-word head that a cloze generator "
            "can use. Give a ModernBERT, such as answerdotai/ModernBERT-base."
        )
    no, yes = (text.ids[0] for text in encoder.tokenize_with_offsets([" No", " Yes"]))
    with safe_open(file, "pt") as weights:
        dense, scale, biases = (
            weights.get_tensor(name).to(encoder.device, torch.float32)
            for name in ("head.dense.weight", "head.norm.weight", "decoder.bias")
        )
    words = encoder.model.get_input_embeddings().weight
    return dense, scale * (words[yes] - words[no]), biases[yes] - biases[no]
