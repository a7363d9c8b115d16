"""Tokens with their places in the text, and the state of each token."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
import torch
from torch.testing import assert_close

from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.loading import load_encoder


def spelled(encoder, text):
    (tokens,) = encoder.tokenize_with_offsets([text])
    return [text[start:end] for start, end in tokens.offsets]


def test_a_whole_text_is_tokenized_without_a_frame(encoder):
    encoder.tokenize(["cat"], 4)  # It leaves a truncation set on the tokenizer.
    long, empty = encoder.tokenize_with_offsets(["old cat " * 500, ""])
    assert long.ids == [tiny.WORDS.index("old"), tiny.WORDS.index("cat")] * 500
    assert empty.ids == []
    assert encoder.tokenize_with_offsets([]) == []


def test_offsets_are_those_of_the_original_text(encoder):
    text = " \n My \ud83d 😀  CAT\r\nis"
    assert spelled(encoder, text) == ["My", "\ud83d", "😀", "CAT", "is"]


def test_offsets_survive_a_model_that_reads_in_lower_case(backbone, tmp_path):
    folder = shutil.copytree(backbone, tmp_path / "lower")
    (folder / "sentence_bert_config.json").write_text(json.dumps({"do_lower_case": True}))
    assert spelled(load_encoder(str(folder), "cpu"), "İİİ CAT") == ["İİİ", "CAT"]


def test_offsets_leave_out_the_space_before_a_sentencepiece_word(backbone, tmp_path):
    folder = shutil.copytree(backbone, tmp_path / "pieces")
    core = json.loads((folder / "tokenizer.json").read_bytes())
    core["pre_tokenizer"] = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}
    (folder / "tokenizer.json").write_text(json.dumps(core))
    assert spelled(load_encoder(str(folder), "cpu"), "the old cat") == ["the", "old", "cat"]


def test_a_special_tokens_name_in_a_text_is_only_text(encoder):
    framed = encoder.tokenize(["cat [SEP]"], 16)
    assert spelled(encoder, "cat [SEP]") == ["cat", "[", "SEP", "]"]
    assert torch.equal(encoder.tokenize(["cat [SEP]"], 16)[0], framed[0])


def test_threads_may_tokenize_whole_and_cut_texts_at_once(encoder):
    def count(number):
        if number % 2:
            return len(encoder.tokenize(["cat " * 100], 8)[0])
        return len(encoder.tokenize_with_offsets(["cat " * 100])[0].ids)

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(count, range(100))) == [100, 8] * 50


def test_special_tokens_are_added_as_the_tokenizer_adds_them(encoder):
    (tokens,) = encoder.tokenize_with_offsets(["the old cat"])
    row = encoder.add_special_tokens(tokens.ids)
    assert row == encoder.token_ids(["the old cat"], 16)[0]
    assert row[encoder.text_start] == tokens.ids[0]


@pytest.mark.parametrize("fold", [False, True])
def test_the_top_after_the_trunk_gives_the_whole_models_states(encoder, fold):
    adapter = tiny.randomised(encoder.neutral_adapter(AdapterSpec(layers=2), 0))
    ids, mask = encoder.pad(encoder.tokenize(["the old cat is here", "apple"], 16))
    trunk = encoder.run_trunk(ids, mask, 2)
    folded = encoder.fold(adapter) if fold else None
    states = encoder.run_top(ids, mask, trunk, top=2, adapter=adapter, folded=folded)
    assert states.shape == (2, 7, encoder.width)
    assert_close(states, encoder.run(ids, mask, adapter), atol=1e-4, rtol=0)
