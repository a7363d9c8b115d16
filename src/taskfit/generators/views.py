"""How a recipe words a set of sub-tasks: the descriptions it uses, and the inputs' layouts."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from taskfit.schema import Record

_SLOT = re.compile(r"\{(input|description|\d+)\}")


class Layout(Record):
    """What the prompt gets. `{0}`, `{1}` and so on are the input's parts between its markers."""

    input: str = "{input}"
    description: str = "{description}"


class View(Record):
    """The first wording and the first layout are the ones that are scored; training uses all.

    `descriptions`: a JSON file for KILT's relations, from the folder that holds the set's folder.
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
    def _has_a_part_for_each_slot(self) -> Self:
        slots = [s for one in self.layouts for s in _SLOT.findall(one.input + one.description)]
        if any(slot.isdigit() and int(slot) >= len(self.markers) for slot in slots):
            raise ValueError("a layout uses more parts than there are markers")
        return self

    def lay_out(self, description: str, text: str, layout: Layout | None = None) -> tuple[str, str]:
        """The description and the input. An input without its markers stays as it is."""
        layout, values = layout or self.layouts[0], {"input": text, "description": description}
        if self.markers:
            parts = re.split(
                "|".join(map(re.escape, self.markers)), text, maxsplit=len(self.markers)
            )
            if len(parts) <= len(self.markers):
                return description, text
            values |= {str(number): part.strip() for number, part in enumerate(parts[1:])}
        filled = (_SLOT.sub(lambda m: values[m[1]], t) for t in (layout.description, layout.input))
        return next(filled), next(filled)
