"""What the tagger sees around a token on the page: its column's head, and the cells beside it."""

from typing import final

import torch
from torch import Tensor, nn

from taskfit.model.heads.tagging.places import EDGES, HAS_DIGITS, IN_HEADING, TRAITS
from taskfit.model.heads.tagging.shapes import LOOK_KEY, LOOK_VALUE, LOOKS

_FIRST_RELATIONS = (
    # Above, below, left; then the logarithms of the gap between the words, the gap between the
    # cells, their misalignment, and the distance up or down.
    (13.0, 0.0, 0.0, -1.0, -2.5, -0.7, -0.5),  # The column's head.
    (16.0, 0.0, 0.0, -0.3, -2.5, -0.5, -4.0),  # The cell just above.
    (0.0, 0.0, 16.0, -0.7, -0.7, 0.0, 0.0),  # The label to the left.
    (12.0, 12.0, 0.0, 0.0, -2.5, -1.0, -1.0),  # The column's other cells.
)
_FIRST_FOR_DIGITS = (-2.5, 0.0, -2.5, 0.0)
_FIRST_FOR_HEADINGS = (2.5, 0.0, 0.0, 0.0)
_NOTHING = 9.0
"""The logit of looking at no token."""
_HIDDEN = -1e4


@final
class Surroundings(nn.Module):
    """A few ways to look from each token to others, which all fields share.

    Each look is an attention whose logits come mostly from how two tokens stand to each other. It
    starts as a rule of thumb, and what it carries starts at zero.
    """

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.below = nn.Linear(TRAITS, features, bias=False)
        self.above = nn.Linear(TRAITS, 2 * width, bias=False)
        self.relations = nn.Parameter(torch.tensor(_FIRST_RELATIONS))
        self.salience = nn.Linear(TRAITS, LOOKS, bias=False)
        self.queries = nn.Linear(2 * width, LOOKS * LOOK_KEY)
        self.keys = nn.Linear(2 * width, LOOKS * LOOK_KEY)
        self.first = _Carrier(width)
        self.second = _Carrier(width)
        for layer in (self.below, self.above, self.salience, self.queries):
            for weight in layer.parameters():
                nn.init.zeros_(weight)
        self.salience.weight.data[:, HAS_DIGITS - EDGES] = torch.tensor(_FIRST_FOR_DIGITS)
        self.salience.weight.data[:, IN_HEADING - EDGES] = torch.tensor(_FIRST_FOR_HEADINGS)

    def forward(self, shared: Tensor, places: Tensor) -> Tensor:
        """Return how much each token looks at each other: [windows, LOOKS, tokens, tokens].

        shared: [windows, tokens, 2 width]. places: [windows, tokens, PLACE], zero for padding.
        """
        windows, tokens = places.shape[:2]
        related = self.relations @ _relate(places).flatten(2)
        queries, keys = (
            layer(shared).reshape(windows, tokens, LOOKS, LOOK_KEY).transpose(1, 2)
            for layer in (self.queries, self.keys)
        )
        is_padding = places[..., EDGES:].abs().sum(-1, keepdim=True) == 0
        salience = self.salience(places[..., EDGES:]).masked_fill(is_padding, _HIDDEN)
        logits = related.reshape(windows, LOOKS, tokens, tokens) + salience.mT[:, :, None]
        logits = logits + (queries / LOOK_KEY) @ keys.mT
        nothing = torch.full_like(logits[..., :1], _NOTHING)
        looks: Tensor = torch.cat([logits, nothing], -1).softmax(-1)[..., :-1]
        return looks


@final
class _Carrier(nn.Module):
    """Brings each token what a field makes of the tokens that it looks at."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.take = nn.Linear(width, LOOKS * LOOK_VALUE)
        self.give = nn.Linear(LOOKS * LOOK_VALUE, width, bias=False)
        nn.init.zeros_(self.give.weight)

    def forward(self, hidden: Tensor, looks: Tensor) -> Tensor:
        """[windows, fields, tokens, width] -> the same, in one product a look for all fields."""
        windows, fields, tokens = hidden.shape[:3]
        taken = self.take(hidden).reshape(windows, fields, tokens, LOOKS, LOOK_VALUE)
        seen = looks @ taken.permute(0, 3, 2, 1, 4).flatten(3)
        seen = seen.reshape(windows, LOOKS, tokens, fields, LOOK_VALUE).permute(0, 3, 2, 1, 4)
        given: Tensor = self.give(seen.flatten(3))
        return given


def _relate(places: Tensor) -> Tensor:
    """Return how each token stands to each other: [windows, RELATIONS, tokens, tokens]."""
    left, right, cell_left, cell_right, middle, line, cell = (
        places[:, :, edge, None] for edge in range(EDGES)
    )
    rise = middle - middle.mT
    is_level = (line == line.mT) | (rise.abs() < 0.5)
    to_left, to_right = cell_left - cell_left.mT, cell_right - cell_right.mT
    sides = [
        ~is_level & (rise > 0),
        ~is_level & (rise < 0),
        is_level & (to_left > 0) & (cell != cell.mT),
    ]
    lengths = [
        torch.maximum(left - right.mT, left.mT - right).relu(),
        torch.maximum(cell_left - cell_right.mT, cell_left.mT - cell_right).relu(),
        torch.minimum(torch.minimum(to_left.abs(), to_right.abs()), (to_left + to_right).abs() / 2),
        rise.abs(),
    ]
    relations = [side.to(rise.dtype) for side in sides] + [(1 + each).log() for each in lengths]
    return torch.stack(relations, 1)
