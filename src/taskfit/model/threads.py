"""Limiting the CPU threads that fitting and predicting use."""

import os
import sys


def limit_threads(threads: int | None) -> None:
    """Use at most this many threads from now on. None changes nothing. It imports nothing."""
    if threads is None:
        return
    os.environ["RAYON_NUM_THREADS"] = str(threads)  # The tokenizers' own pool.
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)  # The ONNX runtimes follow it.
        return
    # The libraries read these when they are imported, and the ONNX runtimes read the first.
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = str(threads)
