"""The tables of a recipe that are kept with a generator's trained weights."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from taskfit.adapters.spec import AdapterSpec
from taskfit.schema import Record, added_key


class Refinement(Record):
    """`steps` Adam steps at rate x min(1, examples / full_rate_at) ^ power."""

    steps: NonNegativeInt = 10
    rate: PositiveFloat = 0.002
    full_rate_at: PositiveInt = 100
    power: NonNegativeFloat = 0.75

    def rate_for(self, examples: int) -> float:
        return self.rate * float(min(1, examples / self.full_rate_at) ** self.power)


class InnerLoop(Record):
    """AMAL's task classifier and inner update. The defaults are those of its tables 2 and 3.

    `rate` is z's, and the classifier's too unless there is a `classifier_rate`.
    """

    ways: Annotated[int, Field(ge=2)] = 5
    hidden: PositiveInt = 300
    steps: NonNegativeInt = 40
    rate: PositiveFloat = 0.1
    classifier_rate: PositiveFloat | None = added_key(None)
    optimiser: Literal["adam", "sgd"] = "adam"
    order: Literal[1, 2] = 1


class GeneratorSettings(Record):
    """`reads`: the frozen vector that stands for a text; the pooled one, or [CLS] as in AMAL.

    With `inner`, the generator is trained and benchmarked as in the paper: z is Gaussian, and the
    kernels start at random. Without `gated`, every gate stays at one.
    """

    adapter: AdapterSpec = AdapterSpec()
    latent: PositiveInt = 64
    hidden: PositiveInt = 150
    reads: Literal["pooled", "cls"] = "pooled"
    gated: bool = True
    inner: InnerLoop | None = None
    refinement: Refinement = Refinement()

    @field_validator("adapter")
    @classmethod
    def _has_gates(cls, adapter: AdapterSpec) -> AdapterSpec:
        if adapter.kind == "dense":
            raise ValueError("a dense adapter has no gates; use low_rank, bottleneck or bias")
        return adapter


class Prompt(Record):
    """How a text-to-text backbone is asked, and how it answers. Lengths are in tokens.

    `absent` is what it writes where the data says n/a.
    """

    template: str = "question: {description} context: {input}"
    absent: Annotated[str, Field(pattern=r"\S")] = "n/a"
    max_length: PositiveInt = 512
    max_answer: PositiveInt = 64
    beams: PositiveInt = 4
    early_stopping: bool = False

    @field_validator("template")
    @classmethod
    def _has_an_input(cls, template: str) -> str:
        if "{input}" not in template:
            raise ValueError("it must hold {input}, and may hold {description}")
        return template

    def of(self, description: str, text: str) -> str:
        parts = self.template.split("{input}")
        return text.join(part.replace("{description}", description) for part in parts)


class HypernetworkSettings(Record):
    """The defaults are HYPTER's. docs/training.md says what each key means."""

    encoder: str = "FacebookAI/roberta-base"
    train_encoder: bool = False
    reads: Literal["cls", "mean"] = "cls"
    kind: Literal["dense", "low_rank"] = "dense"
    layers: PositiveInt | None = None
    width: PositiveInt = 32
    hidden: PositiveInt | None = None
    activation: Literal["relu", "gelu"] = "relu"
    gain: PositiveFloat = 1e-7
    described: bool = True
    refinement: Refinement = Refinement()

    def adapter(self, depth: int) -> AdapterSpec:
        layers = self.layers or depth
        return AdapterSpec(kind=self.kind, layers=layers, rank=self.width, bottleneck=self.width)
