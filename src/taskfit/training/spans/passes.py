"""A step's batches, regrouped into the padded arrays of a few passes through the encoder."""

from collections.abc import Sequence
from dataclasses import dataclass

from taskfit.arrays import Array
from taskfit.backbones.batching import pad_rows
from taskfit.backbones.encoder import Encoder
from taskfit.model.heads.tagging.generator import DESCRIPTION_TOKENS
from taskfit.model.heads.tagging.tagger import pad_windows
from taskfit.model.heads.tagging.targets import mark_windows, pad_marked
from taskfit.training.spans.batches import TrainingBatch


@dataclass(frozen=True)
class SpanPass:
    """Windows of like length, from any of the batches.

    Attributes:
        windows: What `pad_windows` gave.
        descriptions: The ids of each field's wording.
        many: Whether each field is a list.
        asked: [windows, fields], positions among those.
        marked: What `pad_marked` gave.
        batches: How many batches the windows amount to.
    """

    windows: list[Array | None]
    descriptions: list[list[int]]
    many: list[bool]
    asked: Array
    marked: Array
    batches: float


def make_passes(encoder: Encoder, batches: Sequence[TrainingBatch]) -> list[SpanPass]:
    """Return passes whose losses add up to those of the batches."""
    windows = [window for batch in batches for window in batch.windows]
    asked = [own for batch in batches for own in batch.asked]
    shares = [1 / len(batch.windows) for batch in batches for _ in batch.windows]
    marked = [own for batch in batches for own in mark_windows(batch.windows, batch.marks)]
    passes = []
    for group in encoder.group([len(window.read_ids) for window in windows]):
        fields = list(dict.fromkeys(field for at in group for field in asked[at]))
        numbers = {field: number for number, field in enumerate(fields)}
        wordings = [field.wording for field in fields]
        passes.append(
            SpanPass(
                windows=pad_windows(encoder, [windows[at] for at in group]),
                descriptions=encoder.token_ids(wordings, DESCRIPTION_TOKENS),
                many=[field.many for field in fields],
                asked=pad_rows([[numbers[field] for field in asked[at]] for at in group], 0)[0],
                marked=pad_marked([marked[at] for at in group], encoder.text_start),
                batches=sum(shares[at] for at in group),
            )
        )
    return [each for each in passes if each.descriptions]
