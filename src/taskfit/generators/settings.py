"""The tables of a recipe that are saved with a generator's weights. Nothing here needs torch."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from taskfit.adapters.spec import AdapterSpec
from taskfit.schema import Record, added_key

LAYOUT_SLOT = re.compile(r"\{(input|description|\d+)\}")
SCALE_SPREAD = 0.3


class Refinement(Record):
    """The gradient steps that fit a generated adapter to the user's examples."""

    steps: NonNegativeInt = 10
    rate: PositiveFloat = 0.002
    full_rate_at: PositiveInt = 100
    power: NonNegativeFloat = 0.75

    def rate_for(self, examples: int) -> float:
        """Return Adam's learning rate: rate x min(1, examples / full_rate_at) ^ power."""
        return self.rate * float(min(1, examples / self.full_rate_at) ** self.power)


class NamesPrior(Record):
    """What a fit expects of a task's names alone.

    A task is familiar if its adapter turns the names' vectors far, as the shipped ones do for
    sentiment. It is measured as their mean cosine with the frozen ones, which is near 1 for topics.

    Attributes:
        familiar: The cosine at which examples count only as far as they predict each other.
        familiar_factor: On the logits of a familiar task without examples.
        many_factor: The same for one with many classes.
    """

    familiar: float = 0.78
    familiar_factor: PositiveFloat = 1.0
    many_factor: PositiveFloat = 1.0


class InnerLoop(Record):
    """AMAL's task classifier and inner update. The defaults are those of its tables 2 and 3.

    Attributes:
        ways: The number of classes that the classifier tells apart.
        hidden: The width of the classifier's hidden layer.
        steps: The number of inner steps.
        rate: The learning rate of the steps.
        classifier_rate: The classifier's learning rate, if it differs from that of z.
        gate_steps: How many of the steps move z; by default, all. The others move only the
            classifier, and so need no pass through the backbone.
        training_gate_steps: The same in training episodes, if it differs.
        optimiser: `"adam"` or `"sgd"`.
        classifier_optimiser: The classifier's, if it differs from that of z.
        order: 2 differentiates through the steps; 1 treats them as a constant.
        kernels: Their start: `"orthogonal"` as in the paper, or `"neutral"`, which changes nothing
            and has every gate at one.
        standardise: Centre and scale the classifier's inputs by the task's examples, so that one
            rate of plain gradient steps suits any backbone.

    Examples:
        >>> InnerLoop(steps=5, optimiser="sgd", order=2).rate
        0.1
    """

    ways: Annotated[int, Field(ge=2)] = 5
    hidden: PositiveInt = 300
    steps: NonNegativeInt = 40
    rate: PositiveFloat = 0.1
    classifier_rate: PositiveFloat | None = added_key(None)
    gate_steps: NonNegativeInt | None = added_key(None)
    training_gate_steps: NonNegativeInt | None = added_key(None)
    optimiser: Literal["adam", "sgd"] = "adam"
    classifier_optimiser: Literal["adam", "sgd"] | None = added_key(None)
    order: Literal[1, 2] = 1
    kernels: Literal["orthogonal", "neutral"] = added_key("orthogonal")
    standardise: bool = added_key(False)

    def for_classifier(self) -> Self:
        """Return the settings whose `rate` and `optimiser` are the classifier's."""
        rate = self.classifier_rate or self.rate
        optimiser = self.classifier_optimiser or self.optimiser
        return self.model_copy(update={"rate": rate, "optimiser": optimiser})


class GeneratorSettings(Record):
    """The shape of a generator that reads examples.

    Attributes:
        latent: The width of z.
        hidden: The width of the decoder.
        reads: The frozen vector that stands for a text: the pooled one, or [CLS] as in AMAL.
        gated: If false, every gate stays at one, so all tasks share one adapter.
        inner: If set, the generator is trained and benchmarked as in AMAL: z is Gaussian, and an
            inner loop takes the place of the closed-form head.
        scale_spread: How far, in logarithms, a fit expects a task's best scale of logits to lie
            from the learned one.
    """

    adapter: AdapterSpec = AdapterSpec()
    latent: PositiveInt = 64
    hidden: PositiveInt = 150
    reads: Literal["pooled", "cls"] = "pooled"
    gated: bool = True
    names: NamesPrior = added_key(NamesPrior())
    inner: InnerLoop | None = None
    refinement: Refinement = Refinement()
    scale_spread: PositiveFloat = added_key(SCALE_SPREAD)

    @field_validator("adapter")
    @classmethod
    def _check_has_gates(cls, adapter: AdapterSpec) -> AdapterSpec:
        if adapter.kind == "dense":
            raise ValueError("a dense adapter has no gates; use low_rank, bottleneck or bias")
        return adapter


def _check_has_input(template: str) -> str:
    if "{input}" not in template:
        raise ValueError("it must hold {input}, and may hold {description}")
    return template


Template = Annotated[str, AfterValidator(_check_has_input)]


class Prompt(Record):
    """How a text-to-text backbone is asked, and how it answers.

    Attributes:
        absent: What it writes where the data says n/a.
        max_length: The most tokens of a prompt.
        max_answer: The most tokens of an answer.
    """

    template: Template = "question: {description} context: {input}"
    absent: Annotated[str, Field(pattern=r"\S")] = "n/a"
    max_length: PositiveInt = 512
    max_answer: PositiveInt = 64
    beams: PositiveInt = 4
    early_stopping: bool = False

    def of(self, description: str, text: str) -> str:
        """Return the prompt for one text. Braces in either argument stay as they are."""
        parts = self.template.split("{input}")
        return text.join(part.replace("{description}", description) for part in parts)


class HypernetworkSettings(Record):
    """The shape of a generator that reads a description. The defaults are HYPTER's.

    Attributes:
        encoder: The model that reads the description.
        reads: The vector that stands for the description: the first state, or the mean.
        kind: The decoders write every weight of a dense adapter, or the gates of a low-rank one.
        layers: The number of adapted layers, from the top; by default, all.
        width: The adapter's bottleneck or rank.
        hidden: The decoders' width; by default, a quarter of the backbone's.
        gain: The gain with which the decoders' first layer is initialised.
        described: If false, every task is read as an empty description, and so has one adapter.
    """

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
        """Return the adapter's shape on a backbone of `depth` layers."""
        layers = self.layers or depth
        return AdapterSpec(kind=self.kind, layers=layers, rank=self.width, bottleneck=self.width)


class Layout(Record):
    """Templates for what a prompt gets. `{0}`, `{1}`... are the input's parts between markers."""

    input: str = "{input}"
    description: str = "{description}"


class View(Record):
    """How a set of sub-tasks is worded.

    Training draws from all wordings and layouts. Scoring takes the first of each.

    Attributes:
        descriptions: A JSON file that describes KILT's relations, relative to the data folder.
        markers: Strings that split an input into the parts that a layout rearranges.
    """

    set: str
    wordings: Annotated[
        tuple[Literal["description", "first_clause", "name", "paraphrases"], ...],
        Field(min_length=1),
    ] = ("description",)
    descriptions: str | None = None
    markers: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    layouts: Annotated[tuple[Layout, ...], Field(min_length=1)] = (Layout(),)

    @model_validator(mode="after")
    def _check_slots(self) -> Self:
        for layout in self.layouts:
            for slot in LAYOUT_SLOT.findall(layout.input + layout.description):
                if slot.isdigit() and int(slot) >= len(self.markers):
                    raise ValueError("a layout uses more parts than there are markers")
        return self
