"""Tasks, generators and pickles of the release open and give the same answers."""

import json
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from taskfit import Classifier, Extractor, load

FIXTURES = Path(__file__).parent / "fixtures"
EARLIER_TASKS = Path(__file__).parent.parent / "fixtures"

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def assert_same_classification(model, released):
    assert model.classes_.tolist() == released["classes"]
    assert_allclose(model.predict_proba(released["texts"]), released["probabilities"], atol=2e-4)
    if "labels" in released:
        assert list(model.predict(released["texts"])) == released["labels"]


def unpickle(name):
    return pickle.loads((FIXTURES / name).read_bytes())


@pytest.mark.parametrize("name", ["task-v1", "task-v3-multi", "task-v3-other"])
def test_a_classifier_task(name, tmp_path):
    released = json.loads((EARLIER_TASKS / f"{name}.json").read_bytes())
    classifier = load(EARLIER_TASKS / name, runtime="torch")
    assert_same_classification(classifier, released)
    classifier.save(tmp_path)
    assert_same_classification(load(tmp_path, runtime="torch"), released)


def test_a_task_that_cleans_html(released_answers, tmp_path):
    classifier = load(FIXTURES / "task-v3-clean", runtime="torch")
    assert_same_classification(classifier, released_answers["task-v3-clean"])
    classifier.save(tmp_path)
    assert_same_classification(load(tmp_path, runtime="torch"), released_answers["task-v3-clean"])


def test_an_extractor_task(assert_contains, tmp_path):
    released = json.loads((EARLIER_TASKS / "task-v2.json").read_bytes())
    extractor = load(EARLIER_TASKS / "task-v2")
    assert_contains(extractor.predict_details(released["texts"]), released["details"])
    extractor.save(tmp_path)
    assert_contains(load(tmp_path).predict_details(released["texts"]), released["details"])


@pytest.mark.parametrize("name", ["generator-v1", "generator-v2"])
def test_a_generator_of_classifiers(name, released_answers):
    released = released_answers[name]
    classifier = Classifier(generator=FIXTURES / name, steps=0, runtime="torch")
    classifier.fit(released["examples"], released["example_labels"])
    # This is a new fit, and so gives an empty text no label.
    pairs = zip(released["texts"], released["labels"], strict=True)
    labels = [label if text else None for text, label in pairs]
    assert_same_classification(classifier, released | {"labels": labels})


def test_a_generator_of_extractors(released_answers, assert_contains):
    released = released_answers["hypernetwork-v2"]
    extractor = Extractor(released["fields"], generator=FIXTURES / "hypernetwork-v2", steps=0)
    assert_contains(extractor.fit().predict_details(released["texts"]), released["details"])


def test_a_pickled_classifier(released_answers, assert_contains, tmp_path):
    released = released_answers["classifier.pickle"]
    classifier = unpickle("classifier.pickle")
    assert isinstance(classifier, Classifier)
    assert_contains(classifier.get_params(), released["params"])
    assert_same_classification(classifier, released)
    assert_same_classification(pickle.loads(pickle.dumps(classifier)), released)
    classifier.save(tmp_path)
    assert_same_classification(load(tmp_path, runtime="torch"), released)


def test_a_pickled_classifier_keeps_its_estimate(released_answers):
    released = released_answers["estimated.pickle"]
    classifier = unpickle("estimated.pickle")
    assert classifier.estimate_.accuracy == pytest.approx(released["accuracy"])
    assert_same_classification(classifier, released)


def test_a_pickled_pipeline(released_answers):
    assert_same_classification(unpickle("pipeline.pickle"), released_answers["pipeline.pickle"])


def test_a_pickled_extractor(released_answers, assert_contains):
    released = released_answers["extractor.pickle"]
    extractor = unpickle("extractor.pickle")
    assert isinstance(extractor, Extractor)
    assert extractor.fields_ == list(released["fields"])
    assert_contains(extractor.get_params(), released["params"])
    assert_contains(extractor.predict_details(released["texts"]), released["details"])
    again = pickle.loads(pickle.dumps(extractor))
    assert_contains(again.predict_details(released["texts"]), released["details"])
