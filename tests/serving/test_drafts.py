"""A draft stands in for the whole fit, so it must come out near that."""

import pytest
import tiny

from taskfit.classify.refine import Refined
from taskfit.serving.schemas import Definition
from taskfit.serving.service import Service
from taskfit.serving.sheets.drafts import make_drafter

TEXTS, LABELS = tiny.sentences(5)
NEW_TEXTS, _ = tiny.sentences(3, seed=1)


@pytest.fixture(scope="module")
def service(backbone):
    service = Service([], None, "cpu", {"backbone": backbone})
    yield service
    service.close()


def define(count, **options):
    examples = []
    for text, label in list(zip(TEXTS, LABELS, strict=True))[:count]:
        examples.append({"text": text, "label": [label] if options.get("multi_label") else label})
    return Definition(labels=list(tiny.TOPICS), examples=examples, **options)


@pytest.mark.parametrize("options", [{}, {"multi_label": True}, {"other": "animal"}], ids=str)
def test_a_classifiers_draft_is_a_fit_that_keeps_the_adapter(service, options, monkeypatch):
    monkeypatch.setattr(
        "taskfit.classify.fitter.refine", lambda adapter, *_, **__: Refined(adapter)
    )
    first, later = define(2, **options), define(15, **options)
    draft = make_drafter(service.fit(first), first)(later)
    expected = service.fit(later).score(NEW_TEXTS).probabilities
    assert draft.score(NEW_TEXTS).probabilities == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"multi_label": True}, {"ordered": True}], ids=str)
def test_a_questions_draft_equals_its_fit(service, options):
    first, later = (define(count, question="is it a fruit?", **options) for count in (7, 15))
    draft = make_drafter(service.fit(first), first)(later)
    expected = service.fit(later).score(NEW_TEXTS).probabilities
    assert draft.score(NEW_TEXTS).probabilities == pytest.approx(expected, abs=1e-3)


@pytest.mark.usefixtures("tiny_extractors")
def test_an_extractors_draft_moves_towards_a_new_answer(service):
    first = Definition(fields={"thing": "the fruit"})
    example = {"text": "my old apple is here", "values": {"thing": "apple"}}
    later = Definition(fields=first.fields, examples=[example])
    task = service.fit(first)
    ((before,),) = task.predict([example["text"]])
    ((after,),) = make_drafter(task, first)(later).predict([example["text"]])
    assert before.value is None
    assert after.value == "apple" or (after.value is None and after.confidence < before.confidence)
