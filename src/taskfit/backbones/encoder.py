"""A frozen backbone that turns texts into vectors."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, final

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.batching import batches, padded
from taskfit.backbones.families import Family
from taskfit.backbones.hooks import WiredModel
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.pooling import POOLERS, Pooling
from taskfit.errors import TaskfitError

MIN_LENGTH = 4
_CHARACTERS_A_TOKEN = 200
"""Generous: it only saves tokenizing a whole book to read its first page."""


@final
class Encoder:
    """One instance serves every task and thread; nothing in it changes after loading."""

    def __init__(
        self,
        identity: BackboneId,
        folder: Path,
        model: Any,
        tokenizer: Any,
        family: Family,
        pooling: Pooling,
    ) -> None:
        self.identity, self.folder = identity, folder
        self.wired = WiredModel(model, family)
        self.device: torch.device = model.device
        self.tokenizer, self.pooling = tokenizer, pooling
        self._summary = POOLERS["cls" if family.summary_token == "first" else "lasttoken"]
        # Setting a fast tokenizer's truncation changes it in place.
        self._tokenizing = threading.Lock()
        # RoBERTa and its kin number positions from 2.
        offset = 2 if hasattr(getattr(model, "embeddings", None), "padding_idx") else 0
        self.longest: int = model.config.max_position_embeddings - offset
        self._usual_length = min(pooling.max_length or tokenizer.model_max_length, self.longest)
        self.frame: list[int] = self.tokenize([""], self.longest)[0].tolist()
        self._unpooled = len(self.frame) - 1 if pooling.prompt and not pooling.include_prompt else 0
        self.features: int = self.embed(self.tokenize(["a"], self.longest)).shape[1]

    def max_length(self, wanted: int | None) -> int:
        """The number of tokens to read of each text."""
        if wanted is None:
            return self._usual_length
        if not MIN_LENGTH <= wanted <= self.longest:
            raise TaskfitError(
                f"max_length is {wanted}, but {self.identity.name} reads from {MIN_LENGTH} to "
                f"{self.longest} tokens. Choose a number in that range."
            )
        return wanted

    def neutral_adapter(self, spec: AdapterSpec, seed: int) -> Adapter:
        random = torch.Generator().manual_seed(seed)
        return Adapter.neutral(spec, self.wired.sites(spec.layers), random).to(self.device)

    def tokenize(self, texts: Sequence[str], max_length: int) -> list[Tensor]:
        """The token ids of each text, [tokens], after the model's own prompt."""
        if not texts:
            return []
        texts = [self._readable(text, max_length) for text in texts]
        with self._tokenizing:
            rows = self.tokenizer(texts, truncation=True, max_length=max_length)["input_ids"]
        return [torch.tensor(row) for row in rows]

    def trunk(self, tokens: Sequence[Tensor], top: int) -> list[Tensor]:
        """What the `top` layers need from the rest, per text: [tokens, stacks, width]."""
        states: dict[int, Tensor] = {}
        for batch in batches([len(row) for row in tokens]):
            output = self.wired.trunk(*self.pad([tokens[i] for i in batch]), top)
            states |= {
                i: row[: len(tokens[i])].clone() for i, row in zip(batch, output, strict=True)
            }
        return [states[i] for i in range(len(tokens))]

    def embed(
        self,
        tokens: Sequence[Tensor],
        adapter: Adapter | Sequence[Adapter] | None = None,
        *,
        trunk: tuple[Sequence[Tensor], int] | None = None,
        summary: bool = False,
    ) -> Tensor:
        """Unit vectors [texts, features].

        adapter: one for all the texts, or one for each.
        trunk: what `trunk(tokens, top)` gave, and that `top`; only the top layers then run.
        summary: take the [CLS] state (BART: the decoder's last token), [texts, width].
        """
        order, vectors = [], []
        for batch in batches([len(row) for row in tokens]):
            ids, mask = self.pad([tokens[i] for i in batch])
            own = (
                Adapter.by_row([adapter[i] for i in batch])
                if isinstance(adapter, Sequence)
                else adapter
            )
            if trunk is None:
                states = self.wired(ids, mask, own)
            else:
                below = pad_sequence([trunk[0][i] for i in batch], batch_first=True)
                states = self.wired.from_trunk(ids, mask, below, trunk[1], own)
            vectors.append(self.pool(states, mask, summary=summary))
            order += batch
        if not vectors:
            return torch.zeros(
                0, self.wired.width if summary else self.features, device=self.device
            )
        return torch.cat(vectors)[torch.tensor(order).argsort()]

    def pool(self, states: Tensor, mask: Tensor, *, summary: bool = False) -> Tensor:
        """[batch, tokens, width] -> unit vectors [batch, features]."""
        if summary:
            return normalize(self._summary(states, mask), dim=-1)
        after_prompt = torch.arange(mask.shape[1], device=self.device) >= self._unpooled
        return normalize(self.pooling(states, mask * after_prompt), dim=-1)

    def _readable(self, text: str, max_length: int) -> str:
        text = (self.pooling.prompt + text).strip()[: max_length * _CHARACTERS_A_TOKEN]
        # Half of a surrogate pair, as from a cut emoji, would stop the tokenizer.
        text = text.encode(errors="replace").decode()
        return text.lower() if self.pooling.lower_case else text

    def pad(self, tokens: list[Tensor]) -> tuple[Tensor, Tensor]:
        return padded(tokens, self.tokenizer.pad_token_id, self.device)
