"""The fit of a head that a question generates, and that examples then refine."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from taskfit.arrays import to_array
from taskfit.backbones.encoder import Encoder
from taskfit.generators.evidence import Evidence
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.question_pooling import LinearHead
from taskfit.model.heads.base import Drafter, FitInputs, FittedHead
from taskfit.model.heads.cross_validate import choose_folds, score_held_out
from taskfit.model.heads.label_fit import H, LabelFitter, remembering, warn_of_examples
from taskfit.model.heads.labelling import BIAS, WEIGHT
from taskfit.model.heads.pooled.fit import PooledFitter, has_foreign_texts
from taskfit.model.heads.training_set import TrainingSet, build_training_set
from taskfit.model.outputs.base import Example

Refine = Callable[[Tensor, Tensor], LinearHead]
"""Examples' features [examples, any] and `mark_members` -> the head that has learned them."""


class RefinedFitter(LabelFitter[H], ABC):
    """The head's `embed_features` never depend on the examples, so each is read only once."""

    @abstractmethod
    def generate(self, gathered: TrainingSet) -> tuple[H, Refine]:
        """Return the head for the question alone, and what refines it."""

    def fit(self, inputs: FitInputs) -> FittedHead:
        gathered = build_training_set(self.outputs[0], inputs.examples)
        if self.may_choose and not gathered.output.asks_question:
            small = ExampleGenerator.open(device=self.device).encoder
            if self.prefers_categories(small, gathered, inputs):
                options = self.options.model_copy(update={"generator": None})
                fitted = PooledFitter(self.outputs, options, self.device, True).fit(inputs)
                return fitted._replace(generator=fitted.generator or ExampleGenerator.shipped)
        return self._fit_gathered(gathered, inputs)

    def prefers_categories(self, small: Encoder, gathered: TrainingSet, inputs: FitInputs) -> bool:
        """Return whether the models for categories do better. One of them reads any language."""
        return has_foreign_texts(small, gathered, inputs.unlabelled)

    @torch.no_grad()
    def _fit_gathered(self, gathered: TrainingSet, inputs: FitInputs) -> FittedHead:
        head, refine = self.generate(gathered)
        evidence = gathered.evidence
        if not evidence.texts:
            return FittedHead(head)
        warn_of_examples(head, evidence.texts)
        features = remembering(head.features, head.encoder.device)(evidence.texts)
        inputs.on_step()
        members = mark_members(evidence, len(head.output.classes)).to(features.device)
        head = _with_linear(head, refine(features, members))
        folds = choose_folds(evidence, random.Random(self.options.seed)) if inputs.estimate else []
        if not folds:
            return FittedHead(head)
        logits = []
        for fold in folds:
            rest = sorted(set(range(len(features))) - set(fold))
            logits.append(refine(features[rest], members[rest])(features[fold]))
        return FittedHead(
            head, score_held_out(head.output, evidence, folds, to_array(torch.cat(logits)))
        )

    @torch.no_grad()
    def drafter(self, head: H, examples: Sequence[Example]) -> Drafter[H]:
        """A draft is a whole fit, but for the texts that have been read already."""
        gathered = build_training_set(self.outputs[0], examples)
        generated, refine = self.generate(gathered)
        generated = replace(generated, runtime=head.runtime)
        read = remembering(generated.features, generated.encoder.device)
        read(gathered.evidence.texts)

        @torch.no_grad()
        def draft(examples: Sequence[Example]) -> H:
            gathered = build_training_set(self.outputs[0], examples)
            features = read(gathered.evidence.texts)
            members = mark_members(gathered.evidence, len(head.output.classes)).to(features.device)
            drafted = replace(generated, outputs=[gathered.output])
            return _with_linear(drafted, refine(features, members))

        return draft


def mark_members(evidence: Evidence, classes: int) -> Tensor:
    """Return [examples, classes], with a one for each label that an example has."""
    members = torch.zeros(len(evidence.texts), len(evidence.names))
    label_sets = evidence.label_sets or [[target] for target in evidence.targets]
    for position, targets in enumerate(label_sets):
        members[position, list(targets)] = 1
    return members[:, :classes]  # Without a multi-label task's "no label".


def _with_linear(head: H, linear: LinearHead) -> H:
    return head.with_weights({WEIGHT: to_array(linear.weight), BIAS: to_array(linear.bias)})
