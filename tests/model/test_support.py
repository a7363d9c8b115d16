"""Examples count only as far as they predict each other better than the names do."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from taskfit import Classifier
from taskfit.generators.evidence import Embedded
from taskfit.generators.head import RidgeHead
from taskfit.model.heads.pooled.calibrate import calibrate
from taskfit.model.heads.pooled.support import measure_support

SCALE = ["very negative", "negative", "neutral", "positive", "very positive"]
# Model-labelled. As in real ratings, neighbouring steps overlap.
REVIEWS = {
    "very negative": ["The worst soup I have ever had.", "The taxi was a bit late."],
    "negative": ["A horrible, filthy room.", "The film was dull."],
    "neutral": ["The soup was quite good.", "The taxi was okay."],
    "positive": ["A wonderful film, I adored it!", "The room was nice."],
    "very positive": ["The best taxi ride of my life!", "The soup was decent."],
}
NEW = ["The soup was superb!", "The room was average.", "I hated this awful taxi."]


def clusters(classes=3, shots=6, noise=0.15):
    """Returns a task whose names are the centres of its classes."""
    names = torch.eye(classes, 60)
    targets = torch.arange(classes).repeat(shots)
    spread = torch.randn(len(targets), 60, generator=torch.Generator().manual_seed(0))
    examples = normalize(names[targets] + noise * spread)
    return Embedded(examples, targets, names, torch.ones(classes, dtype=torch.bool))


def support(task, novelty=0.0, examples=None):
    examples = examples or len(task.targets)
    return measure_support(RidgeHead(), task, novelty=novelty, examples=examples)


def test_examples_that_add_only_noise_get_no_support():
    assert support(clusters(noise=0.5)) == 0


def test_examples_that_correct_the_names_get_all():
    task = clusters()
    assert support(replace(task, names=task.names.roll(1, 0))) == 1


def test_examples_count_where_a_name_is_missing_or_unfamiliar_or_they_are_many():
    task = clusters(noise=0.5)
    assert support(replace(task, named=torch.tensor([True, True, False]))) == 1
    assert support(task, novelty=0.2) > 0.8
    assert support(task, examples=1000) == 1


def test_a_class_that_loses_its_only_example_does_not_count_against_the_examples():
    assert support(clusters(classes=50, shots=1), novelty=0.1) == pytest.approx(0.8)


def test_unhelpful_examples_leave_a_scale_as_its_names_alone_have_it():
    labels, texts = zip(*((label, text) for label in SCALE for text in REVIEWS[label]), strict=True)
    from_names = Classifier(SCALE).fit().predict_proba(NEW)
    fitted = Classifier(SCALE).fit(texts, labels, estimate=True)
    np.testing.assert_array_equal(fitted.predict_proba(NEW), from_names)
    assert fitted.estimate_.accuracy == pytest.approx(Classifier(SCALE).fit().score(texts, labels))
    forced = Classifier(SCALE, steps=3).fit(texts, labels)
    assert abs(forced.predict_proba(NEW) - from_names).max() > 0.1


def test_examples_still_overrule_the_names_of_a_familiar_task():
    things = ["soup", "room", "film", "taxi", "book", "show"]
    texts = [f"The {thing} was {word}." for word in ("awful", "great") for thing in things]
    fitted = Classifier().fit(texts, ["positive"] * 6 + ["negative"] * 6)
    assert fitted.predict(["The trip was awful."]).tolist() == ["positive"]


def test_tidy_examples_do_not_raise_the_line_of_other():
    tidy = clusters(classes=20, noise=0.02)
    task = replace(
        tidy,
        names=torch.cat([tidy.names, torch.zeros(1, 60)]),
        named=torch.arange(21) < 20,
    )
    head = RidgeHead().requires_grad_(False)
    factor, floor = calibrate(head, task, other=20)
    loose, stray = (
        cosine * torch.eye(60)[0] + (1 - cosine**2) ** 0.5 * torch.eye(60)[59]
        for cosine in (0.45, 0.1)
    )
    weight = factor * head.discriminant(task)
    assert (weight @ loose).max() > floor > (weight @ stray).max()


def test_the_names_of_a_familiar_task_are_trusted_less_than_the_head_would():
    generated = Classifier(["negative", "positive"]).fit().task_.head.weight
    frozen = Classifier(["negative", "positive"], control="frozen").fit().task_.head.weight
    assert 0.69 < np.linalg.norm(generated) / np.linalg.norm(frozen) < 0.8
