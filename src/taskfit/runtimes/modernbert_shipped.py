"""The parts of the shipped generators' ModernBERT, which the tests compare with torch.

Importing torch would take longer than all the rest of a small first job.
"""

import shutil

import numpy as np
from safetensors import safe_open

from taskfit.adapters.arrays import AdapterArrays
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.outline import EncoderFacts
from taskfit.runtimes.onnx_modernbert import ModernBert, write_graph
from taskfit.runtimes.onnx_parts import FACTS_FILE, OUTLINE, TOKENIZER_FILE, BuildRequest

_FINGERPRINT = "786ee5268150e95e0b8134bd1e9cfce160d70f5fe212543a61173505fca029c6"
_LAYER = {
    "query_key_value": (768, 2304),
    "attention_out": (768, 768),
    "ffn_in": (768, 2304),
    "ffn_out": (1152, 768),
}
_FACTS = EncoderFacts(
    width=768,
    features=768,
    longest=8192,
    linear_maps=[_LAYER] * 22,
    prompt="",
    lower_case=False,
    vocabulary=50280,
    pad_id=50283,
    unknown_id=50280,
    cut_side="right",
    splits_special_tokens=False,
)
_SHARES = np.arange(32, dtype=np.float32) / 32
_RATES = {"full_attention": 1 / 160_000**_SHARES, "sliding_attention": 1 / 10_000**_SHARES}


def is_shipped(backbone: BackboneId) -> bool:
    """Return whether it is ModernBERT-base from the Hub. A folder's tokenizer may differ."""
    return backbone.fingerprint == _FINGERPRINT and backbone.revision is not None


def write_shipped(request: BuildRequest, adapter: AdapterArrays | None) -> None:
    """Write the outline, or the graph, straight from the backbone's files."""
    with safe_open(request.folder / "model.safetensors", framework="numpy") as file:
        model = ModernBert(
            weight=lambda name: file.get_tensor(f"model.{name}"),
            width=_FACTS.width,
            heads=12,
            epsilon=1e-5,
            kinds=["sliding_attention" if layer % 3 else "full_attention" for layer in range(22)],
            rates=_RATES,
            reach=64,
        )
        for part, folder in request.parts:
            folder.mkdir()
            if part == OUTLINE:
                (folder / FACTS_FILE).write_bytes(_FACTS.model_dump_json().encode())
                shutil.copyfile(request.folder / TOKENIZER_FILE, folder / TOKENIZER_FILE)
            else:
                write_graph(model, adapter, part, folder)
