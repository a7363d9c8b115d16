"""The interface of a fitted task. The command line, the server and the workflows use only this."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Generic, Self

import numpy as np

from taskfit.arrays import Array
from taskfit.runtimes.select import RuntimeName
from taskfit.tasks.locate import SavedTask, SpecT
from taskfit.tasks.schema import TASKS
from taskfit.text.predictions import Prediction

OnProgress = Callable[[float], object]
"""Takes the share of the work that is done, from 0 to 1."""


def ignore_progress(share: float) -> None:
    """Do nothing: the default of every `on_progress`."""


def part_of(on_progress: OnProgress, start: float, size: float) -> OnProgress:
    """Return the callback for a step that begins at `start` and is `size` of the whole work."""
    return lambda share: on_progress(start + share * size)


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(ABC, Generic[SpecT]):
    """All that prediction needs, and nothing of the generator.

    A kind of task implements `restore`, `tensors` and `predict`. The other methods work for any
    kind, and are overridden where a kind can do better.

    Attributes:
        spec: What task.json holds.
        device: A torch device, or None for the default.
        runtime: What predicts.
        bundled_backbone: The folder of a backbone that came with the task.
    """

    suggestion_candidates: ClassVar[int] = 300
    """Rows that `suggest` reads for one choice. More would keep a person who labels waiting."""

    spec: SpecT
    device: str | None = None
    runtime: RuntimeName = "torch"
    bundled_backbone: Path | None = None

    @classmethod
    @abstractmethod
    def restore(cls, saved: SavedTask[Any], device: str | None, runtime: RuntimeName) -> Self:
        """Check what was saved against its backbone, and return the task."""

    @abstractmethod
    def tensors(self) -> dict[str, Array]:
        """Return the tensors to save, by name."""

    @abstractmethod
    def predict(
        self, texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[list[Prediction]]:
        """Return, for each text, a prediction for each of `spec.output_columns`."""

    def save(self, folder: Path) -> None:
        """Write the task to a new or empty folder, or over an earlier task, atomically."""
        TASKS.check_output(folder)
        TASKS.save_arrays(folder, self.spec, self.tensors())

    def batch_key(self) -> Hashable:
        """Return a key that is equal for tasks which `predict_together` may be given."""
        return self

    @classmethod
    def predict_together(
        cls, tasks: Sequence[Self], texts: Sequence[str], on_progress: OnProgress = ignore_progress
    ) -> list[list[list[Prediction]]]:
        """Return what each task predicts for the same texts. The tasks have one `batch_key`."""
        predictions = []
        for number, task in enumerate(tasks):
            progress = part_of(on_progress, number / len(tasks), 1 / len(tasks))
            predictions.append(task.predict(texts, progress))
        return predictions

    def pairs_key(self) -> Hashable:
        """Return a key that is equal for tasks whose texts gain from one `predict_pairs`."""
        return self

    @classmethod
    def predict_pairs(cls, pairs: Sequence[tuple[Self, str]]) -> list[list[Prediction]]:
        """Return each text's predictions under its own task, as a server's batch needs."""
        texts_by_task: dict[Self, list[str]] = defaultdict(list)
        for task, text in pairs:
            texts_by_task[task].append(text)
        rows = {task: iter(task.predict(texts)) for task, texts in texts_by_task.items()}
        return [next(rows[task]) for task, _ in pairs]

    def uncertainty(self, texts: Sequence[str]) -> Array:
        """Return how unsure the task is of each text, from 0 to 1: [texts]."""
        lowest = []
        for row in self.predict(texts):
            lowest.append(min(prediction.confidence for prediction in row))
        return 1 - np.array(lowest, dtype=np.float64)

    def embed(self, texts: Sequence[str]) -> Array:
        """Return vectors that are close for texts that are alike: [texts, features]."""
        from sklearn.feature_extraction.text import HashingVectorizer

        ngrams = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=2**12)
        return np.asarray(ngrams.transform(texts).toarray())

    def fitted_on(self, texts: Sequence[str]) -> list[bool]:
        """Return whether each text is known to have been one of the examples."""
        return [False] * len(texts)

    def __getstate__(self) -> dict[str, Any]:
        # Without cached properties: each process loads the backbone for itself.
        return {field.name: getattr(self, field.name) for field in fields(self)}
