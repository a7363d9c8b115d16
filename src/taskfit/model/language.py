"""Telling when an English backbone is given texts that are plainly in another language."""

import logging
import re
from collections.abc import Sequence

from taskfit.backbones.outline import EncoderOutline
from taskfit.text.common_words import ENGLISH, FOREIGN

log = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_GENERATOR = "multilingual"

_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")
_TAG_OR_LINK = re.compile(r"[#@]\S+|https?:\S+")
_HEADER_NAME = re.compile(r"^(?:From|To|Cc|Date|Subject):", re.MULTILINE)
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff\u3040-\ud7af]")
_ENGLISH_PROBE = "yesterday everybody brought their beautiful neighbors something expensive"
_LARGEST_ENGLISH_VOCABULARY = 70_000
_SAMPLED_TEXTS = 500
_SAMPLED_CHARACTERS = 600
_FEWEST_WORDS = 3
_FEWEST_WORDS_WITHOUT_A_SIGN = 10
_FOREIGN_SHARE = 0.15
"""The multilingual model gains some 30 points on such texts, and loses a few on English ones."""


def find_foreign(encoder: EncoderOutline, texts: Sequence[str]) -> list[bool]:
    """Return for each text whether it is in a language that the encoder does not read."""
    if not _reads_only_english(encoder):
        return [False] * len(texts)
    return [_is_foreign(encoder, text) for text in texts]


def is_unreadable(encoder: EncoderOutline, texts: Sequence[str]) -> bool:
    """Return whether so many of the texts are foreign that a multilingual model does better."""
    sample = list(dict.fromkeys(texts[:: len(texts) // _SAMPLED_TEXTS + 1]))
    # Texts of a word or two tell their language only together.
    short = " ".join(text for text in sample if len(text.split()) < _FEWEST_WORDS)
    longer = [text for text in sample if len(text.split()) >= _FEWEST_WORDS]
    *foreign, short_are_foreign = find_foreign(encoder, [*longer, short])
    count = sum(foreign) + short_are_foreign * (len(sample) - len(longer))
    return count > _FOREIGN_SHARE * len(sample)


def language_warning(encoder: EncoderOutline) -> str:
    """Return the warning for a `Prediction` whose text is foreign."""
    return (
        f"{{count}} of the texts do not look like English, which is all that "
        f"{encoder.identity.name} reads well. For labels, fit with the generator "
        f"{MULTILINGUAL_GENERATOR} (--generator {MULTILINGUAL_GENERATOR}). For a question or "
        f"fields, fit on examples with the backbone {MULTILINGUAL}."
    )


def warn_of_language(encoder: EncoderOutline, texts: Sequence[str]) -> None:
    """Warn if the encoder cannot read the texts."""
    if is_unreadable(encoder, texts):
        log.warning("%s", language_warning(encoder).replace("{count}", "Many"))


def _is_foreign(encoder: EncoderOutline, text: str) -> bool:
    """Judge by the script, then by the commonest words, then by the encoder's vocabulary."""
    text = _HEADER_NAME.sub("", _TAG_OR_LINK.sub("", text[:_SAMPLED_CHARACTERS]))
    written = set(_WORD.findall(text))
    if not text.isascii():
        letters = "".join(written)
        if len(_OTHER_SCRIPT.findall(letters)) > max(len(letters) / 3, 1):
            return True
    words = {word.lower().replace("’", "'") for word in written}
    english = len(words & ENGLISH)
    accented = {word for word in words if not word.isascii()}
    signs = len(words & FOREIGN) + (0 if english else min(len(accented), 2))
    if len(words) < _FEWEST_WORDS or signs < 2 * english:
        return False
    # Names and jargon are unknown to a vocabulary too, so fewer signs need more unknown words.
    if signs >= 3:
        return _unknown_share(encoder, words) > 0.2
    if signs:
        return _unknown_share(encoder, words) > (0.4 if signs == 2 else 0.6)
    plain = {word for word in written if word.islower()}
    return len(plain) >= _FEWEST_WORDS_WITHOUT_A_SIGN and _unknown_share(encoder, plain) > 0.8


def _reads_only_english(encoder: EncoderOutline) -> bool:
    """Return whether the vocabulary is too small for many languages, and has English words."""
    is_small = encoder.facts.vocabulary < _LARGEST_ENGLISH_VOCABULARY
    return is_small and _unknown_share(encoder, set(_ENGLISH_PROBE.split())) == 0


def _unknown_share(encoder: EncoderOutline, words: set[str]) -> float:
    """Return the share of the letters that are in words which the vocabulary lacks."""
    # After another word, since some vocabularies tell a word from the start of a text.
    rows = encoder.token_ids([f"a {word}" for word in words], encoder.longest)
    length_if_known = len(encoder.frame) + 2
    unknown_letters = 0
    for word, row in zip(words, rows, strict=True):
        if len(row) > length_if_known or encoder.facts.unknown_id in row:
            unknown_letters += len(word)
    return unknown_letters / sum(map(len, words))
