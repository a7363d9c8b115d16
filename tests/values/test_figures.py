"""A value is right, or there is none."""

import re
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskfit.values.parsing import parse_span, parse_value, whole_span

NEGATIVES = [
    "-{s}{n}", "{s}-{n}", "\u2212{s}{n}", "\u2013{s}{n}", "\u2011{s}{n}", "- {s}{n}", "{s} -{n}",
    "({s}{n})", "{s}({n})", "{s} ({n})", "( {s}{n} )", "({n}) {s}", "({n} {s})", "(-{s}{n})",
    "{s}{n}-", "{n}- {s}", "{n} {s}-", "-{n} {s}", "{s}{n} CR", "{s}{n}CR", "{s} {n} cr",
    "CR {s}{n}", "minus {s}{n}", "({n})", "{n}-", "-{n}", "{n} CR",
]  # fmt: skip
POSITIVES = ["{s}{n}", "{s} {n}", "{n} {s}", "{n}{s}", "+{s}{n}", "{s}{n} DR", "{n}"]
SCALES = {
    "": 1, "k": 10**3, " thousand": 10**3, "m": 10**6, " mln": 10**6, " Mio": 10**6,
    " millions": 10**6, " lakh": 10**5, "bn": 10**9, " Mrd": 10**9, " tn": 10**12, "万": 10**4,
}  # fmt: skip
DATE_FORMS = [
    "%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d", "%Y/%m/%d", "%d.%m.%y", "%m/%d/%y", "%y-%m-%d", "%d-%m-%y",
    "%d %B %y", "%b %d, %Y", "%d-%b-%y", "%Y %B %d", "%a, %d %b %Y 09:30:00 +0100",
    "%Y-%m-%dT23:30:00-08:00", "%d %B %Y at 3pm",
]  # fmt: skip
MARKS = [(",", "."), (".", ","), ("", "."), ("", ","), ("'", "."), ("\u202f", ",")]


def read(text, tagged, value_type="amount"):
    """Return the value and its meaning, where the tagger has marked `tagged`."""
    start = text.index(tagged)
    start, end = whole_span(value_type, text, start, start + len(tagged))
    return text[start:end], parse_span(value_type, text, start, end).value


@settings(max_examples=1500, deadline=None, derandomize=True, database=None)
@given(
    cents=st.integers(1, 10**9),
    form=st.sampled_from(NEGATIVES + POSITIVES),
    symbol=st.sampled_from(["$", "£", "€", "US$"]),
    scale=st.sampled_from(list(SCALES)),
    marks=st.sampled_from(MARKS),
    line=st.sampled_from(["Total: {}", "Refund\t{}\nThank you", "Balance:  {}  Page 2"]),
    data=st.data(),
)
def test_a_known_amount_never_parses_as_another(cents, form, symbol, scale, marks, line, data):
    number = Decimal(cents) / 100
    digits = f"{number:,.2f}".translate(str.maketrans(dict(zip(",.", marks, strict=True))))
    written = form.format(s=symbol, n=digits + scale)
    expected = float(number * SCALES[scale] * (-1 if form in NEGATIVES else 1))
    assert parse_value("amount", written).value in (expected, None)

    # The tagger may start and stop at any token, as long as it has some of the digits.
    text = line.format(written)
    offset = text.index(written)
    tokens = [token.span() for token in re.finditer(r"\d+|[A-Za-z]+|\S", written)]
    inner = data.draw(st.sampled_from([span for span in tokens if written[span[0]].isdigit()]))
    start = data.draw(st.sampled_from([start for start, _ in tokens if start <= inner[0]]))
    end = data.draw(st.sampled_from([end for _, end in tokens if end >= inner[1]]))
    span = whole_span("amount", text, offset + start, offset + end)
    assert parse_span("amount", text, *span).value in (expected, None)


@pytest.mark.parametrize("form", NEGATIVES)
def test_a_span_takes_in_every_spelling_of_its_sign(form):
    written = form.format(s="£", n="1,250.50")
    assert parse_value("amount", written).value == -1250.5
    value, parsed = read(f"Credit note\nTotal: {written}", "1,250.50")
    assert parsed == parse_value("amount", value).value == -1250.5


@pytest.mark.parametrize(
    ("text", "tagged", "value", "parsed"),
    [
        ("Total (£120.00)", "£120.00", "(£120.00)", -120),
        ("Total: $(45.00)", "$(45.00", "$(45.00)", -45),
        ("Your balance is ($45.00).", "$45.00", "($45.00)", -45),
        ("We sent the lamp ($45.00) today.", "$45.00", "$45.00", 45),
        ("We sent the lamp ($45.00) today.", "($45.00)", "$45.00", 45),
        ("Five hundred dollars ($500)", "$500", "$500", 500),
        ("Express delivery ($5.00)", "$5.00", "($5.00)", None),
        ("Price - $20", "- $20", "$20", 20),
        ("- $20 for the lamp", "$20", "$20", 20),
        ("Price-$20", "$20", "-$20", None),
        ("From $10-$20", "$20", "$20", 20),
        ("From $10-$20", "$10", "$10", 10),
        ("A $5-a-day habit", "$5", "$5", 5),
        ("It is $45 - a bargain", "$45", "$45", 45),
        ("The price\u2014$45\u2014is fair", "$45", "$45", 45),
        ("Preis: 500,- €", "500", "500", 500),
        ("Pay $45 credit card fees", "$45", "$45", 45),
        ("You are £45 in credit.", "£45", "£45 in credit", None),
        ("They raised $5 mln in May", "$5", "$5 mln", 5_000_000),
        ("They raised Rs 5 Cr in May", "Rs 5", "Rs 5 Cr", None),
        ("A $5 bill", "$5", "$5", 5),
        ("A $5 T-shirt", "$5", "$5", 5),
        ("A stamp is 73¢.", "73", "73¢", 0.73),
        ("A stamp is 85p.", "85", "85p", 0.85),
        ("Total 1,250.50", "250", "1,250.50", 1250.5),
    ],
)
def test_what_stands_round_an_amount(text, tagged, value, parsed):
    assert read(text, tagged) == (value, parsed)


@pytest.mark.parametrize(
    ("text", "tagged", "parsed"),
    [
        ("It fell to -5 degrees", "5", -5),
        ("It is minus five", "five", -5),
        ("Within thirty (30) days", "30", 30),
        ("Profit: (1,250)", "1,250", None),
        ("Pages 10-20", "20", 20),
        ("Room A-12", "12", 12),
        ("A 5-year lease", "5", 5),
        ("Add 3 1/2 cups", "3", 3.5),
        ("Add 5½ cups", "5", 5.5),
        ("Add 1/2 cup", "1", None),
        ("About two thirds agree", "two", None),
        ("For two and a half years", "two", None),
        ("Two hundred and five came", "Two hundred", None),
        ("Twenty five came", "five", 25),
    ],
)
def test_what_stands_round_a_number(text, tagged, parsed):
    assert read(text, tagged, "number")[1] == parsed


@pytest.mark.parametrize(
    ("value_type", "values"),
    [
        ("amount", {"$5 mln": 5e6, "€3 Mio": 3e6, "$2 tn": 2e12, "5 M$": 5e6, "3万円": 3e4}),
        ("amount", {"15 cents": 0.15, "50p": 0.5, "99¢": 0.99, "$5 1/2": 5.5, "£5 off": 5}),
        ("amount", dict.fromkeys(["Rs 5 Cr", "$5 mil", "$5 squillion", "1,125 Mio €", "$5 cents"])),
        ("amount", dict.fromkeys(["1,250 KWD", "₹5 L", "$(45.00", "5 per cent"])),
        ("number", {"1.5 millions": 1.5e6, "5½": 5.5, "20 mn": 2e7, "minus 5": -5, "5 kg": 5}),
        ("number", dict.fromkeys(["two thirds", "one third", "2 M", "3 mil", "5 below zero"])),
        ("date", dict.fromkeys(["24-03-15", "2026-13-01", "12 March 38", "3-5 March 2026"])),
        ("date", {"3 March 85": date(1985, 3, 3), "2026-12-01 10:00": date(2026, 12, 1)}),
        ("phone", dict.fromkeys(["555-1234 / 555-5678", "555-1234 555-5678", "020 7946 0000/01"])),
        ("phone", {"030 / 1234567": "0301234567", "0044 20 7946 0958": "00442079460958"}),
    ],
)
def test_scales_coins_fractions_years_and_pairs(value_type, values):
    assert {text: parse_value(value_type, text).value for text in values} == values


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    day=st.dates(date(1930, 1, 1), date(2029, 12, 31)),
    form=st.sampled_from(DATE_FORMS),
)
def test_a_known_date_never_parses_as_another(day, form):
    parsed = parse_value("date", day.strftime(form)).value
    is_plain = "%Y" in form and not form.endswith("/%Y")
    assert parsed == day or (parsed is None and not is_plain)
