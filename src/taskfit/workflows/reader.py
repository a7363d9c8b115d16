"""The vectors that `discover` groups texts by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from taskfit.adapters.arrays import AdapterArrays
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.tokenizing import WindowTokenizer
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.model.heads.pooled.neighbours import Floats, unit_rows
from taskfit.model.kinds import MODELS
from taskfit.model.options import SIZES
from taskfit.model.progress import OnProgress, ignore_progress
from taskfit.runtimes.base import embed_under
from taskfit.runtimes.torch import TorchRuntime

_WINDOWS = 2
"""The start of a long text says what it is about."""
_TEXTS_AT_A_TIME = 256
_ADAPTED_WEIGHT = 0.5
"""The adapter stresses tone too. At full weight, it would split one subject by its moods."""


@dataclass(frozen=True)
class Reader:
    """Reads each text twice: frozen, which stresses its subject, and adapted, as a task would.

    Clusters of the two together are better than those of either.
    """

    encoder: Encoder
    adapter: AdapterArrays | None

    @classmethod
    def open(
        cls, generator: str | None, backbone: str | None, device: str | None, seed: int
    ) -> Self:
        """Return the reader of a generator, which may be a size, or of a backbone alone."""
        if generator in SIZES:
            generator = MODELS["categories"].choose(generator, has_examples=True)
        network = ExampleGenerator.open(generator, backbone, device, seed)
        return cls(network.encoder, network.shared().to_arrays())

    def embed(self, texts: Sequence[str], on_progress: OnProgress = ignore_progress) -> Floats:
        """Return unit vectors: the frozen features, followed by any adapted ones."""
        if self.adapter is None:
            return self._embed_under([None], texts, on_progress)
        vectors = self._embed_under([None, self.adapter], texts, on_progress)
        vectors[:, self.encoder.features :] *= _ADAPTED_WEIGHT
        return unit_rows(vectors)

    def embed_adapted(self, texts: Sequence[str]) -> Floats:
        """Return what `adapted_part(embed(texts))` does, for less work."""
        return self._embed_under([self.adapter], texts, ignore_progress)

    def adapted_part(self, vectors: Floats) -> Floats:
        """Return the unit vectors that a task would see, given those of `embed`."""
        return unit_rows(vectors[:, -self.encoder.features :])

    def _embed_under(
        self,
        adapters: Sequence[AdapterArrays | None],
        texts: Sequence[str],
        on_progress: OnProgress,
    ) -> Floats:
        encoder = self.encoder
        tokenizer = WindowTokenizer(encoder, encoder.max_length(None), _WINDOWS)
        runtime = TorchRuntime(encoder, self.adapter.spec.layers if self.adapter else 1)
        vectors = np.empty((len(texts), len(adapters) * encoder.features), dtype=np.float32)
        # By length, so that a batch needs little padding.
        order = np.argsort([len(text) for text in texts], kind="stable")
        for start in range(0, len(texts), _TEXTS_AT_A_TIME):
            rows = order[start : start + _TEXTS_AT_A_TIME]
            windows = tokenizer([texts[row] for row in rows])
            by_window = np.empty((len(windows.tokens), len(adapters), encoder.features), np.float32)
            for number, positions, batch in embed_under(runtime, windows.tokens, adapters):
                by_window[positions, number] = batch
            vectors[rows] = windows.mean(by_window.reshape(len(by_window), -1))
            on_progress((start + len(rows)) / len(texts))
        return unit_rows(vectors)
