"""A fitted task. The estimators, the command line, the server and the workflows use only this."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self, final

import numpy as np

from taskfit.adapters.arrays import AdapterArrays
from taskfit.arrays import Array
from taskfit.model.digests import digests, recall, remember
from taskfit.model.feelings import add_feelings
from taskfit.model.heads.base import ADAPTER_PREFIX, Head, Rows
from taskfit.model.kinds import HEADS
from taskfit.model.locate import SavedTask, read_task
from taskfit.model.progress import OnProgress, ignore_progress, part_of
from taskfit.model.spec import TASKS, TaskSpec
from taskfit.model.text_order import in_stored_order, move_spans
from taskfit.runtimes.select import RuntimeName
from taskfit.text.predictions import Prediction

AnyHead = Head[Any, Any]
PredictionsByTask = list[Rows]

_EXAMPLES = "examples"
"""Up to format 4, the tensor that held the digests of a head's examples."""


@final
@dataclass(frozen=True, eq=False)
class Task:
    """A list of outputs, and the heads that answer them.

    Attributes:
        examples: The `digests` of the texts that it was fitted on. They are not saved with it,
            so a loaded task has None, unless it is of format 2 to 4.
        runtime: What predicts, in the heads that can use it.
    """

    spec: TaskSpec
    heads: Sequence[AnyHead]
    examples: Array | None = None
    runtime: RuntimeName = "torch"

    @classmethod
    def restore(cls, saved: SavedTask, device: str | None, runtime: RuntimeName = "torch") -> Self:
        """Check what was saved against its backbones, and return the task, ready to predict."""
        rest = dict(saved.tensors)
        # The first head takes what the others leave.
        stored = {spec.prefix: _take(rest, spec.prefix) for spec in reversed(saved.spec.heads)}
        examples = stored[""].get(_EXAMPLES)
        by_name = {output.name: output for output in (*saved.spec.outputs, *saved.spec.follow_ups)}
        heads: list[AnyHead] = []
        adapters: dict[str, AdapterArrays | None] = {}
        for spec in saved.spec.heads:
            tensors = ({} if spec.base is None else stored[spec.base]) | stored[spec.prefix]
            tensors.pop(_EXAMPLES, None)
            weights = dict(tensors)
            adapted = _take(weights, ADAPTER_PREFIX)
            if spec.base is not None:
                adapters[spec.prefix] = adapters[spec.base]
            else:
                shape = spec.adapter
                adapters[spec.prefix] = AdapterArrays(shape, adapted) if shape and adapted else None
            head = resolve_name(HEADS[spec.kind].head)(
                spec=spec,
                outputs=[by_name[name] for name in spec.outputs],
                adapter=adapters[spec.prefix],
                weights=weights,
                device=device,
                runtime=runtime if "onnx_runtime" in spec.capabilities else "torch",
                bundled_backbone=saved.find_backbone(spec.backbone),
            )
            saved.check_tensors(tensors, head.shapes())
            heads.append(head)
        return cls(saved.spec, heads, examples, runtime)

    @classmethod
    def open(cls, folder: Path, device: str | None, runtime: RuntimeName = "torch") -> Self:
        """Read a task's folder, and return the task."""
        return cls.restore(read_task(folder), device, runtime)

    @property
    def head(self) -> AnyHead:
        """The first head, which is a classifier's only one."""
        return self.heads[0]

    def with_settings(self, spec: TaskSpec, runtime: RuntimeName) -> Self:
        """Return the task in another runtime, or with the cut-offs of `spec`."""
        by_name = {output.name: output for output in (*spec.outputs, *spec.follow_ups)}
        heads = [
            replace(
                head,
                outputs=[by_name[name] for name in head.spec.outputs],
                runtime=runtime if "onnx_runtime" in head.spec.capabilities else "torch",
            )
            for head in self.heads
        ]
        return type(self)(spec, heads, self.examples, runtime)

    def tensors(self) -> dict[str, Array]:
        """Return the tensors to save, by name."""
        own = {head.spec.prefix: head.weights for head in self.heads}
        tensors = {}
        for head in self.heads:
            base = head.spec.base
            for name, array in (head.tensors() if base is None else head.weights).items():
                if base is None or not np.array_equal(array, own[base][name]):
                    tensors[head.spec.prefix + name] = array
        return tensors

    def save(self, folder: Path) -> None:
        """Write the task to a new or empty folder, or over an earlier task, atomically."""
        TASKS.check_output(folder)
        TASKS.save_arrays(folder, self.spec, self.tensors())
        if self.examples is not None and self.examples.size:
            remember(self._cache_key(), self.examples)

    def predict(self, texts: Sequence[str], on_progress: OnProgress = ignore_progress) -> Rows:
        """Return, for each text, a prediction for each output."""
        return predict_together([self], [texts], on_progress)[0]

    def uncertainty(self, texts: Sequence[str]) -> Array:
        """Return how unsure the task is of each text, from 0 to 1: [texts]."""
        read = list(map(self.as_read, texts))
        return np.asarray(np.max([head.uncertainty(read) for head in self._answering], axis=0))

    def fitted_on(self, texts: Sequence[str]) -> list[bool]:
        """Return whether each text is known to have been one of the examples."""
        examples = recall(self._cache_key()) if self.examples is None else self.examples
        is_example: list[bool] = np.isin(digests(map(self.as_read, texts)), examples).tolist()
        return is_example

    @property
    def _answering(self) -> list[AnyHead]:
        """The heads that read every text. Up to format 4, there may be a tagger with no field."""
        names = {output.name for output in self.spec.outputs}
        return [head for head in self.heads if names.intersection(head.spec.outputs)]

    def _join(self, texts: Sequence[str], by_head: Iterable[Rows]) -> Rows:
        """Return each text's predictions in the order of the outputs, with their follow-ups."""
        names = [name for head in self._answering for name in head.spec.outputs]
        places = [names.index(output.name) for output in self.spec.outputs]
        rows = []
        for text, *parts in zip(texts, *by_head, strict=True):
            found = list(chain.from_iterable(parts))
            rows.append(self._finish(text, [found[place] for place in places]))
        if not self.spec.follow_ups:
            return rows
        themes = self.spec.labelling().labels
        return add_feelings(texts, rows, dict(zip(themes, self.heads[1:], strict=True)))

    def as_read(self, text: str) -> str:
        """Return the text that its heads are given."""
        return in_stored_order(text) if self.spec.text_order == "stored" else text

    def _finish(self, text: str, found: Sequence[Prediction]) -> list[Prediction]:
        outputs, read = self.spec.outputs, self.as_read(text)
        if read is not text:
            found = [move_spans(prediction, read, text) for prediction in found]
        row = [output.finish(text, each) for output, each in zip(outputs, found, strict=True)]
        for number, output in enumerate(outputs):
            if problem := output.check(text, outputs, row):
                row[number] = replace(
                    row[number], problem=f"{row[number].problem} {problem}".strip()
                )
        return row

    def _cache_key(self) -> str:
        """Return a name that a copy of the task has too, whatever its folder and its cut-offs."""
        outputs = [o.model_dump_json(exclude={o.cutoff or ""}) for o in self.spec.outputs]
        digest = hashlib.sha256("".join(outputs).encode())
        for _, array in sorted(self.tensors().items()):
            digest.update(array.tobytes())
        return digest.hexdigest()


def predict_together(
    tasks: Sequence[Task],
    texts_by_task: Sequence[Sequence[str]],
    on_progress: OnProgress = ignore_progress,
) -> PredictionsByTask:
    """Return each task's predictions for its texts. Heads that read the same texts alike share."""
    groups: dict[tuple[Hashable, tuple[str, ...]], list[AnyHead]] = defaultdict(list)
    read = [tuple(map(t.as_read, texts)) for t, texts in zip(tasks, texts_by_task, strict=True)]
    for task, texts in zip(tasks, read, strict=True):
        for head in task._answering:
            groups[head.batch_key(), texts].append(head)
    rows: dict[tuple[AnyHead, tuple[str, ...]], Rows] = {}
    for number, ((_, texts), heads) in enumerate(groups.items()):
        progress = part_of(on_progress, number / len(groups), 1 / len(groups))
        predicted = heads[0].predict_together(heads, texts, progress)
        rows.update(zip([(head, texts) for head in heads], predicted, strict=True))
    return [
        task._join(given, [rows[head, texts] for head in task._answering])
        for task, given, texts in zip(tasks, texts_by_task, read, strict=True)
    ]


def predict_pairs(pairs: Sequence[tuple[Task, str]]) -> Rows:
    """Return each text's predictions under its own task."""
    pairs_by_kind: dict[type[AnyHead], list[tuple[AnyHead, str]]] = defaultdict(list)
    for task, text in pairs:
        for head in task._answering:
            pairs_by_kind[type(head)].append((head, task.as_read(text)))
    rows = {kind: iter(kind.predict_pairs(group)) for kind, group in pairs_by_kind.items()}
    return [
        task._join([text], [[next(rows[type(head)])] for head in task._answering])[0]
        for task, text in pairs
    ]


def _take(tensors: dict[str, Array], prefix: str) -> dict[str, Array]:
    """Remove the tensors whose names start with `prefix`, and return them without it."""
    names = [name for name in tensors if name.startswith(prefix)]
    return {name.removeprefix(prefix): tensors.pop(name) for name in names}
