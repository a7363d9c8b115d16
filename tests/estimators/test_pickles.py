"""Pickles of estimators, which users keep as they keep saved tasks."""

import io
import pickle
import subprocess
import sys

import pytest
import tiny
from numpy.testing import assert_array_equal

from taskfit import Classifier, Extractor
from taskfit.old_names import MOVED_CLASSES

TEXTS, LABELS = tiny.sentences(4)


def taskfit_names_in(data):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(data)).load()
    return {name for name in names if name.startswith("taskfit")}


def test_a_pickle_names_only_the_public_class(backbone, t5):
    classifier = Classifier(backbone=backbone, steps=0).fit(TEXTS, LABELS, estimate=True)
    extractor = Extractor({"fruit": "the fruit"}, backbone=t5).fit()
    assert taskfit_names_in(pickle.dumps(classifier)) == {"taskfit.Classifier"}
    assert taskfit_names_in(pickle.dumps(extractor)) == {"taskfit.Extractor"}


def test_a_pickle_keeps_the_estimate_and_a_cut_off_that_was_set_after_the_fit(backbone):
    classifier = Classifier(backbone=backbone, steps=0).fit(TEXTS, LABELS, estimate=True)
    again = pickle.loads(pickle.dumps(classifier.set_params(abstain_below=1.0)))
    assert again.estimate_ == classifier.estimate_
    assert again.predict(TEXTS[:2]).tolist() == [None, None]
    assert_array_equal(again.predict_proba(TEXTS), classifier.predict_proba(TEXTS))


def test_an_unfitted_estimator_is_pickled_with_its_options():
    classifier = Classifier(["a", "b"], steps=3)
    assert pickle.loads(pickle.dumps(classifier)).get_params() == classifier.get_params()


@pytest.mark.parametrize("module", [name for name, classes in MOVED_CLASSES.items() if classes])
def test_every_old_name_leads_to_a_class(module):
    for name in MOVED_CLASSES[module]:
        assert isinstance(pickle.loads(f"c{module}\n{name}\n.".encode()), type)


def test_an_old_name_opens_in_a_process_that_has_not_imported_taskfit():
    program = "import pickle; print(pickle.loads(b'ctaskfit.data.columns\\nColumns\\n.').__name__)"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert run.stdout.strip() == b"Columns"
