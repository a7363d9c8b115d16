"""From token states to one vector a text, as the model's sentence-transformers files say."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, final

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from taskfit.backbones.identity import BackboneId
from taskfit.errors import TaskfitError


def _pool_first(states: Tensor, mask: Tensor) -> Tensor:
    return _take_tokens(states, mask.argmax(1))


def _pool_last(states: Tensor, mask: Tensor) -> Tensor:
    return _take_tokens(states, _number_tokens(mask).argmax(1))


def _pool_max(states: Tensor, mask: Tensor) -> Tensor:
    return states.masked_fill(mask.unsqueeze(-1) == 0, -1e9).amax(1)


def _pool_mean(states: Tensor, weights: Tensor) -> Tensor:
    weights = weights.unsqueeze(-1).to(states.dtype)
    return (states * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


def _pool_sum_over_root_length(states: Tensor, mask: Tensor) -> Tensor:
    return _pool_mean(states, mask) * mask.sum(1, keepdim=True).sqrt()


def _pool_mean_by_position(states: Tensor, mask: Tensor) -> Tensor:
    return _pool_mean(states, _number_tokens(mask))


def _number_tokens(mask: Tensor) -> Tensor:
    """Return 1, 2, 3... along each row, and 0 where the mask is."""
    return mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)


def _take_tokens(states: Tensor, positions: Tensor) -> Tensor:
    return states[torch.arange(len(states), device=states.device), positions]


POOLERS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": _pool_first,
    "max": _pool_max,
    "mean": _pool_mean,
    "mean_sqrt_len_tokens": _pool_sum_over_root_length,
    "weightedmean": _pool_mean_by_position,
    "lasttoken": _pool_last,
}
"""By sentence-transformers' name: (states [batch, tokens, width], mask) -> [batch, width]."""

_OLDER_KEYS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_ACTIVATIONS = {"Identity": nn.Identity, "Tanh": nn.Tanh, "ReLU": nn.ReLU, "GELU": nn.GELU}


@dataclass(frozen=True)
class SentencePooling:
    """How a model reads a text and sums it up. The defaults suit a plain transformers model.

    Attributes:
        modes: Keys of `POOLERS`. Their results are joined.
        prompt: What is put before each text.
        include_prompt: Whether the prompt's tokens are pooled too.
        lower_case: Whether texts are put in lower case first.
        max_length: The number of tokens that the model is meant to read, if its files say.
        after: The layers that follow the pooling.
    """

    modes: tuple[str, ...] = ("mean",)
    prompt: str = ""
    include_prompt: bool = True
    lower_case: bool = False
    max_length: int | None = None
    after: nn.Sequential = field(default_factory=nn.Sequential)

    def __call__(self, states: Tensor, mask: Tensor) -> Tensor:
        """Return [batch, features] for states [batch, tokens, width] and a mask [batch, tokens]."""
        joined = torch.cat([POOLERS[mode](states, mask) for mode in self.modes], dim=-1)
        vectors: Tensor = self.after(joined)
        return vectors

    @property
    def dense_layers(self) -> int:
        """The number of Dense layers that follow the pooling."""
        return sum(isinstance(module, nn.Linear | _Residual) for module in self.after)


@final
class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=-1)


@final
class _Residual(nn.Module):
    def __init__(self, main: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.main = main
        self.shortcut = shortcut

    def forward(self, vectors: Tensor) -> Tensor:
        total: Tensor = self.main(vectors) + self.shortcut(vectors)
        return total


def read_pooling(folder: Path, identity: BackboneId) -> SentencePooling:
    """Return the pooling that a model's files describe.

    Module types are looked up by name; nothing that a file names is imported.
    """
    model_config = _read_optional_json(folder / "config_sentence_transformers.json")
    text_config = _read_optional_json(folder / "sentence_bert_config.json")
    prompts = model_config.get("prompts") or {}
    prompt_name = model_config.get("default_prompt_name") or "classification"
    pooling = SentencePooling(
        prompt=prompts.get(prompt_name) or identity.prefix,
        lower_case=bool(text_config.get("do_lower_case")),
        max_length=text_config.get("max_seq_length"),
    )
    for module in _read_optional_json(folder / "modules.json"):
        module_type = module["type"].rsplit(".", 1)[-1]
        module_folder = folder / module["path"]
        if module_type == "Pooling":
            config = json.loads((module_folder / "config.json").read_bytes())
            include_prompt = config.get("include_prompt", True)
            pooling = replace(pooling, modes=_read_modes(config), include_prompt=include_prompt)
        elif module_type == "Dense":
            pooling.after.extend(_read_dense(module_folder, heed_options=identity.dense_options))
        elif module_type == "Normalize":
            pooling.after.append(_Normalize())
        elif module_type != "Transformer":
            supported = "Transformer, Pooling, Dense, Normalize"
            raise _unsupported(f"the module {module_type}", supported)
    pooling.after.requires_grad_(False)
    return pooling


def _read_modes(config: dict[str, Any]) -> tuple[str, ...]:
    named = config.get("pooling_mode")
    if not named:
        named = [mode for mode, key in _OLDER_KEYS.items() if config.get(key)]
    modes = (named,) if isinstance(named, str) else tuple(named)
    if not modes or set(modes) - set(POOLERS):
        raise _unsupported(f"the pooling {modes}", ", ".join(POOLERS))
    return modes


def _read_dense(folder: Path, *, heed_options: bool) -> list[nn.Module]:
    """Return the modules that compute one Dense layer; see `BackboneId.dense_options`."""
    config = json.loads((folder / "config.json").read_bytes())
    activation = config["activation_function"].rsplit(".", 1)[-1]
    if activation not in _ACTIVATIONS:
        raise _unsupported(f"the activation {activation}", ", ".join(_ACTIVATIONS))
    tensors = load_file(folder / "model.safetensors")
    bias = tensors["linear.bias"] if config["bias"] else None
    modules = [_build_linear(tensors["linear.weight"], bias), _ACTIVATIONS[activation]()]
    if not heed_options:
        return modules
    for key in ("module_input_name", "module_output_name"):
        if config.get(key) not in (None, "sentence_embedding"):
            raise _unsupported(f"a Dense layer on {config[key]}", "Dense layers on pooled vectors")
    if not config.get("use_residual"):
        return modules
    shortcut: nn.Module = nn.Identity()
    if config["in_features"] != config["out_features"]:
        shortcut = _build_linear(tensors["residual.weight"], bias=None)
    return [_Residual(nn.Sequential(*modules), shortcut)]


def _build_linear(weight: Tensor, bias: Tensor | None) -> nn.Linear:
    outputs, inputs = weight.shape
    linear = nn.Linear(inputs, outputs, bias=bias is not None, device="meta")
    linear.weight = nn.Parameter(weight.float())
    if bias is not None:
        linear.bias = nn.Parameter(bias.float())
    return linear


def _unsupported(what: str, supported: str) -> TaskfitError:
    return TaskfitError(f"The backbone uses {what}. Choose a model that uses only {supported}.")


def _read_optional_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}
