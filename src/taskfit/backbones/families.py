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


@dataclass(frozen=True)
class TextToTextFamily:
    """`layer`: a pattern for a layer's module name. `roles`: how each linear map's name ends."""

    title: str
    layer: str
    roles: Mapping[str, str]


def _attention(parent: str, prefix: str, *names: str) -> dict[str, str]:
    roles = (prefix + role for role in ("query", "key", "value", "attention_out"))
    return dict(zip(roles, _under(parent, *names), strict=True))


_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "out_proj")
TEXT_TO_TEXT = {
    "t5": TextToTextFamily(
        "T5 and FLAN-T5",
        r"(en|de)coder\.block\.\d+",
        _attention("SelfAttention", "", *"qkvo")
        | _attention("EncDecAttention", "cross_", *"qkvo")
        | {"ffn_in": "wi", "ffn_gate": "wi_0", "ffn_linear": "wi_1", "ffn_out": "wo"},
    ),
    "bart": TextToTextFamily(
        "BART",
        r"model\.(en|de)coder\.layers\.\d+",
        _attention("self_attn", "", *_PROJECTIONS)
        | _attention("encoder_attn", "cross_", *_PROJECTIONS)
        | {"ffn_in": "fc1", "ffn_out": "fc2"},
    ),
}

Families = Mapping[str, Family | TextToTextFamily]


def check_family(families: Families, model_type: object, name: str) -> None:
    if not isinstance(model_type, str) or model_type not in families:
        supported = ", ".join(family.title for family in families.values())
        use = "extraction" if families is TEXT_TO_TEXT else "reading texts as vectors"
        raise TaskfitError(
            f"The backbone {name} is a {model_type!r} model, which is not supported for {use}. "
            f"Use one of these families: {supported}."
        )
