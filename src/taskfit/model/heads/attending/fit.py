"""Fitting a question: generate its pooling and head, then refine the head on any examples."""

import random
from abc import ABC
from dataclasses import dataclass, replace
from typing import Any

import torch

from taskfit.adapters.adapter import Adapter
from taskfit.arrays import to_array
from taskfit.generators.from_question import Phrases, QuestionGenerator
from taskfit.generators.question_pooling import LinearHead, Pooling
from taskfit.generators.question_schema import GENERATED, Question
from taskfit.model.heads.attending.head import POOLING_PREFIX, AttendingHead
from taskfit.model.heads.label_fit import H
from taskfit.model.heads.labelling import BIAS, WEIGHT
from taskfit.model.heads.refine import AUTO_STEPS, Refiner
from taskfit.model.heads.refined_fit import Refine, RefinedFitter
from taskfit.model.heads.specs import AttendingSpec, PoolingSpec
from taskfit.model.heads.training_set import TrainingSet
from taskfit.model.heads.wording import OTHER_QUESTIONS, word_question

# The prior's standard deviations, chosen on the generator's validation sets.
_SUMMARY_SPREAD = 0.1
_ATTENDED_SPREAD = 2.5
_MEAN_SPREAD = 1.0


@dataclass(frozen=True)
class Generated:
    """What the generator made of some questions. `pooling` and `heads` lead with [questions]."""

    generator: QuestionGenerator
    adapter: Adapter | None
    pooling: Pooling
    heads: LinearHead


class PoolingFitter(RefinedFitter[H], ABC):
    """Questions -> generator -> poolings and heads -> refinement of the heads."""

    def ask(self, questions: list[Question]) -> Generated:
        """Return their heads, and their poolings or what the control puts in their place."""
        options = self.options
        generator = QuestionGenerator.open(
            options.generator, options.backbone, self.device, options.seed
        )
        adapter = None if options.control == "frozen" else generator.shared_adapter()

        def generate(asked: list[Question]) -> tuple[Pooling, LinearHead]:
            phrases = Phrases.of(asked, generator.encoder, generator.encoder.longest)
            return generator.forward(phrases, adapter)

        pooling, heads = generate(questions)
        if options.control == "shuffled":
            pooling, _ = generate([_ask_another(each, options.seed) for each in questions])
        elif options.control is not None:
            shared = generator.shared_pooling()
            each = {name: torch.cat([shared.tensors[name]] * len(questions)) for name in GENERATED}
            pooling = replace(shared, **each)
        return Generated(generator, adapter, pooling, heads)

    def head_keys(
        self, spec: type[PoolingSpec], made: Generated, linear: LinearHead, gathered: TrainingSet
    ) -> dict[str, Any]:
        """Return the arguments of a head with this kind of spec."""
        generator, adapter = made.generator, made.adapter
        trained_length = generator.record and generator.record.max_length
        weights = {POOLING_PREFIX + name: tensor for name, tensor in made.pooling.tensors.items()}
        weights |= {WEIGHT: linear.weight, BIAS: linear.bias}
        return {
            "spec": spec(
                adapter=None if adapter is None else adapter.spec,
                hidden=generator.settings.hidden,
                probes=generator.settings.probes,
                **self.spec_keys(generator.encoder, gathered, trained_length),
            ),
            "outputs": [gathered.output],
            "adapter": None if adapter is None else adapter.to_arrays(),
            "weights": {name: to_array(tensor) for name, tensor in weights.items()},
            "device": self.device,
        }

    def make_refiner(self, made: Generated, linear: LinearHead, gathered: TrainingSet) -> Refiner:
        """Return what refines `linear` on the features of one pooling."""
        hidden, width = made.generator.settings.hidden, made.generator.encoder.width
        steps = self.options.fixed_steps
        return Refiner(
            generated=linear,
            spreads=[_SUMMARY_SPREAD] * hidden
            + [_ATTENDED_SPREAD] * width
            + [_MEAN_SPREAD] * width,
            steps=AUTO_STEPS if steps is None else steps,
            multi_label=gathered.output.multi_label,
            ordered=gathered.output.ordered,
        )


class AttendingFitter(PoolingFitter[AttendingHead]):
    """With several answers a text, each is weighed against none of them."""

    def generate(self, gathered: TrainingSet) -> tuple[AttendingHead, Refine]:
        made = self.ask([word_question(gathered.output)])
        linear = made.heads.select(0)
        if gathered.output.multi_label:
            weight, bias = linear.weight, linear.bias
            linear = LinearHead(weight[:-1] - weight[-1], bias[:-1] - bias[-1])
        head = AttendingHead(**self.head_keys(AttendingSpec, made, linear, gathered))
        return head, self.make_refiner(made, linear, gathered)


def _ask_another(question: Question, seed: int) -> Question:
    others = [text for text in OTHER_QUESTIONS if text != question.text]
    return replace(question, text=random.Random(f"{seed} {question.text}").choice(others))
