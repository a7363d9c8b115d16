"""A frozen backbone that writes a text for a text."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, final

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig, LogitsProcessor, LogitsProcessorList

from taskfit.adapters.adapter import Adapter, layer_of
from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.batching import batches, padded
from taskfit.backbones.families import TextToTextFamily
from taskfit.backbones.hooks import WiredTextToText
from taskfit.backbones.identity import BackboneId

_IGNORED = -100
TRAINING_PADDING, _WRITING_PADDING = 200, 600
"""In tokens, about what one more batch costs. In writing, that is a decoder call a token."""
_FOLD_FROM = 1000
"""Prompt tokens. For fewer, merging the weights costs more than it saves."""


@final
class TextToText:
    """One instance serves every task and thread. A prompt is its token ids, [tokens]."""

    def __init__(
        self, identity: BackboneId, model: Any, tokenizer: Any, family: TextToTextFamily
    ) -> None:
        self.identity, self.tokenizer = identity, tokenizer
        self.model = model.eval().requires_grad_(False)
        self.wired = WiredTextToText(model, family)
        self.device: torch.device = model.device
        self.width: int = model.config.d_model
        self.depth = len({layer_of(site) for site in self.wired.sites})
        # T5's relative positions set no limit; it was trained on 512.
        self.longest: int = getattr(model.config, "max_position_embeddings", 512)
        self.end: int = tokenizer.eos_token_id
        self._tokenizing = threading.Lock()
        # BART's targets open with <s>, after the decoder's own start.
        self._start = [model.config.decoder_start_token_id, *tokenizer("")["input_ids"][:-1]]
        # Not the checkpoint's own settings: BART's forbid repeats, which copying needs.
        model.generation_config = GenerationConfig(
            decoder_start_token_id=self._start[0],
            eos_token_id=self.end,
            pad_token_id=tokenizer.pad_token_id,
        )

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """Each piece's id, without the special tokens."""
        special = set(self.tokenizer.all_special_ids)
        return {piece: n for piece, n in self.tokenizer.get_vocab().items() if n not in special}

    @cached_property
    def space(self) -> str:
        """What stands for a space in a piece."""
        first: str = self.pieces([" a"])[0].tokens[0]
        return first.removesuffix("a")

    def neutral_adapter(self, spec: AdapterSpec, random: torch.Generator) -> Adapter:
        """The decoder's layers count as lying on top of the encoder's."""
        lowest = self.depth - spec.layers
        sites = {s: size for s, size in self.wired.sites.items() if layer_of(s) >= lowest}
        return Adapter.neutral(spec, sites, random).to(self.device)

    def tokenize(self, texts: Sequence[str], max_length: int) -> list[Tensor]:
        rows = self._encode(texts, truncation=True, max_length=min(max_length, self.longest))
        return [torch.tensor(row.ids) for row in rows]

    def pieces(self, texts: Sequence[str]) -> list[Any]:
        """Each whole text's `ids`, `tokens` and `offsets`, without special tokens."""
        return self._encode(texts, add_special_tokens=False, verbose=False)

    def loss(
        self,
        prompts: Sequence[Tensor],
        answers: Sequence[str],
        adapter: Adapter | None,
        most_tokens: int,
        smoothing: float = 0.0,
    ) -> Tensor:
        """The cross-entropy of writing the answers, summed over tokens and rows."""
        targets = [[*row.ids[: most_tokens - 1], self.end] for row in self.pieces(answers)]
        losses = []
        for batch in batches([len(row) for row in prompts], TRAINING_PADDING):
            ids, mask = self._pad([prompts[i] for i in batch])
            written, _ = self._pad([torch.tensor(self._start + targets[i][:-1]) for i in batch])
            labels = pad_sequence([torch.tensor(targets[i]) for i in batch], True, _IGNORED)
            with self.wired.adapted(adapter):
                logits = self.model(
                    input_ids=ids, attention_mask=mask, decoder_input_ids=written, use_cache=False
                ).logits[:, len(self._start) - 1 :]
            kept = (labels != _IGNORED).to(self.device)
            losses.append(
                cross_entropy(
                    logits[kept].float(),
                    labels.to(self.device)[kept],
                    reduction="sum",
                    label_smoothing=smoothing,
                )
            )
        return torch.stack(losses).sum()

    @torch.inference_mode()
    def generate(
        self,
        prompts: Sequence[Tensor],
        adapter: Adapter | None,
        most_tokens: int,
        *,
        beams: int = 1,
        early_stopping: bool = False,
        guide: Callable[[list[int]], LogitsProcessor] | None = None,
    ) -> list[str]:
        """Beam search. `guide` makes a logits processor for the prompts at the given positions."""
        lengths = [len(row) for row in prompts]
        texts: dict[int, str] = {}
        search = {"num_beams": beams, "early_stopping": early_stopping} if beams > 1 else {}
        with self.wired.adapted(adapter, fold=sum(lengths) >= _FOLD_FROM):
            for batch in batches(lengths, _WRITING_PADDING):
                ids, mask = self._pad([prompts[i] for i in batch])
                rows = self.model.generate(
                    input_ids=ids,
                    attention_mask=mask,
                    decoder_input_ids=ids.new_tensor([self._start] * len(batch)),
                    max_new_tokens=most_tokens,
                    logits_processor=LogitsProcessorList([guide(batch)] if guide else []),
                    **search,
                )
                with self._tokenizing:
                    decoded = self.tokenizer.batch_decode(
                        rows, skip_special_tokens=True, clean_up_tokenization_spaces=False
                    )
                texts |= dict(zip(batch, decoded, strict=True))
        return [texts[i].strip() for i in range(len(prompts))]

    def _encode(self, texts: Sequence[str], **options: Any) -> list[Any]:
        if not texts:
            return []
        # Half of a surrogate pair would stop the tokenizer. Its stand-in keeps the offsets.
        texts = [text.encode(errors="replace").decode() for text in texts]
        with self._tokenizing:
            return list(self.tokenizer(texts, **options).encodings)

    def _pad(self, rows: list[Tensor]) -> tuple[Tensor, Tensor]:
        return padded(rows, self.tokenizer.pad_token_id, self.device)
