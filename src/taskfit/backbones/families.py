"""Where the layers and their linear maps are in each supported family of models."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from torch import nn

from taskfit.errors import TaskfitError


@dataclass(frozen=True)
class Family:
    """`stacks`: a pattern for the layers' module names, per stack, in running order.

    `roles`: the path of each linear map inside a layer.
    """

    title: str
    stacks: tuple[str, ...]
    roles: Mapping[str, str]
    summary_token: str = "first"

    def layers(self, model: nn.Module) -> list[list[nn.Module]]:
        """The distinct layer modules of each stack. ALBERT runs each of them many times."""
        return [
            [module for name, module in model.named_modules() if re.fullmatch(stack, name)]
            for stack in self.stacks
        ]


def _roles(*paths: str) -> dict[str, str]:
    names = ("query", "key", "value", "attention_out", "ffn_in", "ffn_out")
    return dict(zip(names, paths, strict=True))


def _under(parent: str, *names: str) -> list[str]:
    return [f"{parent}.{name}" for name in names]


_ENCODER = (r"encoder\.layer\.\d+",)
_FFN = ("intermediate.dense", "output.dense")
_BERT = _roles(*_under("attention", "self.query", "self.key", "self.value", "output.dense"), *_FFN)

FAMILIES = {
    "bert": Family("BERT", _ENCODER, _BERT),
    "roberta": Family("RoBERTa", _ENCODER, _BERT),
    "xlm-roberta": Family("XLM-R", _ENCODER, _BERT),
    "mpnet": Family("MPNet", _ENCODER, _roles(*_under("attention.attn", *"qkvo"), *_FFN)),
    "distilbert": Family(
        "DistilBERT",
        (r"transformer\.layer\.\d+",),
        _roles(*_under("attention", "q_lin", "k_lin", "v_lin", "out_lin"), "ffn.lin1", "ffn.lin2"),
    ),
    "albert": Family(
        "ALBERT",
        (r"encoder\.albert_layer_groups\.\d+\.albert_layers\.\d+",),
        _roles(*_under("attention", "query", "key", "value", "dense"), "ffn", "ffn_output"),
    ),
    "deberta": Family(
        "DeBERTa",
        _ENCODER,
        {
            "query_key_value": "attention.self.in_proj",
            **{role: _BERT[role] for role in ("attention_out", "ffn_in", "ffn_out")},
        },
    ),
    "deberta-v2": Family(
        "DeBERTa v2 and v3",
        _ENCODER,
        {**_BERT, **{role: f"attention.self.{role}_proj" for role in ("query", "key", "value")}},
    ),
    "bart": Family(
        "BART",
        (r"encoder\.layers\.\d+", r"decoder\.layers\.\d+"),
        _roles(*_under("self_attn", "q_proj", "k_proj", "v_proj", "out_proj"), "fc1", "fc2"),
        summary_token="last",
    ),
}


def family_of(model_type: object, name: str) -> Family:
    if not isinstance(model_type, str) or model_type not in FAMILIES:
        supported = ", ".join(family.title for family in FAMILIES.values())
        raise TaskfitError(
            f"The backbone {name} is a {model_type!r} model, which is not supported. "
            f"Use one of these families: {supported}."
        )
    return FAMILIES[model_type]
