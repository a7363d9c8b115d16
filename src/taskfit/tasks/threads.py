"""Limiting the CPU threads that fitting and predicting use."""

import os


def limit_threads(threads: int | None) -> None:
    """Use at most this many threads from now on. None changes nothing, and imports nothing."""
    if threads is None:
        return
    import torch

    torch.set_num_threads(threads)  # The ONNX runtimes follow it.
    os.environ["RAYON_NUM_THREADS"] = str(threads)  # The tokenizers' own pool.
