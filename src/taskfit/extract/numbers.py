"""Numbers and amounts of money as people write them.

price-parser finds the digits and the currency. It drops signs and words such as "million", finds
a number in any text and takes 0.125 for 125, so what stands around the digits is checked here.
"""

from dataclasses import dataclass
from decimal import Decimal

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TEENS = "fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL_WORDS = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split())}
_TENS_WORDS = {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "k": 10**3,
    "thousand": 10**3,
    "lakh": 10**5,
    "lakhs": 10**5,
    "million": 10**6,
    "crore": 10**7,
    "crores": 10**7,
    "bn": 10**9,
    "billion": 10**9,
    "trillion": 10**12,
}
# After a plain number, "m" and "b" are more often units.
_MONEY_SCALES = _SCALES | {"m": 10**6, "mm": 10**6, "mn": 10**6, "b": 10**9}
_CURRENCY_WORDS = ("dollar", "euro", "pound", "rupee", "yen", "yuan", "franc", "peso", "buck")
# Rand and shillings, which price-parser lacks.
_OTHER_SYMBOLS = ("R", "KSh", "Ksh")
_RATE_WORDS = ("per", "a", "an", "each", "p.a", "pa", "pcm")
_RANGE_WORDS = ("-", " to ", " TO ", " and ", " or ")
_MOST_WORDS_AFTER = 3
_PLAIN_CHARACTERS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "", "'": ""})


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
    text = _replace_number_words(text)
    return _read_single(text, money) or _read_range(text, money)


def _replace_number_words(text: str) -> str:
    """Return the text with a leading number under a hundred in digits: 21 days."""
    words = text.replace("-", " ").split()
    first, second, *_ = [word.lower() for word in words] + ["", ""]
    if first in _TENS_WORDS and _SMALL_WORDS.get(second, 0) in range(1, 10):
        return " ".join([str(_TENS_WORDS[first] + _SMALL_WORDS[second]), *words[2:]])
    value = _TENS_WORDS.get(first, _SMALL_WORDS.get(first))
    return text if value is None else " ".join([str(value), *words[1:]])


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

    in_brackets = text.startswith("(") and text.endswith(")")
    if in_brackets:
        text = text[1:-1]
    digits = Price.fromstring(text).amount_text
    if not digits or digits not in text:
        return None
    before, _, after = text.partition(digits)
    if digits.startswith(".") and before[-1:].isalpha():  # The point of "Rs.500".
        digits = digits[1:]
    if any(character.isdigit() or character == "|" for character in before + after):
        return None

    negative = "-" in before or after == "-" or (in_brackets and money)
    symbol = before.strip(" +-.")
    if symbol and not _is_currency(symbol):
        return None
    words = [word.rstrip(".") for word in after.replace("/", " per ").strip(" +-.,").split()]
    scale = 1
    scales = _MONEY_SCALES if money or symbol else _SCALES
    while words and words[0].lower() in scales:
        scale *= scales[words.pop(0).lower()]
    currency = symbol or None
    if words and _is_currency(words[0]):
        currency = words.pop(0)
    if not _are_units(words, money=money, has_currency=currency is not None):
        return None

    readings = _read_digits(digits)
    if not readings:
        return None
    values = [_to_builtin(number * (-scale if negative else scale)) for number in readings]
    if len(values) > 1:
        return Figure(None, currency, f"ambiguous: {values[0]} or {values[1]}")
    return Figure(values[0], currency)


def _is_currency(word: str) -> bool:
    from price_parser import Price

    if word.lower().removesuffix("s") in _CURRENCY_WORDS or word in _OTHER_SYMBOLS:
        return True
    # As a hint, a symbol is looked up among the rarer ones too, such as kr.
    for spelling in (word, word.upper()):
        symbol = Price.fromstring("1", currency_hint=spelling).currency or ""
        if symbol.rstrip(".") == spelling or (symbol == "$" and len(word) <= 4):
            return True
    return False


def _are_units(words: list[str], *, money: bool, has_currency: bool) -> bool:
    """Return whether these words can follow a figure, as "kg" and "per hour" can."""
    if len(words) > _MOST_WORDS_AFTER:
        return False
    for word in words:
        # "Two hundred and five" must not pass for 200.
        if word.lower() in _SMALL_WORDS or word.lower() in _TENS_WORDS or word == "half":
            return False
    if words and money and not has_currency:
        return words[0].lower() in _RATE_WORDS
    return True


def _read_digits(digits: str) -> list[Decimal]:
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
    return readings[:1] if "," in digits else readings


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
