import pytest

from taskfit import Classifier, Extractor
from taskfit.text.passages import sentences

LABELS = {"billing": "charges and refunds", "delivery": "late parcels", "login": "passwords"}
REMARK = "You charged my card twice and I want a refund."
TEXT = f"Hello there. I have shopped with you for years.  {REMARK} Have a nice day."


@pytest.fixture(scope="module")
def desk():
    return Classifier(LABELS, other="other", generator="fast").fit()


def passage(text, details):
    return None if details["start"] is None else text[details["start"] : details["end"]]


def test_the_passage_is_the_sentence_that_decides(desk):
    texts = [TEXT, f" {REMARK}\n", "", "The heron stood in the reeds. It rained."]
    details = desk.predict_details(texts)
    assert [entry["label"] for entry in details] == ["billing", "billing", None, "other"]
    assert list(map(passage, texts, details)) == [REMARK, REMARK, None, None]
    assert details[0]["confidence"] == pytest.approx(desk.predict_proba([TEXT]).max())


def test_a_quoted_reply_is_no_evidence(desk):
    text = f"Hi.\nThe fee looks wrong.\n\nOn 3 May 2026, Shop wrote:\n> {REMARK}"
    assert passage(text, desk.predict_details([text])[0]) == "The fee looks wrong."


def test_each_of_several_labels_has_its_own_passage():
    late = "The parcel is a week late."
    themes = Classifier(LABELS, multi_label=True, threshold=0.0, generator="fast").fit()
    text = f"{late} {REMARK}"
    (found,) = themes.predict_details([text])
    assert [entry["label"] for entry in found] == list(LABELS)
    assert [passage(text, entry) for entry in found[:2]] == [REMARK, late]


def test_the_flag_adds_a_column_for_each_output(cli, desk, tmp_path):
    desk.save(tmp_path / "desk")
    Extractor({"origin": "City the trip starts from"}).fit().save(tmp_path / "trips")
    trip = "I need a train from Leeds."
    (tmp_path / "rows.csv").write_text(f"text\n{TEXT}\nHello. {trip} Thanks.\n")
    header, first, _ = cli("predict", tmp_path / "desk", tmp_path / "rows.csv", "--evidence").rows
    assert (header[1:], first[-1]) == (["prediction", "confidence", "desk_evidence"], REMARK)
    tasks = (tmp_path / "desk", tmp_path / "trips")
    header, _, second = cli("predict", *tasks, tmp_path / "rows.csv", "--evidence").rows
    assert header[3::3] == ["desk_evidence", "trips_origin_evidence"]
    assert second[-1] == trip


@pytest.mark.parametrize(
    "text", ["", " \n", "!!!", "a" * 1000, "word " * 300, "好。不好！", "A.\r\nB"]
)
def test_sentences_cover_every_word_once(text):
    parts = [text[start:end] for start, end in sentences(text)]
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(0 < len(part) <= 400 for part in parts)
