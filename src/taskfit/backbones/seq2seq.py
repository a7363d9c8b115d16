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
from taskfit.backbones.batching import batches_on, pad_rows, replace_surrogates
from taskfit.backbones.families import TextToTextFamily
from taskfit.backbones.hooks import WiredTextToText, sites_of
from taskfit.backbones.identity import BackboneId

_TRAINING_PADDING = 200
"""About what one more batch costs in training, in tokens."""
_GENERATING_PADDING = 600
"""The same in generating, where a batch costs a call of the decoder for each token."""
_FOLD_FROM = 1000
"""Prompt tokens. For fewer, merging the weights costs more than it saves."""
_NO_LABEL = -100


@final
class TextToText:
    """A frozen encoder-decoder with its tokenizer.

    One instance serves every task and thread. A prompt is a row of token ids, [tokens].

    Attributes:
        model: The transformers model.
        linears: The linear maps that can be adapted, by site.
        width: The size of a token's state.
        depth: The number of layers, of the encoder and the decoder together.
        longest: The most tokens in a prompt.
        end: The id of the token that ends an answer.
    """

    def __init__(
        self, identity: BackboneId, *, model: Any, tokenizer: Any, family: TextToTextFamily
    ) -> None:
        self.identity = identity
        self.tokenizer = tokenizer
        self.model = model.eval().requires_grad_(False)
        self._wired = WiredTextToText(model, family)
        self.linears = self._wired.linears
        self.device: torch.device = model.device
        self.width: int = model.config.d_model
        self.depth = len({layer_of(site) for site in self.linears})
        # T5's relative positions set no limit; it was trained on 512.
        self.longest: int = getattr(model.config, "max_position_embeddings", 512)
        self.end: int = tokenizer.eos_token_id
        # Setting a fast tokenizer's truncation changes it in place.
        self._tokenizer_lock = threading.Lock()
        # BART's targets open with <s>, after the decoder's own start.
        self._opening = [model.config.decoder_start_token_id, *tokenizer("")["input_ids"][:-1]]
        # Not the checkpoint's own settings: BART's forbid repeats, which copying needs.
        model.generation_config = GenerationConfig(
            decoder_start_token_id=self._opening[0],
            eos_token_id=self.end,
            pad_token_id=tokenizer.pad_token_id,
        )

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """Each piece's id, without the special tokens."""
        special_ids = set(self.tokenizer.all_special_ids)
        vocabulary = self.tokenizer.get_vocab()
        return {piece: id_ for piece, id_ in vocabulary.items() if id_ not in special_ids}

    @cached_property
    def space(self) -> str:
        """What stands for a space in a piece."""
        first_piece: str = self.pieces([" a"])[0].tokens[0]
        return first_piece.removesuffix("a")

    def neutral_adapter(self, spec: AdapterSpec, random: torch.Generator) -> Adapter:
        """Return an adapter that changes nothing yet. The decoder's layers count as the top."""
        lowest = self.depth - spec.layers
        top = {site: linear for site, linear in self.linears.items() if layer_of(site) >= lowest}
        return Adapter.neutral(spec, sites_of(top), random).to(self.device)

    def tokenize(self, texts: Sequence[str], max_length: int) -> list[Tensor]:
        """Return each text as a prompt, cut to `max_length`."""
        encodings = self._encode(texts, truncation=True, max_length=min(max_length, self.longest))
        return [torch.tensor(encoding.ids) for encoding in encodings]

    def pieces(self, texts: Sequence[str]) -> list[Any]:
        """Return each whole text's `ids`, `tokens` and `offsets`, without special tokens."""
        return self._encode(texts, add_special_tokens=False, verbose=False)

    def group(self, prompts: Sequence[Tensor]) -> list[list[int]]:
        """Return the positions of the prompts, in the batches that train quickest."""
        return batches_on(self.device.type, list(map(len, prompts)), _TRAINING_PADDING)

    def loss(
        self,
        prompts: Sequence[Tensor],
        answers: Sequence[str],
        adapter: Adapter | None,
        most_tokens: int,
        smoothing: float = 0.0,
    ) -> Tensor:
        """Return the cross-entropy of writing the answers, summed over tokens and rows.

        Args:
            prompts: One for each answer.
            answers: What should be written.
            adapter: What changes the model; None for the frozen one.
            most_tokens: The length to which an answer is cut, with its end.
            smoothing: Label smoothing.
        """
        targets = [[*answer.ids[: most_tokens - 1], self.end] for answer in self.pieces(answers)]
        losses = []
        for batch in self.group(prompts):
            batch_prompts = [prompts[position] for position in batch]
            batch_targets = [targets[position] for position in batch]
            logits, labels = self._teacher_force(batch_prompts, batch_targets, adapter)
            losses.append(cross_entropy(logits, labels, reduction="sum", label_smoothing=smoothing))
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
        """Return the text that the model writes for each prompt.

        Args:
            prompts: Any number of prompts.
            adapter: What changes the model; None for the frozen one.
            most_tokens: The most tokens in an answer.
            beams: The width of the beam search; 1 is greedy.
            early_stopping: Stop the search as soon as each beam has an answer.
            guide: Makes a logits processor for the prompts at the given positions.
        """
        lengths = [len(prompt) for prompt in prompts]
        search = {"num_beams": beams, "early_stopping": early_stopping} if beams > 1 else {}
        answers: dict[int, str] = {}
        with self._wired.adapted(adapter, fold=sum(lengths) >= _FOLD_FROM):
            for batch in batches_on(self.device.type, lengths, _GENERATING_PADDING):
                ids, mask = self._pad([prompts[position] for position in batch])
                rows = self.model.generate(
                    input_ids=ids,
                    attention_mask=mask,
                    decoder_input_ids=ids.new_tensor([self._opening] * len(batch)),
                    max_new_tokens=most_tokens,
                    logits_processor=LogitsProcessorList([guide(batch)] if guide else []),
                    **search,
                )
                answers.update(zip(batch, self._decode(rows), strict=True))
        return [answers[position].strip() for position in range(len(prompts))]

    def _teacher_force(
        self, prompts: Sequence[Tensor], targets: Sequence[list[int]], adapter: Adapter | None
    ) -> tuple[Tensor, Tensor]:
        """Return the logits [tokens, vocabulary] and labels [tokens] of all the targets' tokens."""
        ids, mask = self._pad(prompts)
        shifted, _ = self._pad([torch.tensor(self._opening + target[:-1]) for target in targets])
        rows = [torch.tensor(target) for target in targets]
        labels = pad_sequence(rows, batch_first=True, padding_value=_NO_LABEL).to(self.device)
        with self._wired.adapted(adapter):
            output = self.model(
                input_ids=ids, attention_mask=mask, decoder_input_ids=shifted, use_cache=False
            )
        logits = output.logits[:, len(self._opening) - 1 :]
        is_labelled = labels != _NO_LABEL
        return logits[is_labelled].float(), labels[is_labelled]

    def _encode(self, texts: Sequence[str], **options: Any) -> list[Any]:
        if not texts:
            return []
        readable = [replace_surrogates(text) for text in texts]
        with self._tokenizer_lock:
            return list(self.tokenizer(readable, **options).encodings)

    def _decode(self, rows: Tensor) -> list[str]:
        with self._tokenizer_lock:
            texts: list[str] = self.tokenizer.batch_decode(
                rows, skip_special_tokens=True, clean_up_tokenization_spaces=False
            )
        return texts

    def _pad(self, rows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        ids, mask = pad_rows([row.tolist() for row in rows], self.tokenizer.pad_token_id)
        return torch.from_numpy(ids).to(self.device), torch.from_numpy(mask).to(self.device)
