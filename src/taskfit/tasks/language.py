"""Telling when an English backbone is given texts that are plainly in another language."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass

from taskfit.backbones.outline import EncoderOutline

log = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_GENERATOR = "multilingual"

_WORD = re.compile(r"[^\W\d_]+")
_TAG_OR_LINK = re.compile(r"[#@]\w+|https?:\S+")
_COMMON_ENGLISH = re.compile(
    r"the|and|of|to|you|your|my|what|how|with|this|that|it|are|can|have|not|from"
)
_ENGLISH_PROBE = "yesterday everybody brought their beautiful neighbors something expensive"
_LARGEST_ENGLISH_VOCABULARY = 70_000
_SAMPLED_TEXTS = 100
_SAMPLED_CHARACTERS = 300
_FEWEST_LETTERS = 60
_FEWEST_LETTERS_IN_DIFFERENT_WORDS = 18
"""A word or two that every text repeats says nothing of the language."""
_COMMON_ENGLISH_SHARE = 0.04
_UNKNOWN_SHARE = 0.5


@dataclass
class LanguageCheck:
    """Checks the texts of each call until there was enough to tell, and so warns at most once."""

    decided: bool = False

    def check(self, encoder: EncoderOutline, texts: Sequence[str]) -> None:
        """Warn if the texts are in a language that the encoder does not read."""
        if not self.decided:
            self.decided = warn_of_language(encoder, texts)


def warn_of_language(encoder: EncoderOutline, texts: Sequence[str]) -> bool:
    """Warn if the encoder cannot read the texts. Return whether there was enough text to tell."""
    unreadable = is_unreadable(encoder, texts)
    if unreadable:
        log.warning(
            "These texts do not look like English, which is all that %s reads well. For labels, "
            "fit with the generator %s (--generator %s). For a question or fields, fit on examples "
            "with the backbone %s.",
            encoder.identity.name,
            MULTILINGUAL_GENERATOR,
            MULTILINGUAL_GENERATOR,
            MULTILINGUAL,
        )
    return unreadable is not None


def is_unreadable(encoder: EncoderOutline, texts: Sequence[str]) -> bool | None:
    """Return whether the encoder reads only English and the texts are not; None if too few tell."""
    stride = len(texts) // _SAMPLED_TEXTS + 1
    sample = " ".join(text[:_SAMPLED_CHARACTERS] for text in texts[::stride])
    words = _WORD.findall(_TAG_OR_LINK.sub("", sample).lower())
    if sum(map(len, words)) < _FEWEST_LETTERS:
        return None
    if sum(map(len, set(words))) < _FEWEST_LETTERS_IN_DIFFERENT_WORDS:
        return None
    common_words = [word for word in words if _COMMON_ENGLISH.fullmatch(word)]
    if len(common_words) >= _COMMON_ENGLISH_SHARE * len(words):
        return False
    return _reads_only_english(encoder) and _unknown_share(encoder, words) > _UNKNOWN_SHARE


def _reads_only_english(encoder: EncoderOutline) -> bool:
    """Return whether the vocabulary is too small for many languages, and has English words."""
    is_small = encoder.facts.vocabulary < _LARGEST_ENGLISH_VOCABULARY
    return is_small and _unknown_share(encoder, _ENGLISH_PROBE.split()) == 0


def _unknown_share(encoder: EncoderOutline, words: list[str]) -> float:
    """Return the share of the letters that are in words which the vocabulary lacks."""
    # After another word, since some vocabularies tell a word from the start of a text.
    rows = encoder.token_ids([f"a {word}" for word in words], encoder.longest)
    length_if_known = len(encoder.frame) + 2
    unknown_letters = 0
    for word, row in zip(words, rows, strict=True):
        if len(row) > length_if_known or encoder.facts.unknown_id in row:
            unknown_letters += len(word)
    return unknown_letters / sum(map(len, words))
