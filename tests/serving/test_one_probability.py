"""Every way to predict goes down one path, so none can drift from the others."""

import pytest
import tiny

from taskfit import Classifier, limits, load

# Its windows differ, so it matters whether the floor of `other` comes before their mean or after.
LONG_TEXT = "cat dog " * 40 + "the old is here " * 20 + "apple hammer " * 40


def test_python_the_cli_the_server_and_suggest_give_one_probability(backbone, cli, serve, tmp_path):
    folder, rows = tmp_path / "topics", tmp_path / "rows.csv"
    Classifier(backbone=backbone, steps=2, other="none").fit(*tiny.sentences(5)).save(folder)
    rows.write_text(f"text\n{LONG_TEXT}\n")
    classifier = load(folder)
    assert len(classifier.task_.head.tokenizer([LONG_TEXT]).tokens) > 2
    second, best = sorted(classifier.predict_proba([LONG_TEXT])[0])[-2:]

    assert float(cli("predict", folder, rows).rows[1][-1]) == pytest.approx(best, abs=1e-4)
    assert float(cli("suggest", folder, rows).rows[1][-1]) == pytest.approx(best, abs=1e-4)
    assert classifier.task_.uncertainty([LONG_TEXT]).item() == pytest.approx(1 - (best - second))
    answer = serve(folder).post("/v1/tasks/topics/predict", json={"texts": [LONG_TEXT]}).json()
    assert answer["predictions"][0]["confidence"] == pytest.approx(best, abs=1e-6)


def test_the_server_takes_the_options_and_warns_of_cut_texts(serve, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_TOKENS", 1984)
    client = serve()
    options = {"other": "none", "abstain_below": 1.0, "clean": True}
    fitted = client.put("/v1/tasks/pets", json={"labels": ["cat", "dog"], **options}).json()
    assert {name: fitted[name] for name in options} == options

    answer = client.post("/v1/tasks/pets/predict", json={"texts": ["cat", "cat " * 20_000]}).json()
    assert [row["label"] for row in answer["predictions"]] == [None, None]
    assert "1 of the texts reach that" in answer["warnings"][0]


def test_the_server_fits_several_labels_a_text(serve):
    client = serve()
    examples = [{"text": "cat apple", "label": ["cat", "apple"]}, {"text": "saw", "label": []}]
    client.put("/v1/tasks/tags", json={"multi_label": True, "threshold": 0, "examples": examples})
    answer = client.post("/v1/tasks/tags/predict", json={"texts": ["cat"]}).json()
    assert answer["predictions"][0]["label"] == ["apple", "cat"]
