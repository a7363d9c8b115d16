"""What answers one question from a text's token states: a generated adapter, and a head.

The backbone reads a text once, without the question. All that depends on the question is here,
and costs about a hundredth of that pass.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import gelu, normalize

from taskfit.generators.question_schema import GENERATED, pooling_shapes

SIMILARITY_SCALE = 4.0
"""Brings cosines to the scale of the other inputs."""
_MASKED = -1e4
_RELEVANCE_SCALE = 4.0
"""Lets the most relevant window of a long text decide. Chosen on the validation sets."""


@dataclass(frozen=True, eq=False)
class LinearHead:
    """logits = features @ weight^T + bias. weight: [answers, features]. bias: [answers].

    The heads of several questions have a leading [questions], as their features have.
    """

    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        """[texts, features] -> [texts, answers]."""
        return features @ self.weight.mT + self.bias.unsqueeze(-2)

    def select(self, questions: int | slice) -> Self:
        """Return the head of some of several questions."""
        return type(self)(self.weight[questions], self.bias[questions])


@dataclass(frozen=True, eq=False)
class Pooling:
    """Turns token states into features, attending to the tokens that a question is about.

    Generated, and with a leading [questions] so that many share one call:
        probes [questions, probes, width]: unit vectors that tokens are compared with.
        gates, shifts [questions, hidden]: scale and move the projection of each token.
    Shared by all questions:
        down [width, hidden]: that projection.
        similarity [2 x probes, hidden]: adds the token's and the whole text's cosines to it.
        attention [hidden, probes], sharpness [probes]: each probe's attention logits.
        summary [(probes + 1) x hidden + 3 x probes, hidden], summary_bias [hidden]: mix the pools.
    """

    probes: Tensor
    gates: Tensor
    shifts: Tensor
    down: Tensor
    similarity: Tensor
    attention: Tensor
    sharpness: Tensor
    summary: Tensor
    summary_bias: Tensor

    def __call__(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return features [questions, texts, hidden + 2 x width] and relevance [questions, texts].

        states: [texts, tokens, width]. mask: [texts, tokens]. The features are a summary of the
        adapted tokens, the attended state and the mean state. Relevance, by which the windows of a
        long text are weighed, grows with the log of the total attention before it is normalised.
        """
        mask = mask.to(states.dtype)
        padding = ((1 - mask) * _MASKED)[None, :, :, None]
        centre = (states * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True)
        mean = normalize(centre, dim=-1)
        probes = self.probes * SIMILARITY_SCALE
        # Every token carries its text's topic. Half of the probes see only what it adds to that.
        plain, centred = probes.chunk(2, dim=1)
        token_cosines = torch.cat(
            [_compare(states, plain), _compare(states - centre[:, None], centred)], dim=-1
        )
        text_cosines = torch.einsum("tw,qpw->qtp", mean, probes)
        of_token, of_text = self.similarity.chunk(2)
        shifts = self.shifts[:, None] + text_cosines @ of_text
        adapted = gelu(
            (states @ self.down) * self.gates[:, None, None]
            + token_cosines @ of_token
            + shifts[:, :, None]
        )
        scores = adapted @ self.attention + token_cosines * self.sharpness + padding
        weights = scores.softmax(2)
        pools = [
            (weights.transpose(2, 3) @ adapted).flatten(2),
            (adapted + padding).amax(2),
            (weights * token_cosines).sum(2),
            (token_cosines + padding).amax(2),
            text_cosines,
        ]
        summary = gelu(torch.cat(pools, -1) @ self.summary + self.summary_bias)
        attended = normalize(torch.einsum("qtl,tlw->qtw", weights.mean(3), states), dim=-1)
        features = torch.cat([summary, attended, mean.expand_as(attended)], -1)
        return features, scores.logsumexp(2).mean(2) * _RELEVANCE_SCALE

    def select(self, questions: slice) -> Self:
        """Return the pooling of some of the questions."""
        return replace(self, **{name: getattr(self, name)[questions] for name in GENERATED})

    @property
    def tensors(self) -> dict[str, Tensor]:
        """Every tensor, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def zeros(cls, width: int, hidden: int, probes: int) -> Self:
        """Return one question's pooling with every tensor at zero, to take shapes from."""
        shapes = pooling_shapes(width, hidden, probes)
        return cls(**{name: torch.zeros(shape) for name, shape in shapes.items()})


def _compare(states: Tensor, probes: Tensor) -> Tensor:
    """[texts, tokens, width], [questions, probes, width] -> [questions, texts, tokens, probes]."""
    return torch.einsum("tlw,qpw->qtlp", normalize(states, dim=-1), probes)
