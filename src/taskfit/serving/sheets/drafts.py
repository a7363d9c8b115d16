"""Bringing a task up to date with a few more answers, in far less time than a fit takes.

A draft is only shown until the whole fit is done. It is never stored or downloaded.
"""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, final

import numpy as np
import torch
from torch import Tensor

from taskfit.arrays import Array, to_array
from taskfit.classify.calibrate import calibrate
from taskfit.classify.fit import fit_classifier
from taskfit.classify.questions.fit import mark_members, with_head
from taskfit.classify.questions.refine import AUTO_STEPS, Refiner
from taskfit.classify.questions.task import QuestionTask
from taskfit.classify.spec import ClassifierOptions
from taskfit.classify.task import ClassifierTask
from taskfit.classify.training_set import TrainingSet, build_training_set
from taskfit.errors import TaskfitError
from taskfit.extract.spans.fit import find_examples
from taskfit.extract.spans.generator import SpanGenerator
from taskfit.extract.spans.model import SpanModel
from taskfit.extract.spans.refine import refine
from taskfit.extract.spans.task import SpanTask
from taskfit.extract.spec import ExtractorOptions
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.question_pooling import LinearHead
from taskfit.serving.schemas import Definition
from taskfit.tasks.base import Task
from taskfit.text.fields import Values, values_in

_TEXTS_AT_A_TIME = 256
_SPAN_STEPS = 8
_NEW_ROWS = 6
_OLD_ROWS = 6
"""Read beside the new ones, so that those do not push aside what was learned."""

Drafter = Callable[[Definition], Task[Any]]
"""Returns a task for a definition that differs from the fitted one only in its examples."""


def make_drafter(task: Task[Any], definition: Definition) -> Drafter | None:
    """Return the drafter for a task that was fitted from `definition`, if its kind has one."""
    with suppress(TaskfitError):  # A stored task's generator may be gone.
        if isinstance(task, ClassifierTask):
            return _HeadDrafter(task, definition)
        if isinstance(task, QuestionTask):
            return _QuestionDrafter(task, definition)
        if isinstance(task, SpanTask):
            return _SpanDrafter(task, definition)
    return None


@final
class _HeadDrafter:
    """Keeps a classifier's adapter and solves for its head again. Only new texts are read."""

    def __init__(self, task: ClassifierTask, definition: Definition) -> None:
        options = task.spec.fitted_with
        generator = ExampleGenerator.open(
            options.generator, options.backbone, task.device, options.seed
        )
        self._task = task
        self._head = generator.head
        self._vectors = _VectorCache(task.embed, _gather(definition).evidence.all_texts)

    @torch.inference_mode(False)
    @torch.enable_grad()  # Calibration takes gradients.
    def __call__(self, definition: Definition) -> ClassifierTask:
        task = self._task
        training_set = _gather(definition)
        evidence = training_set.evidence
        embedded = evidence.embedded(self._vectors.read(evidence.all_texts).to(task.encoder.device))
        calibration = calibrate(self._head, embedded, task.spec.other_number)
        weight = calibration.factor * self._head.discriminant(embedded)
        return replace(
            task,
            spec=task.spec.model_copy(update={"classes": training_set.classes}),
            weight=to_array(weight[: len(training_set.classes)]),  # Without "no label".
            floor=None if calibration.floor is None else to_array(calibration.floor),
        )


@final
class _QuestionDrafter:
    """Refines the question's generated head again. Only new texts are read."""

    def __init__(self, task: QuestionTask, definition: Definition) -> None:
        spec = task.spec
        options = ClassifierOptions(**spec.fitted_with.model_dump(), **spec.labelling_options())
        unrefined = fit_classifier(
            None, None, options, declared=definition.labels, device=task.device
        ).task
        assert isinstance(unrefined, QuestionTask)
        self._task = replace(task, weight=unrefined.weight, bias=unrefined.bias)
        self._generated = LinearHead(
            torch.tensor(unrefined.weight, device=task.encoder.device),
            torch.tensor(unrefined.bias, device=task.encoder.device),
        )
        self._vectors = _VectorCache(
            lambda texts: task.features(task.tokenizer(texts)), _gather(definition).evidence.texts
        )

    @torch.no_grad()
    def __call__(self, definition: Definition) -> QuestionTask:
        task = self._task
        evidence = _gather(definition).evidence
        if not evidence.texts:
            return task
        refiner = Refiner(
            generated=self._generated,
            hidden=task.spec.hidden,
            steps=AUTO_STEPS,
            multi_label=task.spec.multi_label,
            ordered=task.spec.ordered,
        )
        features = self._vectors.read(evidence.texts).to(task.encoder.device)
        members = mark_members(evidence, len(task.spec.classes)).to(task.encoder.device)
        return with_head(task, refiner(features, members))


@final
class _SpanDrafter:
    """Takes a few more steps on an extractor's latest rows. Its choices wait for the whole fit."""

    def __init__(self, task: SpanTask, definition: Definition) -> None:
        options = ExtractorOptions(**task.spec.fitted_with.model_dump())
        self._settings = SpanGenerator.open(
            options.generator, options.backbone, task.device
        ).settings.refinement
        self._task = task
        self._model = SpanModel.from_task(task)
        self._learned = _list_rows(definition)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def __call__(self, definition: Definition) -> SpanTask:
        task = self._task
        rows = _list_rows(definition)
        new_texts = [text for text in rows if rows[text] != self._learned.get(text)]
        old_texts = [text for text in rows if rows[text] == self._learned.get(text)]
        self._learned = rows
        if not new_texts:
            return task
        old_texts = random.Random(len(rows)).sample(old_texts, min(len(old_texts), _OLD_ROWS))
        examples = find_examples(
            self._model,
            task.encoder,
            {field.name: field for field in task.spec.span_fields},
            {text: rows[text] for text in [*new_texts[-_NEW_ROWS:], *old_texts]},
            task.spec.max_length,
        )
        model = self._model = refine(
            self._model,
            task.encoder,
            examples,
            settings=self._settings,
            window=task.spec.max_length,
            steps=_SPAN_STEPS,
            seed=0,
        )
        adapter = None if model.adapter is None else model.adapter.to_arrays()
        self._task = replace(task, adapter=adapter, weights=model.weight_arrays())
        return self._task


@final
class _VectorCache:
    """Remembers each text's vector. It reads `texts` at once, so that no draft waits for them."""

    def __init__(self, embed: Callable[[Sequence[str]], Array], texts: Sequence[str]) -> None:
        self._embed = embed
        self._vectors: dict[str, Array] = {}
        self._add(texts)

    def read(self, texts: Sequence[str]) -> Tensor:
        """Return the vectors of at least one text: [texts, features]."""
        self._add(texts)
        return torch.from_numpy(np.stack([self._vectors[text] for text in texts]))

    def _add(self, texts: Sequence[str]) -> None:
        unread = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        for start in range(0, len(unread), _TEXTS_AT_A_TIME):
            some = unread[start : start + _TEXTS_AT_A_TIME]
            self._vectors.update(zip(some, self._embed(some), strict=True))


def _gather(definition: Definition) -> TrainingSet:
    return build_training_set(
        [example.text for example in definition.examples],
        [example.label for example in definition.examples],
        declared=definition.labels,
        options=definition,
    )


def _list_rows(definition: Definition) -> dict[str, Values]:
    return {example.text: values_in(example.values or {}) for example in definition.examples}
