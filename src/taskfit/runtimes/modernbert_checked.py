"""The parts of any ModernBERT. Its graph is checked against torch before it is used."""

from dataclasses import replace

import numpy as np
import torch

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.arrays import AdapterArrays
from taskfit.adapters.spec import AdapterSpec
from taskfit.arrays import to_array
from taskfit.backbones.branches import Branch
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.trees import Tree, pack
from taskfit.runtimes.needs import Placement
from taskfit.runtimes.onnx_cache import NoOnnxFormError
from taskfit.runtimes.onnx_modernbert import ModernBert, write_graph
from taskfit.runtimes.onnx_parts import OUTLINE, BuildRequest, Part
from taskfit.runtimes.onnx_tracing import random_adapter, write_outline
from taskfit.runtimes.onnx_trees import TreeSession
from taskfit.runtimes.select import open_in_torch

_TOLERANCES = {False: 1e-3, True: 0.3}
"""The error's length as a share of the state's, in fp32 and in 8 bits."""
_PROBE = "Ann wrote on 4 March that the lamp was late, and that she wants her money back. "


@torch.inference_mode()
def write_checked(
    request: BuildRequest, placement: Placement, adapter: AdapterArrays | None
) -> None:
    """Write the outline, or the graph. Nothing is traced, so other threads may go on."""
    encoder = open_in_torch(replace(placement, device="cpu"))
    for part, folder in request.parts:
        folder.mkdir()
        if part == OUTLINE:
            write_outline(encoder, folder)
        else:
            write_graph(_describe(encoder), adapter, part, folder)
            _check(TreeSession(folder), encoder, adapter, part)


def _describe(encoder: Encoder) -> ModernBert:
    model, config = encoder.model, encoder.model.config
    return ModernBert(
        weight=lambda name: model.get_parameter(name).numpy(),
        width=encoder.width,
        heads=config.num_attention_heads,
        epsilon=config.norm_eps,
        kinds=config.layer_types,
        rates={k: to_array(getattr(model.rotary_emb, f"{k}_inv_freq")) for k in config.layer_types},
        reach=config.sliding_window,
    )


def _check(
    session: TreeSession, encoder: Encoder, arrays: AdapterArrays | None, part: Part
) -> None:
    (text,) = encoder.token_ids([_PROBE * 4], encoder.longest // 2)
    if part.kind == "rows":
        adapter = random_adapter(encoder, AdapterSpec(layers=part.layers), noise=0.003)
        ids, mask = encoder.pad([text])
        shift = 0.1 * torch.randn(*ids.shape, encoder.width, generator=torch.Generator())
        trunk = encoder.run_trunk(ids, mask, part.layers) + shift[:, :, None]
        true = to_array(encoder.run_top(ids, mask, trunk, top=part.layers, adapter=adapter))
        given = session.read_rows(
            ids.numpy(), mask.numpy(), shift.numpy(), adapter.to_arrays().tensors
        )
    else:
        blank = encoder.tokenizer.mask_token_id
        trees = [Tree(text, [Branch(text[1:3], [[blank], [text[1], blank]])])]
        dense = torch.eye(encoder.width)
        folded = None if arrays is None else Adapter.from_arrays(arrays, encoder.device)
        true = to_array(encoder.read_blanks(pack(trees, 0, blank), dense, folded))
        given = session.read_blanks(trees, blank, to_array(dense))
    if not np.linalg.norm(given - true) <= _TOLERANCES[part.int8] * np.linalg.norm(true):
        raise NoOnnxFormError(
            f"{encoder.identity.name} gives other answers in ONNX Runtime. Use the runtime torch."
        )
