"""How far a figure reaches in its text.

A tagger may leave out a sign, a scale word or some digits, and the rest is then another number.
Brackets and dashes are also punctuation, so what stands round them decides whether they are signs.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from taskfit.values import number_words as words
from taskfit.values.numbers import is_currency

_CONTEXT = 60
"""How many characters are looked at on each side, within the line."""


def _any_of(choices: Iterable[str]) -> str:
    return "(?:" + "|".join(sorted(choices, key=lambda word: (-len(word), word))) + ")"


def _compile_suffix(scales: Iterable[str]) -> re.Pattern[str]:
    """Match what goes on from a figure's last digit or word, and changes its value."""
    # Some unclear ones are everyday words too: "a $5 bill", "5 mi".
    unclear = words.UNCLEAR_SCALES - {"bill", "bi", "mi", "third", "half"}
    word_end = r"(?:(?![a-zà-ÿ&]|['-][a-z]{2})|(?-i:(?<![A-Z])(?=[A-Z]{2})))"  # Or as in 5kEUR.
    return re.compile(
        rf"(?:[ -]?{_any_of({*scales, *unclear})}{word_end}"
        rf"|(?<=\d)(?:[ -]\d\d?)?/\d\d?(?![\d/]|[.,]\d)| ?[¼-¾⅐-⅞]| and a (?:half|quarter)\b"
        rf"|(?<=[a-z])(?: and)?[ -]{_NUMBER_WORD}\b|(?<=one)[ -](?:third|half|quarter)\b)+",
        re.IGNORECASE,
    )


_DASH = f"[{words.DASHES}]"
_NUMBER_WORD = _any_of(words.SMALL_WORDS | words.TENS_WORDS)
_HAS_FIGURE = re.compile(rf"\d|\b{_NUMBER_WORD}\b", re.IGNORECASE)
_DIGITS = re.compile(r"(?:(?<![\w.])\.)?\d+(?:[.,'\u2019\u202f]\d\d\d?(?!\d))*(?:[.,]\d+)?")
_SUFFIXES = {
    False: _compile_suffix(words.SCALES),
    True: _compile_suffix({*words.MONEY_SCALES, *words.HUNDREDTHS} - {"p", "c", "t", "b"}),
}
_JOINED_LETTER = re.compile(r"(?<=\d)[pctbl]\b", re.IGNORECASE)
_WORDS_BEFORE = re.compile(
    rf"\b(?:(?:{_NUMBER_WORD}|hundred|thousand|million)(?:(?<=d) and)?[ -])+$", re.IGNORECASE
)
_SYMBOL = r"[A-Z]{0,3}[$€£¥₹₩₽₺₪฿]|\b[A-Z]{3}\b|\b(?:Rs|kr|Fr)\b\.?|\bzł"
_SYMBOL_BEFORE = re.compile(rf"({_SYMBOL}) ?$")
_SYMBOL_AFTER = re.compile(rf" ?({_SYMBOL})(?! ?\(?{_DASH}?\d)")
_CREDIT = re.compile(r" ?(?:cr\b|(?:in )?credit\b(?! ?[a-z]))", re.IGNORECASE)
_STARTS_A_CELL = re.compile(r"(?:[:=|\t]|  |\.\.)\s*$")
_LEADS_TO_A_VALUE = re.compile(r"(?:^|\b(?:is|are|was|were|be|of|to|at|now))\s*$", re.IGNORECASE)
_ACCOUNTING_LABEL = re.compile(
    r"(?:total|balance|due|amount|\bnet|pay|payable|owed|owing|outstanding|credit|discount|loss|"
    r"profit|income|adjustment|\bvat|tax)(?: \([^()]*\))?\s*$",
    re.IGNORECASE,
)
_MINUS_WORD = re.compile(rf"\b(?:{_any_of(words.MINUS_WORDS)}|cr) $", re.IGNORECASE)
_GOES_ON_IN_PROSE = re.compile(r"[.,;!?]| [a-z]")


class WholeFigure(NamedTuple):
    """A span. Where `is_sign_doubtful`, its brackets or its dash may be mere punctuation."""

    start: int
    end: int
    is_sign_doubtful: bool = False


def find_whole_figure(text: str, start: int, end: int, *, money: bool) -> WholeFigure:
    """Return the span with all its digits, scale words and signs, and without other punctuation."""
    if not _HAS_FIGURE.search(text, start, end):
        return WholeFigure(start, end)
    start, end = _take_digits(text, *_drop_signs(text, start, end))
    if text[start].isalpha() and (earlier := _WORDS_BEFORE.search(_before(text, start))):
        start -= len(earlier[0])
    if money and (letter := _JOINED_LETTER.match(text, end)):
        end = letter.end()
    if suffix := _SUFFIXES[money].match(text, end, end + _CONTEXT):
        end = suffix.end()

    # A sign may stand beyond a currency that the span lacks, as in -$45 or 45 €-.
    outer = _take_currency(text, start, end)
    for span in dict.fromkeys([(start, end), (outer[0], end), outer]):
        signed = _take_brackets(text, *span, money=money) or _take_minus(text, *span, money=money)
        if signed:
            return signed
    return WholeFigure(start, end)


def _before(text: str, position: int) -> str:
    return text[max(position - _CONTEXT, 0) : position].rpartition("\n")[2]


def _after(text: str, position: int) -> str:
    return text[position : position + _CONTEXT].partition("\n")[0]


def _drop_signs(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span without outer dashes and brackets, which are judged afresh."""
    span = text[start:end]
    core = span.lstrip(f"( {words.DASHES}")
    start += len(span) - len(core)
    if not re.search(rf"\d[.,/]{_DASH}+$|\(.*\)$", core):  # Not 12,- or $(12).
        core = core.rstrip(f") {words.DASHES}")
    end = start + len(core)
    if core.count("(") > core.count(")") and text.startswith(")", end):  # $(45.00
        end += 1
    elif core.count(")") > core.count("(") and text.endswith("(", 0, start):  # 45.00) EUR
        start -= 1
    return start, end


def _take_digits(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span with the rest of a number that it cuts, as 250 does 1,250."""
    for match in _DIGITS.finditer(text, max(start - _CONTEXT, 0), end + _CONTEXT):
        if match.start() < end and start < match.end():
            start, end = min(start, match.start()), max(end, match.end())
    return start, end


def _take_currency(text: str, start: int, end: int) -> tuple[int, int]:
    if text[start] == "$" and (country := re.search(r"\b[A-Z]{1,3}$", _before(text, start))):
        start -= len(country[0])
    before = _SYMBOL_BEFORE.search(_before(text, start))
    after = _SYMBOL_AFTER.match(text, end)
    if before and is_currency(before[1].rstrip(".")):
        start -= len(before[0])
    if after and is_currency(after[1].rstrip(".")):
        end = after.end()
    return start, end


def _take_brackets(text: str, start: int, end: int, *, money: bool) -> WholeFigure | None:
    """Take in an accountant's brackets, but not those of "we sent the lamp ($45) today"."""
    opening = re.search(r"[(\uff08] ?$", _before(text, start))
    closing = re.match(r" ?[)\uff09]", _after(text, end))
    if not opening or not closing:
        return None
    start, end = start - len(opening[0]), end + len(closing[0])
    before, after = _before(text, start), _after(text, end)
    is_labelled = _ACCOUNTING_LABEL.search(before)
    is_prose = _GOES_ON_IN_PROSE.match(after)
    has_symbol = _take_currency(text, start, end) != (start, end)
    is_sign = _STARTS_A_CELL.search(before) or _LEADS_TO_A_VALUE.search(before) or has_symbol
    if is_sign or (is_labelled and not is_prose):
        return WholeFigure(start, end)
    last_word = "".join(before.split()[-1:])
    repeats_words = last_word.islower() and (
        _HAS_FIGURE.search(last_word) or is_currency(last_word)
    )
    if not is_labelled and (is_prose or repeats_words or not money):
        return None
    return WholeFigure(start, end, is_sign_doubtful=True)


def _take_minus(text: str, start: int, end: int, *, money: bool) -> WholeFigure | None:
    before, after = _before(text, start), _after(text, end)
    if dash := re.search(rf"(?<!{_DASH}){_DASH} ?$", before):
        lead = before[: dash.start()]
        signed = WholeFigure(start - len(dash[0]), end)
        follows_symbol = _take_currency(text, signed.start, end)[0] < signed.start
        if (
            dash[0][0] == "\u2212"
            or follows_symbol
            or (lead.strip() and _STARTS_A_CELL.search(lead))
        ):
            return signed
        # With a space after it, it is a bullet or follows a label: "Price - $20".
        if len(dash[0]) == 1 and (not lead or lead[-1] in " \t([\"'*,;"):
            return signed
        if dash[0] == "-" and money and lead[-1].isalpha():
            return signed._replace(is_sign_doubtful=True)
    if word := _MINUS_WORD.search(before):
        lead = before[: word.start()]
        if any(
            sign.search(lead) for sign in (_STARTS_A_CELL, _LEADS_TO_A_VALUE, _ACCOUNTING_LABEL)
        ):
            return WholeFigure(start - len(word[0]), end)
    if credit := _CREDIT.match(after):
        return WholeFigure(start, end + len(credit[0]))
    # After a figure, a dash may also start a range, a compound or a clause.
    dash = re.match(rf"( ?){_DASH}(?!{_DASH}|\w|[$€£¥₹] ?\d)", after)
    if dash is None or not (money or re.search(r"[.,]\d", text[start:end])):
        return None
    rest = after[dash.end() :]
    if dash[1] and rest.strip():
        return None
    is_doubtful = bool(dash[1] or re.match(r" [a-z]{3}", rest))
    return WholeFigure(start, end + dash.end(), is_doubtful)
