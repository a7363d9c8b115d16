"""What task.json holds of each kind of head. Nothing here needs torch."""

from typing import ClassVar, Literal

from pydantic import NonNegativeInt, PositiveInt

from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.branches import Branch, count_blanks
from taskfit.backbones.identity import BackboneId
from taskfit.generators.settings import Prompt
from taskfit.generators.span_schema import SpanCalibration, TaggerShape
from taskfit.schema import Record, added_key
from taskfit.text.cleaning import Preprocessing

Capability = Literal["onnx_runtime", "onnx_export", "peft"]
"""With `onnx_export`, it can be one graph. Else an export to ONNX takes the package along."""


class HeadSpec(Record):
    """A head, and the pass that feeds it: a backbone, an adapter and a size of window.

    Attributes:
        capabilities: What can be done with it, beyond predicting in torch.
        rows_per_part: Some seconds of work: enough to fill batches, and little to lose.
        outputs: The names of those that it answers.
        adapter: None for the frozen control.
        max_length: The tokens in one window.
        prefix: What the names of its tensors start with. The first head's have no prefix.
        base: The prefix of an earlier head, whose tensors it has too unless it has its own.
    """

    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    rows_per_part: ClassVar[int] = 2048
    learns_from_unlabelled: ClassVar[bool] = False

    kind: str
    outputs: tuple[str, ...]
    backbone: BackboneId
    adapter: AdapterSpec | None
    max_length: PositiveInt
    prefix: str = ""
    base: str | None = None

    @property
    def is_large(self) -> bool:
        """Whether its model is of the kind that takes many times as long as `fast`."""
        return False


class LabelHeadSpec(HeadSpec):
    """A head for one output of labels.

    Attributes:
        windows: The most windows that are read of a text.
        skips_empty: Whether an empty text gets no label. Tasks up to format 4 gave it one.
    """

    windows: PositiveInt
    preprocessing: Preprocessing
    skips_empty: bool = True


class PooledSpec(LabelHeadSpec):
    """A linear head over each window's vector."""

    capabilities = frozenset({"onnx_runtime", "onnx_export", "peft"})
    learns_from_unlabelled = True

    kind: Literal["pooled"] = "pooled"


class PoolingSpec(LabelHeadSpec):
    """Poolings and heads that were generated from questions. PEFT has no place for them.

    Attributes:
        hidden: The width of the generated adapter.
        probes: The number of vectors that the tokens are compared with.
    """

    hidden: PositiveInt
    probes: PositiveInt


class AttendingSpec(PoolingSpec):
    """One pooling, for all the answers of one question."""

    capabilities = frozenset({"onnx_runtime", "onnx_export"})

    kind: Literal["attending"] = "attending"


class ThemesSpec(PoolingSpec):
    """A pooling for each of several labels a text, which asks for that label by itself."""

    capabilities = frozenset({"onnx_runtime"})

    kind: Literal["themes"] = "themes"


class ClozeSpec(LabelHeadSpec):
    """A question's tokens, with a blank for the backbone to fill after each answer.

    Attributes:
        offset: Added to each blank's logit.
        silent: The class of a text that says nothing on the question, if one is clear.
    """

    capabilities = frozenset({"onnx_runtime"})
    rows_per_part = 256

    kind: Literal["cloze"] = "cloze"
    branches: list[Branch]
    blank_id: NonNegativeInt
    offset: float
    silent: NonNegativeInt | None = None

    @property
    def blanks(self) -> int:
        return count_blanks(self.branches)

    @property
    def is_large(self) -> bool:
        return True


class TaggingSpec(HeadSpec):
    """A tagger that points at the spans of all its fields.

    Attributes:
        layers: The number of the encoder's top layers, below which the layout is added.
        description_tokens: The length that the fields' descriptions were padded to.
        calibrations: One for each field.
        is_modernbert: Whether it is that, under a low-rank adapter or none, and so runs in 8 bits.
    """

    capabilities = frozenset({"onnx_runtime"})
    rows_per_part = 1024

    kind: Literal["tagging"] = "tagging"
    layers: PositiveInt
    tagger: TaggerShape
    description_tokens: PositiveInt
    calibrations: list[SpanCalibration]
    is_modernbert: bool = added_key(False)

    @property
    def is_large(self) -> bool:
        return self.is_modernbert


class WritingSpec(HeadSpec):
    """A text-to-text model with an adapter for each field. `free_text`: values may be no span."""

    capabilities = frozenset({"peft"})
    rows_per_part = 256

    kind: Literal["writing"] = "writing"
    prompt: Prompt
    free_text: bool
