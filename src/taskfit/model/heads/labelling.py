"""What every head for labels does: the one path from texts to labels."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array
from taskfit.backbones.tokenizing import Windows, WindowTokenizer
from taskfit.errors import TaskfitError
from taskfit.model.heads.encoder import EncoderHead
from taskfit.model.heads.evidence import add_passages
from taskfit.model.heads.specs import LabelHeadSpec
from taskfit.model.heads.wording import ABSENCES, word_question
from taskfit.model.outputs.labels import LabelOutput
from taskfit.model.problems import Problems, cut_problem, language_problems, with_problems
from taskfit.model.progress import OnProgress, ignore_progress
from taskfit.model.reading import ScoredTexts, UniqueTexts
from taskfit.text.predictions import Prediction

if TYPE_CHECKING:
    from onnx_ir import Value

    from taskfit.runtimes.onnx_editing import Nodes

LabelSpecT = TypeVar("LabelSpecT", bound=LabelHeadSpec, covariant=True)

WEIGHT = "head.weight"
BIAS = "head.bias"

_CERTAIN = 10.0
"""A logit that leaves no doubt."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelHead(EncoderHead[LabelSpecT, LabelOutput]):
    """Reads texts in windows, has a subclass turn them into logits, and decides on labels."""

    @property
    def output(self) -> LabelOutput:
        return self.outputs[0]

    @property
    def weight(self) -> Array:
        """The linear map to the logits, [classes, features]."""
        return self.weights[WEIGHT]

    @property
    def pooling(self) -> Mapping[str, Array]:
        """The tensors, by name, of any network with which it pools token states itself."""
        return {}

    @property
    def vector_adapter(self) -> AdapterArrays | None:
        """Its adapter, if that was made for the encoder's own pooled vectors."""
        return None

    @abstractmethod
    def features(self, texts: Sequence[str]) -> Array:
        """Return what `weight` reads of texts that are preprocessed already: [texts, features]."""

    def embed(self, texts: Sequence[str]) -> Array:
        return self.features(self.preprocess(texts))

    @classmethod
    @abstractmethod
    def compute_logits(
        cls, heads: Sequence[Self], windows: Windows, on_progress: OnProgress
    ) -> list[Array]:
        """Return each head's logits [texts, classes]. They have one `batch_key`."""

    def add_logits(self, nodes: "Nodes", values: Mapping[str, "Value"]) -> "Value":
        """Add the head to an exported graph, and return its logits [windows, classes].

        `values` are the results of the encoder and of the networks that it `needs`. A kind with
        the capability `onnx_export` implements this.
        """
        raise NotImplementedError

    def measure_fit(self) -> Callable[[Array], Array]:
        """Return what says how well `embed`'s vectors fit their best label: [texts, 1]."""
        raise TaskfitError("That task has an answer for every text. Give one with categories.")

    def empty_logits(self) -> Array:
        """Return logits that choose no label, or `other`, or else favour none."""
        logits = np.zeros((1, len(self.output.classes)), np.float32)
        if self.output.multi_label:
            logits -= _CERTAIN
        elif self.output.other_number is not None:
            logits[0, self.output.other_number] = _CERTAIN
        return logits

    def by_absence(self) -> Collection[int]:
        """Return the classes that a text gets for what it does not say."""
        answers = word_question(self.output).answers
        return [number for number in range(len(self.output.classes)) if answers[number] in ABSENCES]

    @property
    def tokenizer(self) -> WindowTokenizer:
        return WindowTokenizer(self.outline, self.spec.max_length, self.spec.windows)

    def batch_key(self) -> Hashable:
        reading = (self.spec.max_length, self.spec.windows, self.spec.preprocessing)
        return type(self), self.placement, self.runtime, reading

    def preprocess(self, texts: Sequence[str]) -> list[str]:
        """Return the texts as the model reads them."""
        return list(map(self.spec.preprocessing.apply, texts))

    @classmethod
    def score_together(
        cls, heads: Sequence[Self], texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[ScoredTexts]:
        """Return each head's probabilities for the same texts, which are tokenized only once."""
        tokenizer = heads[0].tokenizer
        unique = UniqueTexts(heads[0].preprocess(texts))
        logits_by_head: list[list[Array]] = [[] for _ in heads]
        problems: dict[str, Problems] = {}
        for chunk, on_chunk_progress in unique.chunks(on_progress):
            windows = tokenizer(chunk)
            problems |= heads[0].find_problems(chunk, windows)
            for number, logits in enumerate(cls.compute_logits(heads, windows, on_chunk_progress)):
                logits_by_head[number].append(logits)
        return [
            head.expand_scores(unique, chunks, problems)
            for head, chunks in zip(heads, logits_by_head, strict=True)
        ]

    def find_problems(self, texts: Sequence[str], windows: Windows) -> dict[str, Problems]:
        """Return, by text, why it is not read well in these windows."""
        foreign = language_problems(self.outline, texts)
        too_long = (cut_problem(self.tokenizer),)
        return {
            text: problems + too_long if is_cut else problems
            for text, problems, is_cut in zip(texts, foreign, windows.cut, strict=True)
        }

    def expand_scores(
        self, unique: UniqueTexts, logits: Sequence[Array], problems: Mapping[str, Problems]
    ) -> ScoredTexts:
        """Return the scores of all given texts, from the chunks of the unique ones' logits."""
        all_logits = unique.expand(logits, empty=self.empty_logits())
        return ScoredTexts(
            self.output.decision_rule.probabilities(all_logits),
            problems=[problems.get(text, ()) for text in unique.given],
            empty=[self.spec.skips_empty and not text.strip() for text in unique.given],
        )

    def score(self, texts: Sequence[str], on_progress: OnProgress = ignore_progress) -> ScoredTexts:
        """Return the texts' probabilities, and which of the texts could not be read."""
        return self.score_together([self], texts, on_progress)[0]

    def probabilities(self, texts: Sequence[str]) -> Array:
        """Return [texts, classes], in float64."""
        return self.score(texts).probabilities

    def decide(self, scored: ScoredTexts) -> list[list[Prediction]]:
        """Return each text's one prediction, with any problems. An empty text gets no label."""
        rule = self.output.decision_rule
        predictions = rule.decide(scored.probabilities)
        rows = zip(predictions, scored.problems, scored.empty, strict=True)
        return [
            [rule.no_answer() if is_empty else with_problems(prediction, problems)]
            for prediction, problems, is_empty in rows
        ]

    def predict(
        self, texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[list[Prediction]]:
        return self.predict_together([self], texts, on_progress)[0]

    @classmethod
    def predict_together(
        cls, heads: Sequence[Self], texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[list[list[Prediction]]]:
        scored_by_head = cls.score_together(heads, texts, on_progress)
        return [
            head._answer(texts, scored) for head, scored in zip(heads, scored_by_head, strict=True)
        ]

    def _answer(self, texts: Sequence[str], scored: ScoredTexts) -> list[list[Prediction]]:
        rows = self.decide(scored)
        if not self.output.evidence:
            return rows
        explained = add_passages(
            texts,
            [prediction for (prediction,) in rows],
            scored.probabilities,
            output=self.output,
            preprocessing=self.spec.preprocessing,
            by_absence=() if self.output.multi_label else self.by_absence(),
            score=self.probabilities,
        )
        return [[prediction] for prediction in explained]

    def uncertainty(self, texts: Sequence[str]) -> Array:
        return 1 - self.output.decision_rule.margins(self.probabilities(texts))
