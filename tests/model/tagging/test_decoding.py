"""From given probabilities to values. Each run of letters, of digits or one sign is a token."""

import re

import pytest
import torch

from taskfit.generators.span_schema import SpanCalibration
from taskfit.model.heads.tagging.decoding import FieldRule, choose_values
from taskfit.model.heads.tagging.tokens import Tokens

ONE = FieldRule(many=False, type="text", calibration=SpanCalibration())
MANY = FieldRule(many=True, type="text", calibration=SpanCalibration())


def choose(text, rules, starts, continues=None, pattern=r"[^\W\d]+|\d+|\S"):
    """`starts` and `continues`: for each field, probabilities by token position. The rest are 0."""
    offsets = [match.span() for match in re.finditer(pattern, text)]
    tokens = Tokens([0] * len(offsets), offsets, [(0, 0, 0)] * len(offsets))
    probabilities = torch.full((len(rules), len(offsets), 3), 1e-9, dtype=torch.float64)
    for output, by_field in enumerate([starts, continues or []]):
        for field, by_position in enumerate(by_field):
            for position, probability in by_position.items():
                probabilities[field, position, output] = probability
    return choose_values(text, tokens, probabilities.logit().numpy(), rules)


def spelled(text, choices):
    return [[text[value.start : value.end] for value in choice.values] for choice in choices]


def test_a_span_is_as_likely_as_its_start_its_continuation_and_its_stop():
    text = "to New York today"
    (choice,) = choose(text, [ONE], [{1: 0.9}], [{2: 0.8, 3: 0.1}])
    assert spelled(text, [choice]) == [["New York"]]
    assert choice.values[0].confidence == pytest.approx(0.9 * 0.8 * (1 - 0.1), abs=1e-3)


def test_an_unlikely_span_is_no_value_and_says_how_near_it_came():
    (choice,) = choose("to York", [ONE], [{1: 0.1}])
    assert choice.values == []
    assert choice.best_rejected == pytest.approx(0.1, abs=1e-3)


def test_the_likelier_field_takes_a_span_and_the_other_takes_its_next():
    text = "Leeds to York"
    choices = choose(text, [ONE, ONE], [{2: 0.6, 0: 0.4}, {2: 0.7}])
    assert spelled(text, choices) == [["Leeds"], ["York"]]


def test_two_sure_fields_share_a_span_only_if_their_calibration_allows_it():
    sharing = FieldRule(many=False, type="text", calibration=SpanCalibration(shares_from=0.8))
    starts = [{1: 0.9}, {1: 0.95}]
    assert spelled("paid 12", choose("paid 12", [ONE, ONE], starts)) == [[], ["12"]]
    assert spelled("paid 12", choose("paid 12", [sharing, sharing], starts)) == [["12"], ["12"]]


@pytest.mark.parametrize("address", ["https://example.com/a?b=1", "jo.ann+1@mail.shop.example"])
def test_an_address_is_never_cut(address):
    text = f"see {address}."
    assert spelled(text, choose(text, [ONE], [{1: 0.9}])) == [[address]]


def test_a_part_of_another_value_stays_free():
    text = "12 Mill Lane Leeds"
    choices = choose(text, [ONE, ONE], [{0: 0.9}, {3: 0.5}], [{1: 0.99, 2: 0.99, 3: 0.99}])
    assert spelled(text, choices) == [[text], ["Leeds"]]


def test_a_list_has_each_value_once_in_the_order_of_the_text():
    text = "pear and Plum and plum"
    assert spelled(text, choose(text, [MANY], [{0: 0.5, 2: 0.9, 4: 0.8}])) == [["pear", "Plum"]]


def test_a_value_neither_starts_nor_ends_inside_a_word():
    text = "Tokenham"
    choices = choose(text, [ONE], [{0: 0.6, 1: 0.9}], pattern="Token|ham")
    assert spelled(text, choices) == [["Tokenham"]]


def test_a_type_rules_out_a_likelier_span():
    text = "total 12"
    number = FieldRule(many=False, type="number", calibration=SpanCalibration())
    assert spelled(text, choose(text, [ONE], [{0: 0.9, 1: 0.5}])) == [["total"]]
    assert spelled(text, choose(text, [number], [{0: 0.9, 1: 0.5}])) == [["12"]]


def test_a_rival_lowers_the_confidence_but_a_second_mention_does_not():
    rule = FieldRule(many=False, type="text", calibration=SpanCalibration(share_weight=1))
    (rivalled,) = choose("York Leeds", [rule], [{0: 0.5, 1: 0.5}])
    (repeated,) = choose("York york", [rule], [{0: 0.5, 1: 0.5}])
    assert rivalled.values[0].confidence == pytest.approx(1 / 3, abs=1e-3)
    assert repeated.values[0].confidence == pytest.approx(1 / 2, abs=1e-3)
