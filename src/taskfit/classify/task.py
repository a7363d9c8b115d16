"""A fitted classifier: an adapter, and a linear head over each window's pooled vector."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self, final

import numpy as np

from taskfit.arrays import Array
from taskfit.backbones.tokenizing import Windows
from taskfit.classify.base import BaseClassifierTask
from taskfit.classify.predict import ScoredTexts, UniqueTexts
from taskfit.classify.spec import ClassifierSpec
from taskfit.runtimes.base import embed_under
from taskfit.runtimes.select import RuntimeName
from taskfit.tasks.base import OnProgress
from taskfit.tasks.encoder_task import open_runtime, read_adapter
from taskfit.tasks.locate import EXAMPLES, SavedTask
from taskfit.text.labels import Label
from taskfit.text.predictions import Prediction

_WEIGHT = "head.weight"
_FLOOR = "head.floor"


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class ClassifierTask(BaseClassifierTask):
    """A window's logits are `apply_floor(weight @ vector)`, and a text's are their mean.

    Attributes:
        floor: [1] in a task with `other`, [classes] in a multi-label task, else None.
    """

    floor: Array | None = None

    @classmethod
    def restore(
        cls, saved: SavedTask[ClassifierSpec], device: str | None, runtime: RuntimeName
    ) -> Self:
        spec = saved.spec
        task = cls(
            spec=spec,
            adapter=read_adapter(saved),
            weight=saved.tensors.get(_WEIGHT, np.empty(0)),
            floor=saved.tensors.get(_FLOOR),
            examples=saved.tensors.get(EXAMPLES),
            device=device,
            runtime=runtime,
            bundled_backbone=saved.find_bundled_backbone(),
        )
        shapes = {_WEIGHT: (len(spec.classes), task.outline.features), **task.adapter_shapes()}
        if spec.multi_label or spec.other is not None:
            shapes[_FLOOR] = (len(spec.classes) if spec.multi_label else 1,)
        if task.examples is not None:
            shapes[EXAMPLES] = (task.examples.size,)
        saved.check_tensors(shapes)
        return task

    def tensors(self) -> dict[str, Array]:
        tensors = {_WEIGHT: self.weight, **self.adapter_tensors()}
        if self.floor is not None:
            tensors[_FLOOR] = self.floor
        return tensors

    def floor_terms(self) -> tuple[Array, Array]:
        """Return each class's least logit, and the logit that counts as its zero: [classes] each.

        The class `other` gets at least the floor. Without one, the floor is each label's zero.
        """
        least = np.full(len(self.weight), np.finfo(np.float32).min)
        zero = np.zeros_like(least)
        if self.floor is not None and self.spec.other_number is not None:
            least[self.spec.other_number] = self.floor[0]
        elif self.floor is not None:
            zero += self.floor
        return least, zero

    def apply_floor(self, logits: Array) -> Array:
        """Return the head's logits [any, classes] with the floor applied."""
        least, zero = self.floor_terms()
        floored: Array = np.maximum(logits, least) - zero
        return floored

    def window_logits(self, vectors: Array) -> Array:
        """Return the logits [windows, classes] of unit vectors [windows, features]."""
        return self.apply_floor(vectors @ self.weight.T)

    def empty_logits(self) -> Array:
        """Return the logits of a vector of zeros, which favours no label."""
        return self.window_logits(np.zeros_like(self.weight[:1]))

    @classmethod
    def compute_logits(
        cls, tasks: Sequence[Self], windows: Windows, on_progress: OnProgress
    ) -> list[Array]:
        """Return each task's logits. The frozen layers run once for all of the tasks."""
        runtime = open_runtime(tasks, windows.token_count)
        adapters = [task.adapter for task in tasks]
        logits = [np.empty((len(windows.tokens), len(task.weight)), np.float32) for task in tasks]
        done = 0
        for number, positions, vectors in embed_under(runtime, windows.tokens, adapters):
            logits[number][positions] = tasks[number].window_logits(vectors)
            done += len(positions)
            on_progress(done / (len(tasks) * len(windows.tokens)))
        return [windows.mean(task_logits) for task_logits in logits]

    def pairs_key(self) -> Hashable:
        """Only torch gives each row of a batch its own adapter."""
        from taskfit.runtimes.auto import runs_on_cpu

        uses_torch = self.runtime == "torch" or not runs_on_cpu(self.device)
        return type(self) if uses_torch else self

    @classmethod
    def predict_pairs(cls, pairs: Sequence[tuple[Self, str]]) -> list[list[Prediction]]:
        """Return each text's prediction. Tasks whose adapters have one shape share batches."""
        groups: dict[Hashable, dict[ClassifierTask, list[str]]] = defaultdict(dict)
        for task, text in pairs:
            key = (task.placement, task.runtime, task.spec.adapter)
            groups[key].setdefault(task, []).append(text)
        rows = {}
        for texts_by_task in groups.values():
            for task, scored in _score_in_one_batch(texts_by_task).items():
                rows[task] = iter(task.decide(scored))
        return [next(rows[task]) for task, _ in pairs]

    def find_similar_labels(self, most: int) -> list[tuple[Label, Label]]:
        """Return the pairs of labels whose rows of the head have the highest cosine."""
        lengths = np.linalg.norm(self.weight, axis=1)
        is_known = lengths > 0  # `other` may have neither a name nor examples.
        labels = list(compress(self.spec.labels, is_known))
        unit_rows = self.weight[is_known] / lengths[is_known, None]
        firsts, seconds = np.triu_indices(len(labels), k=1)
        cosines = (unit_rows @ unit_rows.T)[firsts, seconds]
        best = np.argsort(-cosines, kind="stable")[: min(len(labels) // 2, most)]
        return [(labels[firsts[pair]], labels[seconds[pair]]) for pair in best]

    def embed(self, texts: Sequence[str]) -> Array:
        """Return the mean of each text's window vectors under the adapter: [texts, features]."""
        windows = self.tokenizer(self.preprocess(texts))
        runtime = open_runtime([self], windows.token_count)
        vectors = np.empty((len(windows.tokens), self.outline.features), np.float32)
        for _, positions, batch in embed_under(runtime, windows.tokens, [self.adapter]):
            vectors[positions] = batch
        return windows.mean(vectors)


def _score_in_one_batch(
    texts_by_task: Mapping[ClassifierTask, list[str]],
) -> dict[ClassifierTask, ScoredTexts]:
    """Score each task's own texts. Several tasks have one encoder and one shape of adapter."""
    first = next(iter(texts_by_task))
    if len(texts_by_task) == 1:
        return {first: first.score(texts_by_task[first])}
    inputs = []
    tokens: list[list[int]] = []
    adapters = []
    for task, texts in texts_by_task.items():
        unique = UniqueTexts(task.preprocess(texts))
        windows = task.tokenizer(unique.texts)
        inputs.append((task, unique, windows, len(tokens)))
        tokens += windows.tokens
        adapters += [task.adapter] * len(windows.tokens)

    runtime = open_runtime([first], sum(map(len, tokens)))
    vectors = runtime.embed_each_under(tokens, adapters)
    scored = {}
    for task, unique, windows, start in inputs:
        logits = windows.mean(task.window_logits(vectors[start : start + len(windows.tokens)]))
        problems = task.find_problems(unique.texts, windows)
        scored[task] = task.expand_scores(unique, [logits], problems)
    return scored
