"""A frozen backbone that turns texts into token states and vectors."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, final

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.batching import batches, pad_rows, replace_surrogates
from taskfit.backbones.families import Family
from taskfit.backbones.hooks import WiredModel, fold_adapter, sites_of
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.pooling import POOLERS, Pooling
from taskfit.errors import TaskfitError

MIN_LENGTH = 4
_CHARACTERS_PER_TOKEN = 200
"""A generous bound: it only saves tokenizing a whole book to read its first page."""


@dataclass(frozen=True)
class TokenizedText:
    """A whole text's token ids, and for each the (start, end) of its characters in the text."""

    ids: list[int]
    offsets: list[tuple[int, int]]


@final
class Encoder:
    """A frozen model with its tokenizer and pooling.

    One instance serves every task and thread; nothing in it changes after loading. The `top`
    layers take adapters, and those below them are the trunk. `ids` and `mask` are always
    [batch, tokens].

    Attributes:
        model: The transformers model.
        width: The size of a token's state.
        depth: The number of layers.
        features: The size of a text's vector.
        longest: The most tokens that the model can read at once.
        frame: The ids of an empty text: the opening token, any prompt, and the closing token.
        text_start: The position in a row of the text's first token.
    """

    def __init__(
        self,
        identity: BackboneId,
        folder: Path,
        *,
        model: Any,
        tokenizer: Any,
        family: Family,
        pooling: Pooling,
    ) -> None:
        self.identity = identity
        self.folder = folder
        self.model = model
        self.tokenizer = tokenizer
        self.pooling = pooling
        self.device: torch.device = model.device
        self._wired = WiredModel(model, family)
        self.width = self._wired.width
        self.depth = self._wired.depth
        self._pool_summary = POOLERS[family.summary_pooling]
        # Setting a fast tokenizer's truncation changes it in place.
        self._tokenizer_lock = threading.Lock()
        # RoBERTa and its kin number positions from 2.
        first_position = 2 if hasattr(getattr(model, "embeddings", None), "padding_idx") else 0
        self.longest: int = model.config.max_position_embeddings - first_position
        self.frame: list[int] = self.tokenize([""], self.longest)[0].tolist()
        self.text_start = len(self.frame) - 1
        self.features: int = self.embed(self.tokenize(["a"], self.longest)).shape[1]

    def max_length(self, wanted: int | None) -> int:
        """Return the number of tokens to read at once: `wanted`, or the model's usual number."""
        if wanted is None:
            usual: int = self.pooling.max_length or self.tokenizer.model_max_length
            return min(usual, self.longest)
        if not MIN_LENGTH <= wanted <= self.longest:
            raise TaskfitError(
                f"max_length is {wanted}, but {self.identity.name} reads from {MIN_LENGTH} to "
                f"{self.longest} tokens. Choose a number in that range."
            )
        return wanted

    # Adapters

    def neutral_adapter(self, spec: AdapterSpec, seed: int) -> Adapter:
        """Return an adapter for this model that changes nothing yet."""
        random = torch.Generator().manual_seed(seed)
        return Adapter.neutral(spec, sites_of(self.linears(spec.layers)), random).to(self.device)

    def linears(self, top: int) -> dict[str, nn.Linear]:
        """Return the linear maps of the top layers, by site."""
        return self._wired.linears(top)

    def fold(self, adapter: Adapter | None) -> dict[str, Tensor]:
        """Return private weights that hold the adapter, by site, wherever its change is linear."""
        if adapter is None:
            return {}
        return fold_adapter(adapter, self.linears(adapter.spec.layers))

    # Texts to tokens

    def tokenize(self, texts: Sequence[str], max_length: int) -> list[Tensor]:
        """Return each text's row of ids [tokens], in its frame and cut to `max_length`."""
        if not texts:
            return []
        prompted = []
        for text in texts:
            start = (self.pooling.prompt + text).strip()[: max_length * _CHARACTERS_PER_TOKEN]
            start = replace_surrogates(start)
            prompted.append(start.lower() if self.pooling.lower_case else start)
        with self._tokenizer_lock:
            rows = self.tokenizer(prompted, truncation=True, max_length=max_length)["input_ids"]
        return [torch.tensor(row) for row in rows]

    def tokenize_with_offsets(self, texts: Sequence[str]) -> list[TokenizedText]:
        """Return each whole text's tokens, without a frame, and where each lies in the text.

        `text[start:end]` is a token's characters, without the space before it. The tokens of one
        character, such as the bytes of an emoji, share its offsets.
        """
        if not texts:
            return []
        readable = [replace_surrogates(text) for text in texts]
        if self.pooling.lower_case:
            # The one letter whose lower case is two characters would shift the offsets.
            readable = [text.replace("İ", "I").lower() for text in readable]
        with self._tokenizer_lock:
            encodings = self.tokenizer(
                readable, add_special_tokens=False, split_special_tokens=True, verbose=False
            ).encodings
        tokenized = []
        for text, encoding in zip(texts, encodings, strict=True):
            tokenized.append(TokenizedText(encoding.ids, _trim_spaces(text, encoding.offsets)))
        return tokenized

    def add_special_tokens(self, ids: Sequence[int]) -> Tensor:
        """Return the row [tokens] for the model to read these ids, which start at `text_start`."""
        return torch.tensor([*self.frame[:-1], *ids, self.frame[-1]])

    def pad(self, tokens: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the `ids` and `mask` of a batch of rows, on the model's device."""
        return pad_rows(tokens, self.tokenizer.pad_token_id, self.device)

    # One padded batch

    def run(
        self,
        ids: Tensor,
        mask: Tensor,
        adapter: Adapter | None = None,
        *,
        folded: Mapping[str, Tensor] | None = None,
    ) -> Tensor:
        """Return the last layer's states [batch, tokens, width], running every layer.

        `folded` is what `fold(adapter)` gave. It is quicker over many tokens.
        """
        return self._wired(ids, mask, adapter, folded)

    def run_trunk(self, ids: Tensor, mask: Tensor, top: int) -> Tensor:
        """Return all that the top layers need from those below: [batch, tokens, stacks, width].

        There is one stack; two if the top lies in BART's decoder; none if all layers are on top.
        """
        return self._wired.trunk(ids, mask, top)

    def run_top(
        self,
        ids: Tensor,
        mask: Tensor,
        trunk: Tensor,
        *,
        top: int,
        adapter: Adapter | None,
        folded: Mapping[str, Tensor] | None = None,
    ) -> Tensor:
        """Return the last layer's states [batch, tokens, width], from what `run_trunk` gave."""
        return self._wired.from_trunk(ids, mask, trunk, top=top, adapter=adapter, folded=folded)

    def pool(self, states: Tensor, mask: Tensor, *, summary: bool = False) -> Tensor:
        """Return unit vectors [batch, features] for states [batch, tokens, width].

        With `summary`, they are the [CLS] states (BART: the last token's), [batch, width].
        """
        if summary:
            return normalize(self._pool_summary(states, mask), dim=-1)
        if self.pooling.prompt and not self.pooling.include_prompt:
            positions = torch.arange(mask.shape[1], device=self.device)
            mask = mask.masked_fill(positions < self.text_start, 0)
        return normalize(self.pooling(states, mask), dim=-1)

    # Any number of rows

    def trunk(self, tokens: Sequence[Tensor], top: int) -> list[Tensor]:
        """Return the trunk's output for each row, [tokens, stacks, width]."""
        outputs = {}
        for batch in batches([len(row) for row in tokens]):
            ids, mask = self.pad([tokens[position] for position in batch])
            for position, padded in zip(batch, self.run_trunk(ids, mask, top), strict=True):
                # A view would keep the whole batch in memory.
                outputs[position] = padded[: len(tokens[position])].clone()
        return [outputs[position] for position in range(len(tokens))]

    def embed(
        self,
        tokens: Sequence[Tensor],
        adapter: Adapter | Sequence[Adapter] | None = None,
        *,
        trunk: tuple[Sequence[Tensor], int] | None = None,
        summary: bool = False,
    ) -> Tensor:
        """Return a unit vector for each row: [rows, features].

        Args:
            tokens: The rows of ids.
            adapter: One for all the rows, or one for each.
            trunk: What `trunk(tokens, top)` gave, and that `top`. Only the top layers then run.
            summary: Take the [CLS] state in place of the model's pooling; see `pool`.
        """
        if not tokens:
            return torch.zeros(0, self.width if summary else self.features, device=self.device)
        order = []
        vectors = []
        for batch in batches([len(row) for row in tokens]):
            ids, mask = self.pad([tokens[position] for position in batch])
            batch_adapter = _select_rows(adapter, batch)
            if trunk is None:
                states = self.run(ids, mask, batch_adapter)
            else:
                outputs, top = trunk
                below = pad_sequence([outputs[position] for position in batch], batch_first=True)
                states = self.run_top(ids, mask, below, top=top, adapter=batch_adapter)
            vectors.append(self.pool(states, mask, summary=summary))
            order += batch
        return torch.cat(vectors)[torch.tensor(order).argsort()]


def _select_rows(adapter: Adapter | Sequence[Adapter] | None, batch: list[int]) -> Adapter | None:
    if isinstance(adapter, Sequence):
        return Adapter.by_row([adapter[position] for position in batch])
    return adapter


def _trim_spaces(text: str, offsets: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the offsets without the space that SentencePiece counts as part of the next word."""
    trimmed = []
    for start, end in offsets:
        while start < end and text[start].isspace():
            start += 1
        trimmed.append((start, end))
    return trimmed
