"""Making the parts of the cache from an encoder in torch. Each graph is checked against torch."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.arrays import to_array
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.loading import load_encoder
from taskfit.errors import first_line
from taskfit.runtimes import onnx_graphs as graphs
from taskfit.runtimes import onnx_parts
from taskfit.runtimes.needs import IDS, MASK, STATES, VECTORS, WIDTH, Network, fill_sizes
from taskfit.runtimes.onnx import Session
from taskfit.runtimes.onnx_cache import NoOnnxFormError
from taskfit.runtimes.onnx_parts import TRUNK, BuildRequest, graph_file
from taskfit.runtimes.onnx_rewriting import write_graphs

_TOLERANCE = 1e-4
"""As a share of the largest value."""
_CHECKED_TOKENS = 100


def build(request: BuildRequest) -> None:
    """Write the requested parts. No other thread may use torch meanwhile."""
    encoder = load_encoder(request.backbone, "cpu", request.folder)
    with torch.inference_mode(False), torch.no_grad():
        for part, folder in request.parts:
            folder.mkdir()
            if part.kind == "outline":
                write_outline(encoder, folder)
            elif part.kind == "trunk":
                _write_trunk(encoder, folder, part.layers)
            elif part.network is not None:
                _write_network(encoder, folder, part.network)
            else:
                _write_top(encoder, folder, part.layers, part.adapter)


def write_outline(encoder: Encoder, folder: Path) -> None:
    """Write what a task needs of an encoder, apart from its weights."""
    (folder / onnx_parts.FACTS_FILE).write_bytes(encoder.facts.model_dump_json().encode())
    if encoder.tokenizer.is_fast:
        # Not the backbone's own file: transformers may build another tokenizer from it.
        path = folder / onnx_parts.TOKENIZER_FILE
        encoder.tokenizer.backend_tokenizer.save(str(path), pretty=False)


def _write_trunk(encoder: Encoder, folder: Path, layers: int) -> None:
    if layers >= encoder.depth:
        return
    run = partial(encoder.run_trunk, top=layers)
    ids, mask = graphs.sample(encoder)
    model = graphs.trace(encoder, run, {IDS: ids, MASK: mask}, (TRUNK,))
    write_graphs(model, folder, sites={})
    ids, mask = _sample_to_check(encoder)
    _check(folder / graph_file(), {IDS: ids, MASK: mask}, {TRUNK: run(ids, mask)})


def _write_top(encoder: Encoder, folder: Path, layers: int, spec: AdapterSpec | None) -> None:
    """Trace the top with further inputs: the tensors of an adapter that cannot be folded.

    Without a `spec` they are the frozen matrices, which gives each the name of its site.
    """
    adapter = random_adapter(encoder, spec or AdapterSpec(layers=layers))
    matrices = {
        site: linear.weight.T.contiguous() for site, linear in encoder.linears(layers).items()
    }
    further = matrices if spec is None else adapter.tensors

    def run(ids: Tensor, mask: Tensor, trunk: Tensor, *values: Tensor) -> tuple[Tensor, Tensor]:
        given = dict(zip(further, values, strict=True))
        folded = None if spec else {site: value.T for site, value in given.items()}
        traced = adapter.replace(given) if spec else None
        states = encoder.run_top(ids, mask, trunk, top=layers, adapter=traced, folded=folded)
        return states, encoder.pool(states, mask)

    ids, mask = graphs.sample(encoder)
    inputs = {IDS: ids, MASK: mask, TRUNK: encoder.run_trunk(ids, mask, layers), **further}
    axes = dict.fromkeys((IDS, MASK, TRUNK), graphs.BATCHED)
    model = graphs.trace(encoder, run, inputs, (STATES, VECTORS), axes=axes)
    sites = {} if spec else {site: to_array(matrix) for site, matrix in matrices.items()}
    write_graphs(model, folder, sites=sites)
    _check_top(encoder, folder / graph_file(low_rank=spec is None), layers, adapter)
    if spec is None:
        _check_top(encoder, folder / graph_file(), layers, None)


def _write_network(encoder: Encoder, folder: Path, network: Network) -> None:
    function = resolve_name(network.builder)(encoder, network)
    axes: dict[str, dict[int, str]] = {}
    for name, shape in network.inputs:
        axes[name] = {}
        for axis, size in enumerate(shape):
            if isinstance(size, str) and size != WIDTH:
                axes[name][axis] = size

    def run(*values: Tensor) -> tuple[Tensor, ...]:
        return tuple(function(dict(zip(axes, values, strict=True))))

    inputs = _sample_network_inputs(encoder, network, smallest=3)
    model = graphs.trace(encoder, run, inputs, network.outputs, axes=axes)
    write_graphs(model, folder, sites={}, is_encoder=False)
    inputs = _sample_network_inputs(encoder, network, smallest=1)
    _check(folder / graph_file(), inputs, dict(zip(network.outputs, function(inputs), strict=True)))


def _sample_network_inputs(encoder: Encoder, network: Network, smallest: int) -> dict[str, Tensor]:
    """Return random inputs. No two open sizes are equal, so that none is traced as another."""
    random = torch.Generator().manual_seed(0)
    sizes = {WIDTH: encoder.width}
    inputs = {}
    for name, shape in network.inputs:
        for size in shape:
            if isinstance(size, str):
                sizes.setdefault(size, smallest + 4 * (len(sizes) - 1))
        numbers = fill_sizes(shape, sizes)
        if name == MASK:
            inputs[name] = torch.ones(numbers, dtype=torch.long)
            inputs[name][0, -1] = 0
        elif name in network.integers:
            inputs[name] = torch.randint(2, numbers, generator=random)
        else:
            inputs[name] = 0.1 * torch.randn(numbers, generator=random)
    return inputs


def _sample_to_check(encoder: Encoder) -> tuple[Tensor, Tensor]:
    """Return ids and a mask of another shape than the traced one."""
    texts = ["the old cat is here, my friend " * _CHECKED_TOKENS, "a red apple"]
    return encoder.pad(encoder.token_ids(texts, min(_CHECKED_TOKENS, encoder.longest)))


def random_adapter(encoder: Encoder, spec: AdapterSpec, noise: float = 0.03) -> Adapter:
    """Return an adapter that changes every site, to check a graph with."""
    random = torch.Generator().manual_seed(0)
    neutral = encoder.neutral_adapter(spec, seed=0)
    tensors = {}
    for name, value in neutral.tensors.items():
        tensors[name] = value + noise * torch.randn(value.shape, generator=random)
    return neutral.replace(tensors)


def _check_top(encoder: Encoder, path: Path, layers: int, adapter: Adapter | None) -> None:
    ids, mask = _sample_to_check(encoder)
    trunk = encoder.run_trunk(ids, mask, layers)
    states = encoder.run_top(ids, mask, trunk, top=layers, adapter=adapter)
    inputs = {IDS: ids, MASK: mask, TRUNK: trunk, **(adapter.tensors if adapter else {})}
    _check(path, inputs, {STATES: states, VECTORS: encoder.pool(states, mask)})


def _check(path: Path, inputs: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> None:
    """Refuse a graph unless it gives the outputs that torch gave."""
    arrays = {name: to_array(tensor) for name, tensor in inputs.items()}
    try:
        outputs: Sequence[np.ndarray] = Session(path).run(arrays, list(expected))
    except Exception as error:  # ONNX Runtime's errors have no base of their own.
        raise NoOnnxFormError(f"its graph does not run: {first_line(error)}") from error
    for output, (name, tensor) in zip(outputs, expected.items(), strict=True):
        wanted = to_array(tensor)
        if name in (TRUNK, STATES) and output.shape == wanted.shape:
            output[arrays[MASK] == 0] = wanted[arrays[MASK] == 0]  # Padding is not computed.
        tolerance = _TOLERANCE * np.abs(wanted).max()
        if output.shape != wanted.shape or not np.allclose(output, wanted, rtol=0, atol=tolerance):
            raise NoOnnxFormError("its graph does not give torch's answers")
