import csv

import numpy as np
import pytest
import tiny
from sklearn.metrics import adjusted_rand_score

from taskfit import Classifier, TaskfitError, discover, limits, load
from taskfit.workflows.clustering import cluster
from taskfit.workflows.discover import find_categories

TEXTS, _ = tiny.sentences(12)

COMPLAINTS = {
    "delivery": ["The delivery of my {} was late", "Slow delivery, the {} came after a month"],
    "refund": ["I want a refund for the {}", "Where is the refund for my {}?"],
    "password": ["I forgot my password, so no {}", "My password is rejected when I order a {}"],
}
GOODS = ["lamp", "chair", "kettle", "rug", "mirror", "clock"]
SURVEY = [form.format(item) for forms in COMPLAINTS.values() for form in forms for item in GOODS]


def test_the_number_of_clusters_is_found():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(5), [120, 80, 40, 30, 30])
    vectors = rng.normal(size=(5, 48))[truth] + 0.7 * rng.normal(size=(len(truth), 48))
    found = cluster(vectors, np.ones(len(truth)), count=None, seed=0)
    assert adjusted_rand_score(truth, found) == 1


def test_categories_are_named_for_what_they_hold():
    categories = find_categories(["", *SURVEY], count=3)
    for word in COMPLAINTS:
        (category,) = [category for category in categories if word in category.name]
        assert category.size == 12
        assert all(word in ["", *SURVEY][position] for position in category.typical)


def test_reviews_are_grouped_by_their_subject_and_not_by_their_mood():
    verdicts = ["wonderful, I loved it", "superb, I am delighted", "great, I recommend it"]
    verdicts += ["awful, I hated it", "terrible, I am furious", "bad, I regret it"]
    subjects = ["hotel", "hotel room", "hotel bed", "pizza", "pizza crust", "pizza topping"]
    reviews = [f"The {subject} was {verdict}" for subject in subjects for verdict in verdicts]
    assert sorted(name.split()[0] for name in discover(reviews, 2)) == ["hotel", "pizza"]


def test_a_task_gets_categories_for_the_rows_that_fit_none_of_its_labels(cli, tmp_path):
    Classifier(["late delivery", "refund"]).fit().save(tmp_path / "task")
    (tmp_path / "rows.txt").write_text("\n".join(SURVEY))
    outcome = cli("discover", tmp_path / "rows.txt", "--task", tmp_path / "task", "-n", 1)
    names = [row[0] for row in outcome.rows[1:]]
    assert names[:2] == ["late delivery", "refund"]
    assert "password" in names[2]
    assert "of 36 rows fit none" in outcome.err


def test_neither_the_order_of_the_rows_nor_a_second_run_changes_the_result(backbone):
    labels = discover(TEXTS, backbone=backbone)
    assert len(labels) > 1
    assert discover(TEXTS[::-1], backbone=backbone) == labels


@pytest.mark.parametrize("name", ["labels.csv", "labels.txt", "labels.xlsx", "labels.json"])
def test_the_output_goes_into_fit(cli, backbone, tmp_path, name):
    (tmp_path / "rows.txt").write_text("\n".join(TEXTS))
    model = ["--backbone", backbone]
    outcome = cli("discover", tmp_path / "rows.txt", "-n", 3, "-o", tmp_path / name, *model)
    assert "most typical" in outcome.out
    assert cli("fit", "--labels", tmp_path / name, "-o", tmp_path / "task", *model).status == 0
    assert load(tmp_path / "task").labels == discover(TEXTS, 3, backbone=backbone)


def test_a_long_input_is_sampled_and_its_sizes_scaled(cli, backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLED_ROWS", 20)
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text"], *([text] for text in TEXTS * 10)])
    outcome = cli("discover", tmp_path / "rows.csv", "-n", 2, "--backbone", backbone)
    assert sum(int(row[2]) for row in outcome.rows[1:]) == 360
    assert "estimated from 20 random rows" in outcome.err


@pytest.mark.parametrize(
    ("texts", "fewest", "most"),
    [
        (["red apple", " Red  apple"] * 30, 1, 1),
        (TEXTS[:10], 2, 4),
        (["cat", "saw"], 2, 2),
        (["cat", None], 1, 1),
        (["1", "2", "?!"], 1, 2),
    ],
)
def test_few_or_alike_texts_get_few_categories(backbone, texts, fewest, most):
    assert fewest <= len(discover(texts, backbone=backbone)) <= most


@pytest.mark.parametrize(
    ("texts", "count", "message"),
    [
        ([], None, "no text"),
        (["", " "], None, "no text"),
        (["cat", 7], None, "position 1"),
        (["cat", "Cat", "dog"], 3, "Ask for fewer"),
        (TEXTS, 0, "whole number"),
        (TEXTS, 2.5, "whole number"),
        (TEXTS, 201, "from 1 to 200"),
    ],
)
def test_what_cannot_be_grouped_is_explained(backbone, texts, count, message):
    with pytest.raises(TaskfitError, match=message):
        discover(texts, count, backbone=backbone)
