from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
import torch
from torch.nn.functional import gelu
from transformers import AutoModelForSeq2SeqLM

from taskfit import TaskfitError
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.loading import load_encoder, load_text_to_text

TEXTS = ["my old apple is here", "a saw", "the big red dog is small"]


def adapter_for(writer, kind, scale=0.2):
    spec = AdapterSpec(kind=kind, layers=4, rank=3, bottleneck=3)
    return tiny.randomised(writer.neutral_adapter(spec, torch.Generator().manual_seed(0)), scale)


def library_loss(writer, model, answer="apple pear"):
    encoded = writer.tokenizer(TEXTS[0], return_tensors="pt")
    labels = writer.tokenizer(answer, return_tensors="pt")["input_ids"]
    log_probabilities = model(input_ids=encoded["input_ids"], labels=labels).logits.log_softmax(-1)
    each = -log_probabilities[0].gather(1, labels.T)
    return each[-len(writer.pieces([answer])[0].ids) - 1 :].sum()  # Not BART's opening <s>.


def own_loss(writer, adapter):
    return writer.loss(writer.tokenize(TEXTS[:1], 32), ["apple pear"], adapter, 16)


def test_the_loss_is_the_librarys(writer):
    plain = AutoModelForSeq2SeqLM.from_pretrained(writer.identity.name)
    torch.testing.assert_close(own_loss(writer, None), library_loss(writer, plain))


def test_a_dense_adapter_follows_every_self_attention_and_nothing_else(writer):
    adapter = adapter_for(writer, "dense")
    plain = AutoModelForSeq2SeqLM.from_pretrained(writer.identity.name)
    ends = ("SelfAttention.o", "self_attn.out_proj")
    outputs = [module for name, module in plain.named_modules() if name.endswith(ends)]
    assert len(outputs) == len(adapter.tensors) / 4 == 4

    def by_hand(number):
        names = ("down.w", "down.b", "up.w", "up.b")
        w_d, b_d, w_u, b_u = (adapter.tensors[f"{number}.attention_out.{name}"] for name in names)
        return lambda module, inputs, a: a + gelu(a @ w_d + b_d) @ w_u + b_u

    for number, module in enumerate(outputs):
        module.register_forward_hook(by_hand(number))
    torch.testing.assert_close(own_loss(writer, adapter), library_loss(writer, plain))
    assert abs(own_loss(writer, adapter) - own_loss(writer, None)) > 0.01


@pytest.mark.parametrize("kind", ["low_rank", "dense"])
def test_folding_changes_neither_the_result_nor_the_backbone(writer, kind):
    adapter, ids = adapter_for(writer, kind), writer.tokenize(TEXTS[:1], 32)[0][None]
    before = writer.model(input_ids=ids, decoder_input_ids=ids).logits
    logits = []
    for fold in (False, True):
        with writer._wired.adapted(adapter, fold=fold):
            logits.append(writer.model(input_ids=ids, decoder_input_ids=ids).logits)
    torch.testing.assert_close(*logits, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(logits[0], before, atol=1e-2)
    assert torch.equal(writer.model(input_ids=ids, decoder_input_ids=ids).logits, before)


@pytest.mark.parametrize("beams", [1, 4])
def test_a_text_is_answered_alike_alone_and_in_a_batch(writer, beams):
    adapter, prompts = adapter_for(writer, "low_rank"), writer.tokenize(TEXTS, 32)
    alone = [writer.generate([prompt], adapter, 5, beams=beams)[0] for prompt in prompts]
    assert writer.generate(prompts, adapter, 5, beams=beams) == alone


def test_beams_change_the_search(writer):
    adapter, prompts = adapter_for(writer, "low_rank"), writer.tokenize(tiny.sentences(5)[0], 32)
    assert writer.generate(prompts, adapter, 5, beams=4) != writer.generate(prompts, adapter, 5)


def test_threads_keep_their_own_adapters(writer):
    adapters = [adapter_for(writer, "low_rank", scale) for scale in (0.2, 0.5)] * 4
    prompts = writer.tokenize(TEXTS, 32)
    expected = [writer.generate(prompts, adapter, 5) for adapter in adapters]
    assert expected[0] != expected[1]
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda adapter: writer.generate(prompts, adapter, 5), adapters))
            == expected
        )


def test_the_wrong_kind_of_model_is_refused(backbone, t5):
    with pytest.raises(TaskfitError, match=r"'bert' model.*T5"):
        load_text_to_text(backbone)
    with pytest.raises(TaskfitError, match=r"'t5' model.*BERT"):
        load_encoder(t5)
