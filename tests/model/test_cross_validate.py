import random

import pytest
import tiny

from taskfit import Classifier
from taskfit.generators.evidence import Evidence
from taskfit.model.heads.cross_validate import choose_folds
from taskfit.model.heads.pooled import fitter

TEXTS, LABELS = tiny.sentences(5)


@pytest.fixture
def refined_on(monkeypatch):
    """The texts and the number of steps of each refinement."""
    refinements = []
    refine = fitter.refine

    def spy(adapter, evidence, **settings):
        refinements.append((evidence.texts, settings["steps"]))
        return refine(adapter, evidence, **settings)

    monkeypatch.setattr(fitter, "refine", spy)
    return refinements


def test_no_estimate_unless_asked(backbone, refined_on):
    assert Classifier(backbone=backbone, steps=1).fit(TEXTS, LABELS).estimate_ is None
    assert len(refined_on) == 1


def test_each_example_is_scored_under_an_adapter_that_never_saw_it(backbone, refined_on):
    classifier = Classifier(backbone=backbone, steps=1).fit(TEXTS, LABELS, estimate=True)
    unseen = [text for texts, _ in refined_on[1:] for text in set(TEXTS) - set(texts)]
    assert sorted(unseen) == sorted(TEXTS)
    assert classifier.estimate_.rows == 15


@pytest.mark.parametrize("shots", [5, 110])
def test_the_estimate_refines_less_than_the_fit(backbone, refined_on, shots):
    Classifier(backbone=backbone, steps=5).fit(*tiny.sentences(shots), estimate=True)
    fit, *parts = (len(texts) * steps for texts, steps in refined_on)
    assert 0 < sum(parts) < fit


def test_random_labels_are_estimated_near_chance_however_well_they_are_fitted(backbone):
    texts, labels = tiny.sentences(20)
    random.Random(0).shuffle(labels)
    classifier = Classifier(backbone=backbone, steps=80).fit(texts * 2, labels * 2, estimate=True)
    assert classifier.score(texts, labels) > 0.8
    assert classifier.estimate_.accuracy < 0.5


def test_folds_take_the_same_share_of_each_class_and_never_an_only_example():
    targets = [0] * 4 + [1] * 4 + [2] * 4 + [3]
    parts = choose_folds(Evidence([None] * 4, ["t"] * 13, targets), random.Random(0))
    assert [[targets[i] for i in part] for part in parts] == [[0, 0, 1, 1, 2, 2]] * 2
