"""A recipe for a hypernetwork. docs/hypter.md lists its keys."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from taskfit.generators.settings import HypernetworkSettings, Prompt
from taskfit.generators.views import View
from taskfit.schema import Record, Share


class SubTaskSource(View):
    """Without a `weight` on any source, an epoch visits each sub-task once, as in the paper.

    `target`: which of several answers is taught; `span` prefers the input's own spelling.
    """

    weight: PositiveFloat | None = None
    target: Literal["any", "first", "span"] = "any"
    validated: bool = True


class Variation(Record):
    """Shares of the examples: untokenised, in lower case, and borrowed from another set as n/a."""

    plain_punctuation: Share = 0.0
    lower_case: Share = 0.0
    unrelated: Share = 0.0


class Stage(Record):
    """AdamW. The defaults are those of the paper's authors."""

    steps: PositiveInt
    rate: PositiveFloat = 3e-5
    warm_up: NonNegativeInt = 100
    weight_decay: NonNegativeFloat = 0.01
    clip: PositiveFloat = 0.1
    smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.1
    validate_every: PositiveInt = 500
    keep: Literal["best", "last"] = "best"
    checkpoint_every: PositiveInt = 100


class FineTuning(Stage):
    """Stage 1."""

    examples: PositiveInt = 32
    freeze_embeddings: bool = False


class Adaptation(Stage):
    """Stage 2. `tasks` is the paper's b, and `examples` its b'.

    `ungated`: the share of task batches that train a low-rank adapter's kernels alone.
    `even_lengths`: a task batch has one layout and inputs of like length, which saves padding.
    """

    tasks: PositiveInt = 4
    examples: PositiveInt = 16
    kernel_rate: PositiveFloat = 0.001
    ungated: Share = 0.0
    even_lengths: bool = False


class SubTaskValidation(Record):
    """On the dev files, with up to `examples` a sub-task. ZEST has its own metric."""

    metric: Literal["accuracy", "em", "f1"] = "accuracy"
    examples: PositiveInt | None = None


class HypterRecipe(Record):
    """Without `fine_tuning`, the backbone stays as it is. `grid`: values for keys of stage 2."""

    backbone: str
    seed: NonNegativeInt = 55
    prompt: Prompt = Prompt()
    hypernetwork: HypernetworkSettings = HypernetworkSettings()
    fine_tuning: FineTuning | None = None
    adaptation: Adaptation
    variation: Variation = Variation()
    validation: SubTaskValidation = SubTaskValidation()
    sources: Annotated[tuple[SubTaskSource, ...], Field(min_length=1)]
    grid: dict[
        Annotated[str, Field(pattern=r"^(hypernetwork|adaptation)\.\w+$")],
        Annotated[tuple[bool | int | float | str, ...], Field(min_length=1)],
    ] = {}
