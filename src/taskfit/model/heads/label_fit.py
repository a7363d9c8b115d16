"""What the fits of all heads for labels share."""

import logging
from abc import ABC
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor

from taskfit.arrays import Array
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.tokenizing import count_windows
from taskfit.model.heads.base import HeadFitter
from taskfit.model.heads.labelling import LabelHead
from taskfit.model.heads.training_set import TrainingSet
from taskfit.model.language import warn_of_language
from taskfit.model.outputs.labels import LabelOutput
from taskfit.model.problems import cut_problem
from taskfit.model.reading import split_into_chunks
from taskfit.text.predictions import format_warnings

log = logging.getLogger(__name__)

H = TypeVar("H", bound=LabelHead[Any])


class LabelFitter(HeadFitter[H, LabelOutput], ABC):
    """Fits a head for one output of labels."""

    shares_outputs: ClassVar[bool] = False

    def spec_keys(
        self, encoder: Encoder, gathered: TrainingSet, usual: int | None
    ) -> dict[str, Any]:
        """Return the keys that every such head's spec has, but `adapter`.

        `usual` is the generator's own number of tokens in a window.
        """
        wanted = self.options.max_length
        length = encoder.max_length(wanted or usual)
        return {
            "outputs": [gathered.output.name],
            "backbone": encoder.identity,
            "max_length": length,
            "windows": count_windows(encoder, length) if wanted is None else 1,
            "preprocessing": gathered.preprocessing,
        }


def warn_of_examples(head: LabelHead[Any], texts: Sequence[str]) -> None:
    """Warn of examples in a language that the backbone does not read, and of cut ones."""
    warn_of_language(head.outline, texts)
    tokenizer = head.tokenizer
    cut = sum(sum(tokenizer(chunk).cut) for chunk in split_into_chunks(texts))
    if cut:
        log.warning("%s", *format_warnings({cut_problem(tokenizer).warning: cut}))


def remembering(
    read: Callable[[Sequence[str]], Array], device: torch.device
) -> Callable[[Sequence[str]], Tensor]:
    """Return `read`, from texts to [texts, features], as a function that reads each text once."""
    known: dict[str, Array] = {}

    def recall(texts: Sequence[str]) -> Tensor:
        for chunk in split_into_chunks(
            [text for text in dict.fromkeys(texts) if text not in known]
        ):
            known.update(zip(chunk, read(chunk), strict=True))
        return torch.tensor(np.array([known[text] for text in texts]), device=device)

    return recall
