"""Fitting a question: generate its pooling and head, then refine the head on any examples."""

import random
from dataclasses import replace

from taskfit.adapters.adapter import Adapter
from taskfit.arrays import to_array
from taskfit.generators.from_question import Phrases, QuestionGenerator
from taskfit.generators.question_pooling import LinearHead, Pooling
from taskfit.generators.question_schema import Question
from taskfit.model.heads.attending.head import POOLING_PREFIX, AttendingHead
from taskfit.model.heads.labelling import BIAS, WEIGHT
from taskfit.model.heads.refine import AUTO_STEPS, Refiner
from taskfit.model.heads.refined_fit import Refine, RefinedFitter
from taskfit.model.heads.specs import AttendingSpec
from taskfit.model.heads.training_set import TrainingSet
from taskfit.model.heads.wording import OTHER_QUESTIONS, word_question
from taskfit.model.options import FitOptions

# The prior's standard deviations, chosen on the generator's validation sets.
_SUMMARY_SPREAD = 0.1
_ATTENDED_SPREAD = 2.5
_MEAN_SPREAD = 1.0


class AttendingFitter(RefinedFitter[AttendingHead]):
    """Question -> generator -> pooling and head -> refinement of the head."""

    def generate(self, gathered: TrainingSet) -> tuple[AttendingHead, Refine]:
        options, output = self.options, gathered.output
        generator = QuestionGenerator.open(
            options.generator, options.backbone, self.device, options.seed
        )
        adapter = None if options.control == "frozen" else generator.shared_adapter()
        trained_length = generator.record and generator.record.max_length
        spec = AttendingSpec(
            adapter=None if adapter is None else adapter.spec,
            hidden=generator.settings.hidden,
            probes=generator.settings.probes,
            **self.spec_keys(generator.encoder, gathered, trained_length),
        )
        pooling, linear = _generate(word_question(output), generator, adapter, options)
        if output.multi_label:
            weight, bias = linear.weight, linear.bias
            linear = LinearHead(weight[:-1] - weight[-1], bias[:-1] - bias[-1])
        weights = {POOLING_PREFIX + name: tensor for name, tensor in pooling.tensors.items()}
        weights |= {WEIGHT: linear.weight, BIAS: linear.bias}
        head = AttendingHead(
            spec=spec,
            outputs=[output],
            adapter=None if adapter is None else adapter.to_arrays(),
            weights={name: to_array(tensor) for name, tensor in weights.items()},
            device=self.device,
        )
        width = generator.encoder.width
        return head, Refiner(
            generated=linear,
            spreads=[_SUMMARY_SPREAD] * spec.hidden
            + [_ATTENDED_SPREAD] * width
            + [_MEAN_SPREAD] * width,
            steps=AUTO_STEPS if options.fixed_steps is None else options.fixed_steps,
            multi_label=output.multi_label,
            ordered=output.ordered,
        )


def _generate(
    question: Question, generator: QuestionGenerator, adapter: Adapter | None, options: FitOptions
) -> tuple[Pooling, LinearHead]:
    """Return the question's head, and its pooling or what `options.control` puts in its place."""

    def generate(asked: Question) -> tuple[Pooling, LinearHead]:
        phrases = Phrases.of([asked], generator.encoder, generator.encoder.longest)
        pooling, head = generator(phrases, adapter)
        return pooling, head.select(0)

    pooling, head = generate(question)
    if options.control == "shuffled":
        others = [text for text in OTHER_QUESTIONS if text != question.text]
        other = random.Random(f"{options.seed} {question.text}").choice(others)
        pooling, _ = generate(replace(question, text=other))
    elif options.control is not None:
        pooling = generator.shared_pooling()
    return pooling, head
