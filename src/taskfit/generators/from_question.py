"""The network that turns a question and its possible answers into an adapter and a head.

As in Hyper-CL (Yoo et al. 2024), texts are encoded without the question, and a hypernetwork makes
what conditions them on it. Here that acts on token states, before they are pooled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, final

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize

from taskfit.adapters.adapter import Adapter
from taskfit.arrays import Array
from taskfit.backbones.batching import pad_rows
from taskfit.backbones.encoder import Encoder
from taskfit.generators.base import Generator
from taskfit.generators.question_pooling import LinearHead, Pooling
from taskfit.generators.question_schema import Question, QuestionGeneratorRecord, QuestionSettings

_DIRECTION_SCALE = 5.0


@dataclass(frozen=True)
class Phrases:
    """Some questions and their answers, as the rows of ids that the backbone reads.

    Attributes:
        rows: Each different phrase, once.
        questions: [questions], the number of each one's row.
        answers: [questions, answers], likewise.
        is_answer: [questions, answers], zero where that is padding.
        ranks: [questions, answers, 2], on a scale: how high an answer is, and how near the middle.
    """

    rows: list[list[int]]
    questions: Array
    answers: Array
    is_answer: Array
    ranks: Array

    @classmethod
    def of(cls, questions: Sequence[Question], encoder: Encoder, max_length: int) -> Self:
        """Return the questions' phrases, each cut to `max_length`."""
        phrases = (phrase for each in questions for phrase in (each.text, *each.answers))
        numbers = {phrase: number for number, phrase in enumerate(dict.fromkeys(phrases))}
        answers, is_answer = pad_rows([[numbers[a] for a in each.answers] for each in questions], 0)
        ranks = np.zeros((*answers.shape, 2), np.float32)
        for own, question in zip(ranks, questions, strict=True):
            if question.ordered:
                heights = np.linspace(-1, 1, len(question.answers))
                own[: len(heights)] = np.stack([heights, 1 - abs(heights)], 1)
        asked = np.array([numbers[question.text] for question in questions])
        return cls(encoder.token_ids(list(numbers), max_length), asked, answers, is_answer, ranks)


@final
class QuestionGenerator(Generator[QuestionSettings]):
    """Makes each question's `Pooling` and `LinearHead`, and holds the adapter that all share.

    The backbone reads questions and answers under that same adapter, so a word of a question
    stays comparable with the words of a text, also where training never saw it.
    """

    record_type = QuestionGeneratorRecord
    shipped = "questions"

    def __init__(self, settings: QuestionSettings, encoder: Encoder, seed: int) -> None:
        super().__init__(settings, encoder, seed)
        width, hidden, code = encoder.width, settings.hidden, settings.code
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            shapes = Pooling.zeros(width, hidden, settings.probes)
            self.pooling = nn.ParameterDict(_initial_pooling(shapes))
            self.word_weights = nn.Linear(width, settings.probes + 1)
            self.question_code = _code_layer(2 * width, code, settings.dropout)
            self.answer_code = _code_layer(width, code, settings.dropout)
            self.modulation = nn.Linear(code, 2 * hidden)
            self.head = nn.Sequential(
                nn.Linear(4 * code + 2, 4 * code), nn.GELU(), nn.Linear(4 * code, hidden + 5)
            )
            self.common_direction = nn.Linear(hidden, width, bias=False)
        for layer in (self.modulation, self.common_direction):
            nn.init.zeros_(layer.weight)
        self.to(encoder.device)

    def forward(self, phrases: Phrases, adapter: Adapter | None) -> tuple[Pooling, LinearHead]:
        """Return the pooling and the head of all the questions, each with a leading [questions]."""
        asked, answered, is_answer, ranks = (
            torch.from_numpy(array).to(self.encoder.device)
            for array in (phrases.questions, phrases.answers, phrases.is_answer, phrases.ranks)
        )
        states, mask = self.encoder.states(phrases.rows, adapter)
        means = normalize(states.sum(1), dim=-1)
        words = states[asked]
        scores = self.word_weights(words).masked_fill(mask[asked, :, None] == 0, -torch.inf)
        views = normalize(scores.softmax(1).transpose(1, 2) @ words, dim=-1)
        codes = self.question_code(_standardise(torch.cat([views[:, -1], means[asked]], -1)))
        gates, shifts = self.modulation(codes).chunk(2, dim=-1)
        generated = {"probes": views[:, :-1], "gates": 1 + gates, "shifts": shifts}
        head = self._make_head(means[answered], is_answer, ranks, codes[:, None], views[:, :1])
        return Pooling(**{**self.pooling, **generated}), head

    def shared_adapter(self) -> Adapter:
        """Return the adapter under which the backbone reads texts, questions and answers."""
        adapter = self.kernels.adapter()
        if self.training:
            return adapter
        return adapter.with_gates(adapter.gates * self.settings.adapter_strength)

    def shared_pooling(self) -> Pooling:
        """Return the pooling with learned values in place of all that a question generates."""
        return Pooling(**{**self.pooling, "probes": normalize(self.pooling["probes"], dim=-1)})

    def _make_head(
        self, answers: Tensor, is_answer: Tensor, ranks: Tensor, code: Tensor, subject: Tensor
    ) -> LinearHead:
        """answers: unit vectors [questions, answers, width]. code and subject: [questions, 1, any].

        An answer's weights on the text's states mix its own vector, which suits "Which city?",
        with the question's, which suits "Is it about a city?", and with learned directions.
        """
        answer_codes = self.answer_code(_standardise(answers))
        shares = is_answer / is_answer.sum(1, keepdim=True)
        inputs = [
            answer_codes,
            answer_codes * code,
            (shares[:, None] @ answer_codes).expand_as(answer_codes),
            code.expand_as(answer_codes),
            ranks,
        ]
        on_summary, mix, bias = self.head(torch.cat(inputs, -1)).split(
            [self.settings.hidden, 4, 1], dim=-1
        )
        on_attended = (1 + mix[..., 0:1]) * answers + mix[..., 1:2] * subject
        on_attended = on_attended + self.common_direction(on_summary)
        on_mean = (1 + mix[..., 2:3]) * answers + mix[..., 3:4] * subject
        directions = torch.cat([on_attended, on_mean], -1) * _DIRECTION_SCALE
        weight = torch.cat([on_summary, directions], -1)
        temperature = 1.0 if self.training else self.settings.temperature
        bias = bias[..., 0].masked_fill(is_answer == 0, -torch.inf)
        return LinearHead(weight / temperature, bias / temperature)


def _initial_pooling(shapes: Pooling) -> dict[str, nn.Parameter]:
    """Return starting values, at which attention follows the cosines with the probes alone."""
    tensors = shapes.tensors
    for name in ("down", "similarity", "summary"):
        tensors[name].normal_(std=len(tensors[name]) ** -0.5)
    tensors["probes"].normal_()
    tensors["gates"].fill_(1)
    tensors["sharpness"].copy_(torch.tensor([1.5, 4.0]).repeat(len(tensors["sharpness"]) // 2))
    return {name: nn.Parameter(value) for name, value in tensors.items()}


def _code_layer(inputs: int, code: int, dropout: float) -> nn.Module:
    return nn.Sequential(nn.Dropout(dropout), nn.Linear(inputs, code), nn.Tanh())


def _standardise(vectors: Tensor) -> Tensor:
    return layer_norm(vectors, vectors.shape[-1:])
