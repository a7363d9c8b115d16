"""Runs the exported task in this folder on ONNX Runtime, without torch or a network.

pip install -r requirements.txt
python predict.py "a text" "another"
"""

import json
import sys
from pathlib import Path
from typing import Any, Final

from taskfit.model.task import Task
from taskfit.runtimes.onnx_cache import adopt

RUNTIME: Final = "onnx"


class Model:
    """The task in `folder`."""

    def __init__(self, folder: Path = Path(__file__).parent) -> None:
        adopt(folder / "graphs")
        self.task = Task.open(folder / "task", "cpu", RUNTIME)

    def predict(self, texts: list[str]) -> list[dict[str, Any]]:
        """Return each text's answers, with their confidences."""
        return list(map(self.task.spec.describe_predictions, self.task.predict(texts)))


if __name__ == "__main__":
    for answers in Model().predict(sys.argv[1:]):
        print(json.dumps(answers, default=str))
