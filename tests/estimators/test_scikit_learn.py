"""The options under scikit-learn's scorers and cross-validation."""

import numpy as np
import pandas as pd
import pytest
import tiny
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer

from taskfit import Classifier, TaskfitError

TEXTS, LABELS = tiny.sentences(4)
NAMES = sorted(set(LABELS))
SETS = [[label] for label in LABELS]
MATRIX = MultiLabelBinarizer().fit_transform(SETS)


@pytest.fixture
def make(backbone):
    return lambda *labels, **options: Classifier(*labels, backbone=backbone, steps=0, **options)


def test_labels_that_scikit_learn_has_numbered_get_their_names_back_by_number(make):
    split = [(np.arange(0, 12, 2), np.arange(1, 12, 2)), (np.arange(1, 12, 2), np.arange(0, 12, 2))]
    with pytest.raises(TaskfitError, match="declare them by number"):
        cross_val_predict(make(NAMES), TEXTS, LABELS, cv=split, method="predict_proba")
    numbered = make(dict(enumerate(NAMES)))
    probabilities = cross_val_predict(numbered, TEXTS, LABELS, cv=split, method="predict_proba")
    by_name = make().fit(TEXTS[::2], LABELS[::2]).predict_proba(TEXTS[1::2])
    assert_allclose(probabilities[1::2], by_name, atol=1e-5)


@pytest.mark.parametrize(
    ("declared", "matrix"), [(NAMES, MATRIX), (None, pd.DataFrame(MATRIX, columns=NAMES))]
)
def test_a_matrix_of_labels_fits_what_the_lists_do(make, declared, matrix):
    from_lists = make(multi_label=True).fit(TEXTS, SETS)
    from_matrix = make(declared, multi_label=True).fit(TEXTS, matrix)
    assert_allclose(from_matrix.predict_proba(TEXTS), from_lists.predict_proba(TEXTS), atol=1e-6)
    assert (from_matrix.predict(TEXTS) == (from_lists.predict_proba(TEXTS) >= 0.5)).all()
    assert from_matrix.score(TEXTS, matrix) == from_lists.score(TEXTS, SETS)


def test_a_multi_label_task_is_scored_by_f1(make):
    everything = make(NAMES, multi_label=True, threshold=0)
    scores = cross_val_score(everything, TEXTS, MATRIX, cv=2, scoring="f1_micro")
    assert scores.tolist() == pytest.approx([0.5, 0.5])  # Precision 1/3 at recall 1.


@pytest.mark.parametrize(
    ("declared", "matrix", "message"),
    [(NAMES[:2], MATRIX, "3 columns, but 2 labels"), (None, 2 * MATRIX, "ones and zeros")],
)
def test_a_wrong_matrix_is_named(make, declared, matrix, message):
    with pytest.raises(TaskfitError, match=message):
        make(declared, multi_label=True).fit(TEXTS, matrix)


def test_a_grid_may_hold_numpy_values(make):
    grid = {"clean": np.array([True]), "abstain_below": np.array([0.0, 1.0]), "seed": np.arange(1)}
    search = GridSearchCV(make(), grid, cv=2, error_score="raise").fit(TEXTS, LABELS)
    assert search.best_params_["abstain_below"] == 0
    assert search.best_estimator_.task_.spec.labelling().clean is True


def test_log_loss_takes_an_other_without_examples_when_it_is_told_the_classes(make):
    classifier = make(other="none").fit(TEXTS, LABELS)
    scorer = make_scorer(log_loss, response_method="predict_proba", labels=classifier.classes_)
    columns = np.searchsorted(classifier.classes_, LABELS)
    of_truth = classifier.predict_proba(TEXTS)[range(len(TEXTS)), columns]
    assert scorer(classifier, TEXTS, LABELS) == pytest.approx(-np.log(of_truth).mean())


def test_a_label_of_millions_of_characters_is_refused_in_a_short_message(make):
    with pytest.raises(TaskfitError, match="3,200,000 characters") as error:
        make().fit(["cat", "saw"], ["a" * 3_200_000, "tool"])
    assert len(str(error.value)) < 300
