"""A generator's settings: the `[generator]` table of a recipe, kept with the trained weights."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from taskfit.adapters.spec import AdapterSpec
from taskfit.record import Record


class Refinement(Record):
    """`steps` Adam steps at rate x min(1, examples / full_rate_at) ^ power."""

    steps: NonNegativeInt = 10
    rate: PositiveFloat = 0.002
    full_rate_at: PositiveInt = 100
    power: NonNegativeFloat = 0.75

    def rate_for(self, examples: int) -> float:
        return self.rate * float(min(1, examples / self.full_rate_at) ** self.power)


class GeneratorSettings(Record):
    """`reads`: the frozen vector that stands for a text; the pooled one, or [CLS] as in AMAL."""

    adapter: AdapterSpec = AdapterSpec()
    latent: PositiveInt = 64
    hidden: PositiveInt = 150
    reads: Literal["pooled", "cls"] = "pooled"
    refinement: Refinement = Refinement()
