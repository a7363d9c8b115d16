"""A classifier as one ONNX graph and one tokenizer, which need nothing of taskfit."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, normalizers
from torch import Tensor

from taskfit.classify.task import ClassifierTask
from taskfit.errors import TaskfitError
from taskfit.export import standalone as predict_onnx
from taskfit.export.about import about_classifier
from taskfit.export.folder import ABOUT, write_json
from taskfit.export.standalone import Model
from taskfit.runtimes import onnx_graphs as graphs

_TOLERANCE, _INT8_TOLERANCE = 1e-3, 0.25
_PROBES = ("", " ", "a", "  My Café's card doesn't work!", "the old cat is here " * 200)
"""With the labels' own names, they make a padded batch that has an empty text and a long one."""


def write_onnx(task: ClassifierTask, folder: Path, *, int8: bool) -> float:
    """Returns the largest difference from the task's own probabilities that the check found."""
    write_json(folder / ABOUT, about_classifier(task))
    tokenizer = _tokenizer(task)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "model.onnx").write_bytes(_graph(task, len(tokenizer.encode(" ")), int8))
    (folder / "predict.py").write_text(_program(), encoding="utf-8")
    texts = [*_PROBES, *(f"{c.label} {c.description}" for c in task.spec.classes[:20])]
    texts = [text.encode(errors="replace").decode() for text in texts]
    expected = task.probabilities(texts)
    gap = float(np.abs(Model(folder).probabilities(texts) - expected.numpy()).max())
    if not gap <= (_INT8_TOLERANCE if int8 else _TOLERANCE):
        remedy = "Leave --int8 out" if int8 else "Use --format bundle"
        raise TaskfitError(
            f"The ONNX form's probabilities are off by {gap:.2g}, so it was not written. {remedy}."
        )
    return gap


def _program() -> str:
    """With the source of our modules in place of their imports."""
    return re.sub(
        r"^from (taskfit\S+) import .*$",
        lambda line: inspect.getsource(import_module(line[1])).split('"""', 2)[2],
        inspect.getsource(predict_onnx),
        flags=re.MULTILINE,
    )


def _tokenizer(task: ClassifierTask) -> Any:
    """With the prompt, the cut and the padding built in."""
    encoder = task.encoder
    own, pooling = encoder.tokenizer, encoder.pooling
    if not own.is_fast:
        raise TaskfitError(
            f"{encoder.identity.name} has no tokenizer.json to export. Use --format bundle."
        )
    tokenizer = Tokenizer.from_str(own.backend_tokenizer.to_str())
    steps: list[Any] = [normalizers.Prepend(pooling.prompt)] if pooling.prompt else []
    steps += [normalizers.Strip(), *[normalizers.Lowercase()] * pooling.lower_case]
    tokenizer.normalizer = normalizers.Sequence([*steps, *filter(None, [tokenizer.normalizer])])
    tokenizer.enable_truncation(task.spec.max_length, direction=own.truncation_side)
    tokenizer.enable_padding(pad_id=own.pad_token_id, pad_token=own.pad_token)
    return tokenizer


def _graph(task: ClassifierTask, blank: int, int8: bool) -> bytes:
    """`blank`: the tokens of an empty text, which counts as a vector of zeros."""
    own = task.encoder
    folded = own.wired.fold(task.adapter)

    def work(ids: Tensor, mask: Tensor) -> Tensor:
        vectors = own.pool(own.wired(ids, mask, task.adapter, folded), mask)
        # Not a matrix product, so that the head is never quantised.
        logits = (vectors[:, None] * task.weight).sum(2)
        logits = task.apply_floor(logits * (mask.sum(1, keepdim=True) > blank))
        return logits.sigmoid() if task.spec.multi_label else logits.softmax(1)

    inputs = dict(zip((graphs.IDS, graphs.MASK), graphs.sample(own), strict=True))
    return graphs.serialised(graphs.trace(own, work, inputs, {}, "probabilities"), int8=int8)
