"""Python answers an empty or null text as the command does: with nothing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny

from taskfit import Classifier, TaskfitError, load

TEXTS, LABELS = tiny.sentences(3)
EMPTY = ["", " \n", None, float("nan"), pd.NA]


def test_an_empty_or_null_text_gets_no_label(cli, task, tmp_path):
    (tmp_path / "in.csv").write_text(f"id,text\n1,\n2,{TEXTS[0]}\n")
    _, empty, full = cli("predict", task, tmp_path / "in.csv").rows
    assert empty[2:] == ["", ""]
    assert load(task).predict([*EMPTY, TEXTS[0]]).tolist() == [None] * 5 + [full[2]]


def test_no_kind_of_task_answers_an_empty_text(backbone, span_task):
    def fit(*labels, **options):
        return Classifier(*labels, backbone=backbone, **options).fit()

    assert fit(question="Is it a cat?").predict(EMPTY).tolist() == [None] * 5
    assert fit(["cat", "saw"], multi_label=True).predict(EMPTY) == [[]] * 5
    scale = fit([1, 2, 3], ordered=True)
    assert scale.predict([None]).tolist() == [None]
    assert np.isnan(scale.predict_expected([None, "cat"])).tolist() == [True, False]
    assert load(span_task).predict(EMPTY) == [{"first": None}] * 5


def test_null_texts_are_left_out_of_a_fit_and_of_a_score(backbone, caplog):
    texts, labels = pd.Series([*TEXTS, None]), [*LABELS, LABELS[0]]
    plain = Classifier(backbone=backbone, steps=0).fit(TEXTS, LABELS)
    with_null = Classifier(backbone=backbone, steps=0).fit(texts, labels)
    assert "Skipped 1 of the examples" in caplog.text
    assert with_null.predict_proba(TEXTS).tolist() == plain.predict_proba(TEXTS).tolist()
    assert plain.score(texts, labels) == plain.score(TEXTS, LABELS)


@pytest.mark.parametrize("texts", [[Path("a.pdf")], Path("a.pdf")], ids=["in a list", "alone"])
def test_a_path_is_not_a_text(task, span_task, texts):
    for folder in (task, span_task):
        with pytest.raises(TaskfitError, match=r"path,? 'a\.pdf'.*read it first"):
            load(folder).predict(texts)
