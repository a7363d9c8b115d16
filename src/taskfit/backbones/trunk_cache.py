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
        self._measured: dict[str, Tensor] = {}
        self.bytes = 0

    def adapter(self, spec: AdapterSpec, seed: int = 0) -> Adapter:
        """One that changes nothing yet, in the top layers that this backbone leaves open."""
        return self.encoder.neutral_adapter(spec.model_copy(update={"layers": self.top}), seed)

    @property
    def features(self) -> int:
        return self.encoder.features

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """In tokens. The tokens are kept, whatever `megabytes` says: they take little room."""
        new = [text for text in dict.fromkeys(texts) if text not in self._measured]
        for start in range(0, len(new), _CHUNK):
            some = new[start : start + _CHUNK]
            self._measured |= zip(some, self.encoder.tokenize(some, self.max_length), strict=True)
        return [len(self._measured[text]) for text in texts]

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
        new = [text for text in missing if text not in self._measured]
        fresh = dict(zip(new, self.encoder.tokenize(new, self.max_length), strict=True))
        tokens = [fresh[text] if text in fresh else self._measured[text] for text in missing]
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
