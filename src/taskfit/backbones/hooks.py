"""Adapters and the trunk/top split on an unmodified transformers model.

Layers and linear maps are wrapped once. The wrappers keep no state: they read the current call
from a context variable, so threads can use one model with different adapters. The model's own
`forward` always runs, so masks and position terms stay the library's business.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, final

import torch
from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter, Sites
from taskfit.backbones.families import Family, TextToTextFamily, find_modules
from taskfit.backbones.precision import autocast, is_in_mixed_precision
from taskfit.backbones.trees import POSITION, TreeRows, attention_masks


@dataclass
class _Call:
    """One forward pass. Layers are numbered as they run, which tells ALBERT's repeats apart.

    Attributes:
        adapter: What changes the linear maps' outputs.
        folded: Private weights that already hold the adapter, by site.
        weights: Copies of the frozen weights in another precision, by site.
        active_layers: The layers that run. The others pass their input on.
        outputs: By layer number. They are replayed for the layers that do not run.
        records_outputs: Whether the layers that run add to `outputs`.
        returns_tuple: Whether this model's layers return their states inside a tuple.
        current_layer: The number of the layer that the pass has reached.
        layers_run: The modules that have run, in order.
    """

    adapter: Adapter | None = None
    folded: Mapping[str, Tensor] = field(default_factory=dict)
    weights: Mapping[str, Tensor] = field(default_factory=dict)
    active_layers: range = range(sys.maxsize)
    outputs: dict[int, Tensor] = field(default_factory=dict)
    records_outputs: bool = False
    returns_tuple: bool = False
    current_layer: int = -1
    layers_run: list[nn.Module] = field(default_factory=list)


_CALL: ContextVar[_Call | None] = ContextVar("taskfit_call", default=None)


class WiredModel:
    """A frozen encoder whose top layers can take an adapter and run apart from its trunk.

    Layers are numbered from 0 at the bottom, a decoder's after its encoder's. `ids` and `mask` are
    [batch, tokens], and `top` is the number of adapted layers.
    """

    def __init__(self, model: nn.Module, family: Family) -> None:
        self.model: Any = model.eval().requires_grad_(False)
        self._roles = family.roles
        stacks = family.layers(model)
        for stack in stacks:
            for layer in stack:
                _wrap_layer(layer, family.roles)

        # One small pass shows which layers run, in what order, and what they return.
        ones = torch.ones(1, 2, dtype=torch.long, device=next(model.parameters()).device)
        probe = _Call()
        self.width = self._forward(ones, ones, probe).shape[-1]
        self.depth = len(probe.layers_run)
        self._layers = probe.layers_run
        self._returns_tuple = probe.returns_tuple
        self._stack_ends = []
        for stack in stacks:
            numbers = [number for number, layer in enumerate(self._layers) if layer in stack]
            self._stack_ends.append(max(numbers))

    def linears(self, top: int) -> dict[str, nn.Linear]:
        """Return the linear maps of the top layers, by site."""
        linears = {}
        for number in range(self._trunk_depth(top), self.depth):
            for role, path in self._roles.items():
                linear = self._layers[number].get_submodule(path)
                if isinstance(linear, nn.Linear):
                    linears[f"{number}.{role}"] = linear
        return linears

    def run_trunk(self, ids: Tensor, mask: Tensor, top: int) -> Tensor:
        """Return all that the top layers need from those below: [batch, tokens, stacks, width].

        There is one stack; two if the top lies in BART's decoder; none if all layers are on top.
        """
        last_layers = self._last_trunk_layers(top)
        if not last_layers:
            weight: Tensor = next(self.model.parameters())
            return weight.new_zeros(*ids.shape, 0, self.width)
        call = _Call(active_layers=range(self._trunk_depth(top)), records_outputs=True)
        self._forward(ids, mask, call)
        return torch.stack([call.outputs[number] for number in last_layers], dim=2)

    def run_top(
        self,
        ids: Tensor,
        mask: Tensor,
        trunk: Tensor,
        *,
        top: int,
        adapter: Adapter | None,
        folded: Mapping[str, Tensor] | None = None,
    ) -> Tensor:
        """Return the last layer's states [batch, tokens, width], from what `run_trunk` gave.

        `folded` are weights that hold the adapter already, which is quicker over many tokens.
        """
        call = _Call(
            adapter=adapter,
            folded=folded or {},
            active_layers=range(self._trunk_depth(top), self.depth),
            returns_tuple=self._returns_tuple,
        )
        for stack, number in enumerate(self._last_trunk_layers(top)):
            call.outputs[number] = trunk[:, :, stack]
        return self._forward(ids, mask, call)

    def run(self, ids: Tensor, mask: Tensor, adapter: Adapter | None = None) -> Tensor:
        """Return the last layer's states [batch, tokens, width], running every layer."""
        return self._forward(ids, mask, _Call(adapter))

    def run_branches(
        self,
        ids: Tensor,
        places: Tensor,
        adapter: Adapter | None = None,
        *,
        folded: Mapping[str, Tensor] | None = None,
    ) -> Tensor:
        """Return the last layer's states [batch, tokens, width] for rows that `trees.pack` made.

        Only ModernBERT reads them. `places` is [batch, tokens, 4].
        """
        dtype = torch.bfloat16 if is_in_mixed_precision() else torch.float32
        masks = {
            kind: torch.where(sees, 0.0, -torch.inf).to(dtype)
            for kind, sees in attention_masks(places, self.model.config.sliding_window).items()
        }
        call = _Call(adapter, folded or {})
        return self._forward(ids, masks, call, position_ids=places[..., POSITION])

    def read_blanks(
        self,
        rows: TreeRows,
        dense: Tensor,
        adapter: Adapter | None = None,
        *,
        folded: Mapping[str, Tensor] | None = None,
    ) -> Tensor:
        """Return the masked-word head's normalised hidden state at each blank, [blanks, width]."""
        arrays = (rows.ids, rows.places, rows.blanks)
        ids, places, blanks = (torch.from_numpy(array).to(dense.device) for array in arrays)
        states = self.run_branches(ids, places, adapter, folded=folded)
        hidden = nn.functional.gelu(states.flatten(0, 1)[blanks] @ dense.T)
        return nn.functional.layer_norm(hidden, hidden.shape[1:])

    def _trunk_depth(self, top: int) -> int:
        return max(self.depth - top, 0)

    def _last_trunk_layers(self, top: int) -> list[int]:
        """Return the last frozen layer of each stack: a decoder also reads its encoder's output."""
        last = self._trunk_depth(top) - 1
        if last < 0:
            return []
        return sorted({min(end, last) for end in self._stack_ends})

    @cached_property
    def _half_weights(self) -> dict[str, Tensor]:
        """The weights in bfloat16, by site. Autocast would convert them anew in every pass."""
        with torch.inference_mode(False):
            return {site: map_.weight.bfloat16() for site, map_ in self.linears(self.depth).items()}

    def _forward(self, ids: Tensor, mask: object, call: _Call, **inputs: Tensor) -> Tensor:
        if is_in_mixed_precision() and not call.folded:
            call.weights = self._half_weights
        with _calling(call), autocast(self.model):
            states: Tensor = self.model(ids, attention_mask=mask, **inputs).last_hidden_state
        return states.float() if is_in_mixed_precision() else states


@final
class WiredTextToText:
    """A frozen encoder-decoder that can take an adapter.

    Its decoder runs once for each token, so its layers have fixed numbers.
    """

    def __init__(self, model: nn.Module, family: TextToTextFamily) -> None:
        self._model = model
        self.linears = linear_maps(model, family)
        for site, linear in self.linears.items():
            linear.forward = partial(_run_at_site, linear, site)  # type: ignore[method-assign]

    @contextmanager
    def adapted(self, adapter: Adapter | None, *, fold: bool = False) -> Iterator[None]:
        """Make the model's calls in this thread use `adapter`. `fold` pays over many tokens."""
        folded = fold_adapter(adapter, self.linears) if fold and adapter else {}
        with _calling(_Call(adapter, folded)), autocast(self._model):
            yield


def linear_maps(model: nn.Module, family: TextToTextFamily) -> dict[str, nn.Linear]:
    """Return the linear maps in the layers of an encoder-decoder, by site."""
    linears = {}
    for number, layer in enumerate(find_modules(model, family.layer)):
        for name, module in layer.named_modules():
            for role, ending in family.roles.items():
                if isinstance(module, nn.Linear) and f".{name}".endswith(f".{ending}"):
                    linears[f"{number}.{role}"] = module
    return linears


def sites_of(linears: Mapping[str, nn.Linear]) -> Sites:
    """Return the (inputs, outputs) of each linear map."""
    return {site: (linear.in_features, linear.out_features) for site, linear in linears.items()}


def fold_adapter(
    adapter: Adapter, linears: Mapping[str, nn.Linear], dtype: torch.dtype | None = None
) -> dict[str, Tensor]:
    """Return private weights that hold the adapter, by site, wherever its change is linear."""
    weights = {}
    for site, linear in linears.items():
        weight = adapter.folded(site, linear.weight)
        if weight is not None:
            weights[site] = weight.to(dtype)
    return weights


@contextmanager
def _calling(call: _Call) -> Iterator[None]:
    token = _CALL.set(call)
    try:
        yield
    finally:
        _CALL.reset(token)


def _wrap_layer(layer: nn.Module, roles: Mapping[str, str]) -> None:
    layer.forward = partial(run_layer, type(layer).forward, layer)
    for role, path in roles.items():
        linear = layer.get_submodule(path)
        linear.forward = partial(_run_in_current_layer, linear, role)  # type: ignore[arg-type]


def run_layer(
    forward: Callable[..., Any], layer: nn.Module, hidden: Tensor, *args: Any, **kwargs: Any
) -> Any:
    """Stand in for a layer's `forward`: run the layer, or skip it, as the current call says."""
    call = _CALL.get()
    if call is None:
        return forward(layer, hidden, *args, **kwargs)
    call.current_layer += 1
    if call.current_layer not in call.active_layers:
        states = call.outputs.get(call.current_layer, hidden)
        return (states, None) if call.returns_tuple else states
    output = forward(layer, hidden, *args, **kwargs)
    call.layers_run.append(layer)
    call.returns_tuple = isinstance(output, tuple)
    if call.records_outputs:
        call.outputs[call.current_layer] = output[0] if call.returns_tuple else output
    return output


def _run_in_current_layer(linear: nn.Linear, role: str, x: Tensor) -> Tensor:
    """Stand in for the `forward` of a linear map whose layer is numbered as it runs."""
    call = _CALL.get()
    if call is None:
        return nn.Linear.forward(linear, x)
    return _run_at_site(linear, f"{call.current_layer}.{role}", x)


def _run_at_site(linear: nn.Linear, site: str, x: Tensor) -> Tensor:
    """Stand in for a linear map's `forward`, with the current call's adapter."""
    call = _CALL.get()
    if call is None:
        return nn.Linear.forward(linear, x)
    if site in call.folded:
        return nn.functional.linear(x, call.folded[site], linear.bias)
    if site in call.weights:
        x = x.to(call.weights[site].dtype)  # Once, for the map and its adapter.
    y = nn.functional.linear(x, call.weights.get(site, linear.weight), linear.bias)
    return y if call.adapter is None else call.adapter.apply(site, x, y)
