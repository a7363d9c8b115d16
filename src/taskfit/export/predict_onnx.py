"""Runs the exported classifier in this folder, with onnxruntime and tokenizers alone.

python predict.py "a text" "another"
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import InferenceSession
from tokenizers import Tokenizer


class Model:
    def __init__(self, folder: Path = Path(__file__).parent) -> None:
        self.labels = json.loads((folder / "taskfit.json").read_bytes())["labels"]
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.session = InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])

    def probabilities(self, texts: list[str]) -> Any:
        """[texts, labels], as one batch: give many texts a few dozen at a time."""
        rows = self.tokenizer.encode_batch(texts)
        inputs = {
            "input_ids": np.array([row.ids for row in rows], np.int64),
            "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
        }
        return self.session.run(["probabilities"], inputs)[0]


if __name__ == "__main__":
    model = Model()
    for text in sys.argv[1:]:
        (row,) = model.probabilities([text])
        print(
            json.dumps({"prediction": model.labels[row.argmax()], "confidence": float(row.max())})
        )
