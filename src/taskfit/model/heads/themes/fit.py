"""Fitting themes: generate each one's question, then refine each on any examples by itself."""

from dataclasses import replace
from typing import final

import torch
from torch import Tensor

from taskfit.backbones.encoder import Encoder
from taskfit.generators.cloze_schema import theme_question
from taskfit.generators.question_pooling import LinearHead
from taskfit.model.heads.attending.fit import PoolingFitter
from taskfit.model.heads.base import FitInputs
from taskfit.model.heads.refined_fit import Refine
from taskfit.model.heads.specs import ThemesSpec
from taskfit.model.heads.themes.head import ThemesHead
from taskfit.model.heads.training_set import TrainingSet
from taskfit.model.heads.wording import word_question

_ALIKE = 0.35
"""A mean cosine between names, above that of any list of themes in the validation sets."""


@final
class _SeparateHeads(LinearHead):
    """Each row of `weight` reads its own part of the features."""

    def __call__(self, features: Tensor) -> Tensor:
        """[texts, themes x features] -> [texts, themes]."""
        return (features.view(-1, *self.weight.shape) * self.weight).sum(2) + self.bias


class ThemesFitter(PoolingFitter[ThemesHead]):
    """A theme's logit is that of yes against no."""

    def prefers_categories(self, small: Encoder, gathered: TrainingSet, inputs: FitInputs) -> bool:
        """Asked apart, names on one subject would all apply to any text on it."""
        themes = word_question(gathered.output).answers[:-1]
        vectors = small.embed(small.token_ids(themes, small.longest))
        pairs = len(themes) * (len(themes) - 1)
        are_alike = pairs > 0 and ((vectors @ vectors.T).sum() - len(themes)) / pairs > _ALIKE
        return bool(are_alike) or super().prefers_categories(small, gathered, inputs)

    def generate(self, gathered: TrainingSet) -> tuple[ThemesHead, Refine]:
        themes = word_question(gathered.output).answers[:-1]
        made = self.ask(list(map(theme_question, themes)))
        weight, bias = (each[:, 1] - each[:, 0] for each in (made.heads.weight, made.heads.bias))
        generated = _SeparateHeads(weight, bias + made.generator.settings.theme_shift)
        refiner = self.make_refiner(made, generated, gathered)

        def refine(features: Tensor, members: Tensor) -> LinearHead:
            refined = []
            for at, own in enumerate(features.view(-1, *weight.shape).unbind(1)):
                prior = LinearHead(generated.weight[at, None], generated.bias[at, None])
                refined.append(replace(refiner, generated=prior)(own, members[:, at, None]))
            weights = torch.cat([each.weight for each in refined])
            return _SeparateHeads(weights, torch.cat([each.bias for each in refined]))

        return ThemesHead(**self.head_keys(ThemesSpec, made, generated, gathered)), refine
