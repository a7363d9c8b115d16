"""Numbers and amounts of money as people write them.

price-parser finds the digits and the currency. It drops signs and words such as "million", finds
a number in any text and takes 0.125 for 125, so what stands around the digits is checked here.
"""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from taskfit.values.number_words import (
    CONTINENTAL_SCALES,
    DASHES,
    HUNDREDTHS,
    MINUS_WORDS,
    MONEY_SCALES,
    SCALES,
    SMALL_WORDS,
    TENS_WORDS,
    UNCLEAR_SCALES,
    words_in,
)

_CURRENCY_WORDS = words_in("dollar euro pound rupee yen yuan franc peso buck quid")
# Rand and shillings, which price-parser lacks.
_OTHER_SYMBOLS = ("R", "KSh", "Ksh")
_RUPEES = words_in("₹ ₨ rs inr pkr npr lkr rupee rupees ৳ tk bdt")
_WITH_THREE_DECIMALS = words_in("kwd kd bhd bd omr jod jd tnd dt lyd iqd")
_RATE_WORDS = words_in("per a an each p.a pa pcm pw p.m")
_HARMLESS_WORDS = _RATE_WORDS | words_in(
    "hourly daily weekly monthly quarterly yearly annual annually net gross total only off cash "
    "inc incl including inclusive ex exc excl excluding plus vat gst tax ht ttc netto brutto dr"
)
_RANGE_WORDS = ("-", " to ", " TO ", " and ", " or ")
_MOST_WORDS_AFTER = 3
_PLAIN_CHARACTERS = str.maketrans(
    dict.fromkeys(DASHES, "-") | {"\u2019": "", "'": "", "\uff08": "(", "\uff09": ")"}
)
_LEADING_MINUS = re.compile(rf"^(?:{'|'.join(MINUS_WORDS)}|cr)\b ?", re.IGNORECASE)
_NO_CENTS = re.compile(r"(?<=\d)(?:[.,:]| ?/)(?:-+|=)")
"""As in 12,- and Rs.500/-, where the dash is no sign."""
_BRACKETED = re.compile(r"([^()\d]*)\(([^()]*\d[^()]*)\)([^()\d]*)")
_FRACTION = re.compile(r"(?:(?<=\d)[ -])?(?:(?<!\d)(\d{1,2})[/\u2044](\d{1,2})(?!\d)|([¼-¾⅐-⅞]))")
_SCALE_AND_SYMBOL = re.compile(r"^ ?(k|m|mn|bn|mio|md)(?=[$€£])", re.IGNORECASE)
_WORD = re.compile(r"[千万萬億亿만억]|\$[A-Z]{2,3}\b|[^\W\d_]+(?:\.[^\W\d_]+)*\$?|[^\s.,+*-]")


@dataclass(frozen=True)
class Figure:
    """A number with its currency as written. `value` is None where `note` says why."""

    value: int | float | None
    currency: str | None = None
    note: str | None = None


def read_figure(text: str, *, money: bool) -> Figure | None:
    """Return the figure that the whole text is, or None if it is something else.

    A comma before three digits groups thousands, as in English. A point there is ambiguous.

    >>> read_figure("-$1.5m", money=True)
    Figure(value=-1500000, currency='$', note=None)
    >>> read_figure("INV-2026", money=True) is None
    True
    """
    text = " ".join(text.translate(_PLAIN_CHARACTERS).replace("\n", " | ").split())
    if not money:
        text = text.replace("%", " percent")
    text, minuses = _LEADING_MINUS.subn("", text)
    text = "-" * minuses + _NO_CENTS.sub(" ", _replace_number_words(text)).strip()
    return _read_single(text, money) or _read_range(text, money)


def _replace_number_words(text: str) -> str:
    """Return the text with a leading number under a hundred in digits: 21 days."""
    words = text.replace("-", " ").split()
    first, second, *_ = [word.lower() for word in words] + ["", ""]
    sign = "-" if text.startswith("-") else ""
    if first in TENS_WORDS and SMALL_WORDS.get(second, 0) in range(1, 10):
        return " ".join([f"{sign}{TENS_WORDS[first] + SMALL_WORDS[second]}", *words[2:]])
    value = TENS_WORDS.get(first, SMALL_WORDS.get(first))
    return text if value is None else " ".join([f"{sign}{value}", *words[1:]])


def _read_range(text: str, money: bool) -> Figure | None:
    for word in _RANGE_WORDS:
        low_text, _, high_text = text.partition(word)
        low = _read_single(low_text.strip(), money)
        high = _read_single(high_text.strip(), money)
        if low and high:
            return Figure(None, low.currency or high.currency, "a range, not one figure")
    return None


def _read_single(text: str, money: bool) -> Figure | None:
    from price_parser import Price

    bracketed = _BRACKETED.fullmatch(text)
    if bracketed:
        text = " ".join(bracketed.groups()).strip()
    text, fraction = _take_fraction(text)
    digits = Price.fromstring(text).amount_text
    if not digits or digits not in text:
        return None
    before, _, after = text.partition(digits)
    if digits.startswith(".") and before[-1:].isalpha():  # The point of "Rs.500".
        digits = digits[1:]
    if any(character.isdigit() or character in "|()" for character in before + after):
        return None
    symbol = before.strip(" +-.")
    if symbol and not is_currency(symbol):
        return None
    suffix = _read_suffix(after, symbol or None, money=money)
    if suffix is None:
        return None
    readings = _read_digits(digits, comma_groups=not suffix.may_have_decimal_comma)
    if not readings:
        return None

    has_minus = "-" in before or suffix.is_negative
    note = suffix.note
    if fraction is None:
        if money and suffix.currency is None:
            return None
        note = "a fraction, or one number out of another"
    elif bracketed and not money and not has_minus:
        note = "ambiguous: brackets may be a minus sign"
    if note or fraction is None:
        return Figure(None, suffix.currency, note)
    scale = -suffix.scale if has_minus or bracketed else suffix.scale
    values = [_to_builtin((number + fraction) * scale) for number in readings]
    if len(values) > 1:
        return Figure(None, suffix.currency, f"ambiguous: {values[0]} or {values[1]}")
    return Figure(values[0], suffix.currency)


def _take_fraction(text: str) -> tuple[str, Decimal | None]:
    """Return the text with only its whole number, and the rest. That is None for 1/2 or 4/5."""
    match = _FRACTION.search(text)
    if match is None:
        return text, Decimal(0)
    before, after = text[: match.start()], text[match.end() :]
    has_whole = before[-1:].isdigit()
    rest = before + after if has_whole else f"{before}0{after}"
    if match[3]:
        above, below = unicodedata.normalize("NFKD", match[3]).split("\u2044")
    else:
        above, below = match[1], match[2]
    is_proper = (has_whole or match[3]) and int(above) < int(below)
    return rest, Decimal(above) / Decimal(below) if is_proper else None


@dataclass
class _Suffix:
    """What the words after the digits say. With a `note`, they leave the value open."""

    currency: str | None
    scale: Decimal = Decimal(1)
    is_negative: bool = False
    may_have_decimal_comma: bool = False
    note: str | None = None


def _read_suffix(after: str, symbol: str | None, *, money: bool) -> _Suffix | None:
    """Return None where these words cannot follow a figure, as "kg" and "per hour" can."""
    suffix = _Suffix(symbol)
    words = _WORD.findall(_SCALE_AND_SYMBOL.sub(r"\1 ", after).replace("/", " per "))
    scales = MONEY_SCALES if money or symbol or any(map(_is_symbol, words)) else SCALES
    while words and words[0].lower() not in UNCLEAR_SCALES:
        word, key = words[0], words[0].lower()
        has_rupees = (suffix.currency or "").lower() in _RUPEES
        if key in scales:
            suffix.scale *= scales[key]
            suffix.may_have_decimal_comma |= key in CONTINENTAL_SCALES
        elif key in ("cr", "l") and (has_rupees or (word == "Cr" and suffix.currency is None)):
            suffix.note = f"ambiguous: {word} may be a scale"
        elif key == "cr":
            suffix.is_negative = True
        elif key in HUNDREDTHS and money:
            if suffix.currency is not None:
                suffix.note = "ambiguous: it names two units"
            suffix.currency = suffix.currency or word
            suffix.scale /= 100
        elif is_currency(word):
            suffix.currency = word
        else:
            break
        del words[0]
    suffix.may_have_decimal_comma |= (suffix.currency or "").lower() in _WITH_THREE_DECIMALS

    keys = [word.lower() for word in words]
    # "Two hundred and five" must not pass for 200.
    if len(keys) > _MOST_WORDS_AFTER or any(key in SMALL_WORDS | TENS_WORDS for key in keys):
        return None
    # In "5-year" and "$5-a-day" the dash is a hyphen.
    suffix.is_negative |= "-" in after and not words and not re.search(r"-[a-z]", after)
    if not keys:
        return suffix
    is_scaled = any(key in UNCLEAR_SCALES or key in SCALES for key in keys) and keys[0] != "per"
    if money and suffix.currency is None and not is_scaled:
        return suffix if keys[0] in _RATE_WORDS and "cent" not in keys else None
    is_unknown = keys[0] not in _HARMLESS_WORDS if money or symbol else words[0] in ("M", "B")
    if is_scaled or is_unknown or keys[0] == "below":
        suffix.note = f"ambiguous: {' '.join(words)!r} may change the figure"
    return suffix


def _is_symbol(word: str) -> bool:
    return unicodedata.category(word[-1]) == "Sc"


@lru_cache(maxsize=4096)
def is_currency(word: str) -> bool:
    """Return whether a word is the name, the code or the symbol of a currency."""
    from price_parser import Price

    if word.lower().removesuffix("s") in _CURRENCY_WORDS or word in _OTHER_SYMBOLS:
        return True
    if re.fullmatch(r"[A-Za-z]{0,3}\$|\$[A-Z]{2,3}", word):
        return True
    # As a hint, a symbol is looked up among the rarer ones too, such as kr.
    for spelling in (word, word.upper()):
        symbol = Price.fromstring("1", currency_hint=spelling).currency
        if symbol and symbol.rstrip(".") == spelling:
            return True
    return False


def _read_digits(digits: str, *, comma_groups: bool) -> list[Decimal]:
    """Return each number that digits with separators can be: one, two, or none."""
    from price_parser import Price

    readings = []
    for decimal_mark, group_mark in (".,", ",."):
        whole, _, fraction = digits.partition(decimal_mark)
        if fraction and not fraction.isdecimal():
            continue
        if not _is_grouped(whole.replace(group_mark, " ").split(" ")):
            continue
        number = Price.fromstring(digits, decimal_separator=decimal_mark).amount
        if number is not None and number not in readings:
            readings.append(number)
    return readings[:1] if "," in digits and comma_groups else readings


def _is_grouped(groups: list[str]) -> bool:
    """Return whether these are a whole number's groups, as in 1,234,567 or India's 12,34,567."""
    if len(groups) == 1:
        return True
    first, *middle, last = groups
    if len(first) not in (1, 2, 3) or first.startswith("0") or len(last) != 3:
        return False
    return set(map(len, middle)) in (set(), {2}, {3})


def _to_builtin(number: Decimal) -> int | float:
    return int(number) if number == number.to_integral_value() else float(number)
