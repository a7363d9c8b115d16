"""The interface of a head, and of what fits one."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array, Shape
from taskfit.model.heads.specs import HeadSpec
from taskfit.model.options import FitOptions
from taskfit.model.outputs.base import Example, Output
from taskfit.model.progress import OnProgress, ignore_progress, part_of
from taskfit.runtimes.select import RuntimeName
from taskfit.text.labels import Label
from taskfit.text.predictions import Prediction

if TYPE_CHECKING:
    from taskfit.metrics.classification import Scores

SpecT = TypeVar("SpecT", bound=HeadSpec, covariant=True)
OutputT = TypeVar("OutputT", bound=Output, covariant=True)
Rows = list[list[Prediction]]
"""For each text, a prediction for each output."""

ADAPTER_PREFIX = "adapter."


@dataclass(frozen=True, eq=False, kw_only=True)
class Head(ABC, Generic[SpecT, OutputT]):
    """All that predicting some outputs needs, and nothing of the generator.

    A kind of head implements `shapes` and `predict`. The other methods work for any kind, and are
    overridden where a kind can do better.

    Attributes:
        suggestion_candidates: Rows that `suggest` reads for one choice, while a person waits.
        adapter: What changes the backbone for all its outputs, if anything does.
        weights: Its other tensors, by name.
        device: A torch device, or None for the default.
        bundled_backbone: The folder of a backbone that came with the task.
    """

    suggestion_candidates: ClassVar[int] = 300

    spec: SpecT
    outputs: Sequence[OutputT]
    adapter: AdapterArrays | None = None
    weights: Mapping[str, Array]
    device: str | None = None
    runtime: RuntimeName = "torch"
    bundled_backbone: Path | None = None

    @abstractmethod
    def shapes(self) -> dict[str, Shape]:
        """Return the shapes that `tensors` must have on this backbone."""

    @abstractmethod
    def predict(self, texts: Sequence[str], on_progress: OnProgress = ignore_progress) -> Rows:
        """Return, for each text, a prediction for each of `outputs`."""

    def tensors(self) -> dict[str, Array]:
        """Return the tensors to save, by name."""
        adapted = {} if self.adapter is None else self.adapter.tensors
        return {ADAPTER_PREFIX + name: array for name, array in adapted.items()} | dict(
            self.weights
        )

    def with_weights(self, changed: Mapping[str, Array]) -> Self:
        """Return a copy in which some of `weights` are replaced."""
        return replace(self, weights={**self.weights, **changed})

    def batch_key(self) -> Hashable:
        """Return a key that is equal for heads which `predict_together` may be given."""
        return self

    @classmethod
    def predict_together(
        cls, heads: Sequence[Self], texts: Sequence[str], on_progress: OnProgress
    ) -> list[Rows]:
        """Return what each head predicts for the same texts. The heads have one `batch_key`."""
        return [
            head.predict(texts, part_of(on_progress, number / len(heads), 1 / len(heads)))
            for number, head in enumerate(heads)
        ]

    def pairs_key(self) -> Hashable:
        """Return a key that is equal for heads whose texts gain from one `predict_pairs`."""
        return self

    @classmethod
    def predict_pairs(cls, pairs: Sequence[tuple[Self, str]]) -> Rows:
        """Return each text's predictions under its own head, as a server's batch needs."""
        texts_by_head: dict[Self, list[str]] = defaultdict(list)
        for head, text in pairs:
            texts_by_head[head].append(text)
        rows = {head: iter(head.predict(texts)) for head, texts in texts_by_head.items()}
        return [next(rows[head]) for head, _ in pairs]

    def uncertainty(self, texts: Sequence[str]) -> Array:
        """Return how unsure it is of each text, from 0 to 1: [texts]."""
        lowest = [min(prediction.confidence for prediction in row) for row in self.predict(texts)]
        return 1 - np.array(lowest, dtype=np.float64)

    def embed(self, texts: Sequence[str]) -> Array:
        """Return vectors that are close for texts that are alike: [texts, features]."""
        from sklearn.feature_extraction.text import HashingVectorizer

        ngrams = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=2**12)
        return np.asarray(ngrams.transform(texts).toarray())

    def misreads(self, texts: Sequence[str]) -> bool:
        """Return whether it is known to read only English, which many of the texts are not."""
        return False

    def find_similar_labels(self, most: int) -> list[tuple[Label, Label]]:
        """Return the pairs of labels that it tells apart least, if it can say."""
        return []

    def __getstate__(self) -> dict[str, Any]:
        # Without cached properties: each process loads the backbone for itself.
        return {field.name: getattr(self, field.name) for field in fields(self)}


HeadT = TypeVar("HeadT", bound=Head[Any, Any])
Drafter = Callable[[Sequence[Example]], HeadT]
"""Brings a head up to date with a few more answers, in far less time than a fit takes."""


@dataclass(frozen=True, kw_only=True)
class FitInputs:
    """What one fit learns from.

    Attributes:
        unlabelled: The texts that the task is to label. A head may pass over them.
        estimate: Whether to cross-validate too, which up to doubles the time.
        on_step: Called between steps. It stops the fit by raising an exception.
        on_draft: Given a head that is usable already, before a slow step that improves it.
    """

    examples: Sequence[Example] = ()
    unlabelled: Sequence[str] = ()
    estimate: bool = False
    on_step: Callable[[], object] = lambda: None
    on_draft: Callable[[Head[Any, Any]], object] = lambda head: None


class FittedHead(NamedTuple):
    """A head, with what `FitResult` says of it.

    `generator` is set if the texts or labels called for another one than the default.
    """

    head: Head[Any, Any]
    estimate: "Scores | None" = None
    unlabelled_rows: int = 0
    generator: str | None = None


class HeadFitter(ABC, Generic[HeadT, OutputT]):
    """Fits a head for some outputs.

    Attributes:
        shares_outputs: Whether one head answers all the outputs of its kind, or only one.
        may_choose: Whether the user named no model, so that the texts may call for another.
    """

    shares_outputs: ClassVar[bool] = True

    def __init__(
        self, outputs: Sequence[OutputT], options: FitOptions, device: str | None, may_choose: bool
    ) -> None:
        self.may_choose = may_choose
        self.outputs = outputs
        self.options = options
        self.device = device

    @abstractmethod
    def fit(self, inputs: FitInputs) -> FittedHead:
        """Return the head, whose runtime the caller then sets."""

    def drafter(self, head: HeadT, examples: Sequence[Example]) -> Drafter[HeadT]:
        """Return the drafter for a head that was fitted on `examples`."""
        return lambda examples: head
