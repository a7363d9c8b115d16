import pytest

from taskfit.metrics.extraction import matches, score_fields


def test_cells_are_scored_by_field_and_overall():
    truth = [{"city": "The Hague", "grade": "A"}, {"city": None}, {"city": "New York"}]
    predicted = [{"city": "hague.", "grade": "the"}, {"city": None}, {"city": "York"}]
    truth.append({"city": None})
    predicted.append({"city": "Leeds"})
    overall, (city, grade) = score_fields(["city", "grade", "unlabelled"], truth, predicted)
    assert city.accuracy == city.answerable_accuracy == city.absent_accuracy == 0.5
    assert city.f1 == pytest.approx((1 + 1 + 2 / 3 + 0) / 4)
    assert city.precision == 1 / 3
    assert city.recall == 1 / 2
    assert grade.accuracy == 0
    assert grade.absent_accuracy is None
    assert overall.rows == 5
    assert overall.accuracy == 0.4
    assert overall.value_f1 == 2 * 1 / (3 + 4)


def test_each_value_of_a_list_counts():
    truth = [{"items": ["bell", "lock", "pump"]}, {"items": []}, {"items": ["a", "b"]}]
    predicted = [{"items": ["Pump", "bell"]}, {"items": ["saddle"]}, {"items": ["b", "a"]}]
    overall, _ = score_fields(["items"], truth, predicted)
    assert overall.precision == 4 / 5
    assert overall.recall == 4 / 5
    assert overall.accuracy == 1 / 3
    assert overall.answerable_rows == 2


def test_a_share_of_no_values_is_none():
    overall, _ = score_fields(["day"], [{"day": "Monday"}], [{"day": None}])
    assert overall.precision is None
    assert overall.recall == overall.value_f1 == 0


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        ("$1,250", "$12.50"),
        ("$19.99", "$1,999"),
        ("12,50 €", "1250 €"),
        ("-5", "5"),
        ("-$5", "$5"),
        ("\N{MINUS SIGN}5", "+5"),
        (".5", "5"),
        ("1/2", "12"),
        ("1/11/2026", "11/1/2026"),
        ("A", "the"),
        ("Leeds", None),
    ],
)
def test_values_that_differ(truth, predicted):
    assert not matches(truth, predicted)
    overall, _ = score_fields(["x"], [{"x": truth}], [{"x": predicted}])
    assert overall.accuracy == overall.value_f1 == 0


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        ("$12.50", "12.50."),
        ("1,250", "$1250"),
        ("1,25,000", "125000"),
        ("12,50", "12.50"),
        ("-$5", "$-5"),
        ("\N{MINUS SIGN}5", "-5"),
        ("03/04/2026", "03-04-2026"),
        ("INV-204", "inv204"),
        ("No.5", "no5"),
        (["Leeds"], "leeds"),
        ([], None),
    ],
)
def test_values_that_are_the_same(truth, predicted):
    assert matches(truth, predicted)
