import math
from itertools import pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from taskfit.model.free_text.decoding import Decoding, Passage
from taskfit.text.windows import windows


def decoding_of(writer, text, free=False):
    passage = Passage(text, writer.pieces([text])[0], writer)
    return Decoding(passage, writer.pieces(["none"])[0].ids, end=writer.end, free=free)


def decode(writer, text, wanted, free=False):
    """By a model that gives each token of `wanted` 90%, and the end 1% before its turn."""
    decoding, size = decoding_of(writer, text, free), len(writer.tokenizer)
    for token in [*writer.pieces([wanted])[0].ids, writer.end]:
        scores = torch.full((size,), 0.09 / size)
        scores[writer.end] = 0.01
        scores[token] = 0.9
        decoding.advance(scores.log())
    return decoding.result(wanted)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("my old apple is here", "old apple"),
        ("a table for 4.", "4"),
        ("fruit (apple) or tool", "apple"),
        ("at 5pm", "5"),
        ("<s>saw</s> pear", "pear"),
        ("to Łódź, then home", "Łódź"),
        ("to Łódź by 🚂 now", "🚂"),
        ("use {name} here", "{name}"),
        ("mail ann@example.org.", "ann@example.org"),
        ("an ofﬁce ＡＢ１ here", "ofﬁce ＡＢ１"),
        ("to  New\u00a0York\n now", "New\u00a0York"),
        ("cafe\u0301 open", "cafe\u0301"),
        ("go 北京 now", "北京"),
    ],
)
def test_a_value_comes_back_in_the_texts_own_spelling(writer, text, value):
    reading = decode(writer, text, value)
    assert text[slice(*reading.span)] == value
    assert reading.confidence == pytest.approx(0.9 ** (len(writer.pieces([value])[0].ids) + 1))


def test_absence_is_an_answer(writer):
    reading = decode(writer, "my old apple", "none")
    assert reading.value is None
    assert reading.confidence == pytest.approx(0.81)


def test_a_value_that_stands_in_two_places_has_no_offsets(writer):
    reading = decode(writer, "On 3 May we hire 3 bikes", "3")
    assert reading.value == "3"
    assert reading.span is None
    assert decode(writer, "On 13 May we hire 3 bikes", "3").span == (18, 19)


def test_a_word_is_never_cut(writer):
    assert decode(writer, "a 1234 b", "12").span in (None, (2, 6))


def test_only_free_text_can_leave_the_input(writer):
    free, bound = (decode(writer, "my old apple", "hammer", free) for free in (True, False))
    assert free.value == "hammer"
    assert free.span is None
    assert bound.value is None or bound.value in "my old apple"
    assert bound.confidence < 0.01 < free.confidence
    assert decode(writer, "to Łódź", "Łódź", free=True).span == (3, 7)


def test_a_value_less_probable_than_its_absence_is_not_given(writer):
    decoding, size = decoding_of(writer, "apple"), len(writer.tokenizer)
    apple, none = (writer.pieces([word])[0].ids[0] for word in ("apple", "none"))
    for shares in ({apple: 0.5, none: 0.4}, {writer.end: 0.5}):
        scores = torch.full((size,), 1e-6)
        scores[list(shares)] = torch.tensor(list(shares.values()))
        decoding.advance(scores.log())
    assert decoding.result().value is None
    assert decoding.result().confidence == pytest.approx(0.4)


@settings(max_examples=60, deadline=None)
@given(text=st.text(max_size=20), seed=st.integers(0, 1000), steps=st.integers(1, 8))
def test_whatever_the_model_wants_the_result_is_a_span_or_absent(writer, text, seed, steps):
    decoding, random = decoding_of(writer, text), torch.Generator().manual_seed(seed)
    for _ in range(steps):
        scores = torch.randn(len(writer.tokenizer), generator=random)
        scores[writer.pieces(["none"])[0].ids] = -math.inf
        decoding.advance(scores.log_softmax(0))
    reading = decoding.result()
    assert reading.value is None or (reading.value.strip() and reading.value in text)
    assert reading.span is None or text[slice(*reading.span)] == reading.value
    assert 0 <= reading.confidence <= 1


@pytest.mark.parametrize("text", ["my old apple is big " * 30, "x" * 300, "Łódź, " * 70])
def test_windows_cover_a_text_and_overlap(writer, text):
    offsets = writer.pieces([text])[0].offsets
    parts = windows(text, offsets, 24)
    assert (parts[0][0], parts[-1][1]) == (0, len(text))
    assert all(first[0] < second[0] < first[1] for first, second in pairwise(parts))
    assert all(sum(a <= s and e <= b for s, e in offsets) <= 26 for a, b in parts)


def test_windows_keep_words_whole(writer):
    text = "ab apple 12 " * 40
    parts = windows(text, writer.pieces([text])[0].offsets, 24)
    assert {word for part in parts for word in text[slice(*part)].split()} == {"ab", "apple", "12"}
