"""Telling when an English backbone is given texts that are plainly in another language."""

import logging
import re
from collections.abc import Sequence

from taskfit.backbones.encoder import Encoder

log = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_WORD = re.compile(r"[^\W\d_]+")
_ADDRESS = re.compile(r"[#@]\w+|https?:\S+")
_ENGLISH = re.compile(r"the|and|of|to|you|your|my|what|how|with|this|that|it|are|can|have|not|from")
_PROBE = "yesterday everybody brought their beautiful neighbors something expensive"
_MOST_ENGLISH_TOKENS = 70_000
_TEXTS, _CHARACTERS, _FEWEST_LETTERS = 100, 300, 60
_COMMON_SHARE, _BROKEN_SHARE = 0.04, 0.5


def warn_of_language(encoder: Encoder, texts: Sequence[str]) -> bool:
    """Returns whether there was enough text to tell."""
    sample = " ".join(text[:_CHARACTERS] for text in texts[:: len(texts) // _TEXTS + 1])
    words = _WORD.findall(_ADDRESS.sub("", sample).lower())
    if sum(map(len, words)) < _FEWEST_LETTERS:
        return False
    common = sum(bool(_ENGLISH.fullmatch(word)) for word in words) / len(words)
    if common < _COMMON_SHARE and _is_english(encoder) and _broken(encoder, words) > _BROKEN_SHARE:
        log.warning(
            "These texts do not look like English, which is all that %s reads well. Fit with the "
            "backbone %s instead.",
            *(encoder.identity.name, MULTILINGUAL),
        )
    return True


def _is_english(encoder: Encoder) -> bool:
    """By its vocabulary: too small for many languages, and with English words whole."""
    small = encoder.tokenizer.vocab_size < _MOST_ENGLISH_TOKENS
    return small and _broken(encoder, _PROBE.split()) == 0


def _broken(encoder: Encoder, words: list[str]) -> float:
    """The share of the letters that are in words which the vocabulary lacks."""
    # After another word, since some vocabularies tell a word from the start of a text.
    rows = encoder.tokenize([f"a {word}" for word in words], encoder.longest)
    whole, unknown = len(encoder.frame) + 2, encoder.tokenizer.unk_token_id
    pairs = zip(words, rows, strict=True)
    lacking = [word for word, row in pairs if len(row) > whole or unknown in row.tolist()]
    return sum(map(len, lacking)) / sum(map(len, words))
