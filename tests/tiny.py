"""Tiny random backbones and toy tasks, built in the tests."""

import json
import random
from dataclasses import replace

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from taskfit import Classifier
from taskfit.adapters.spec import AdapterSpec

FACTORED_KINDS = ["low_rank", "bottleneck", "bias"]
TOPICS = {
    "fruit": ["apple", "pear", "plum", "lemon", "mango", "cherry"],
    "tool": ["hammer", "saw", "drill", "wrench", "chisel", "pliers"],
    "animal": ["cat", "dog", "horse", "sheep", "goat", "mouse"],
}
FILLERS = ["the", "a", "my", "old", "new", "big", "small", "red", "is", "here", "query", ":"]
WORDS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", *TOPICS, *FILLERS]
WORDS += [word for words in TOPICS.values() for word in words]

_BERT = {"hidden_size": 24, "num_hidden_layers": 4, "num_attention_heads": 2}
_BERT |= {"intermediate_size": 40}
_RELATIVE = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "pooler_hidden_size": 24}
CONFIGS = {
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "mpnet": _BERT,
    "distilbert": {"dim": 24, "n_layers": 4, "n_heads": 2, "hidden_dim": 40},
    "albert": _BERT | {"embedding_size": 12},
    "deberta": _BERT | _RELATIVE,
    "deberta-v2": _BERT | _RELATIVE | {"share_att_key": True, "position_buckets": 8},
    "modernbert": _BERT
    | {"local_attention": 8, "cls_token_id": 0, "sep_token_id": 2}
    | {"bos_token_id": 0, "eos_token_id": 2},
    "bart": {"d_model": 24, "init_std": 0.1}
    | {
        f"{stack}_{name}": value
        for stack in ("encoder", "decoder")
        for name, value in (("layers", 2), ("attention_heads", 2), ("ffn_dim", 40))
    },
}


def build_backbone(folder, family="bert", seed=0, *, masked=False, **settings):
    """Save a random encoder in `folder`. `settings` replace those in `CONFIGS`.

    A `masked` one has a masked-word head, and the words that it answers in.
    """
    words = [*WORDS, "[MASK]", "yes", "no"] if masked else WORDS
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]"))
    core.normalizer = normalizers.Lowercase()
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", special_tokens=[("[CLS]", 0), ("[SEP]", 2)]
    )
    special = {
        "pad_token": "[PAD]",
        "unk_token": "[UNK]",
        "cls_token": "[CLS]",
        "sep_token": "[SEP]",
    } | ({"mask_token": "[MASK]"} if masked else {})
    transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special).save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(words),
        max_position_embeddings=64,
        pad_token_id=1,
        initializer_range=0.1,
        **CONFIGS[family] | settings,
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        auto = transformers.AutoModelForMaskedLM if masked else transformers.AutoModel
        auto.from_config(config).save_pretrained(folder)
    return folder


def sentences(per_topic, seed=0):
    """Texts whose topic is given by one word among fillers, and their labels."""
    rng = random.Random(seed)
    rows = {}
    for topic, words in TOPICS.items():
        wanted = len(rows) + per_topic
        while len(rows) < wanted:
            text = [rng.choice(words), *rng.choices(FILLERS[:10], k=rng.randint(1, 5))]
            rows[" ".join(rng.sample(text, len(text)))] = topic
    return list(rows), list(rows.values())


def write_set(folder, texts, labels):
    folder.mkdir(parents=True, exist_ok=True)
    rows = [json.dumps({"text": t, "label": c}) for t, c in zip(texts, labels, strict=True)]
    (folder / "train.jsonl").write_text("\n".join(rows), encoding="utf-8")


def randomised(adapter, scale=0.2):
    """An adapter with no factor at zero or one."""
    source = torch.Generator().manual_seed(1)
    return adapter.replace(
        {
            name: value + scale * torch.randn(value.shape, generator=source).to(value.device)
            for name, value in adapter.tensors.items()
        }
    )


def adapted_task(backbone, kind="low_rank", layers=3, seed=0, rank=16):
    """A classifier of the toy topics, with a strong random adapter of this kind."""
    task = Classifier(backbone=str(backbone), steps=0).fit(*sentences(2, seed)).task_
    spec = AdapterSpec(kind=kind, layers=layers, rank=rank)
    adapter = randomised(task.head.encoder.neutral_adapter(spec, seed)).to_arrays()
    head_spec = task.head.spec.model_copy(update={"adapter": spec})
    return with_head(task, spec=head_spec, adapter=adapter)


def with_head(task, **changes):
    """The task with other attributes in its one head."""
    head = replace(task.head, **changes)
    spec = task.spec.model_copy(update={"heads": [head.spec]})
    return replace(task, spec=spec, heads=[head], runtime=head.runtime)
