"""Embedding the same texts under many adapters, with the frozen trunk computed once."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import final

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.encoder import Encoder

_CHUNK = 256


@final
class TrunkCache:
    """Keeps the trunk's output for the most recently used texts, up to `megabytes`.

    A text's rounding errors depend on its batch. With `exact`, each text passes through the
    trunk alone, so results do not depend on what the cache held: a resumed run needs that.
    """

    def __init__(
        self, encoder: Encoder, top: int, max_length: int, megabytes: float, *, exact: bool = False
    ) -> None:
        self.encoder, self.top, self.max_length = encoder, top, max_length
        self._cap, self._exact = megabytes * 1e6, exact
        self._held: OrderedDict[str, tuple[Tensor, Tensor]] = OrderedDict()
        self.bytes = 0

    def adapter(self, spec: AdapterSpec, seed: int = 0) -> Adapter:
        """One that changes nothing yet, in the top layers that this backbone leaves open."""
        return self.encoder.neutral_adapter(spec.model_copy(update={"layers": self.top}), seed)

    @property
    def features(self) -> int:
        return self.encoder.features

    def lengths(self, texts: Sequence[str]) -> list[int]:
        return [
            len(row)
            for start in range(0, len(texts), _CHUNK)
            for row in self.encoder.tokenize(texts[start : start + _CHUNK], self.max_length)
        ]

    def embed(
        self, texts: Sequence[str], adapter: Adapter | None = None, *, summary: bool = False
    ) -> Tensor:
        """Unit vectors [texts, features]; see `Encoder.embed`."""
        vectors = []
        for start in range(0, max(len(texts), 1), _CHUNK):
            tokens, states = self._fetch(texts[start : start + _CHUNK])
            trunk = (states, self.top)
            vectors.append(self.encoder.embed(tokens, adapter, trunk=trunk, summary=summary))
        return torch.cat(vectors)

    def _fetch(self, texts: Sequence[str]) -> tuple[list[Tensor], list[Tensor]]:
        missing = [text for text in dict.fromkeys(texts) if text not in self._held]
        tokens = self.encoder.tokenize(missing, self.max_length)
        groups = [[row] for row in tokens] if self._exact else [tokens]
        states = [state for group in groups for state in self.encoder.trunk(group, self.top)]
        for text, row, state in zip(missing, tokens, states, strict=True):
            self._held[text] = (row, state)
            self.bytes += row.nbytes + state.nbytes
        found = [self._held[text] for text in texts]
        for text in texts:
            self._held.move_to_end(text)
        while self.bytes > self._cap:
            self.bytes -= sum(tensor.nbytes for tensor in self._held.popitem(last=False)[1])
        return [row for row, _ in found], [state for _, state in found]
