"""Embedding the same texts under many adapters, with the frozen trunk computed once."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple, final

import torch
from torch import Tensor

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.encoder import Encoder

_CHUNK = 256
"""Texts at a time, which bounds the memory that is held beyond the cache's own."""


class _Entry(NamedTuple):
    tokens: Tensor
    trunk: Tensor

    @property
    def nbytes(self) -> int:
        return self.tokens.nbytes + self.trunk.nbytes


@final
class TrunkCache:
    """A frozen encoder that takes adapters in its top layers, and caches what lies below them.

    `taskfit.research.load_backbone` makes one.

    Args:
        encoder: The frozen encoder.
        top: How many layers take adapters.
        max_length: The most tokens that are read of a text.
        megabytes: The cache's size. The texts that were used longest ago leave first.
        exact: Pass each text through the trunk alone. A text's rounding errors depend on its
            batch, so only then are results independent of what the cache held, as a resumed run
            needs.

    >>> from taskfit.research import AdapterSpec, load_backbone
    >>> backbone = load_backbone("sentence-transformers/all-MiniLM-L6-v2", layers=2)
    >>> adapter = backbone.adapter(AdapterSpec(rank=4))
    >>> backbone.embed(["Where is my refund?", "It crashes"], adapter).shape
    torch.Size([2, 384])
    """

    def __init__(
        self, encoder: Encoder, top: int, max_length: int, megabytes: float, *, exact: bool = False
    ) -> None:
        self.encoder = encoder
        self.top = top
        self.max_length = max_length
        self.bytes = 0
        self._max_bytes = megabytes * 1e6
        self._exact = exact
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._measured_tokens: dict[str, Tensor] = {}

    @property
    def features(self) -> int:
        """The size of a text's vector."""
        return self.encoder.features

    def adapter(self, spec: AdapterSpec, seed: int = 0) -> Adapter:
        """Return an adapter that changes nothing yet, in this backbone's top layers.

        Args:
            spec: Its kind and sizes. Its `layers` is ignored.
            seed: For its random factors.
        """
        return self.encoder.neutral_adapter(spec.model_copy(update={"layers": self.top}), seed)

    def lengths(self, texts: Sequence[str]) -> list[int]:
        """Return the number of tokens that are read of each text.

        Args:
            texts: Their tokens are kept, whatever `megabytes` says: they take little room.
        """
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._measured_tokens]
        for start in range(0, len(new_texts), _CHUNK):
            self._measured_tokens |= self._tokenize(new_texts[start : start + _CHUNK])
        return [len(self._measured_tokens[text]) for text in texts]

    def fill(self, texts: Sequence[str]) -> bool:
        """Pass texts through the trunk now, in batches of like length. Return whether all fit.

        Args:
            texts: The texts that will be embedded later.
        """
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._entries]
        lengths = dict(zip(new_texts, self.lengths(new_texts), strict=True))
        new_texts.sort(key=lengths.__getitem__)
        for start in range(0, len(new_texts), _CHUNK):
            self._add(new_texts[start : start + _CHUNK])
            if self.bytes > self._max_bytes:
                return False
        return True

    def embed(
        self, texts: Sequence[str], adapter: Adapter | None = None, *, summary: bool = False
    ) -> Tensor:
        """Return a unit vector for each text: [texts, features]. Gradients reach the adapter.

        Args:
            texts: Any number of texts.
            adapter: What changes the top layers; None for the frozen model.
            summary: Take the [CLS] state, [texts, width], in place of the model's pooling.
        """
        if not len(texts):
            return self.encoder.embed([], summary=summary)
        vectors = []
        for start in range(0, len(texts), _CHUNK):
            entries = self._fetch(texts[start : start + _CHUNK])
            tokens = [entry.tokens for entry in entries]
            trunk = ([entry.trunk for entry in entries], self.top)
            vectors.append(self.encoder.embed(tokens, adapter, trunk=trunk, summary=summary))
        return torch.cat(vectors)

    def _fetch(self, texts: Sequence[str]) -> list[_Entry]:
        self._add([text for text in dict.fromkeys(texts) if text not in self._entries])
        entries = []
        for text in texts:
            entries.append(self._entries[text])
            self._entries.move_to_end(text)
        while self.bytes > self._max_bytes:
            _, oldest = self._entries.popitem(last=False)
            self.bytes -= oldest.nbytes
        return entries

    def _add(self, texts: Sequence[str]) -> None:
        unmeasured = self._tokenize([text for text in texts if text not in self._measured_tokens])
        rows = []
        for text in texts:
            rows.append(unmeasured[text] if text in unmeasured else self._measured_tokens[text])
        if self._exact:
            trunks = [self.encoder.trunk([row], self.top)[0] for row in rows]
        else:
            trunks = self.encoder.trunk(rows, self.top)
        for text, row, trunk in zip(texts, rows, trunks, strict=True):
            self._entries[text] = _Entry(row, trunk)
            self.bytes += self._entries[text].nbytes

    def _tokenize(self, texts: Sequence[str]) -> dict[str, Tensor]:
        return dict(zip(texts, self.encoder.tokenize(texts, self.max_length), strict=True))
