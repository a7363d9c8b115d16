"""Adapters and the trunk/top split on an unmodified transformers model.

Layers and linear maps are wrapped once. The wrappers keep no state: they read the current call
from a context variable, so threads can use one model with different adapters. The model's own
`forward` always runs, so masks and position terms stay the library's business.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, final

import torch
from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter, Sites
from taskfit.backbones.families import Family, TextToTextFamily


@dataclass
class _Call:
    """One forward pass. Layers are numbered as they run, which tells ALBERT's repeats apart."""

    adapter: Adapter | None = None
    skip_below: int = 0
    stop_at: int | None = None
    states: dict[int, Tensor] = field(default_factory=dict)
    """Outputs by layer number: replayed for skipped layers, recorded before `stop_at`."""
    layer: int = -1
    ran: list[nn.Module] = field(default_factory=list)
    returns_tuple: bool = False
    folded: Mapping[str, Tensor] = field(default_factory=dict)
    """By site, private weights that already hold the adapter."""


class _TrunkDone(Exception):
    """Leaves the model's `forward` after the last frozen layer."""


_CALL: ContextVar[_Call | None] = ContextVar("taskfit_call", default=None)
_MIXED: ContextVar[bool] = ContextVar("taskfit_mixed", default=False)


@contextmanager
def mixed_precision(enabled: bool) -> Iterator[None]:
    """Backbones multiply in bfloat16. Generators, heads and losses keep their precision."""
    token = _MIXED.set(enabled)
    try:
        yield
    finally:
        _MIXED.reset(token)


def _precision(model: nn.Module) -> AbstractContextManager[object]:
    if not _MIXED.get():
        return nullcontext()
    return torch.autocast(next(model.parameters()).device.type, torch.bfloat16)


@contextmanager
def _calling(call: _Call) -> Iterator[_Call]:
    token = _CALL.set(call)
    try:
        with suppress(_TrunkDone):
            yield call
    finally:
        _CALL.reset(token)


def _run_layer(layer: nn.Module, hidden: Tensor, *args: Any, **kwargs: Any) -> Any:
    call = _CALL.get()
    if call is None:
        return type(layer).forward(layer, hidden, *args, **kwargs)
    call.layer += 1
    if call.layer < call.skip_below:
        state = call.states.get(call.layer, hidden)
        return (state, None) if call.returns_tuple else state
    output = type(layer).forward(layer, hidden, *args, **kwargs)
    call.ran.append(layer)
    call.returns_tuple = isinstance(output, tuple)
    if call.stop_at is not None:
        call.states[call.layer] = output[0] if call.returns_tuple else output
        if call.layer + 1 == call.stop_at:
            raise _TrunkDone
    return output


def _adapt(role: str, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    call = _CALL.get()
    if call is None or call.adapter is None:
        return output
    return call.adapter.apply(f"{call.layer}.{role}", inputs[0], output)


def _run_linear(linear: nn.Linear, site: str, x: Tensor) -> Tensor:
    call = _CALL.get()
    if call is not None and site in call.folded:
        return nn.functional.linear(x, call.folded[site], linear.bias)
    y = nn.Linear.forward(linear, x)
    return y if call is None or call.adapter is None else call.adapter.apply(site, x, y)


def linear_maps(model: nn.Module, family: TextToTextFamily) -> dict[str, nn.Linear]:
    """By site."""
    layers = [module for name, module in model.named_modules() if re.fullmatch(family.layer, name)]
    return {
        f"{number}.{role}": module
        for number, layer in enumerate(layers)
        for name, module in layer.named_modules()
        for role, ending in family.roles.items()
        if isinstance(module, nn.Linear) and f".{name}".endswith(f".{ending}")
    }


@final
class WiredTextToText:
    """An encoder and a decoder that runs once for each token, so layers have fixed numbers."""

    def __init__(self, model: nn.Module, family: TextToTextFamily) -> None:
        self._model, self._linears = model, linear_maps(model, family)
        for site, linear in self._linears.items():
            linear.forward = partial(_run_linear, linear, site)  # type: ignore[method-assign]
        self.sites: Sites = {s: (m.in_features, m.out_features) for s, m in self._linears.items()}

    @contextmanager
    def adapted(self, adapter: Adapter | None, *, fold: bool = False) -> Iterator[None]:
        """The model's calls in this thread use `adapter`. `fold` pays over many tokens."""
        folded = {}
        if fold and adapter is not None:
            weights = {s: adapter.folded(s, linear.weight) for s, linear in self._linears.items()}
            folded = {site: weight for site, weight in weights.items() if weight is not None}
        with _calling(_Call(adapter, folded=folded)), _precision(self._model):
            yield


@final
class WiredModel:
    """A frozen model. Layers are numbered from 0 at the bottom, a decoder's after its encoder's.

    Everywhere: `ids` and `mask` are [batch, tokens], and `top` is the number of adapted layers.
    """

    def __init__(self, model: nn.Module, family: Family) -> None:
        self.model = model.eval().requires_grad_(False)
        self._roles = family.roles
        stacks = family.layers(model)
        for layer in (layer for stack in stacks for layer in stack):
            layer.forward = partial(_run_layer, layer)
            for role, path in family.roles.items():
                layer.get_submodule(path).register_forward_hook(partial(_adapt, role))
        ones = torch.ones(1, 2, dtype=torch.long, device=next(model.parameters()).device)
        with _calling(_Call()) as probe:
            self.width = self._forward(ones, ones).shape[-1]
        self._layers, self._returns_tuple = probe.ran, probe.returns_tuple
        self._stack_ends = [
            max(number for number, layer in enumerate(self._layers) if layer in stack)
            for stack in stacks
        ]

    @property
    def depth(self) -> int:
        return len(self._layers)

    def sites(self, top: int) -> Sites:
        """The linear maps of the top layers."""
        return {
            f"{number}.{role}": (linear.weight.shape[1], linear.weight.shape[0])
            for number in range(self._cut(top), self.depth)
            for role, path in self._roles.items()
            if isinstance(linear := self._layers[number].get_submodule(path), nn.Linear)
        }

    def trunk(self, ids: Tensor, mask: Tensor, top: int) -> Tensor:
        """All that the top layers need from those below: [batch, tokens, stacks, width]."""
        kept = self._kept_layers(top)
        if not kept:
            return next(self.model.parameters()).new_zeros(*ids.shape, 0, self.width)
        with _calling(_Call(stop_at=self._cut(top))) as call:
            self._forward(ids, mask)
        return torch.stack([call.states[number] for number in kept], dim=2)

    def from_trunk(
        self, ids: Tensor, mask: Tensor, trunk: Tensor, top: int, adapter: Adapter | None
    ) -> Tensor:
        """The last layer's states [batch, tokens, width], running the top layers only."""
        states = dict(zip(self._kept_layers(top), trunk.unbind(dim=2), strict=True))
        call = _Call(adapter, self._cut(top), states=states, returns_tuple=self._returns_tuple)
        with _calling(call):
            return self._forward(ids, mask)

    def __call__(self, ids: Tensor, mask: Tensor, adapter: Adapter | None) -> Tensor:
        """The last layer's states [batch, tokens, width], running every layer."""
        with _calling(_Call(adapter)):
            return self._forward(ids, mask)

    def _cut(self, top: int) -> int:
        return max(self.depth - top, 0)

    def _kept_layers(self, top: int) -> list[int]:
        """The last frozen layer of each stack: a decoder also reads its encoder's output."""
        last = self._cut(top) - 1
        return sorted({min(end, last) for end in self._stack_ends} - {-1})

    def _forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        with _precision(self.model):
            states: Tensor = self.model(input_ids=ids, attention_mask=mask).last_hidden_state
        return states.float() if _MIXED.get() else states
