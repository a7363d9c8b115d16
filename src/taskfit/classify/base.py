"""What every fitted classifier does, whatever its head: the one path from texts to labels."""

import hashlib
from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from taskfit.arrays import Array
from taskfit.backbones.tokenizing import Windows, WindowTokenizer
from taskfit.classify.digests import digests, recall, remember
from taskfit.classify.predict import ScoredTexts, UniqueTexts
from taskfit.classify.spec import ClassifierSpec
from taskfit.tasks.base import OnProgress, ignore_progress
from taskfit.tasks.encoder_task import EncoderTask
from taskfit.tasks.problems import Problems, cut_problem, language_problems, with_problems
from taskfit.text.labels import Label
from taskfit.text.predictions import Prediction


@dataclass(frozen=True, eq=False, kw_only=True)
class BaseClassifierTask(EncoderTask[ClassifierSpec]):
    """Reads texts in windows, has a subclass turn them into logits, and decides on labels.

    Attributes:
        weight: The head, [classes, features].
        examples: The `digests` of the texts that it was fitted on. They are not saved with it,
            so a loaded task has None, unless it is of format 2 to 4.
    """

    weight: Array
    examples: Array | None = None

    @classmethod
    @abstractmethod
    def compute_logits(
        cls, tasks: Sequence[Self], windows: Windows, on_progress: OnProgress
    ) -> list[Array]:
        """Return each task's logits [texts, classes]. They have one `batch_key`."""

    @abstractmethod
    def empty_logits(self) -> Array:
        """Return the logits of an empty text: [1, classes]."""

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
        cls, tasks: Sequence[Self], texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[ScoredTexts]:
        """Return each task's probabilities for the same texts, which are tokenized only once."""
        tokenizer = tasks[0].tokenizer
        unique = UniqueTexts(tasks[0].preprocess(texts))
        logits_by_task: list[list[Array]] = [[] for _ in tasks]
        problems: dict[str, Problems] = {}
        for chunk, on_chunk_progress in unique.chunks(on_progress):
            windows = tokenizer(chunk)
            problems |= tasks[0].find_problems(chunk, windows)
            for number, logits in enumerate(cls.compute_logits(tasks, windows, on_chunk_progress)):
                logits_by_task[number].append(logits)
        return [
            task.expand_scores(unique, chunks, problems)
            for task, chunks in zip(tasks, logits_by_task, strict=True)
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
            self.spec.decision_rule.probabilities(all_logits),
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
        rule = self.spec.decision_rule
        predictions = rule.decide(scored.probabilities)
        rows = zip(predictions, scored.problems, scored.empty, strict=True)
        return [
            [rule.no_answer() if is_empty else with_problems(prediction, problems)]
            for prediction, problems, is_empty in rows
        ]

    def predict(
        self, texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[list[Prediction]]:
        return self.decide(self.score(texts, on_progress))

    @classmethod
    def predict_together(
        cls, tasks: Sequence[Self], texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[list[list[Prediction]]]:
        scored_by_task = cls.score_together(tasks, texts, on_progress)
        return [task.decide(scored) for task, scored in zip(tasks, scored_by_task, strict=True)]

    def uncertainty(self, texts: Sequence[str]) -> Array:
        return 1 - self.spec.decision_rule.margins(self.probabilities(texts))

    def find_similar_labels(self, most: int) -> list[tuple[Label, Label]]:
        """Return the pairs of labels that the task tells apart least, if its head can say."""
        return []

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.examples is not None and self.examples.size:
            remember(self._cache_key(), self.examples)

    def fitted_on(self, texts: Sequence[str]) -> list[bool]:
        examples = recall(self._cache_key()) if self.examples is None else self.examples
        is_example: list[bool] = np.isin(digests(texts), examples).tolist()
        return is_example

    def _cache_key(self) -> str:
        """Return a name that a copy of the task has too, whatever its folder and its cut-offs."""
        counts = [entry.examples for entry in self.spec.classes]
        return hashlib.sha256(self.weight.tobytes() + str(counts).encode()).hexdigest()
