"""What every fitted classifier does, whatever its head: the one path from texts to labels."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from taskfit.arrays import Array
from taskfit.backbones.tokenizing import Windows, WindowTokenizer
from taskfit.classify.digests import digests
from taskfit.classify.predict import ScoredTexts, UniqueTexts
from taskfit.classify.spec import ClassifierSpec
from taskfit.tasks.base import OnProgress, ignore_progress
from taskfit.tasks.cut_texts import cut_text_warning, find_cut_texts
from taskfit.tasks.encoder_task import EncoderTask
from taskfit.text.labels import Label
from taskfit.text.predictions import Prediction


@dataclass(frozen=True, eq=False, kw_only=True)
class BaseClassifierTask(EncoderTask[ClassifierSpec]):
    """Reads texts in windows, has a subclass turn them into logits, and decides on labels.

    Attributes:
        examples: The `digests` of the texts that it was fitted on; None in an old task.
    """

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
        """Return the texts as the model reads them. Warn, once, of another language."""
        texts = list(map(self.spec.preprocessing.apply, texts))
        self.language.check(self.outline, texts)
        return texts

    @classmethod
    def score_together(
        cls, tasks: Sequence[Self], texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[ScoredTexts]:
        """Return each task's probabilities for the same texts, which are tokenized only once."""
        tokenizer = tasks[0].tokenizer
        unique = UniqueTexts(tasks[0].preprocess(texts))
        logits_by_task: list[list[Array]] = [[] for _ in tasks]
        cut_texts: set[str] = set()
        for chunk, on_chunk_progress in unique.chunks(on_progress):
            windows = tokenizer(chunk)
            cut_texts |= tasks[0].find_cut(chunk, windows)
            for number, logits in enumerate(cls.compute_logits(tasks, windows, on_chunk_progress)):
                logits_by_task[number].append(logits)
        return [
            task.expand_scores(unique, chunks, cut_texts)
            for task, chunks in zip(tasks, logits_by_task, strict=True)
        ]

    def find_cut(self, texts: Sequence[str], windows: Windows) -> set[str]:
        """Return those of the texts that are longer than their `windows` hold."""
        return {texts[position] for position in find_cut_texts(self.tokenizer, windows)}

    def expand_scores(
        self, unique: UniqueTexts, logits: Sequence[Array], cut_texts: set[str]
    ) -> ScoredTexts:
        """Return the scores of all given texts, from the chunks of the unique ones' logits."""
        all_logits = unique.expand(logits, empty=self.empty_logits())
        cut = [text in cut_texts for text in unique.given]
        return ScoredTexts(self.spec.decision_rule.probabilities(all_logits), cut)

    def score(self, texts: Sequence[str], on_progress: OnProgress = ignore_progress) -> ScoredTexts:
        """Return the texts' probabilities, and which of the texts were cut."""
        return self.score_together([self], texts, on_progress)[0]

    def probabilities(self, texts: Sequence[str]) -> Array:
        """Return [texts, classes], in float64."""
        return self.score(texts).probabilities

    def decide(self, scored: ScoredTexts) -> list[list[Prediction]]:
        """Return each text's one prediction, with a warning if the text was cut."""
        predictions = self.spec.decision_rule.decide(scored.probabilities)
        warnings = (cut_text_warning(self.tokenizer),)
        rows = []
        for prediction, was_cut in zip(predictions, scored.cut, strict=True):
            rows.append([replace(prediction, warnings=warnings) if was_cut else prediction])
        return rows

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

    def fitted_on(self, texts: Sequence[str]) -> list[bool]:
        if self.examples is None:
            return super().fitted_on(texts)
        is_example: list[bool] = np.isin(digests(texts), self.examples).tolist()
        return is_example
