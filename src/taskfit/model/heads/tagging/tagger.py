"""The small network over the encoder that marks one field's spans, under that field's adapter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self, final

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import gelu, layer_norm, normalize

from taskfit.arrays import Array
from taskfit.backbones.batching import pad_rows
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.outline import EncoderOutline
from taskfit.generators.span_schema import TaggerShape
from taskfit.model.heads.tagging.places import EDGES
from taskfit.model.heads.tagging.shapes import LAYOUT, MATCHES, PLACES
from taskfit.model.heads.tagging.surroundings import Surroundings
from taskfit.model.heads.tagging.tokens import LAYOUT_CODES, Tokens, pad_layouts, pad_places
from taskfit.runtimes.needs import IDS, MASK, STATES, Network, fill_sizes

MASKED = -1e4
"""The weight of a description's padding."""
_COSINE_SCALE = 6.0
_ATTENTION_SCALE = 12.0


@dataclass(frozen=True)
class WindowBatch:
    """Padded windows with their special tokens.

    ids, mask: [windows, tokens]. layout: [windows, tokens, 3]. A window's own tokens start at
    position `first`. places: [windows, tokens, PLACE], for a tagger that sees the page.
    """

    ids: Tensor
    mask: Tensor
    layout: Tensor
    first: int
    places: Tensor | None = None


def pad_windows(encoder: EncoderOutline, windows: Sequence[Tokens]) -> list[Array | None]:
    """Return the arrays of a `WindowBatch`: ids, mask, layout and places."""
    rows = [encoder.add_special_tokens(window.read_ids) for window in windows]
    return [
        *pad_rows(rows, encoder.facts.pad_id),
        pad_layouts(windows, encoder.text_start),
        pad_places(windows, encoder.text_start),
    ]


def make_batch(encoder: Encoder, arrays: Sequence[Array | None]) -> WindowBatch:
    """Put what `pad_windows` gave on the encoder's device."""
    ids, mask, layout, *places = (
        torch.from_numpy(array).to(encoder.device) for array in arrays if array is not None
    )
    return WindowBatch(ids, mask, layout, encoder.text_start, *places)


@dataclass(frozen=True)
class FieldAdapters:
    """What is generated for each field. Every tensor starts with the dimensions [..., fields].

    gates, shift: [width], the adapter. head: [OUTPUTS, width + 1], with its bias.
    probes: [probes, features], directions in the encoder's states that speak for the field.
    keys, spellings: [words, features], the description's tokens in context and by themselves.
    values: [words, width]. weights: [words], the logit of each token's importance.
    """

    gates: Tensor
    shift: Tensor
    head: Tensor
    probes: Tensor
    keys: Tensor
    spellings: Tensor
    values: Tensor
    weights: Tensor

    def __len__(self) -> int:
        return len(self.gates)

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def select(self, numbers: Tensor) -> Self:
        """Return the fields that `numbers` [...] name; its dimensions replace the first."""
        return type(self)(**{name: value[numbers] for name, value in self.tensors.items()})


@final
class Tagger(nn.Module):
    """The weights that all fields share. A field costs about a hundredth of the encoder.

    For a token's state h, with x = A h and a its attention over the description's tokens:

        u = GELU(x * gates + shift + (B h) * a + C matches(h))
        logits = head (u + BiLSTM(u))

    The LSTM carries a match with a printed key, such as "Due date:", to the value beside it.
    Where the tagger sees the page, `Surroundings` carry it from a heading or a label further off.
    """

    def __init__(self, features: int, shape: TaggerShape) -> None:
        super().__init__()
        self.shape = shape
        width = shape.width
        self.layout_below = nn.Embedding(LAYOUT_CODES, features, padding_idx=0)
        self.layout_above = nn.Embedding(LAYOUT_CODES, 2 * width, padding_idx=0)
        self.down = nn.Linear(features, 2 * width)
        self.from_matches = nn.Linear(shape.probes + MATCHES, width, bias=False)
        self.mix = nn.Linear(width, width)
        self.forwards = nn.LSTM(width, width // 2, batch_first=True)
        self.backwards = nn.LSTM(width, width // 2, batch_first=True)
        self.from_whole = nn.Linear(width, width, bias=False)
        self.out = nn.Linear(width, width)
        nn.init.zeros_(self.layout_below.weight)
        nn.init.normal_(self.layout_above.weight, std=0.2)
        self.surroundings = Surroundings(features, width) if shape.sees_page else None

    def embed_layout(self, batch: WindowBatch) -> Tensor:
        """Return what tells the adapted layers of case and lines: [windows, tokens, features]."""
        layout: Tensor = self.layout_below(batch.layout).sum(2)
        if self.surroundings is not None and batch.places is not None:
            layout = layout + self.surroundings.below(batch.places[..., EDGES:])
        return layout

    def forward(
        self, states: Tensor, spellings: Tensor, batch: WindowBatch, adapters: FieldAdapters
    ) -> Tensor:
        """Return the logits [windows, fields, tokens, OUTPUTS].

        states, spellings: [windows, tokens, features], the encoder's output and input vectors.
        adapters: [windows, fields], or [1, fields] where every window is asked for the same.
        """
        shared = self.down(layer_norm(states, states.shape[-1:]))
        shared = shared + self.layout_above(batch.layout).sum(2)
        page, looks = self.surroundings, None
        if page is not None and batch.places is not None:
            shared = shared + page.above(batch.places[..., EDGES:])
            looks = page(shared, batch.places)
        gated, attending = shared[:, None].chunk(2, dim=-1)
        matches, attended = _match(states, spellings, adapters)
        hidden = gated * adapters.gates[:, :, None] + adapters.shift[:, :, None]
        hidden = self.mix(gelu(hidden + attending * attended + self.from_matches(matches)))
        if page is not None:
            hidden = hidden + page.first(hidden, looks)
        hidden = hidden + self._read_both_ways(hidden, batch.mask)
        if page is not None:
            hidden = hidden + page.second(hidden, looks)
        padding = (batch.mask == 0)[:, None, :, None]
        whole = hidden.masked_fill(padding, MASKED).amax(2, keepdim=True)
        hidden = gelu(self.out(hidden) + self.from_whole(whole))
        weight, bias = adapters.head[..., :-1], adapters.head[..., -1]
        logits: Tensor = hidden @ weight.mT + bias[:, :, None]
        return logits

    def _read_both_ways(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """[windows, fields, tokens, width] -> the same. Padding stays last in both directions."""
        positions = torch.arange(mask.shape[1], device=mask.device)
        mirrored = mask.sum(1, keepdim=True) - 1 - positions
        mirrored = mirrored.where(mirrored >= 0, positions)
        mirrored = mirrored[:, None, :, None]
        forwards, _ = self.forwards(hidden.flatten(0, 1))
        backwards, _ = self.backwards(_reorder(hidden, mirrored).flatten(0, 1))
        # Not `unflatten`: a trace takes the LSTM's number of tokens for a constant.
        shape = (*hidden.shape[:3], self.forwards.hidden_size)
        return torch.cat(
            [forwards.reshape(shape), _reorder(backwards.reshape(shape), mirrored)], -1
        )


def build_network(
    encoder: Encoder, network: Network
) -> Callable[[Mapping[str, Tensor]], tuple[Tensor]]:
    """Return the function that `tagger_network` describes. It is for one thread at a time."""
    shapes = dict(network.inputs)
    width, probes = fill_sizes((shapes["fields.gates"][1], shapes["fields.probes"][1]), {})
    shape = TaggerShape(width=width, probes=probes, sees_page=PLACES in shapes)
    with torch.device("meta"):
        tagger = Tagger(encoder.width, shape)

    def tag(inputs: Mapping[str, Tensor]) -> tuple[Tensor]:
        batch = WindowBatch(
            inputs[IDS], inputs[MASK], inputs[LAYOUT], encoder.text_start, inputs.get(PLACES)
        )
        spellings = encoder.model.get_input_embeddings()(batch.ids)
        of_fields = {name: value[None] for name, value in take_part(inputs, "fields").items()}
        arguments = (inputs[STATES], spellings, batch, FieldAdapters(**of_fields))
        return (functional_call(tagger, take_part(inputs, "tagger"), arguments),)

    return tag


def take_part(tensors: Mapping[str, Tensor], part: str) -> dict[str, Tensor]:
    """Return the tensors that are named `PART.NAME`, by NAME."""
    taken = {}
    for name, value in tensors.items():
        if name.startswith(f"{part}."):
            taken[name.removeprefix(f"{part}.")] = value
    return taken


def _reorder(hidden: Tensor, positions: Tensor) -> Tensor:
    return hidden.gather(2, positions.expand_as(hidden))


def _match(states: Tensor, spellings: Tensor, adapters: FieldAdapters) -> tuple[Tensor, Tensor]:
    """Compare each token with each field's description.

    Returns the matches [windows, fields, tokens, probes + 4], and the description's values under
    each token's attention, [windows, fields, tokens, width].
    """
    states = normalize(states, dim=-1)
    probed = _dot(states, adapters.probes)
    in_context = _dot(states, adapters.keys)
    spelled = _dot(normalize(spellings, dim=-1), adapters.spellings)
    weights = adapters.weights[:, :, None]
    importance = weights.sigmoid()
    attention = (_ATTENTION_SCALE * in_context + weights).softmax(-1)
    spelled = spelled.relu()
    matches = [
        probed,
        (attention * in_context).sum(-1, keepdim=True),
        (importance * in_context).amax(-1, keepdim=True),
        (importance * spelled).amax(-1, keepdim=True),
        (weights.softmax(-1) * spelled * spelled).sum(-1, keepdim=True),
    ]
    return _COSINE_SCALE * torch.cat(matches, dim=-1), attention @ adapters.values


def _dot(tokens: Tensor, vectors: Tensor) -> Tensor:
    """[windows, tokens, features] by [windows or 1, fields, n, features].

    Returns [windows, fields, tokens, n], from one matrix product for all the fields.
    """
    products = tokens @ vectors.flatten(1, 2).mT
    by_field: Tensor = products.unflatten(-1, vectors.shape[1:3])
    return by_field.transpose(1, 2)
