"""Loading a backbone once per process and device."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging as transformers_logging

from taskfit.backbones.encoder import Encoder
from taskfit.backbones.families import family_of
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.pooling import read_pooling
from taskfit.backbones.source import locate, locate_same
from taskfit.errors import TaskfitError, first_line, listing

_LOADING = threading.Lock()


def load_encoder(backbone: str | BackboneId, device: str | None = None) -> Encoder:
    """By name, or the very one that a `BackboneId` stands for."""
    where = _device(device)
    with _LOADING:
        found = locate(backbone) if isinstance(backbone, str) else locate_same(backbone)
        return _load(*found, where)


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
    try:
        # An unused pooler may be initialised at random, from the caller's random state.
        with _quiet(), torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            pooling = read_pooling(folder)
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            model, report = AutoModel.from_pretrained(
                folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
    except TaskfitError:
        raise
    except Exception as error:  # Damaged files raise many types, from several libraries.
        raise TaskfitError(
            f"The backbone {identity.name} could not be loaded ({first_line(error)}). "
            "Download or copy its files again."
        ) from error
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise TaskfitError(
            f"The backbone {identity.name} lacks the weights {listing(missing, 3)}. "
            "Download or copy its files again."
        )
    model.config.use_cache = False
    pooling.after.to(device)
    family = family_of(model.config.model_type, identity.name)
    return Encoder(identity, model.to(device), tokenizer, family, pooling)


@contextmanager
def _quiet() -> Iterator[None]:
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
