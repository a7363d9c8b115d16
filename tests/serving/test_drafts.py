"""A draft stands in for the whole fit, so it must come out near that."""

import pytest
import tiny

from taskfit.model.fit import FitStopped
from taskfit.model.heads.pooled.refine import Refined
from taskfit.serving.schemas import Definition
from taskfit.serving.service import Service

TEXTS, LABELS = tiny.sentences(5)
NEW_TEXTS, _ = tiny.sentences(3, seed=1)


@pytest.fixture(scope="module")
def service(backbone):
    service = Service([], None, "cpu", {"backbone": backbone})
    yield service
    service.close()


def draft_of(service, task, first, later):
    return service.fitter(first).drafter(task, first.rows())(later.rows())


def define(count, **options):
    examples = []
    for text, label in list(zip(TEXTS, LABELS, strict=True))[:count]:
        examples.append({"text": text, "label": [label] if options.get("multi_label") else label})
    return Definition(labels=list(tiny.TOPICS), examples=examples, **options)


@pytest.mark.parametrize("options", [{}, {"multi_label": True}, {"other": "animal"}], ids=str)
def test_a_classifiers_draft_is_a_fit_that_keeps_the_adapter(service, options, monkeypatch):
    monkeypatch.setattr(
        "taskfit.model.heads.pooled.fitter.refine", lambda adapter, *_, **__: Refined(adapter)
    )
    first, later = define(2, **options), define(15, **options)
    draft = draft_of(service, service.fit(first), first, later)
    expected = service.fit(later).head.probabilities(NEW_TEXTS)
    assert draft.head.probabilities(NEW_TEXTS) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"multi_label": True}, {"ordered": True}], ids=str)
def test_a_questions_draft_equals_its_fit(service, options):
    first, later = (define(count, question="is it a fruit?", **options) for count in (7, 15))
    draft = draft_of(service, service.fit(first), first, later)
    expected = service.fit(later).head.probabilities(NEW_TEXTS)
    assert draft.head.probabilities(NEW_TEXTS) == pytest.approx(expected, abs=1e-3)


def test_an_extractors_draft_finds_a_value_that_it_was_shown(service):
    first = Definition(fields={"code": "The code"})
    example = {
        "text": "Please quote Larch when you ring on 0161 496 0000",
        "values": {"code": "Larch"},
    }
    later = Definition(fields=first.fields, examples=[example])
    task = service.fit(first)
    ((before,),) = task.predict([example["text"]])
    ((after,),) = draft_of(service, task, first, later).predict([example["text"]])
    assert before.value != "Larch"
    assert after.value == "Larch"


def test_a_fit_is_stopped_between_its_steps(service):
    definition, asked = define(15), []
    with pytest.raises(FitStopped):
        service.fitter(definition).fit(definition.rows(), should_stop=lambda: not asked.append(1))
    assert asked == [1]
