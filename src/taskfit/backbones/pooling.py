"""From token states to one vector a text, as the model's sentence-transformers files say."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from taskfit.errors import TaskfitError


def _weighted(states: Tensor, weights: Tensor) -> Tensor:
    weights = weights.unsqueeze(-1).to(states.dtype)
    return (states * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


def _positions(mask: Tensor) -> Tensor:
    return mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)


def _at(states: Tensor, positions: Tensor) -> Tensor:
    return states[torch.arange(len(states), device=states.device), positions]


POOLERS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda states, mask: _at(states, mask.argmax(1)),
    "max": lambda states, mask: states.masked_fill(mask.unsqueeze(-1) == 0, -1e9).amax(1),
    "mean": _weighted,
    "mean_sqrt_len_tokens": lambda states, mask: _weighted(states, mask) * mask.sum(1, True).sqrt(),
    "weightedmean": lambda states, mask: _weighted(states, _positions(mask)),
    "lasttoken": lambda states, mask: _at(states, _positions(mask).argmax(1)),
}
"""(states [batch, tokens, width], mask [batch, tokens]) -> [batch, width]."""

_OLDER_KEYS = {"cls": "cls_token", "max": "max_tokens", "mean": "mean_tokens"} | {
    "weightedmean": "weightedmean_tokens"
}
_ACTIVATIONS = {"Identity": nn.Identity, "Tanh": nn.Tanh, "ReLU": nn.ReLU, "GELU": nn.GELU}


class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=-1)


@dataclass(frozen=True)
class Pooling:
    """How a model reads a text and sums it up. The defaults suit a plain transformers model."""

    modes: tuple[str, ...] = ("mean",)
    prompt: str = ""
    include_prompt: bool = True
    lower_case: bool = False
    max_length: int | None = None
    after: nn.Sequential = field(default_factory=nn.Sequential)

    def __call__(self, states: Tensor, mask: Tensor) -> Tensor:
        """states: [batch, tokens, width]. mask: [batch, tokens]. Result: [batch, features]."""
        pooled: Tensor = self.after(
            torch.cat([POOLERS[mode](states, mask) for mode in self.modes], dim=-1)
        )
        return pooled


def read_pooling(folder: Path) -> Pooling:
    """Module types are looked up by name; nothing that a file names is imported."""
    model = _json(folder / "config_sentence_transformers.json")
    reading = _json(folder / "sentence_bert_config.json")
    prompts = model.get("prompts") or {}
    pooling = Pooling(
        prompt=prompts.get(model.get("default_prompt_name") or "classification") or "",
        lower_case=bool(reading.get("do_lower_case")),
        max_length=reading.get("max_seq_length"),
    )
    for module in _json(folder / "modules.json"):
        kind, place = module["type"].rsplit(".", 1)[-1], folder / module["path"]
        if kind == "Pooling":
            config = json.loads((place / "config.json").read_bytes())
            include_prompt = config.get("include_prompt", True)
            pooling = replace(pooling, modes=_modes(config), include_prompt=include_prompt)
        elif kind == "Dense":
            pooling.after.extend(_dense(place))
        elif kind == "Normalize":
            pooling.after.append(_Normalize())
        elif kind != "Transformer":
            raise _unsupported(f"the module {kind}", "Transformer, Pooling, Dense, Normalize")
    pooling.after.requires_grad_(False)
    return pooling


def _modes(config: dict[str, Any]) -> tuple[str, ...]:
    modes = config.get("pooling_mode") or [
        mode for mode in POOLERS if config.get(f"pooling_mode_{_OLDER_KEYS.get(mode, mode)}")
    ]
    modes = (modes,) if isinstance(modes, str) else tuple(modes)
    if not modes or set(modes) - set(POOLERS):
        raise _unsupported(f"the pooling {modes}", ", ".join(POOLERS))
    return modes


def _dense(place: Path) -> list[nn.Module]:
    config = _json(place / "config.json")
    activation = config["activation_function"].rsplit(".", 1)[-1]
    if activation not in _ACTIVATIONS:
        raise _unsupported(f"the activation {activation}", ", ".join(_ACTIVATIONS))
    linear = nn.Linear(config["in_features"], config["out_features"], config["bias"], "meta")
    tensors = load_file(place / "model.safetensors")
    weights = {name.removeprefix("linear."): value.float() for name, value in tensors.items()}
    linear.load_state_dict(weights, assign=True)
    return [linear, _ACTIVATIONS[activation]()]


def _unsupported(what: str, supported: str) -> TaskfitError:
    return TaskfitError(f"The backbone uses {what}. Choose a model that uses only {supported}.")


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}
