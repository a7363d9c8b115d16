"""A frozen backbone that turns texts into token states and vectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, final

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad
from torch.nn.utils.rnn import pad_sequence

from taskfit.adapters.adapter import Adapter
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.batching import MAX_PADDING, batches_on, pad_rows
from taskfit.backbones.families import Family
from taskfit.backbones.hooks import WiredModel, fold_adapter
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.outline import EncoderFacts, EncoderOutline
from taskfit.backbones.pooling import POOLERS, SentencePooling
from taskfit.backbones.precision import is_in_mixed_precision
from taskfit.errors import TaskfitError

MIN_LENGTH = 4

Row = Tensor | list[int]
"""The ids [tokens] of one text."""


@final
class Encoder(EncoderOutline, WiredModel):
    """A frozen model with its tokenizer and pooling.

    One instance serves every task and thread; nothing in it changes after loading. The `top`
    layers take adapters, and those below them are the trunk. `ids` and `mask` are always
    [batch, tokens].

    Attributes:
        model: The transformers model.
        tokenizer: The transformers tokenizer.
    """

    def __init__(
        self,
        identity: BackboneId,
        folder: Path,
        *,
        model: Any,
        tokenizer: Any,
        family: Family,
        pooling: SentencePooling,
    ) -> None:
        self.folder = folder
        self.tokenizer = tokenizer
        self.pooling = pooling
        self.device: torch.device = model.device
        WiredModel.__init__(self, model, family)
        self._pool_summary = POOLERS[family.summary_pooling]
        backend: Any = tokenizer.backend_tokenizer if tokenizer.is_fast else None
        EncoderOutline.__init__(self, identity, self._find_facts(), backend)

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
        return Adapter.neutral(spec, self.sites(spec.layers), random).to(self.device)

    def fold(self, adapter: Adapter | None, dtype: torch.dtype | None = None) -> dict[str, Tensor]:
        """Return private weights that hold the adapter, by site, wherever its change is linear."""
        if adapter is None:
            return {}
        return fold_adapter(adapter, self.linears(adapter.spec.layers), dtype)

    # Texts to tokens

    def tokenize(self, texts: Sequence[str], max_length: int) -> list[Tensor]:
        """Return each text's row of ids [tokens], in its frame and cut to `max_length`."""
        return [torch.tensor(row) for row in self.token_ids(texts, max_length)]

    def pad(self, tokens: Sequence[Row]) -> tuple[Tensor, Tensor]:
        """Return the `ids` and `mask` of a batch of rows, on the model's device."""
        rows = [row if isinstance(row, list) else row.tolist() for row in tokens]
        ids, mask = pad_rows(rows, self.facts.pad_id)
        return torch.from_numpy(ids).to(self.device), torch.from_numpy(mask).to(self.device)

    def _encode(self, texts: list[str], max_length: int) -> list[list[int]]:
        if self.tokenizer.is_fast:
            return super()._encode(texts, max_length)
        # A few tokenizers, such as BERTweet's, exist only in Python.
        encoded = self.tokenizer(texts, truncation=True, max_length=max_length)
        rows: list[list[int]] = encoded["input_ids"]
        return rows

    # One padded batch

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

    def group(self, lengths: Sequence[int]) -> list[list[int]]:
        """Return the positions of rows of these lengths, in the batches that run quickest."""
        # In bfloat16 a token costs half as much, and each new shape of batch is compiled.
        padding = 2 * MAX_PADDING if is_in_mixed_precision() else MAX_PADDING
        return batches_on(self.device.type, lengths, padding)

    def states(self, tokens: Sequence[Row], adapter: Adapter | None) -> tuple[Tensor, Tensor]:
        """Return the last layer's states [rows, tokens, width], zero at padding, and the mask."""
        ids, mask = self.pad(tokens)
        groups = self.group([len(row) for row in tokens])
        order = self._order(groups)
        states = []
        for group, rows in zip(groups, order.split(list(map(len, groups))), strict=True):
            longest = len(tokens[group[0]])
            own = self.run(ids[rows, :longest], mask[rows, :longest], adapter)
            states.append(pad(own, (0, 0, 0, ids.shape[1] - longest)))
        return torch.cat(states)[order.argsort()] * mask[..., None], mask

    def trunk(self, tokens: Sequence[Tensor], top: int) -> list[Tensor]:
        """Return the trunk's output for each row, [tokens, stacks, width]."""
        outputs = {}
        for batch in self.group([len(row) for row in tokens]):
            ids, mask = self.pad([tokens[position] for position in batch])
            for position, padded in zip(batch, self.run_trunk(ids, mask, top), strict=True):
                # A view would keep the whole batch in memory.
                outputs[position] = padded[: len(tokens[position])].clone()
        return [outputs[position] for position in range(len(tokens))]

    def embed(
        self,
        tokens: Sequence[Row],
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
        groups = self.group([len(row) for row in tokens])
        order = self._order(groups)
        vectors = []
        for batch in groups:
            ids, mask = self.pad([tokens[position] for position in batch])
            batch_adapter = _select_rows(adapter, batch)
            if trunk is None:
                states = self.run(ids, mask, batch_adapter)
            else:
                outputs, top = trunk
                below = pad_sequence([outputs[position] for position in batch], batch_first=True)
                states = self.run_top(ids, mask, below, top=top, adapter=batch_adapter)
            vectors.append(self.pool(states, mask, summary=summary))
        return torch.cat(vectors)[order.argsort()]

    def _order(self, groups: list[list[int]]) -> Tensor:
        """Return the groups' positions, [rows]. Sending them waits for a GPU's earlier work."""
        return torch.tensor([at for group in groups for at in group], device=self.device)

    def _find_facts(self) -> EncoderFacts:
        width, depth = self.width, self.depth
        linear_maps: list[dict[str, tuple[int, int]]] = [{} for _ in range(depth)]
        for site, linear in self.linears(depth).items():
            number, role = site.split(".")
            linear_maps[int(number)][role] = (linear.in_features, linear.out_features)
        states = torch.ones(1, 1, width, device=self.device)
        vectors = self.pooling(states, torch.ones(1, 1, dtype=torch.long, device=self.device))
        # RoBERTa and its kin number positions from 2.
        first_position = 2 if hasattr(getattr(self.model, "embeddings", None), "padding_idx") else 0
        return EncoderFacts(
            width=width,
            features=vectors.shape[1],
            longest=self.model.config.max_position_embeddings - first_position,
            linear_maps=linear_maps,
            prompt=self.pooling.prompt,
            lower_case=self.pooling.lower_case,
            vocabulary=self.tokenizer.vocab_size,
            pad_id=self.tokenizer.pad_token_id,
            unknown_id=self.tokenizer.unk_token_id,
            cut_side=self.tokenizer.truncation_side,
            splits_special_tokens=self.tokenizer.split_special_tokens,
        )


def _select_rows(adapter: Adapter | Sequence[Adapter] | None, batch: list[int]) -> Adapter | None:
    if isinstance(adapter, Sequence):
        return Adapter.by_row([adapter[position] for position in batch])
    return adapter
