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

from taskfit.text.cleaning import Preprocessing
from taskfit.text.windows import token_windows

BATCH = 32


class Model:
    def __init__(self, folder: Path = Path(__file__).parent) -> None:
        self.about = json.loads((folder / "taskfit.json").read_bytes())
        self.labels = self.about["labels"]
        self.session = InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
        # As saved, it cuts and pads for the graph. Here, a long text becomes several rows.
        tokenizer = self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        saved: dict[str, Any] = {"padding": tokenizer.padding, "cut": tokenizer.truncation}
        self.filler = saved["padding"]["pad_id"]
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.about["most_tokens"], direction=saved["cut"]["direction"])

    def probabilities(self, texts: list[str]) -> Any:
        """[texts, labels]. A long text gets the mean of its windows' logits."""
        about, frame = self.about, self.tokenizer.encode(" ").ids
        preprocessing = Preprocessing(**about["preprocessing"])
        encoded = self.tokenizer.encode_batch(list(map(preprocessing.apply, texts)))
        windows = [token_windows(text.ids, frame, about["max_length"]) for text in encoded]
        rows = [row for own in windows for row in own]
        found = np.concatenate([self.run(rows[n : n + BATCH]) for n in range(0, len(rows), BATCH)])
        found = found.astype(np.float64).clip(1e-37, 1 - 1e-8)
        logits = np.log(found / (1 - found) if about["multi_label"] else found)
        ends = np.cumsum([len(own) for own in windows])[:-1]
        odds = np.exp([own.mean(0) for own in np.split(logits, ends)])
        return odds / (1 + odds if about["multi_label"] else odds.sum(1, keepdims=True))

    def answer(self, probabilities: Any) -> dict[str, Any]:
        """probabilities: [labels]."""
        if self.about["multi_label"]:
            chosen = probabilities >= self.about["threshold"]
            sure = float(np.where(chosen, probabilities, 1 - probabilities).min())
            return {"prediction": [self.labels[n] for n in chosen.nonzero()[0]], "confidence": sure}
        sure, label = float(probabilities.max()), self.labels[probabilities.argmax()]
        abstains = sure < (self.about["abstain_below"] or 0)
        return {"prediction": None if abstains else label, "confidence": sure}

    def run(self, rows: list[list[int]]) -> Any:
        lengths = np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.filler, np.int64)
        ids[mask] = np.concatenate(rows)
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
        return self.session.run(["probabilities"], inputs)[0]


if __name__ == "__main__":
    model = Model()
    for text in sys.argv[1:]:
        print(json.dumps(model.answer(model.probabilities([text])[0])))
