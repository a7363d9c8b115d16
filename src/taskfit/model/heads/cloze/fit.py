"""Fitting a cloze head: word the question, and let any examples make the linear head."""

import random
from dataclasses import replace

import numpy as np
import torch

from taskfit.arrays import Array, softmax, to_array
from taskfit.generators.cloze import ClozeGenerator
from taskfit.generators.cloze_schema import (
    YES_NO,
    ClozeSettings,
    is_yes_no,
    text_tokens,
    theme_question,
    word_branches,
)
from taskfit.generators.question_pooling import LinearHead
from taskfit.generators.question_schema import Question
from taskfit.model.heads.cloze.head import DENSE, DIRECTION, ClozeHead, read_windows
from taskfit.model.heads.labelling import BIAS, WEIGHT
from taskfit.model.heads.refine import AUTO_STEPS, Refiner
from taskfit.model.heads.refined_fit import Refine, RefinedFitter
from taskfit.model.heads.specs import ClozeSpec
from taskfit.model.heads.training_set import TrainingSet
from taskfit.model.heads.wording import OTHER_QUESTIONS, word_question
from taskfit.model.outputs.labels import LabelOutput

_USUAL_LENGTH = 180
_SAYS_NOTHING = ("Hello.", "Tuesday 4 March", "See below.")
_SURELY = 0.6
"""The probability from which the answer to those texts is taken for that to saying nothing."""
# The prior's standard deviations, chosen on the generator's validation sets.
_LOGIT_SPREAD = 0.1
_STATE_SPREAD = 80.0
"""Large, since the states of different texts lie only about 0.04 apart."""


class ClozeFitter(RefinedFitter[ClozeHead]):
    """The adapter is shared by all questions. `control="shared"` leaves out what examples add."""

    def generate(self, gathered: TrainingSet) -> tuple[ClozeHead, Refine]:
        options, output = self.options, gathered.output
        generator = ClozeGenerator.open(
            options.generator, options.backbone, self.device, options.seed
        )
        encoder = generator.encoder
        questions = _ask(output)
        if options.control == "shuffled":
            other = random.Random(f"{options.seed} {output.question}").choice(OTHER_QUESTIONS)
            questions = [replace(question, text=other) for question in questions]
        adapter = None if options.control == "frozen" else generator.kernels.adapter()
        blank_id = encoder.tokenizer.mask_token_id
        usual = generator.record.max_length if generator.record else _USUAL_LENGTH
        spec = ClozeSpec(
            adapter=None if adapter is None else adapter.spec,
            branches=word_branches(encoder, questions, blank_id),
            blank_id=blank_id,
            offset=generator.bias.item(),
            **self.spec_keys(encoder, gathered, min(usual, encoder.longest)),
        )
        passing, bias = _pass_logits_on(output, questions[0], generator.settings)
        weight = np.hstack([passing, np.zeros((len(bias), encoder.width), np.float32)])
        blank = {DENSE: to_array(generator.dense), DIRECTION: to_array(generator.direction)}
        head = ClozeHead(
            spec=spec,
            outputs=[output],
            adapter=None if adapter is None else adapter.to_arrays(),
            weights={WEIGHT: weight, BIAS: bias, **blank},
            device=self.device,
            runtime="auto",  # Examples are read as the texts to predict will be.
        )
        head = replace(head, spec=spec.model_copy(update={"silent": _find_silent_answer(head)}))
        steps = AUTO_STEPS if options.fixed_steps is None else options.fixed_steps
        return head, Refiner(
            generated=LinearHead(*(torch.tensor(a, device=encoder.device) for a in (weight, bias))),
            spreads=[_LOGIT_SPREAD / spec.blanks**0.5] * spec.blanks
            + [_STATE_SPREAD] * encoder.width,
            steps=0 if options.control == "shared" else steps,
            multi_label=output.multi_label,
            ordered=output.ordered,
        )


def _ask(output: LabelOutput) -> list[Question]:
    """Return the output's question or, for several labels a text, one for each label."""
    question = word_question(output)
    if not output.multi_label:
        return [replace(question, text=output.question or "")]
    if output.question is None:
        return [theme_question(answer) for answer in question.answers[:-1]]
    return [Question(f"{output.question} {answer}?", YES_NO) for answer in question.answers[:-1]]


def _pass_logits_on(
    output: LabelOutput, question: Question, settings: ClozeSettings
) -> tuple[Array, Array]:
    """Return the weight [classes, blanks] and bias [classes] that calibrate the blanks' logits."""
    weight = np.eye(len(output.classes), dtype=np.float32)
    if is_yes_no(question) and not output.multi_label:
        weight = weight[:, [question.answers.index("yes")]]
    shift = settings.theme_shift if output.multi_label else settings.yes_shift * is_yes_no(question)
    return weight / settings.temperature, weight.sum(1) * shift / settings.temperature


def _find_silent_answer(head: ClozeHead) -> int | None:
    """Return the class that a text gets when it says nothing on the question, if one is clear."""
    output = head.output
    if output.multi_label or not output.asks_question:
        return output.other_number
    ((logits, _),) = read_windows([head], text_tokens(head.outline, _SAYS_NOTHING))
    probabilities = softmax(logits @ head.weight[:, : head.spec.blanks].T).mean(0)
    is_clear = head.spec.blanks == 1 or probabilities.max() >= _SURELY
    return int(probabilities.argmax()) if is_clear else output.other_number
