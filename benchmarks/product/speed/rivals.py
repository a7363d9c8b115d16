"""sentence-transformers and SetFit, on taskfit's default backbone."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from speed.timing import time_call

BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
WARM_UP = ["load", "the backbone"]

Predict = Callable[[list[str]], Sequence[str]]
Fit = Callable[[list[str], list[str]], Predict]

_BATCHES = (4, 8, 16, 32, 64)
_INT8_TARGETS = ("avx2", "avx512_vnni")


@cache
def _load_encoders(precision: str) -> dict[str, Any]:
    """Return sentence-transformers' models in "fp32" or "int8", by the name of their kind."""
    import sentence_transformers as st
    import torch

    if precision == "fp32":
        return {"torch": st.SentenceTransformer(BACKBONE, device="cpu")}
    from onnxruntime import SessionOptions

    session = SessionOptions()
    session.intra_op_num_threads = torch.get_num_threads()
    models = {}
    with tempfile.TemporaryDirectory() as scratch:
        exact = st.SentenceTransformer(BACKBONE, backend="onnx")
        exact.save(scratch)
        for target in _INT8_TARGETS:
            st.export_dynamic_quantized_onnx_model(exact, target, scratch, file_suffix=target)
            (file,) = Path(scratch).rglob(f"*{target}.onnx")
            settings = {"file_name": str(file.relative_to(scratch)), "session_options": session}
            models[target] = st.SentenceTransformer(scratch, backend="onnx", model_kwargs=settings)
    return models


def warm_up_encoders(precision: str) -> str:
    """Load the models, and return the library's version."""
    import sentence_transformers

    for model in _load_encoders(precision).values():
        model.encode(WARM_UP)
    return sentence_transformers.__version__


def tune_encode(precision: str, texts: list[str]) -> tuple[str, int]:
    """Return the quickest kind of model, and its quickest size of batch."""
    seconds = {}
    for kind in _load_encoders(precision):
        for batch in _BATCHES:
            seconds[kind, batch] = time_encode(precision, kind, batch, texts)
    return min(seconds, key=seconds.__getitem__)


def time_encode(precision: str, kind: str, batch: int, texts: list[str]) -> float:
    return time_call(partial(_load_encoders(precision)[kind].encode, texts, batch_size=batch))


def load_setfit() -> Fit:
    """Return a function that fits one SetFit model: 20 iterations, and one epoch."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(BACKBONE)
    model.encode(WARM_UP)

    def fit(texts: list[str], labels: list[str]) -> Predict:
        with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
            settings = TrainingArguments(
                output_dir=scratch,
                num_iterations=20,
                batch_size=16,
                num_epochs=1,
                max_length=128,
                save_strategy="no",
                report_to="none",
            )
            examples = Dataset.from_dict({"text": texts, "label": labels})
            Trainer(model=model, args=settings, train_dataset=examples).train()
        return model.predict

    return fit
