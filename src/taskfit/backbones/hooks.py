"""Adapters and the trunk/top split on an unmodified transformers model.

Layers and linear maps are wrapped once. The wrappers keep no state: they read the current call
from a context variable, so threads can use one model with different adapters. The model's own
`forward` always runs, so masks and position terms stay the library's business.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, final

import torch
from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter, Sites
from taskfit.backbones.families import Family, TextToTextFamily
from taskfit.errors import TaskfitError


@dataclass
class _Call:
    """One forward pass. Layers are numbered as they run, which tells ALBERT's repeats apart."""

    adapter: Adapter | None = None
    layers: range = range(sys.maxsize)
    """Those that run. The others pass their input on."""
    records: bool = False
    states: dict[int, Tensor] = field(default_factory=dict)
    """Outputs by layer number: replayed for skipped layers, recorded with `records`."""
    layer: int = -1
    ran: list[nn.Module] = field(default_factory=list)
    returns_tuple: bool = False
    folded: Mapping[str, Tensor] = field(default_factory=dict)
    """By site, private weights that already hold the adapter."""


_CALL: ContextVar[_Call | None] = ContextVar("taskfit_call", default=None)
_MIXED: ContextVar[bool] = ContextVar("taskfit_mixed", default=False)


def is_mixed(precision: str) -> bool:
    if precision not in ("no", "fp32", "bf16"):
        raise TaskfitError(
            f"The precision {precision} is not supported: T5 overflows in fp16, and an inner "
            "loop's gradients underflow. Use bf16 or fp32."
        )
    return precision == "bf16"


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
        yield call
    finally:
        _CALL.reset(token)


def _run_layer(layer: nn.Module, hidden: Tensor, *args: Any, **kwargs: Any) -> Any:
    call = _CALL.get()
    if call is None:
        return type(layer).forward(layer, hidden, *args, **kwargs)
    call.layer += 1
    if call.layer not in call.layers:
        state = call.states.get(call.layer, hidden)
        return (state, None) if call.returns_tuple else state
    output = type(layer).forward(layer, hidden, *args, **kwargs)
    call.ran.append(layer)
    call.returns_tuple = isinstance(output, tuple)
    if call.records:
        call.states[call.layer] = output[0] if call.returns_tuple else output
    return output


def _run_role(linear: nn.Linear, role: str, x: Tensor) -> Tensor:
    call = _CALL.get()
    return _run_linear(linear, f"{call and call.layer}.{role}", x)


def _run_linear(linear: nn.Linear, site: str, x: Tensor) -> Tensor:
    call = _CALL.get()
    if call is not None and site in call.folded:
        return nn.functional.linear(x, call.folded[site], linear.bias)
    y = nn.Linear.forward(linear, x)
    return y if call is None or call.adapter is None else call.adapter.apply(site, x, y)


def _folded(adapter: Adapter | None, linears: Mapping[str, nn.Linear]) -> dict[str, Tensor]:
    if adapter is None:
        return {}
    weights = {site: adapter.folded(site, linear.weight) for site, linear in linears.items()}
    return {site: weight for site, weight in weights.items() if weight is not None}


def _sizes(linears: Mapping[str, nn.Linear]) -> Sites:
    return {site: (linear.in_features, linear.out_features) for site, linear in linears.items()}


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
        self._model, self.linears = model, linear_maps(model, family)
        for site, linear in self.linears.items():
            linear.forward = partial(_run_linear, linear, site)  # type: ignore[method-assign]
        self.sites = _sizes(self.linears)

    @contextmanager
    def adapted(self, adapter: Adapter | None, *, fold: bool = False) -> Iterator[None]:
        """The model's calls in this thread use `adapter`. `fold` pays over many tokens."""
        folded = _folded(adapter, self.linears) if fold else {}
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
                linear = layer.get_submodule(path)
                linear.forward = partial(_run_role, linear, role)  # type: ignore[arg-type]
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

    def linears(self, top: int) -> dict[str, nn.Linear]:
        """The linear maps of the top layers, by site."""
        return {
            f"{number}.{role}": linear
            for number in range(self._cut(top), self.depth)
            for role, path in self._roles.items()
            if isinstance(linear := self._layers[number].get_submodule(path), nn.Linear)
        }

    def sites(self, top: int) -> Sites:
        return _sizes(self.linears(top))

    def fold(self, adapter: Adapter | None) -> dict[str, Tensor]:
        """By site, private weights that hold the adapter, wherever its change is linear."""
        return _folded(adapter, self.linears(adapter.spec.layers if adapter else 0))

    def trunk(self, ids: Tensor, mask: Tensor, top: int) -> Tensor:
        """All that the top layers need from those below: [batch, tokens, stacks, width]."""
        kept = self._kept_layers(top)
        if not kept:
            return next(self.model.parameters()).new_zeros(*ids.shape, 0, self.width)
        with _calling(_Call(layers=range(self._cut(top)), records=True)) as call:
            self._forward(ids, mask)
        return torch.stack([call.states[number] for number in kept], dim=2)

    def from_trunk(
        self,
        ids: Tensor,
        mask: Tensor,
        trunk: Tensor,
        top: int,
        adapter: Adapter | None,
        folded: Mapping[str, Tensor] | None = None,
    ) -> Tensor:
        """The last layer's states [batch, tokens, width], running the top layers only.

        `folded` is what `fold(adapter)` gave.
        """
        states = {layer: trunk[:, :, n] for n, layer in enumerate(self._kept_layers(top))}
        layers = range(self._cut(top), self.depth)
        call = _Call(adapter, layers, states=states, returns_tuple=self._returns_tuple)
        call.folded = folded or {}
        with _calling(call):
            return self._forward(ids, mask)

    def __call__(
        self,
        ids: Tensor,
        mask: Tensor,
        adapter: Adapter | None,
        folded: Mapping[str, Tensor] | None = None,
    ) -> Tensor:
        """The last layer's states [batch, tokens, width], running every layer."""
        with _calling(_Call(adapter, folded=folded or {})):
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
