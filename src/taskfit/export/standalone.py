"""Runs the exported classifier in this folder, with onnxruntime and tokenizers alone.

pip install -r requirements.txt
python predict.py "a text" "another"
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from taskfit.text.cleaning import Preprocessing
from taskfit.text.windows import token_windows

BATCH = 32


class Model:
    """The classifier in `folder`. `labels` names the columns of its probabilities."""

    def __init__(self, folder: Path = Path(__file__).parent) -> None:
        # ONNX Runtime reads this as it is imported. Else it keeps a device id and reports its use.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        from onnxruntime import InferenceSession

        self.about = json.loads((folder / "taskfit.json").read_bytes())
        self.labels = self.about["labels"]
        self.session = InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
        # As saved, it cuts and pads for the graph. Here, a long text becomes several windows.
        settings = json.loads((folder / "tokenizer.json").read_bytes())
        self.pad_id = settings["padding"]["pad_id"]
        settings["padding"] = None
        settings["truncation"]["max_length"] = self.about["most_tokens"]
        tokenizer = Tokenizer.from_str(json.dumps(settings))
        # From version 1.0, only a compiled tokenizer encodes.
        self.tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def probabilities(self, texts: list[str]) -> NDArray[np.float64]:
        """Return [texts, labels]. A long text gets the weighted mean of its windows' logits."""
        preprocessing = Preprocessing(**self.about["preprocessing"])
        texts = [preprocessing.apply(text) for text in texts]
        special_tokens = self.tokenizer.encode(" ").ids
        windows: list[list[int]] = []
        ends = []
        for encoding in self.tokenizer.encode_batch(texts):
            windows += token_windows(encoding.ids, special_tokens, self.about["max_length"])
            ends.append(len(windows))

        batches = []
        for start in range(0, len(windows), BATCH):
            batches.append(self.run(windows[start : start + BATCH]))
        by_window, relevance = map(np.concatenate, zip(*batches, strict=True))
        by_window = by_window.astype(np.float64).clip(1e-37, 1 - 1e-8)
        is_multi_label = self.about["multi_label"]
        logits = np.log(by_window / (1 - by_window) if is_multi_label else by_window)
        by_text = []
        for rows in np.split(np.arange(len(windows)), ends[:-1]):
            weights = np.exp(relevance[rows] - relevance[rows].max())
            by_text.append(np.average(logits[rows], axis=0, weights=weights))
        odds = np.exp(by_text)
        totals = 1 + odds if is_multi_label else odds.sum(1, keepdims=True)
        return np.asarray(odds / totals)

    def predict(self, texts: list[str]) -> list[dict[str, Any]]:
        """Return each text's `answer`. An empty text gets no label."""
        answers = list(map(self.answer, self.probabilities(texts)))
        for text, answer in zip(texts, answers, strict=True):
            if self.about["skips_empty"] and not text.strip():
                nothing: list[Any] | None = [] if self.about["multi_label"] else None
                answer.update(dict.fromkeys(answer), prediction=nothing, confidence=0.0)
        return answers

    def answer(self, probabilities: NDArray[np.float64]) -> dict[str, Any]:
        """Return the `prediction` and its `confidence` for one text's probabilities [labels]."""
        if self.about["multi_label"]:
            applies = probabilities >= self.about["threshold"]
            confidence = float(np.where(applies, probabilities, 1 - probabilities).min())
            labels = [self.labels[number] for number in np.flatnonzero(applies)]
            return {"prediction": labels, "confidence": confidence}
        confidence = float(probabilities.max())
        abstains = confidence < (self.about["abstain_below"] or 0)
        label = None if abstains else self.labels[probabilities.argmax()]
        answer = {"prediction": label, "confidence": confidence}
        if self.about["scale"] is not None:
            answer["expected"] = float(probabilities @ self.about["scale"])
        return answer

    def run(self, windows: list[list[int]]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Pad windows of token ids. Return probabilities [windows, labels] and relevance [windows].

        Only a question's graph gives a relevance. Without one, all windows count alike.
        """
        lengths = np.array([len(window) for window in windows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.pad_id, np.int64)
        ids[mask] = np.concatenate(windows)
        inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
        probabilities, *relevance = self.session.run(None, inputs)
        return probabilities, relevance[0] if relevance else np.zeros(len(windows))


if __name__ == "__main__":
    model = Model()
    for text in sys.argv[1:]:
        print(json.dumps(model.predict([text])[0]))
