"""Any other task as its ONNX graphs, with the code that reads texts and decodes their answers.

Spans, rows and trees take too much code to paste into one script, so the package itself is copied.
"""

import inspect
import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import numpy as np

from taskfit.errors import TaskfitError
from taskfit.export import packaged_script
from taskfit.model.heads.encoder import EncoderHead
from taskfit.model.task import Task
from taskfit.runtimes import onnx_cache
from taskfit.runtimes.select import RuntimeName

_PACKAGE = Path(__file__).parents[1]
_LEFT_OUT = shutil.ignore_patterns(
    "__pycache__", "pretrained", "cli", "serving", "training", "teaching", "workflows", "export"
)
_LIBRARIES = (
    *("numpy", "onnxruntime", "tokenizers", "safetensors", "pydantic", "filelock"),
    *("huggingface-hub", "dateparser", "price-parser"),
)
_PROBES = ["", "Ann Lee paid $12.50 for 2 lamps on 3 March 2026, and was not happy. " * 40]
_TOLERANCES = {False: 1e-4, True: 0.02}
"""In fp32 and in 8 bits. Another process may sum on more threads, which 8 bits magnify."""


def write_packaged(task: Task, folder: Path, *, int8: bool) -> None:
    """Write the export, and check that it gives the task's answers."""
    runtime: RuntimeName = "onnx-int8" if int8 else "onnx"
    task = task.with_settings(task.spec, runtime)
    answers = list(map(task.spec.describe_predictions, task.predict(_PROBES)))
    task.save(folder / "task")
    for head in cast("list[EncoderHead[Any, Any]]", task.heads):
        for part in head.prepare_parts():
            source = onnx_cache.fetch(head.placement, part)
            shutil.copytree(source, folder / "graphs" / source.name, dirs_exist_ok=True)
    shutil.copytree(_PACKAGE, folder / _PACKAGE.name, ignore=_LEFT_OUT)
    script = inspect.getsource(packaged_script).replace('= "onnx"', f'= "{runtime}"')
    (folder / "predict.py").write_text(script, encoding="utf-8")
    # A graph's name holds the version of ONNX Runtime that it was checked with.
    pins = "".join(f"{name}=={version(name)}\n" for name in _LIBRARIES)
    (folder / "requirements.txt").write_text(pins, encoding="utf-8")

    command = [sys.executable, "-B", str(folder / "predict.py"), *_PROBES]
    printed = subprocess.run(command, capture_output=True, check=False).stdout.splitlines()
    wanted = [json.dumps(each, default=str) for each in answers]
    (given, figures), (true, true_figures) = _split_figures(printed), _split_figures(wanted)
    if given != true or not np.allclose(figures, true_figures, rtol=0, atol=_TOLERANCES[int8]):
        raise TaskfitError(
            "The ONNX form does not give the task's answers, so it was not written. "
            "Use --format bundle."
        )


def _split_figures(lines: Sequence[str | bytes]) -> tuple[list[Any], list[float]]:
    """Return lines of JSON with None for each fraction, and those fractions.

    >>> _split_figures(['{"start": 3, "confidence": 0.5}'])
    ([{'start': 3, 'confidence': None}], [0.5])
    """
    figures: list[str] = []
    rest = [json.loads(line, parse_float=figures.append) for line in lines]
    return rest, list(map(float, figures))
