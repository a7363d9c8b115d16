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

_LOADING = threading.Lock()


def load_encoder(
    backbone: str | BackboneId, device: str | None = None, copy: Path | None = None
) -> Encoder:
    """By name, or the very one that a `BackboneId` stands for. `copy`: a folder that holds it."""
    where = _device(device)
    with _LOADING:
        return _load(*_find(backbone, FAMILIES, copy), where)


def load_text_to_text(
    backbone: str | BackboneId,
    device: str | None = None,
    copy: Path | None = None,
    *,
    private: bool = False,
) -> TextToText:
    """Like `load_encoder`. A `private` one is shared with nobody, so it may be trained."""
    where = _device(device)
    load = _load_text_to_text.__wrapped__ if private else _load_text_to_text
    with _LOADING:
        return load(*_find(backbone, TEXT_TO_TEXT, copy), where)


def _find(
    backbone: str | BackboneId, families: Families, copy: Path | None
) -> tuple[BackboneId, Path]:
    if isinstance(backbone, str):
        return locate(backbone, None, families)
    return locate_same(backbone, families, copy)


def _device(name: str | None) -> torch.device:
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
    with _reading(identity):
        pooling = read_pooling(folder)
        model, tokenizer = _pretrained(AutoModel, identity, folder)
    model.config.use_cache = False
    pooling.after.to(device)
    family = FAMILIES[model.config.model_type]
    return Encoder(identity, folder, model.to(device), tokenizer, family, pooling)


@lru_cache(maxsize=2)
def _load_text_to_text(identity: BackboneId, folder: Path, device: torch.device) -> TextToText:
    with _reading(identity):
        model, tokenizer = _pretrained(AutoModelForSeq2SeqLM, identity, folder)
    return TextToText(identity, model.to(device), tokenizer, TEXT_TO_TEXT[model.config.model_type])


@contextmanager
def _reading(identity: BackboneId) -> Iterator[None]:
    try:
        # An unused pooler may be initialised at random, from the caller's random state.
        with quiet(), torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            yield
    except TaskfitError:
        raise
    except Exception as error:  # Damaged files raise many types, from several libraries.
        raise TaskfitError(
            f"The backbone {identity.name} could not be loaded ({first_line(error)}). "
            "Download or copy its files again."
        ) from error


def _pretrained(kind: Any, identity: BackboneId, folder: Path) -> tuple[Any, Any]:
    """The model and its tokenizer."""
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if getattr(config, "dense_act_fn", None) == "gelu_new":
        config.dense_act_fn = "gelu_pytorch_tanh"  # The same formula, in one operation.
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    model, report = kind.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise TaskfitError(
            f"The backbone {identity.name} lacks the weights {listing(missing, 3)}. "
            "Download or copy its files again."
        )
    return model, tokenizer


@contextmanager
def quiet() -> Iterator[None]:
    """Without the loading bar, and the report on unused heads that every fit would print."""
    verbosity = transformers_logging.get_verbosity()
    bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if bars:
            transformers_logging.enable_progress_bar()
