import random

import pytest
import tiny

from taskfit import Classifier
from taskfit.generators.evidence import Evidence
from taskfit.generators.fitting import Fitter
from taskfit.tasks.estimate import folds

TEXTS, LABELS = tiny.sentences(5)


@pytest.fixture
def fitted_on(monkeypatch):
    seen, fit = [], Fitter.__call__
    monkeypatch.setattr(Fitter, "__call__", lambda self, e: seen.append(e.texts) or fit(self, e))
    return seen


def test_no_estimate_unless_asked(backbone, fitted_on):
    assert Classifier(backbone=backbone, steps=1).fit(TEXTS, LABELS).estimate_ is None
    assert len(fitted_on) == 1


def test_each_example_is_scored_by_a_fit_that_never_saw_it(backbone, fitted_on):
    classifier = Classifier(backbone=backbone, steps=1).fit(TEXTS, LABELS, estimate=True)
    unseen = [text for texts in fitted_on[1:] for text in set(TEXTS) - set(texts)]
    assert sorted(unseen) == sorted(TEXTS)
    assert classifier.estimate_.rows == 15


def test_random_labels_are_estimated_near_chance_however_well_they_are_fitted(backbone):
    texts, labels = tiny.sentences(20)
    random.Random(0).shuffle(labels)
    classifier = Classifier(backbone=backbone, steps=80).fit(texts * 2, labels * 2, estimate=True)
    assert classifier.score(texts, labels) > 0.8
    assert classifier.estimate_.accuracy < 0.5


def test_folds_take_the_same_share_of_each_class_and_never_an_only_example():
    targets = [0] * 4 + [1] * 4 + [2] * 4 + [3]
    parts = folds(Evidence([None] * 4, ["t"] * 13, targets), random.Random(0))
    assert [[targets[i] for i in part] for part in parts] == [[0, 1, 2]] * 4
