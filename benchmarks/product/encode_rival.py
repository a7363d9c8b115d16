"""sentence-transformers' `encode`, in a process of its own: its ONNX backend needs other versions.

python benchmarks/product/encode_rival.py BACKBONE fp32|int8

Each line of standard input is a JSON list of texts, and is answered with the seconds that they
took. The first line only chooses the quickest settings, and is answered with those.
"""

import contextlib
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import sentence_transformers as st
import torch

BATCHES = (4, 8, 16, 32, 64)


def models(backbone: str, precision: str, scratch: str) -> Iterator[tuple[str, object]]:
    if precision == "fp32":
        yield "torch", st.SentenceTransformer(backbone, device="cpu")
        return
    from onnxruntime import SessionOptions

    session = SessionOptions()
    session.intra_op_num_threads = torch.get_num_threads()
    model = st.SentenceTransformer(backbone, backend="onnx")
    model.save(scratch)
    for target in ("avx2", "avx512_vnni"):
        st.export_dynamic_quantized_onnx_model(model, target, scratch, file_suffix=target)
        (file,) = Path(scratch).rglob(f"*{target}.onnx")
        settings = {"file_name": str(file.relative_to(scratch)), "session_options": session}
        yield target, st.SentenceTransformer(scratch, backend="onnx", model_kwargs=settings)


def seconds(model: st.SentenceTransformer, batch: int, texts: list[str]) -> float:
    start = time.perf_counter()
    model.encode(texts, batch_size=batch)
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        candidates = dict(models(*sys.argv[1:], scratch))
    sample = json.loads(input())
    for model in candidates.values():
        model.encode(sample[:32])
    name, batch = min(
        product(candidates, BATCHES), key=lambda p: seconds(candidates[p[0]], p[1], sample)
    )
    print(f"{st.__version__}, {name}, batches of {batch}", flush=True)
    for line in sys.stdin:
        print(seconds(candidates[name], batch, json.loads(line)), flush=True)


if __name__ == "__main__":
    main()
