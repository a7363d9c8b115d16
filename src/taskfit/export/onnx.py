"""A classifier as one ONNX graph, one tokenizer and a script, which need nothing of taskfit."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, normalizers
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.classify.base import BaseClassifierTask
from taskfit.classify.questions.task import QuestionTask
from taskfit.classify.task import ClassifierTask
from taskfit.errors import TaskfitError
from taskfit.export import standalone
from taskfit.export.about import describe_classifier
from taskfit.export.folder import ABOUT, write_json
from taskfit.generators.question_pooling import Pooling
from taskfit.runtimes import onnx_graphs
from taskfit.runtimes.needs import IDS, MASK
from taskfit.tasks.base import Task

_TOLERANCE = 1e-3
_INT8_TOLERANCE = 0.25
_PROBES = ("", " ", "a", "  My Café's card doesn't work!", "the old cat is here " * 200)
"""With the labels' own names, they make a padded batch that has an empty text and a long one."""
_LABELS_PROBED = 20
_REQUIREMENTS = "numpy>=2.0,<3\nonnxruntime>=1.24,<2\ntokenizers>=0.23.1,<2\n"
_TASKFIT_IMPORT = re.compile(r"^from (taskfit\S+) import .*$", re.MULTILINE)


def write_onnx(task: Task[Any], folder: Path, *, int8: bool) -> float:
    """Write the export and run it. Return its largest difference from the task's probabilities."""
    if not isinstance(task, ClassifierTask | QuestionTask):
        raise TypeError(f"{type(task).__name__} has no ONNX exporter.")
    write_json(folder / ABOUT, describe_classifier(task))
    tokenizer = _build_tokenizer(task)
    tokenizer.save(str(folder / "tokenizer.json"))
    empty_length = len(tokenizer.encode(" "))
    if isinstance(task, QuestionTask):
        graph = _build_question_graph(task, empty_length=empty_length, int8=int8)
    else:
        graph = _build_graph(task, empty_length=empty_length, int8=int8)
    (folder / "model.onnx").write_bytes(graph)
    (folder / "predict.py").write_text(_build_script(), encoding="utf-8")
    (folder / "requirements.txt").write_text(_REQUIREMENTS, encoding="utf-8")

    gap = _compare_with_task(folder, task)
    is_close = gap <= (_INT8_TOLERANCE if int8 else _TOLERANCE)  # And so not NaN.
    if not is_close:
        remedy = "Leave --int8 out" if int8 else "Use --format bundle"
        raise TaskfitError(
            f"The ONNX form's probabilities are off by {gap:.2g}, so it was not written. {remedy}."
        )
    return gap


def _build_script() -> str:
    """Return the source of `standalone`, with that of our other modules in place of imports."""

    def paste_module(import_line: re.Match[str]) -> str:
        source = inspect.getsource(import_module(import_line[1]))
        _, _docstring, code = source.split('"""', 2)
        return code

    return _TASKFIT_IMPORT.sub(paste_module, inspect.getsource(standalone))


def _build_tokenizer(task: BaseClassifierTask) -> Tokenizer:
    """Return the backbone's tokenizer, with the prompt, the cut and the padding built in."""
    original = task.encoder.tokenizer
    if not original.is_fast:
        raise TaskfitError(
            f"{task.spec.backbone.name} has no tokenizer.json to export. Use --format bundle."
        )
    tokenizer: Tokenizer = Tokenizer.from_str(original.backend_tokenizer.to_str())
    pooling = task.encoder.pooling
    steps: list[normalizers.Normalizer] = []
    if pooling.prompt:
        steps.append(normalizers.Prepend(pooling.prompt))
    steps.append(normalizers.Strip())
    if pooling.lower_case:
        steps.append(normalizers.Lowercase())
    if tokenizer.normalizer is not None:
        steps.append(tokenizer.normalizer)
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.enable_truncation(task.spec.max_length, direction=original.truncation_side)
    tokenizer.enable_padding(pad_id=original.pad_token_id, pad_token=original.pad_token)
    return tokenizer


def _build_graph(task: ClassifierTask, *, empty_length: int, int8: bool) -> bytes:
    """Return the graph from ids and mask [windows, tokens] to probabilities [windows, classes].

    A window of `empty_length` tokens is an empty text, which counts as a vector of zeros.
    """
    encoder = task.encoder
    adapter = None if task.adapter is None else Adapter.from_arrays(task.adapter, encoder.device)
    folded = encoder.fold(adapter)
    weight = torch.tensor(task.weight)
    least, zero = map(torch.tensor, task.floor_terms())

    def compute_probabilities(ids: Tensor, mask: Tensor) -> Tensor:
        vectors = encoder.pool(encoder.run(ids, mask, adapter=adapter, folded=folded), mask)
        # Not a matrix product, so that the head is never quantised.
        logits = (vectors[:, None] * weight).sum(2)
        is_empty = mask.sum(1, keepdim=True) <= empty_length
        logits = logits.masked_fill(is_empty, 0).maximum(least) - zero
        return logits.sigmoid() if task.spec.multi_label else logits.softmax(1)

    ids, mask = onnx_graphs.sample(encoder)
    inputs = {IDS: ids, MASK: mask}
    graph = onnx_graphs.trace(encoder, compute_probabilities, inputs, ("probabilities",))
    return onnx_graphs.serialised(graph, int8=int8)


def _build_question_graph(task: QuestionTask, *, empty_length: int, int8: bool) -> bytes:
    """Return a graph like `_build_graph`'s, which also gives each window's relevance [windows]."""
    encoder = task.encoder
    adapter = None if task.adapter is None else Adapter.from_arrays(task.adapter, encoder.device)
    folded = encoder.fold(adapter)
    pooling = Pooling(**{name: torch.tensor(array) for name, array in task.pooling.items()})
    weight, bias, empty_logits = map(torch.tensor, (task.weight, task.bias, task.empty_logits()))

    def answer(ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        states = encoder.run(ids, mask, adapter=adapter, folded=folded)
        features, relevance = pooling(states, mask)
        logits = (features[0][:, None] * weight).sum(2) + bias
        logits = empty_logits.where(mask.sum(1, keepdim=True) <= empty_length, logits)
        return logits.sigmoid() if task.spec.multi_label else logits.softmax(1), relevance[0]

    ids, mask = onnx_graphs.sample(encoder)
    inputs = {IDS: ids, MASK: mask}
    graph = onnx_graphs.trace(encoder, answer, inputs, ("probabilities", "relevance"))
    return onnx_graphs.serialised(graph, int8=int8)


def _compare_with_task(folder: Path, task: BaseClassifierTask) -> float:
    texts = list(_PROBES)
    for entry in task.spec.classes[:_LABELS_PROBED]:
        # The tokenizer alone cannot take half of a surrogate pair.
        texts.append(f"{entry.label} {entry.description}".encode(errors="replace").decode())
    exported = standalone.Model(folder).probabilities(texts)
    return float(np.abs(exported - task.probabilities(texts)).max())
