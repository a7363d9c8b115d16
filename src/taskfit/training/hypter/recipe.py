"""The keys of a recipe that trains a hypernetwork."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from taskfit.generators.settings import HypernetworkSettings, Prompt, Template, View
from taskfit.schema import Record, Share, added_key

GridKey = Annotated[str, Field(pattern=r"^(hypernetwork|adaptation)\.\w+$")]
GridValues = Annotated[tuple[bool | int | float | str, ...], Field(min_length=1)]


class SubTaskSource(View):
    """A set of sub-tasks to train on, and how it is worded.

    Attributes:
        weight: How often the set is drawn. Without a weight on any source, an epoch visits each
            sub-task once, as in the paper.
        target: Which of several answers is taught. `span` prefers the input's own spelling.
        validated: Whether its dev file is scored.
    """

    weight: PositiveFloat | None = None
    target: Literal["any", "first", "span"] = "any"
    validated: bool = True


class Variation(Record):
    """The shares of the training examples that are altered.

    Attributes:
        plain_punctuation: Tokenised punctuation is written as people type it.
        lower_case: The text and the answer are in lower case.
        unrelated: The text is borrowed from another set, and so has no answer.
    """

    plain_punctuation: Share = 0.0
    lower_case: Share = 0.0
    unrelated: Share = 0.0


class Stage(Record):
    """AdamW's settings for one stage. The defaults are those of the paper's authors."""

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
    """Stage 1, which trains the backbone on `examples` examples an update."""

    examples: PositiveInt = 32
    freeze_embeddings: bool = False


class Adaptation(Stage):
    """Stage 2, which trains the hypernetwork.

    Attributes:
        tasks: The paper's b, the sub-tasks in an update.
        examples: The paper's b', the examples of each.
        kernel_rate: The peak rate of a low-rank adapter's kernels.
        ungated: The share of batches that train those kernels alone, with every gate at one.
        even_lengths: A batch has one layout and inputs of like length, which saves padding.
        template: The prompt's template from this stage on, if it differs from that of stage 1.
    """

    tasks: PositiveInt = 4
    examples: PositiveInt = 16
    kernel_rate: PositiveFloat = 0.001
    ungated: Share = 0.0
    even_lengths: bool = False
    template: Template | None = added_key(None)


class SubTaskValidation(Record):
    """Scoring on the dev files, with up to `examples` a sub-task. ZEST has its own metric."""

    metric: Literal["accuracy", "em", "f1"] = "accuracy"
    examples: PositiveInt | None = None


class HypterRecipe(Record):
    """A whole recipe.

    Attributes:
        fine_tuning: Without it, the backbone stays as it is.
        grid: The values that `--grid` tries for keys of stage 2.
    """

    backbone: str
    seed: NonNegativeInt = 55
    prompt: Prompt = Prompt()
    hypernetwork: HypernetworkSettings = HypernetworkSettings()
    fine_tuning: FineTuning | None = None
    adaptation: Adaptation
    variation: Variation = Variation()
    validation: SubTaskValidation = SubTaskValidation()
    sources: Annotated[tuple[SubTaskSource, ...], Field(min_length=1)]
    grid: dict[GridKey, GridValues] = {}

    def for_stage_2(self) -> Self:
        """Return the recipe with the prompt that stage 2 and the saved generator use."""
        if self.adaptation.template is None:
            return self
        prompt = self.prompt.model_copy(update={"template": self.adaptation.template})
        return self.model_copy(update={"prompt": prompt})
