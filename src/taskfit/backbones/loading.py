"""Loading a backbone once per process and device."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils import logging as transformers_logging

from taskfit.backbones.encoder import Encoder
from taskfit.backbones.families import FAMILIES, TEXT_TO_TEXT, Families
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.locate import locate, locate_same
from taskfit.backbones.pooling import read_pooling
from taskfit.backbones.seq2seq import TextToText
from taskfit.errors import TaskfitError, first_line, listing

_LOADING_LOCK = threading.Lock()


def load_encoder(
    backbone: str | BackboneId, device: str | None = None, bundled: Path | None = None
) -> Encoder:
    """Return the encoder that this process shares, loading it the first time.

    Args:
        backbone: A folder or a Hub id; or an identity, to get the very files that it stands for.
        device: A torch device. By default a CUDA GPU if there is one, else the CPU.
        bundled: The folder of a copy that came with a task.
    """
    torch_device = _choose_device(device)
    with _LOADING_LOCK:
        identity, folder = _locate(backbone, FAMILIES, bundled)
        return _load(identity, folder, torch_device)


def load_text_to_text(
    backbone: str | BackboneId,
    device: str | None = None,
    bundled: Path | None = None,
    *,
    private: bool = False,
) -> TextToText:
    """Return a text-to-text backbone, as `load_encoder` returns an encoder.

    A `private` one is shared with nobody, so it may be trained.
    """
    torch_device = _choose_device(device)
    load = _load_text_to_text.__wrapped__ if private else _load_text_to_text
    with _LOADING_LOCK:
        identity, folder = _locate(backbone, TEXT_TO_TEXT, bundled)
        return load(identity, folder, torch_device)


@contextmanager
def quiet() -> Iterator[None]:
    """Hide transformers' loading bar, and the report on unused heads that every fit would print."""
    verbosity = transformers_logging.get_verbosity()
    had_bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if had_bars:
            transformers_logging.enable_progress_bar()


def _locate(
    backbone: str | BackboneId, families: Families, bundled: Path | None
) -> tuple[BackboneId, Path]:
    if isinstance(backbone, str):
        return locate(backbone, families=families)
    return locate_same(backbone, families, bundled)


def _choose_device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise TaskfitError(
            f"The device {name!r} cannot be used ({first_line(error)}). Use 'cpu', or leave it out."
        ) from error
    return device


@lru_cache(maxsize=4)
def _load(identity: BackboneId, folder: Path, device: torch.device) -> Encoder:
    with _reading_files(identity):
        pooling = read_pooling(folder, identity)
        model, tokenizer = _read_pretrained(AutoModel, identity, folder)
    model.config.use_cache = False
    if model.config.model_type == "modernbert" and device.type != "cuda":
        # In bfloat16 on a CPU, torch's own attention multiplies in float32, at a third of the time.
        model.set_attn_implementation("eager")
    pooling.after.to(device)
    return Encoder(
        identity,
        folder,
        model=model.to(device),
        tokenizer=tokenizer,
        family=FAMILIES[model.config.model_type],
        pooling=pooling,
    )


@lru_cache(maxsize=2)
def _load_text_to_text(identity: BackboneId, folder: Path, device: torch.device) -> TextToText:
    with _reading_files(identity):
        model, tokenizer = _read_pretrained(AutoModelForSeq2SeqLM, identity, folder)
    family = TEXT_TO_TEXT[model.config.model_type]
    return TextToText(identity, model=model.to(device), tokenizer=tokenizer, family=family)


@contextmanager
def _reading_files(identity: BackboneId) -> Iterator[None]:
    """Keep the caller's random state and gradient mode out of loading, and word its failures."""
    try:
        # An unused pooler may be initialised at random.
        with quiet(), torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            yield
    except TaskfitError:
        raise
    except Exception as error:  # Damaged files raise many types, from several libraries.
        raise TaskfitError(
            f"The backbone {identity.name} could not be loaded ({first_line(error)}). "
            "Download or copy its files again."
        ) from error


def _read_pretrained(auto_class: Any, identity: BackboneId, folder: Path) -> tuple[Any, Any]:
    """Return the model and its tokenizer. No code and no pickle in the folder is ever run."""
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if getattr(config, "dense_act_fn", None) == "gelu_new":
        config.dense_act_fn = "gelu_pytorch_tanh"  # The same formula, in one operation.
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    model, report = auto_class.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise TaskfitError(
            f"The backbone {identity.name} lacks the weights {listing(missing, 3)}. "
            "Download or copy its files again."
        )
    return model, tokenizer
