"""The shipped generators for fields, on their real backbones, which are downloaded on first use."""

import datetime
import json
import tomllib
from pathlib import Path

import openpyxl
import pytest
from tiny_pdf import lines, make_pdf

import taskfit
from taskfit import Extractor, load
from taskfit.training.methods import read_recipe

SHIPPED = Path(taskfit.__file__).parent / "pretrained"
FIXTURES = Path(__file__).parents[2] / "fixtures"
BILLING = tomllib.loads((Path(__file__).parent / "invoices.toml").read_text(encoding="utf-8"))
FIELDS = BILLING["fields"]
INVOICES = BILLING["invoices"]
TRIP = {
    "origin": "City the trip starts from",
    "destination": "City the trip goes to",
    "day": "Date of travel",
}
TRAIN = "I need a train from Leeds to York on 3 March."


@pytest.fixture(scope="module", params=["fast", "accurate"])
def size(request):
    return request.param


@pytest.fixture(scope="module")
def trips(size):
    return Extractor(TRIP, generator=size).fit()


def values_of(invoices):
    return [{name: invoice.get(name) for name in FIELDS} for invoice in invoices]


def texts_of(invoices):
    return [invoice["text"] for invoice in invoices]


def test_descriptions_alone_find_values_and_their_absence(trips):
    assert trips.predict([TRAIN, "Is there wifi on board?"]) == [
        {"origin": "Leeds", "destination": "York", "day": "3 March"},
        {"origin": None, "destination": None, "day": None},
    ]


def test_fields_compete_for_a_value(trips):
    (row,) = trips.predict(["Two tickets to Chicago, please."])
    assert (row["origin"], row["destination"]) == (None, "Chicago")


@pytest.mark.parametrize("control", ["shuffled", "shared"])
def test_it_is_the_generated_adapter_that_finds_them(control):
    texts, values = texts_of(INVOICES[:3]), values_of(INVOICES[:3])
    descriptions = {name: FIELDS[name] for name in ("supplier", "customer", "number")}
    values = [{name: row[name] for name in descriptions} for row in values]
    generated = Extractor(descriptions).fit().score(texts, values)
    assert generated > Extractor(descriptions, control=control).fit().score(texts, values) + 0.4


def test_a_folder_of_pdfs_gives_a_typed_row_for_each(cli, tmp_path):
    (tmp_path / "invoice.json").write_text(json.dumps(FIELDS))
    (tmp_path / "invoices").mkdir()
    for name, invoice in (("a.pdf", INVOICES[1]), ("b.pdf", INVOICES[3])):
        page = lines(*invoice["text"].splitlines())
        (tmp_path / "invoices" / name).write_bytes(make_pdf(page))
    (tmp_path / "invoices/c.pdf").write_bytes(b"%PDF-1.4 and nothing more")

    assert cli("fit", "--fields", tmp_path / "invoice.json", "-o", tmp_path / "invoice").status == 0
    output = tmp_path / "out.xlsx"
    assert cli("predict", tmp_path / "invoice", tmp_path / "invoices", "-o", output).status == 0

    header, *cells = openpyxl.load_workbook(output).active.values
    first, second, broken = [dict(zip(header, row, strict=True)) for row in cells]
    assert [row["file"] for row in (first, second, broken)] == ["a.pdf", "b.pdf", "c.pdf"]
    assert (first["number"], second["number"]) == ("7731", "INV-00562")
    assert (first["total"], first["total_parsed"]) == ("$906.30", 906.3)
    assert second["date_parsed"] == datetime.datetime(2026, 9, 23)
    assert broken["total"] is None


def test_most_values_of_unseen_invoices_are_right(size):
    extractor = Extractor(FIELDS, generator=size).fit()
    assert extractor.score(texts_of(INVOICES), values_of(INVOICES)) > 0.8


def test_the_spelling_of_white_space_changes_no_answer(trips):
    text = "From:\tLeeds\nTo:\tYork\nDate:\t3 March"
    for other in (text.replace("\n", "\r\n"), f"\n{text}\n"):
        (plain, varied) = trips.predict_details([text, other])
        for name, found in varied.items():
            assert found["value"] == plain[name]["value"] == other[found["start"] : found["end"]]
            assert found["confidence"] == pytest.approx(plain[name]["confidence"], abs=0.1)


def test_labelled_rows_teach_what_a_description_does_not_say():
    texts = [f"Order {n}7 replaces order {n}2, thanks." for n in (31, 48, 56, 90)]
    values = [{"code": text.split()[4].rstrip(",")} for text in texts]
    new = ["Order 8815 replaces order 4406, please."]
    assert Extractor({"code": "A code"}).fit(texts, values).predict(new) == [{"code": "4406"}]


def test_a_list_has_each_value_in_the_texts_order():
    fields = {"cities": {"description": "Cities that are named", "many": True}}
    texts = ["We have offices in Leeds, Oslo and Boston.", "We stay at home."]
    rows = Extractor(fields).fit().predict(texts)
    assert rows == [{"cities": ["Leeds", "Oslo", "Boston"]}, {"cities": []}]


def test_an_ambiguous_date_is_kept_as_written(caplog):
    extractor = Extractor({"due": FIELDS["due"]}).fit()
    clear, unclear = extractor.predict_details(["Due date: 23/04/2026", "Due date: 03/04/2026"])
    assert clear["due"]["parsed"] == datetime.date(2026, 4, 23)
    assert (unclear["due"]["value"], unclear["due"]["parsed"]) == ("03/04/2026", None)
    assert "In 1 of the texts, a value of 'due' is ambiguous" in caplog.text


def test_a_value_deep_in_a_long_document_has_its_offsets_in_the_whole():
    text = "Goods remain ours until they are paid for in full.\n" * 90 + "Invoice number: QX-5521\n"
    (row,) = Extractor({"number": FIELDS["number"]}).fit().predict_details([text])
    assert (row["number"]["value"], row["number"]["start"]) == ("QX-5521", text.index("QX"))


def test_a_long_link_is_whole():
    link = (
        "https://shop.example.com/orders/2031/items/88213?ref=mail&utm_source=spring-news"
        "&utm_campaign=helmets-and-lights&session=7f3a9c1e"
    )
    extractor = Extractor({"link": "Web address"}).fit()
    assert extractor.predict([f"My order is at {link} if you need it"]) == [{"link": link}]


def test_a_script_that_the_model_lacks_gets_a_warning(trips, size, caplog):
    trips.predict(["I will fly to Łódź"])
    assert not caplog.text
    trips.predict(["请把自行车寄到北京的门店", "包裹还停在成都没有动"])
    assert "2 of the texts do not look like English" in caplog.text
    # The larger model spells any script in bytes.
    assert ("does not know the script of 2 of the texts" in caplog.text) == (size == "fast")


def test_the_offsets_are_those_of_the_mention_that_is_meant():
    texts = ["On 3 May we want to hire 3 bikes", "Meet at gate 5, we need 5 bikes"]
    rows = Extractor({"bikes": "Number of bikes"}).fit().predict_details(texts)
    assert [row["bikes"]["start"] for row in rows] == [25, 24]


def test_one_task_fills_a_row_with_values_and_answers(tmp_path):
    fields = {
        "destination": TRIP["destination"],
        "mood": {"description": "How does the writer feel?", "choices": ["happy", "angry"]},
    }
    Extractor(fields).fit().save(tmp_path)
    texts = ["A lovely trip to Lisbon, thank you!", "The train to York was filthy. A disgrace."]
    assert load(tmp_path).predict([*texts, ""]) == [
        {"destination": "Lisbon", "mood": "happy"},
        {"destination": "York", "mood": "angry"},
        {"destination": None, "mood": None},
    ]


@pytest.mark.parametrize("generator", ["spans", "spans-accurate"])
def test_the_generator_is_small_and_matches_its_recipe(generator):
    recipe = read_recipe(Path(__file__).parents[3] / f"recipes/{generator}.toml")
    record = json.loads((SHIPPED / generator / "generator.json").read_bytes())
    card = (SHIPPED / "spans/README.md").read_text(encoding="utf-8")
    assert record["settings"] == recipe.spans.model_dump(mode="json")
    assert list(record["trained_on"]) == list(recipe.sources)
    for name in (*recipe.sources, *recipe.validation.sets):
        assert name.split("/")[-1] in card
    assert sum(path.stat().st_size for path in (SHIPPED / generator).iterdir()) < 15e6


def test_a_credit_is_never_a_charge_and_cents_are_hundredths():
    credits = [
        "($45.00)",
        "$(45.00)",
        "(45.00) EUR",
        "45.00-",
        "45,00- EUR",
        "-£45.00",
        "$45.00 CR",
    ]
    amounts = dict.fromkeys(credits, -45) | {"$45.00": 45, "$5 mln": 5_000_000, "15 cents": 0.15}
    extractor = Extractor({"total": {"description": "The amount to pay", "type": "amount"}}).fit()
    texts = [f"Credit note 17 from Acme Ltd\nTotal due: {amount}" for amount in amounts]
    parsed = [row["total"]["parsed"] for row in extractor.predict_details(texts)]
    assert dict(zip(amounts, parsed, strict=True)) == amounts
