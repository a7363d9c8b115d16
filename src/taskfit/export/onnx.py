"""A classifier as one ONNX graph, one tokenizer and a script, which need nothing of taskfit."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx_ir as ir
from tokenizers import Tokenizer, normalizers

from taskfit.errors import TaskfitError
from taskfit.export import standalone
from taskfit.export.about import describe_classifier
from taskfit.export.folder import ABOUT, write_json
from taskfit.export.onnx_graph import build_graph
from taskfit.model.heads.labelling import LabelHead
from taskfit.model.task import Task

_TOLERANCE = 1e-3
_INT8_TOLERANCE = 0.25
_PROBES = ("", " ", "a", "  My Café's card doesn't work!", "the old cat is here " * 200)
"""With the labels' own names, they make a padded batch that has an empty text and a long one."""
_LABELS_PROBED = 20
_REQUIREMENTS = "numpy>=2.0,<3\nonnxruntime>=1.24,<2\ntokenizers>=0.23.1,<2\n"
_taskFIT_IMPORT = re.compile(r"^from (taskfit\S+) import .*$", re.MULTILINE)


def write_onnx(task: Task, folder: Path, *, int8: bool) -> float:
    """Write the export and run it. Return its largest difference from the task's probabilities."""
    head = cast("LabelHead[Any]", task.head)
    write_json(folder / ABOUT, describe_classifier(head, task.spec.columns))
    tokenizer = _build_tokenizer(head)
    tokenizer.save(str(folder / "tokenizer.json"))
    empty_length = len(tokenizer.encode(" "))
    ir.save(build_graph(head, empty_length=empty_length, int8=int8), folder / "model.onnx")
    (folder / "predict.py").write_text(_build_script(), encoding="utf-8")
    (folder / "requirements.txt").write_text(_REQUIREMENTS, encoding="utf-8")

    gap = _compare_with_task(folder, head)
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

    return _taskFIT_IMPORT.sub(paste_module, inspect.getsource(standalone))


def _build_tokenizer(head: LabelHead[Any]) -> Tokenizer:
    """Return the backbone's tokenizer, with the prompt, the cut and the padding built in."""
    original = head.encoder.tokenizer
    if not original.is_fast:
        raise TaskfitError(
            f"{head.spec.backbone.name} has no tokenizer.json to export. Use --format bundle."
        )
    tokenizer: Tokenizer = Tokenizer.from_str(original.backend_tokenizer.to_str())
    pooling = head.encoder.pooling
    steps: list[normalizers.Normalizer] = []
    if pooling.prompt:
        steps.append(normalizers.Prepend(pooling.prompt))
    steps.append(normalizers.Strip())
    if pooling.lower_case:
        steps.append(normalizers.Lowercase())
    if tokenizer.normalizer is not None:
        steps.append(tokenizer.normalizer)
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.enable_truncation(head.spec.max_length, direction=original.truncation_side)
    tokenizer.enable_padding(pad_id=original.pad_token_id, pad_token=original.pad_token)
    return tokenizer


def _compare_with_task(folder: Path, head: LabelHead[Any]) -> float:
    texts = list(_PROBES)
    for entry in head.output.classes[:_LABELS_PROBED]:
        # The tokenizer alone cannot take half of a surrogate pair.
        texts.append(f"{entry.label} {entry.description}".encode(errors="replace").decode())
    exported = standalone.Model(folder).probabilities(texts)
    return float(np.abs(exported - head.probabilities(texts)).max())
