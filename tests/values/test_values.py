from datetime import date

import pytest

from taskfit.errors import TaskfitError
from taskfit.values.parsing import Parsed, is_candidate, parse_value


@pytest.mark.parametrize(
    ("text", "value", "currency"),
    [
        ("$1,250.00", 1250, "$"),
        ("$12.50", 12.5, "$"),
        ("£1,250", 1250, "£"),
        ("1.234,56 €", 1234.56, "€"),
        ("1\u202f234,50 EUR", 1234.5, "EUR"),
        ("1.234.567", 1234567, None),
        ("CHF 1’250.50", 1250.5, "CHF"),
        ("Rs. 1,23,456.00", 123456, "Rs"),
        ("Rs.500/-", 500, "Rs"),
        ("R 12", 12, "R"),
        ("95 kr", 95, "kr"),
        ("US$ 40", 40, "US$"),
        ("12,-", 12, None),
        ("0.125", 0.125, None),
        ("-$5.00", -5, "$"),
        ("$\u22125.00", -5, "$"),
        ("(12.00)", -12, None),
        ("12.00-", -12, None),
        ("$45k", 45000, "$"),
        ("£1.2 million", 1200000, "£"),
        ("twenty dollars", 20, "dollars"),
        ("$18.50/hr", 18.5, "$"),
        ("32,000 per year", 32000, None),
    ],
)
def test_amounts(text, value, currency):
    assert parse_value("amount", text) == Parsed(value, currency)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("42", 42),
        ("1,234", 1234),
        ("3,5", 3.5),
        ("1234.567", 1234.567),
        (".5", 0.5),
        ("-7", -7),
        ("20%", 20),
        ("5 m", 5),
        ("Two", 2),
        ("twenty-one days", 21),
        ("two hundred thousand", 200000),
        ("12345678901234567890", 12345678901234567890),
    ],
)
def test_numbers(text, value):
    parsed = parse_value("number", text)
    assert parsed == Parsed(value)
    assert type(parsed.value) is type(value)


@pytest.mark.parametrize(
    "text",
    [
        "2026-04-03",
        "2026/04/03",
        "3 April 2026",
        "3 April\n2026",
        "April 3rd, 2026",
        "03-APR-26",
        "Fri, 3 Apr 2026 23:46:13 -0800",
    ],
)
def test_dates(text):
    assert parse_value("date", text) == Parsed(date(2026, 4, 3))


@pytest.mark.parametrize("text", ["13/04/2026", "04/13/2026", "13.04.26"])
def test_a_day_over_twelve_settles_the_order(text):
    assert parse_value("date", text) == Parsed(date(2026, 4, 13))


@pytest.mark.parametrize(
    ("value_type", "text", "value"),
    [
        ("text", " two\nlines ", "two lines"),
        ("email", "Ann.Lee+x@Example.COM", "Ann.Lee+x@example.com"),
        ("url", "HTTPS://Example.com/A?b=C", "https://example.com/A?b=C"),
        ("url", "www.Example.org/pay", "www.example.org/pay"),
        ("phone", "+44 (0)20 7946 0958", "+442079460958"),
        ("phone", "(202) 555-0143 ext. 12", "2025550143x12"),
        ("phone", "020 7946 0958", "02079460958"),
    ],
)
def test_normalised_strings(value_type, text, value):
    assert parse_value(value_type, text) == Parsed(value)


@pytest.mark.parametrize(
    ("value_type", "text", "note"),
    [
        ("date", "03/04/2026", "2026-04-03 or 2026-03-04"),
        ("date", "15/02/68", "1968 or 2068"),
        ("date", "next Friday", "incomplete"),
        ("date", "Saturday", "incomplete"),
        ("date", "today", "incomplete"),
        ("date", "tomorrow", "incomplete"),
        ("date", "1 January", "incomplete"),
        ("date", "3 March", "incomplete"),
        ("date", "March 2026", "incomplete"),
        ("date", "2026", "incomplete"),
        ("number", "1.234", "1.234 or 1234"),
        ("amount", "1.234 €", "1.234 or 1234"),
        ("amount", "£30,000 - £35,000 a year", "range"),
        ("amount", "$40k to $50k", "range"),
    ],
)
def test_a_value_that_cannot_be_told_is_a_candidate_with_a_note(value_type, text, note):
    assert is_candidate(value_type, text)
    parsed = parse_value(value_type, text)
    assert parsed.value is None
    assert note in parsed.note


@pytest.mark.parametrize(
    ("value_type", "texts"),
    [
        ("amount", ["Total 12", "VAT 20", "INV-2026", "03/04/2026", "30 days", "20%", "free"]),
        ("amount", ["2 45.00", "12\n345", "1.2.3", "2026-04-03", "PO 12", "No 5", "$", ""]),
        ("number", ["many", "two hundred and five", "10:30", "A4"]),
        ("date", ["12", "12.50", "$12", "10:30", "3 pm", "a", "Net 30", "31/02/2026", "INV-2026"]),
        ("email", ["ann", "ann@", "Email: ann@example.com", "a@b@example.com", "@example.com"]),
        ("url", ["example", "12.50", "ann@example.com", "see example.com", "e.g.", "http://["]),
        ("phone", ["12345", "Tel 020 7946 0958", "1,250,000.00", "1234567890123456"]),
    ],
)
def test_other_spans_are_no_candidates(value_type, texts):
    for text in texts:
        assert not is_candidate(value_type, text), text
        assert parse_value(value_type, text) == Parsed(None, note=f"not a valid {value_type}")


def test_an_unknown_type_is_refused():
    with pytest.raises(TaskfitError, match="Did you mean 'date'"):
        parse_value("dates", "3 March")
