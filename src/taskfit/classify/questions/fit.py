"""Fitting a question: generate its pooling and head, then refine the head on any examples."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.arrays import to_array
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.tokenizing import count_windows
from taskfit.classify.cross_validate import choose_folds, score_held_out
from taskfit.classify.digests import digests
from taskfit.classify.predict import split_into_chunks
from taskfit.classify.questions.refine import AUTO_STEPS, Refiner
from taskfit.classify.questions.spec import QuestionSpec
from taskfit.classify.questions.task import QuestionTask
from taskfit.classify.questions.wording import word_question
from taskfit.classify.spec import ClassifierOptions
from taskfit.classify.training_set import TrainingSet
from taskfit.generators.evidence import Evidence
from taskfit.generators.from_question import QuestionGenerator, phrases_of, token_states
from taskfit.generators.question_pooling import LinearHead, Pooling
from taskfit.generators.question_schema import Question
from taskfit.metrics.classification import Scores
from taskfit.runtimes.select import RuntimeName
from taskfit.tasks.language import warn_of_language
from taskfit.tasks.problems import cut_problem
from taskfit.text.predictions import format_warnings

log = logging.getLogger(__name__)

_OTHER_QUESTIONS = (
    "Does the writer mention a relative?",
    "How does the writer feel about the weather?",
    "Is this about a password?",
    "How does the writer feel about the parking?",
    "Does the text name a colour?",
    "Is the message about a sport?",
)
"""The shuffled control takes the adapter of one of these."""


@torch.no_grad()
def fit_question(
    training_set: TrainingSet,
    options: ClassifierOptions,
    spec_keys: Mapping[str, Any],
    *,
    device: str | None,
    runtime: RuntimeName,
    estimate: bool,
) -> tuple[QuestionTask, Scores | None]:
    """Return the task and, if wanted and possible, its cross-validated scores.

    Args:
        training_set: The classes, and any examples.
        options: The checked options, with a question or `ordered`.
        spec_keys: The keys of the task's spec that do not depend on the generator.
        device: A torch device.
        runtime: What the task will predict with.
        estimate: Whether to cross-validate.
    """
    generator = QuestionGenerator.open(options.generator, options.backbone, device, options.seed)
    encoder = generator.encoder
    trained_length = generator.record and generator.record.max_length
    adapter = None if options.control == "frozen" else _detach(generator.shared_adapter())
    length = encoder.max_length(options.max_length or trained_length)
    spec = QuestionSpec(
        backbone=encoder.identity,
        adapter=None if adapter is None else adapter.spec,
        max_length=length,
        windows=count_windows(encoder, length) if options.max_length is None else 1,
        hidden=generator.settings.hidden,
        probes=generator.settings.probes,
        **spec_keys,
    )
    pooling, head = _generate(
        word_question(spec.classes, options), generator, encoder, adapter=adapter, options=options
    )
    task = QuestionTask(
        spec=spec,
        adapter=None if adapter is None else adapter.to_arrays(),
        pooling={name: to_array(tensor) for name, tensor in pooling.tensors.items()},
        weight=to_array(head.weight),
        bias=to_array(head.bias),
        examples=np.unique(digests(training_set.texts)),
        device=device,
    )
    evidence = training_set.evidence
    if not evidence.texts:
        return replace(task, runtime=runtime), None

    refiner = Refiner(
        generated=head,
        hidden=spec.hidden,
        steps=AUTO_STEPS if options.fixed_steps is None else options.fixed_steps,
        multi_label=spec.multi_label,
        ordered=spec.ordered,
    )
    features = _read_examples(task, evidence.texts).to(encoder.device)
    members = mark_members(evidence, len(spec.classes)).to(encoder.device)
    task = replace(with_head(task, refiner(features, members)), runtime=runtime)
    folds = choose_folds(evidence, random.Random(options.seed)) if estimate else []
    if not folds:
        return task, None
    logits = []
    for fold in folds:
        rest = sorted(set(range(len(features))) - set(fold))
        logits.append(refiner(features[rest], members[rest])(features[fold]))
    return task, score_held_out(spec, evidence, folds, to_array(torch.cat(logits)))


def with_head(task: QuestionTask, head: LinearHead) -> QuestionTask:
    """Return the task with another head."""
    return replace(task, weight=to_array(head.weight), bias=to_array(head.bias))


def _generate(
    question: Question,
    generator: QuestionGenerator,
    encoder: Encoder,
    *,
    adapter: Adapter | None,
    options: ClassifierOptions,
) -> tuple[Pooling, LinearHead]:
    """Return the question's head, and its pooling or what `options.control` puts in its place."""

    def generate(asked: Question) -> tuple[Pooling, LinearHead]:
        phrases = phrases_of([asked])
        states = token_states(encoder, phrases, adapter, encoder.longest)
        pooling, (head,) = generator([asked], dict(zip(phrases, states, strict=True)))
        return pooling, head

    pooling, head = generate(question)
    if options.control == "shuffled":
        others = [text for text in _OTHER_QUESTIONS if text != question.text]
        other = random.Random(f"{options.seed} {question.text}").choice(others)
        pooling, _ = generate(replace(question, text=other))
    elif options.control is not None:
        pooling = generator.shared_pooling()
    if options.multi_label:
        head = LinearHead(head.weight[:-1] - head.weight[-1], head.bias[:-1] - head.bias[-1])
    return Pooling(**{name: value.detach() for name, value in pooling.tensors.items()}), head


def _detach(adapter: Adapter) -> Adapter:
    return adapter.replace({name: tensor.detach() for name, tensor in adapter.tensors.items()})


def _read_examples(task: QuestionTask, texts: Sequence[str]) -> Tensor:
    """Return [examples, features]. Warn of another language, and of examples that are cut."""
    warn_of_language(task.encoder, texts)
    features = []
    cut = 0
    for chunk in split_into_chunks(texts):
        windows = task.tokenizer(chunk)
        cut += sum(windows.cut)
        features.append(task.features(windows))
    if cut:
        log.warning("%s", *format_warnings({cut_problem(task.tokenizer).warning: cut}))
    return torch.from_numpy(np.concatenate(features))


def mark_members(evidence: Evidence, classes: int) -> Tensor:
    """Return [examples, classes], with a one for each label that an example has."""
    members = torch.zeros(len(evidence.texts), len(evidence.names))
    label_sets = evidence.label_sets or [[target] for target in evidence.targets]
    for position, targets in enumerate(label_sets):
        members[position, list(targets)] = 1
    return members[:, :classes]  # Without a multi-label task's "no label".
