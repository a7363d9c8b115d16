"""A pooling and a row of the head for each theme."""

from dataclasses import dataclass
from functools import cached_property
from typing import final

from taskfit.arrays import Shape
from taskfit.generators.question_schema import GENERATED
from taskfit.model.heads.attending.head import POOLING_PREFIX, Pool, PoolingHead
from taskfit.model.heads.specs import ThemesSpec


@final
@dataclass(frozen=True, eq=False, kw_only=True)
class ThemesHead(PoolingHead[ThemesSpec]):
    """Each theme finds its own words in a text, and weighs the windows of a long one itself.

    Its `features` are those of all the poolings, side by side.
    """

    @cached_property
    def pools(self) -> list[Pool]:
        rows = [slice(at, at + 1) for at in range(len(self.bias))]
        generated = [{name: self.pooling[name][row] for name in GENERATED} for row in rows]
        return [
            ({**self.pooling, **own}, self.weight[row], self.bias[row])
            for own, row in zip(generated, rows, strict=True)
        ]

    def shapes(self) -> dict[str, Shape]:
        shapes = super().shapes()
        for name in GENERATED:
            _, *sizes = shapes[POOLING_PREFIX + name]
            shapes[POOLING_PREFIX + name] = (len(self.output.classes), *sizes)
        return shapes
