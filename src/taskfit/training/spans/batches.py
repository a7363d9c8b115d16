"""Drawing training batches: windows of one set's texts, each asked for some of its fields."""

import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import final

from taskfit.backbones.encoder import Encoder
from taskfit.generators.span_schema import SpanSettings
from taskfit.model.heads.tagging.targets import Marks, token_range
from taskfit.model.heads.tagging.tokens import Tokens, tokenize
from taskfit.text.document import Document
from taskfit.training.spans.sets import SpanRow, SpanSet

_NEIGHBOURS = 200
"""A batch's rows are drawn from this many of about one length, so that little is padding."""
_MOST_ROWS = 24
_KEPT_TEXTS = 400
"""Of each set. Placing a whole page costs more than the one window that is taken of it."""
_NEAR_MISSES = 2
_CASES = {None: 0.86, str.lower: 0.07, str.upper: 0.07}
"""The shares of texts that keep their letter case, and that get another."""
_CALLED_MANY = 0.1
"""The share of single fields that are asked for as lists."""
_ANYWHERE = 0.15
"""The share of windows that are not put around a value, so that small print is met too."""


@dataclass(frozen=True)
class AskedField:
    """A field as it is worded in this batch."""

    wording: str
    many: bool


@dataclass(frozen=True)
class TrainingBatch:
    """`asked` and `marks`: by window, then by field."""

    windows: list[Tokens]
    asked: list[list[AskedField]]
    marks: list[list[Marks]]


@final
class BatchSampler:
    """Draws batches of about `tokens` tokens, with up to `fields` fields for each window."""

    def __init__(
        self,
        span_set: SpanSet,
        encoder: Encoder,
        settings: SpanSettings,
        *,
        tokens: int,
        fields: int,
    ) -> None:
        self._shape = settings.tagger
        self._read = lru_cache(_KEPT_TEXTS)(self._read_row)
        self._set = span_set
        self._encoder = encoder
        self._tokens = tokens
        self._window = settings.window
        self._fields = fields
        self._rows = sorted(span_set.rows, key=lambda row: len(row.text))
        self._groups = defaultdict(list)
        for key, field in span_set.fields.items():
            self._groups[field.group].append(key)

    def draw(self, rng: random.Random) -> TrainingBatch:
        """Return a batch that depends on `rng` alone."""
        rows, windows = self._draw_windows(rng)
        marks = []
        for row, window in zip(rows, windows, strict=True):
            marks.append(self._draw_marks(row, window, rng))
        questions = {}
        for key in dict.fromkeys(chain.from_iterable(marks)):
            field = self._set.fields[key]
            many = field.many or rng.random() < _CALLED_MANY
            questions[key] = AskedField(rng.choice(field.wordings), many)
        asked = [[questions[key] for key in own] for own in marks]
        return TrainingBatch(windows, asked, [list(own.values()) for own in marks])

    def _draw_windows(self, rng: random.Random) -> tuple[list[SpanRow], list[Tokens]]:
        reach = min(_NEIGHBOURS, len(self._rows) // 4 + 1)
        centre = rng.randrange(len(self._rows))
        neighbours = range(len(self._rows))[max(centre - reach // 2, 0) : centre + reach // 2 + 1]
        rows: list[SpanRow] = []
        windows: list[Tokens] = []
        for number in rng.sample(neighbours, min(_MOST_ROWS, len(neighbours))):
            [case] = rng.choices(list(_CASES), list(_CASES.values()))
            row, tokens = self._rows[number], self._read(number, case)
            if not tokens:
                continue
            rows.append(row)
            windows.append(self._crop(tokens, row, rng))
            if (len(windows) + 0.5) * (max(map(len, windows)) + 2) > self._tokens:
                break
        return rows, windows

    def _read_row(self, number: int, case: Callable[[str], str] | None) -> Tokens:
        text = self._rows[number].text
        if case is not None and len(recased := case(text)) == len(text):
            text = Document(recased, text.layout) if isinstance(text, Document) else recased
        (tokens,) = tokenize(self._encoder, [text], self._shape)
        is_placed = tokens and self._shape.sees_page
        return tokens.placed(self._encoder, self._window) if is_placed else tokens

    def _crop(self, tokens: Tokens, row: SpanRow, rng: random.Random) -> Tokens:
        """Return a window of a long text, mostly around one of its values."""
        if len(tokens) <= self._window:
            return tokens
        held = [spans for spans in row.spans.values() if spans]
        place = rng.randrange(len(tokens))
        if held and rng.random() > _ANYWHERE:
            place = token_range(tokens, rng.choice(rng.choice(held))).start
        start = place - rng.randrange(self._window)
        start = min(max(start, 0), len(tokens) - self._window)
        return tokens.window(start, start + self._window)

    def _draw_marks(self, row: SpanRow, window: Tokens, rng: random.Random) -> dict[str, Marks]:
        """Choose fields that the window has, then fields that it lacks, then near misses."""
        present: list[str] = []
        absent: list[str] = []
        for key, spans in row.spans.items():
            has_value = any(token_range(window, span) for span in spans)
            (present if has_value else absent).append(key)
        room = self._fields - min(len(absent), self._fields // 3)
        chosen = rng.sample(present, min(len(present), room))
        chosen += rng.sample(absent, min(len(absent), self._fields - len(chosen)))
        marks = {key: Marks(row.spans[key], doubtful=row.doubtful.get(key, ())) for key in chosen}
        if present and len(marks) + _NEAR_MISSES <= self._fields:
            values = list(chain.from_iterable(row.spans[key] for key in present))
            group = self._groups[self._set.fields[present[0]].group]
            for key in rng.choices(group, k=_NEAR_MISSES):
                if key not in row.spans | row.doubtful and not isinstance(row.text, Document):
                    marks[key] = Marks([], known=values)
        return marks
