"""The estimator's contract, on a tiny backbone."""

import pickle
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch.overrides import TorchFunctionMode

from taskfit import Classifier, TaskfitError, load

TEXTS, LABELS = tiny.sentences(4)
NEW = tiny.sentences(3, seed=1)[0]


@pytest.fixture
def make(backbone):
    return lambda *labels, **options: Classifier(
        *labels, **{"backbone": backbone, "steps": 2} | options
    )


def test_one_order_of_labels_everywhere(make):
    classifier = make(["tool", "fruit", "animal"]).fit(TEXTS, LABELS)
    probabilities = classifier.predict_proba(NEW)
    assert list(classifier.classes_) == ["animal", "fruit", "tool"]
    assert_array_equal(classifier.classes_[probabilities.argmax(1)], classifier.predict(NEW))
    assert_allclose(probabilities.sum(1), 1)


def test_reordered_labels_and_examples_give_the_same_result(make):
    forward = make(list(tiny.TOPICS)).fit(TEXTS, LABELS)
    backward = make(list(tiny.TOPICS)[::-1]).fit(TEXTS[::-1], LABELS[::-1])
    assert_array_equal(forward.predict_proba(NEW), backward.predict_proba(NEW))


@pytest.mark.parametrize("pair", [("007", "1.10"), (10, 2), (True, False), (4.5, 1.0)], ids=str)
def test_labels_keep_their_type_also_after_a_reload(make, tmp_path, pair):
    classifier = make().fit(["apple", "hammer"], pair)
    classifier.save(tmp_path / "task")
    for one in (classifier, load(tmp_path / "task")):
        predicted = one.predict(["apple", "hammer"]).tolist()
        assert [(type(label), label) for label in predicted] == [(type(p), p) for p in pair]


def test_a_declared_label_without_examples_keeps_its_column(make):
    classifier = make(list(tiny.TOPICS)).fit(TEXTS[:8], LABELS[:8])
    assert classifier.predict_proba(NEW).shape == (9, 3)
    assert list(classifier.predict(["animal"])) == ["animal"]


@pytest.mark.parametrize("labels", [["fruit", "tool", "tool"], [0, 1, 1]])
@pytest.mark.parametrize("count", [2, 3])
def test_one_example_for_a_class(make, labels, count):
    classifier = make().fit(["apple", "saw", "drill"][:count], labels[:count], estimate=True)
    assert np.isfinite(classifier.predict_proba(NEW)).all()
    assert classifier.estimate_ is None


def test_a_text_alone_or_among_long_ones(make):
    classifier = make().fit(TEXTS, LABELS)
    among = classifier.predict_proba(["my old dog is here " * 8, "apple", "apple", "saw " * 12])
    assert_allclose(among[1:3], classifier.predict_proba(["apple"])[[0, 0]], atol=1e-5)


def test_no_texts_and_odd_texts(make):
    classifier = make().fit(TEXTS, LABELS)
    assert classifier.predict([]).shape == (0,)
    probabilities = classifier.predict_proba(["", " \n", "\ud83d", "\x00"])
    assert_allclose(probabilities[:2], 1 / 3)
    assert np.isfinite(probabilities).all()


def test_fitting_twice_changes_nothing_shared(make, backbone, encoder, tmp_path):
    def shared_state():
        weights = [value.numpy().tobytes() for value in encoder.model.parameters()]
        states = (
            random.getstate(),
            np.random.get_state()[1].tolist(),
            torch.get_rng_state().tolist(),
        )
        return weights, states

    before = shared_state()
    first, second = (make(device="cpu").fit(TEXTS, LABELS, estimate=True) for _ in range(2))
    make(backbone=shutil.copytree(backbone, tmp_path / "not loaded yet")).fit(TEXTS, LABELS)
    assert_array_equal(first.predict_proba(NEW), second.predict_proba(NEW))
    assert shared_state() == before


def test_threads_with_different_tasks_on_one_backbone(make):
    def work(seed):
        texts, labels = tiny.sentences(4, seed)
        classifier = make(seed=seed, max_length=5 + seed).fit(texts, labels)
        return [classifier.predict_proba(NEW) for _ in range(10)]

    alone = [work(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(work, range(4))), alone, atol=1e-6)


@pytest.mark.parametrize(
    "option",
    [
        {"steps": 0},
        {"steps": "auto"},
        {"control": "frozen"},
        {"max_length": 4},
        {"seed": 1},
        {"labels": {"fruit": "apple pear", "tool": None, "animal": ""}},
    ],
    ids=str,
)
def test_each_option_changes_something(make, option):
    usual, other = (make(**o).fit(TEXTS, LABELS).predict_proba(NEW) for o in ({}, option))
    assert np.abs(usual - other).max() > 1e-4


def test_without_a_generator_the_adapter_starts_at_zero(make):
    unrefined, frozen = (
        make(**o).fit(TEXTS, LABELS) for o in ({"steps": 0}, {"control": "frozen"})
    )
    assert_allclose(unrefined.predict_proba(NEW), frozen.predict_proba(NEW), atol=1e-6)


def test_cut_texts_are_reported(make, caplog):
    classifier = make(max_length=10).fit(TEXTS, LABELS)
    assert not caplog.text
    classifier.predict(["apple " * 30, "pear"])
    assert "first 10 tokens" in caplog.text


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_fit_works_where_the_caller_has_turned_gradients_off(make, mode):
    with mode():
        inside = make().fit(TEXTS, LABELS).predict_proba(NEW)
    assert_array_equal(inside, make().fit(TEXTS, LABELS).predict_proba(NEW))


@pytest.mark.parametrize(("classes", "shots"), [(150, 10), (4, 10_000)])
def test_nothing_builds_all_pairs(make, classes, shots):
    class Largest(TorchFunctionMode):
        size = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            self.size = max(self.size, result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    rng, count = random.Random(0), classes * shots
    texts = [f"{rng.choice(tiny.WORDS[4:])} {number}" for number in range(count)]
    with Largest() as largest:
        make(steps=1).fit(texts, list(range(classes)) * shots)
    assert count < largest.size < 5_000_000


def test_scikit_learns_tools(make):
    classifier = make(list(tiny.TOPICS), steps=0)
    assert clone(classifier).get_params() == classifier.get_params()
    upper = FunctionTransformer(lambda texts: [text.upper() for text in texts])
    piped = make_pipeline(upper, clone(classifier)).fit(TEXTS, LABELS)
    assert_array_equal(piped.predict(NEW), classifier.fit(TEXTS, LABELS).predict(NEW))
    assert cross_val_score(classifier, TEXTS, LABELS, cv=2, scoring="neg_log_loss").max() < 0
    search = GridSearchCV(classifier, {"steps": [0, 1]}, cv=2, error_score="raise")
    assert set(search.fit(TEXTS, LABELS).predict(NEW)) <= set(LABELS)


def test_joblib_can_copy_a_fitted_classifier(make):
    classifier = make().fit(TEXTS, LABELS)
    expected = classifier.predict_proba(NEW)
    assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict_proba(NEW), expected)


def test_before_fit():
    for error in (TaskfitError, NotFittedError):
        with pytest.raises(error, match="Call fit first"):
            Classifier(steps="the constructor only stores").predict(NEW)
