"""Tiny random text-to-text models with sub-word tokenizers, and toy sub-tasks."""

import json
import random
import string

import tiny
import torch
import transformers
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

SPECIAL = ["<pad>", "</s>", "<unk>", "<s>"]
WORDS = [*tiny.WORDS[4:], "none", "question", "context"]
CONFIGS = {
    "t5": {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
    | {"feed_forward_proj": "gated-gelu", "decoder_start_token_id": 0, "dropout_rate": 0.02},
    "bart": tiny.CONFIGS["bart"]
    | {"d_model": 32, "max_position_embeddings": 128, "bos_token_id": 3, "dropout": 0.02}
    | {"decoder_start_token_id": 1, "forced_eos_token_id": None},
}


def build_text_to_text(folder, family):
    core = _unigram() if family == "t5" else _byte_pairs()
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>", "bos_token": "<s>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special).save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        family, vocab_size=core.get_vocab_size(), pad_token_id=0, eos_token_id=1, **CONFIGS[family]
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


def _unigram():
    """Like T5's: ASCII but for braces, and a piece that joins a number to a full stop."""
    letters = set(string.ascii_letters + string.digits + string.punctuation) - set("{}")
    pieces = [*SPECIAL, "▁", "▁4.", *sorted(letters), *(f"▁{word}" for word in WORDS)]
    core = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    core.normalizer = normalizers.NFKC()
    core.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    core.decoder = decoders.Metaspace()
    core.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    return core


def _byte_pairs():
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator([f"{word} {word}" for word in WORDS], trainer)
    core.post_processor = processors.RobertaProcessing(
        ("</s>", 1), ("<s>", 3), add_prefix_space=False
    )
    return core


def conflicting_subtasks(wordings, count, seed):
    """Every input names a fruit, a tool and an animal. Only the description says which."""
    rng = random.Random(seed)
    rows = [{t: rng.choice(words[:2]) for t, words in tiny.TOPICS.items()} for _ in range(count)]
    inputs = [" ".join(row.values()) for row in rows]
    return [
        {
            "name": wording.format(topic),
            "description": wording.format(topic),
            "examples": [
                {"input": text, "outputs": [row[topic]]}
                for text, row in zip(inputs, rows, strict=True)
            ],
        }
        for topic in tiny.TOPICS
        for wording in wordings
    ]


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path
