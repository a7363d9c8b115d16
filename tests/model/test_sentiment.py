import pickle

import pytest

from taskfit import Classifier, Extractor, TaskfitError, count, load

THEMES = {"tyres": "the tyres", "saddle": "the saddle"}
TEXTS = ["The tyres are excellent, but the saddle is awful.", "I love the saddle.", ""]
FELT = [{"saddle": "negative", "tyres": "positive"}, {"saddle": "positive"}, {}]


def size(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


@pytest.fixture(scope="module")
def themes():
    return Classifier(THEMES, multi_label=True, sentiment=True).fit()


def test_each_theme_that_is_found_gets_its_own_feeling(themes, tmp_path):
    themes.save(tmp_path)
    for classifier in (themes, load(tmp_path), pickle.loads(pickle.dumps(themes))):
        details = classifier.predict_details(TEXTS)
        assert [{entry["label"]: entry["sentiment"] for entry in row} for row in details] == FELT


def test_the_command_writes_the_feelings_in_the_order_of_the_labels(cli, tmp_path):
    labels = [f"--label={name}={description}" for name, description in THEMES.items()]
    assert cli("fit", *labels, "--multi-label", "--sentiment", "-o", tmp_path / "t").status == 0
    (tmp_path / "rows.txt").write_text(TEXTS[0])
    header, row = cli("predict", tmp_path / "t", tmp_path / "rows.txt").rows
    assert (header[-1], row[-3], row[-1]) == ("sentiment", "saddle;tyres", "negative; positive")


def test_questions_of_one_generator_store_its_adapter_once(tmp_path):
    choices = {"description": "Is it paid?", "choices": ["yes", "no"]}
    for many in (1, 3):
        fields = {f"paid{number}": choices for number in range(many)}
        Extractor(fields, generator="fast").fit().save(tmp_path / str(many))
    assert size(tmp_path / "3") < 1.05 * size(tmp_path / "1")
    assert len(set(load(tmp_path / "3").predict(["It is paid."])[0].values())) == 1


def test_it_needs_several_labels_a_text():
    with pytest.raises(TaskfitError, match="Add multi_label"):
        Classifier(THEMES, sentiment=True).fit()


def test_counts_and_quotes_have_each_themes_feeling(themes):
    counts = count(themes, TEXTS, weights=[3, 1, 1], quotes=1)
    saddle, tyres = counts["labels"]
    assert saddle["sentiment"] == pytest.approx({"negative": 0.75, "positive": 0.25})
    assert tyres["quotes"] == [{"text": TEXTS[0], "sentiment": "positive"}]
