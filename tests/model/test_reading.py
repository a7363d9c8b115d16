"""With default options, the shipped models read what a person would, or mark the row."""

import csv
import shutil
from pathlib import Path

import pytest

from taskfit import Classifier, Extractor, load
from taskfit.model.language import MULTILINGUAL, find_foreign
from taskfit.text.common_words import ENGLISH, FOREIGN

HERE = Path(__file__).parent
LABELS = {"billing": "charges and refunds", "bug": "something is broken", "delivery": "parcels"}
QUOTE = (
    "\n\nOn Mon, 3 Mar 2026 at 10:02, Support <help@example.com> wrote:\n"
    "> Your parcel has been shipped and the courier will deliver it tomorrow.\n"
    "> Track your delivery with the link below."
)
IN_ENGLISH = {
    "I was charged twice.": "billing",
    "The app crashes on start.": "bug",
    "Please refund me.": "billing",
    "The login button is broken.": "bug",
}
IN_GERMAN = {
    "Ich wurde zweimal belastet und möchte mein Geld zurück": "billing",
    "Meine Rechnung ist viel zu hoch": "billing",
    "Die Anwendung stürzt beim Starten ab": "bug",
    "Die Anmeldung funktioniert nicht mehr": "bug",
    "Mein Paket ist nie angekommen": "delivery",
    "Wo bleibt meine Lieferung": "delivery",
}


@pytest.fixture(scope="module")
def desk():
    return Classifier(LABELS).fit()


def backbone_of(classifier):
    return classifier.task_.head.spec.backbone.name


def test_a_quoted_reply_decides_only_without_cleaning(desk):
    quoted = [text + QUOTE for text in IN_ENGLISH]
    assert desk.predict(quoted).tolist() == list(IN_ENGLISH.values())
    assert "delivery" in Classifier(LABELS, clean=False).fit().predict(quoted)


def test_what_the_sender_of_an_email_wrote_decides(cli, tmp_path):
    def labels(*flags):
        cli("fit", "--labels", HERE / "desk.txt", "-o", tmp_path / "task", *flags)
        rows = cli("predict", tmp_path / "task", HERE / "quoted_reply").rows[1:]
        return [row[2] for row in rows]

    assert labels() == ["billing", "delivery", "login"]
    assert labels("--no-clean") != ["billing", "delivery", "login"]


def test_fields_in_quoted_text_are_found():
    fields = {
        "order": "The order number",
        "about": {"description": "What is it about?", "choices": ["a parcel", "a password"]},
    }
    above = "See below.\n\nOn Monday, Shop wrote:\n> "
    texts = [
        f"{above}Order number: LX-48213. Your parcel was sent.",
        f"{above}Reset your password.",
    ]
    first, second = Extractor(fields).fit().predict(texts)
    assert first == {"order": "LX-48213", "about": "a parcel"}
    assert second["about"] == "a password"


def test_the_last_sentence_of_a_long_text_is_read(caplog):
    filler = (
        "The hotel is near the station and the breakfast was fine. "
        "The staff were kind and the room was clean. "
    ) * 420
    refunds = Classifier(question="Does the writer ask for a refund?", generator="fast").fit()
    answers = refunds.predict([filler + "I want my money back. Please refund me.", filler])
    assert answers.tolist() == ["yes", "no"]
    assert not caplog.text


def test_fit_takes_the_multilingual_model_for_other_languages(desk, tmp_path):
    mixed = IN_ENGLISH | IN_GERMAN
    Classifier(LABELS, steps=0).fit(list(mixed), list(mixed.values())).save(tmp_path)
    classifier = load(tmp_path)
    assert (classifier.generator, backbone_of(classifier)) == ("multilingual", MULTILINGUAL)
    ((prediction,),) = classifier.task_.predict(["Der Kurier hat mein Päckchen verloren"])
    assert (prediction.value, prediction.problem) == ("delivery", "")
    assert backbone_of(Classifier(LABELS).fit(unlabelled=list(IN_GERMAN))) == MULTILINGUAL
    in_german = {"Rechnung": "Fragen zur Zahlung", "Fehler": "Etwas funktioniert nicht"}
    assert backbone_of(Classifier(in_german).fit()) == MULTILINGUAL


def test_english_texts_or_a_named_generator_keep_the_english_model(desk, caplog):
    english = Classifier(steps=0).fit(list(IN_ENGLISH), list(IN_ENGLISH.values()))
    named = Classifier(generator="minilm", steps=0).fit(list(IN_GERMAN), list(IN_GERMAN.values()))
    assert backbone_of(english) == backbone_of(named) == backbone_of(desk) != MULTILINGUAL
    assert caplog.text.count("do not look like English") == 1


def test_each_foreign_row_is_marked_whatever_came_before(desk):
    desk.predict(list(IN_ENGLISH) * 5)
    rows = desk.task_.predict([*IN_ENGLISH, *IN_GERMAN])
    assert [bool(row[0].problem) for row in rows] == [False] * 4 + [True] * 6
    assert "English" in desk.task_.spec.describe_predictions(rows[-1])["problem"]
    assert desk.task_.spec.describe_predictions(rows[0]).keys() == {"label", "confidence"}


def test_a_field_of_a_foreign_text_is_marked():
    extractor = Extractor({"total": "The amount"}).fit()
    german, english = extractor.predict_details(["Meine Rechnung ist 40 Euro zu hoch", "Pay $40"])
    assert "English" in german["total"]["problem"]
    assert "problem" not in english["total"]


@pytest.mark.parametrize(
    "text",
    [
        "Hibernate JPA annotations: Grails vs Micronaut",
        "Flight from Los Angeles to São Paulo via Las Vegas",
        "Crème brûlée was great",
        "José Muñoz",
        "mattress warranty, delivery status, pillow covers, refund policy",
        "12345 😀😀",
    ],
)
def test_names_and_jargon_are_not_another_language(desk, text):
    assert find_foreign(desk.task_.head.outline, [text]) == [False]


def test_no_common_word_is_both_english_and_foreign():
    assert not ENGLISH & FOREIGN


def test_the_output_has_a_problem_column_if_a_row_needs_it(desk, cli, tmp_path):
    desk.save(tmp_path / "task")
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text("text\nPlease refund me\n")
    assert cli("predict", tmp_path / "task", source).rows[0][-1] == "confidence"

    source.write_text("text\nPlease refund me\nMein Paket ist nie angekommen\n")
    header, english, german = rows = cli("predict", tmp_path / "task", source).rows
    assert header == ["text", "prediction", "confidence", "problem"]
    assert english[3] == ""
    assert "English" in german[3]
    cli("predict", tmp_path / "task", source, "-o", output)
    assert list(csv.reader(output.read_text("utf-8-sig").splitlines())) == rows


def test_a_document_is_marked_in_the_column_that_it_has(desk, cli, tmp_path):
    desk.save(tmp_path / "task")
    folder = shutil.copytree(HERE / "quoted_reply", tmp_path / "letters")
    (folder / "paket.txt").write_text("Mein Paket ist nie angekommen")
    header, *rows = cli("predict", tmp_path / "task", folder).rows
    assert header == ["file", "problem", "prediction", "confidence"]
    assert ["English" in row[1] for row in rows] == [False, False, False, True]
