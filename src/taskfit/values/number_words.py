"""The words and marks that change what a figure's digits stand for."""

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TEENS = "fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"


def _spell(values: dict[str, int]) -> dict[str, int]:
    return {word: value for words, value in values.items() for word in words.split()}


def words_in(text: str) -> frozenset[str]:
    """Return the words that spaces set apart."""
    return frozenset(text.split())


SMALL_WORDS = {word: value for value, word in enumerate(f"{_UNITS} {_TEENS}".split())}
TENS_WORDS = {word: 10 * value for value, word in enumerate(_TENS.split(), start=2)}

CONTINENTAL_SCALES = _spell(
    {
        "tsd tausend mille mila teur": 10**3,
        "mio millionen millones millón milioni milione miljoen milhões": 10**6,
        "mrd mld md mds milliard milliards milliarde milliarden miljard miliardi": 10**9,
    }
)
"""Whoever writes these may write a decimal comma."""
SCALES = CONTINENTAL_SCALES | _spell(
    {
        "dozen": 12,
        "hundred": 100,
        "k thousand thousands 千": 10**3,
        "万 萬 만": 10**4,
        "lakh lakhs lac lacs": 10**5,
        "mn mln million millions": 10**6,
        "crore crores": 10**7,
        "億 亿 억": 10**8,
        "bn bln billion billions": 10**9,
        "trn trillion trillions": 10**12,
    }
)
MONEY_SCALES = SCALES | _spell({"grand": 10**3, "m mm": 10**6, "b": 10**9, "t tn": 10**12})
"""After a plain number, these further ones are more often units."""
UNCLEAR_SCALES = words_in(
    "mil mill mils mi bil bill bi bio tril thou ths quadrillion zillion hundreds dozens "
    "half halves third thirds quarters fifths sixths eighths tenths hundredths 百 兆 천 조"
)
"""They differ between languages, or make a fraction."""

HUNDREDTHS = words_in("¢ c ct cts cent cents p pence penny pennies paise centimes centavos")
MINUS_WORDS = words_in("minus negative")
DASHES = "-\u2212\u2010\u2011\u2012\u2013\u2014\ufe63\uff0d"
