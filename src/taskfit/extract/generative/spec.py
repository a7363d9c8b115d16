"""The task.json of an extractor that writes its values with a text-to-text model."""

from typing import Any, ClassVar, Literal

from pydantic import PositiveInt

from taskfit.adapters.spec import AdapterSpec
from taskfit.extract.spec import ExtractorSpec
from taskfit.generators.settings import Prompt
from taskfit.tasks.schema import Capability


class GenerativeSpec(ExtractorSpec):
    """How the model is asked for each field.

    Attributes:
        adapter: The shape of each field's adapter; None for the frozen control.
        max_length: The tokens of a text in one window.
        free_text: Whether a value may be other than a span of the text.
    """

    rows_per_part: ClassVar[int] = 256

    task: Literal["extractor"] = "extractor"
    adapter: AdapterSpec | None
    prompt: Prompt
    max_length: PositiveInt
    free_text: bool

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset({"peft"})

    def estimator_options(self) -> dict[str, Any]:
        return super().estimator_options() | {"free_text": self.free_text}
