"""The network that turns a question and its possible answers into an adapter and a head.

As in Hyper-CL (Yoo et al. 2024), texts are encoded without the question, and a hypernetwork makes
what conditions them on it. Here that acts on token states, before they are pooled.
"""

from collections.abc import Mapping, Sequence
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize
from torch.nn.utils.rnn import pad_sequence

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.batching import batches
from taskfit.backbones.encoder import Encoder
from taskfit.generators.base import Generator
from taskfit.generators.question_pooling import LinearHead, Pooling
from taskfit.generators.question_schema import Question, QuestionGeneratorRecord, QuestionSettings

_DIRECTION_SCALE = 5.0
_MAX_PADDING = 32


def phrases_of(questions: Sequence[Question]) -> list[str]:
    """Return the texts that the backbone reads for these questions."""
    phrases = []
    for question in questions:
        phrases += [question.text, *question.answers]
    return phrases


def token_states(
    encoder: Encoder, texts: Sequence[str], adapter: Adapter | None, max_length: int
) -> list[Tensor]:
    """Return the last layer's states of each text, [tokens, width]."""
    tokens = encoder.tokenize(texts, max_length)
    states = {}
    for batch in batches([len(row) for row in tokens], _MAX_PADDING):
        output = encoder.run(*encoder.pad([tokens[i] for i in batch]), adapter=adapter)
        for position, row in zip(batch, output, strict=True):
            states[position] = row[: len(tokens[position])]
    return [states[position] for position in range(len(tokens))]


def pad_states(states: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the states as [texts, tokens, width], and their mask [texts, tokens]."""
    mask = pad_sequence([row.new_ones(len(row)) for row in states], batch_first=True)
    return pad_sequence(list(states), batch_first=True), mask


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

    def forward(
        self, questions: Sequence[Question], states: Mapping[str, Tensor]
    ) -> tuple[Pooling, list[LinearHead]]:
        """Return the pooling of all the questions, and the head of each.

        states: the `token_states` of each of `phrases_of(questions)`.
        """
        words, mask = pad_states([states[question.text] for question in questions])
        scores = self.word_weights(words).masked_fill(mask[:, :, None] == 0, -torch.inf)
        views = normalize(scores.softmax(1).transpose(1, 2) @ words, dim=-1)
        means = normalize(words.sum(1), dim=-1)
        codes = self.question_code(_standardise(torch.cat([views[:, -1], means], -1)))
        gates, shifts = self.modulation(codes).chunk(2, dim=-1)
        generated = {"probes": views[:, :-1], "gates": 1 + gates, "shifts": shifts}
        pooling = Pooling(**{**self.pooling, **generated})

        heads = []
        for question, code, view in zip(questions, codes, views, strict=True):
            answers = torch.stack([states[answer].mean(0) for answer in question.answers])
            heads.append(self._make_head(normalize(answers, dim=-1), code, view[0], question))
        return pooling, heads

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
        self, answers: Tensor, code: Tensor, subject: Tensor, question: Question
    ) -> LinearHead:
        """answers: unit vectors [answers, width]. code: [code]. subject: a unit vector [width].

        An answer's weights on the text's states mix its own vector, which suits "Which city?",
        with the question's, which suits "Is it about a city?", and with learned directions.
        """
        answer_codes = self.answer_code(_standardise(answers))
        ranks = torch.zeros(len(answers), 2, device=answers.device)
        if question.ordered:
            ranks[:, 0] = torch.linspace(-1, 1, len(answers))
            ranks[:, 1] = 1 - ranks[:, 0].abs()
        inputs = [
            answer_codes,
            answer_codes * code,
            answer_codes.mean(0).expand_as(answer_codes),
            code.expand_as(answer_codes),
            ranks,
        ]
        on_summary, mix, bias = self.head(torch.cat(inputs, -1)).split(
            [self.settings.hidden, 4, 1], dim=-1
        )
        on_attended = (1 + mix[:, 0:1]) * answers + mix[:, 1:2] * subject
        on_attended = on_attended + self.common_direction(on_summary)
        on_mean = (1 + mix[:, 2:3]) * answers + mix[:, 3:4] * subject
        directions = torch.cat([on_attended, on_mean], -1) * _DIRECTION_SCALE
        weight = torch.cat([on_summary, directions], -1)
        temperature = 1.0 if self.training else self.settings.temperature
        return LinearHead(weight / temperature, bias[:, 0] / temperature)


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
