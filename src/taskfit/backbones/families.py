"""Where the layers and their linear maps are in each supported family of models."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from taskfit.errors import TaskfitError

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Family:
    """A family of models that read texts as vectors.

    Attributes:
        title: Its name in messages.
        stacks: A pattern for the layers' module names, for each stack, in running order.
        roles: The path of each linear map inside a layer, by role. An adapter's random factors
            are drawn in this order.
        summary_pooling: The pooling that takes the one token which sums up a text.
    """

    title: str
    stacks: tuple[str, ...]
    roles: Mapping[str, str]
    summary_pooling: str = "cls"

    def layers(self, model: "nn.Module") -> list[list["nn.Module"]]:
        """Return the distinct layer modules of each stack. ALBERT runs each of them many times."""
        return [find_modules(model, pattern) for pattern in self.stacks]


@dataclass(frozen=True)
class TextToTextFamily:
    """A family of models that write a text for a text.

    Attributes:
        title: Its name in messages.
        layer: A pattern for a layer's module name.
        roles: How the name of each linear map ends, by role.
    """

    title: str
    layer: str
    roles: Mapping[str, str]


Families = Mapping[str, Family | TextToTextFamily]

_BERT_STACKS = (r"encoder\.layer\.\d+",)
_BERT_ROLES = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_out": "attention.output.dense",
    "ffn_in": "intermediate.dense",
    "ffn_out": "output.dense",
}
_MPNET_ROLES = _BERT_ROLES | {
    "query": "attention.attn.q",
    "key": "attention.attn.k",
    "value": "attention.attn.v",
    "attention_out": "attention.attn.o",
}
_DISTILBERT_ROLES = {
    "query": "attention.q_lin",
    "key": "attention.k_lin",
    "value": "attention.v_lin",
    "attention_out": "attention.out_lin",
    "ffn_in": "ffn.lin1",
    "ffn_out": "ffn.lin2",
}
_ALBERT_ROLES = {
    "query": "attention.query",
    "key": "attention.key",
    "value": "attention.value",
    "attention_out": "attention.dense",
    "ffn_in": "ffn",
    "ffn_out": "ffn_output",
}
_DEBERTA_ROLES = {
    "query_key_value": "attention.self.in_proj",
    "attention_out": "attention.output.dense",
    "ffn_in": "intermediate.dense",
    "ffn_out": "output.dense",
}
_DEBERTA_V2_ROLES = _BERT_ROLES | {
    "query": "attention.self.query_proj",
    "key": "attention.self.key_proj",
    "value": "attention.self.value_proj",
}
_MODERNBERT_ROLES = {
    "query_key_value": "attn.Wqkv",
    "attention_out": "attn.Wo",
    "ffn_in": "mlp.Wi",
    "ffn_out": "mlp.Wo",
}
_BART_ROLES = {
    "query": "self_attn.q_proj",
    "key": "self_attn.k_proj",
    "value": "self_attn.v_proj",
    "attention_out": "self_attn.out_proj",
    "ffn_in": "fc1",
    "ffn_out": "fc2",
}
_BART_CROSS_ROLES = {
    "cross_query": "encoder_attn.q_proj",
    "cross_key": "encoder_attn.k_proj",
    "cross_value": "encoder_attn.v_proj",
    "cross_attention_out": "encoder_attn.out_proj",
}
_T5_ROLES = {
    "query": "SelfAttention.q",
    "key": "SelfAttention.k",
    "value": "SelfAttention.v",
    "attention_out": "SelfAttention.o",
    "cross_query": "EncDecAttention.q",
    "cross_key": "EncDecAttention.k",
    "cross_value": "EncDecAttention.v",
    "cross_attention_out": "EncDecAttention.o",
    "ffn_in": "wi",
    "ffn_gate": "wi_0",
    "ffn_linear": "wi_1",
    "ffn_out": "wo",
}

FAMILIES = {
    "bert": Family("BERT", _BERT_STACKS, _BERT_ROLES),
    "roberta": Family("RoBERTa", _BERT_STACKS, _BERT_ROLES),
    "xlm-roberta": Family("XLM-R", _BERT_STACKS, _BERT_ROLES),
    "mpnet": Family("MPNet", _BERT_STACKS, _MPNET_ROLES),
    "distilbert": Family("DistilBERT", (r"transformer\.layer\.\d+",), _DISTILBERT_ROLES),
    "albert": Family(
        "ALBERT", (r"encoder\.albert_layer_groups\.\d+\.albert_layers\.\d+",), _ALBERT_ROLES
    ),
    "deberta": Family("DeBERTa", _BERT_STACKS, _DEBERTA_ROLES),
    "deberta-v2": Family("DeBERTa v2 and v3", _BERT_STACKS, _DEBERTA_V2_ROLES),
    "modernbert": Family("ModernBERT", (r"layers\.\d+",), _MODERNBERT_ROLES),
    "bart": Family(
        "BART",
        stacks=(r"encoder\.layers\.\d+", r"decoder\.layers\.\d+"),
        roles=_BART_ROLES,
        summary_pooling="lasttoken",
    ),
}
"""By the `model_type` in config.json."""

TEXT_TO_TEXT = {
    "t5": TextToTextFamily("T5 and FLAN-T5", r"(en|de)coder\.block\.\d+", _T5_ROLES),
    "bart": TextToTextFamily(
        "BART", r"model\.(en|de)coder\.layers\.\d+", _BART_ROLES | _BART_CROSS_ROLES
    ),
}


def find_modules(model: "nn.Module", pattern: str) -> list["nn.Module"]:
    """Return the modules whose whole name matches the pattern."""
    return [module for name, module in model.named_modules() if re.fullmatch(pattern, name)]


def check_family(families: Families, model_type: object, name: str) -> None:
    """Refuse the backbone `name` unless its `model_type` is one of `families`."""
    if isinstance(model_type, str) and model_type in families:
        return
    supported = ", ".join(family.title for family in families.values())
    use = "extraction" if families is TEXT_TO_TEXT else "reading texts as vectors"
    raise TaskfitError(
        f"The backbone {name} is a {model_type!r} model, which is not supported for {use}. "
        f"Use one of these families: {supported}."
    )
