"""The tables of outputs, heads and shipped models.

They name each class as `module:name`, so that a kind is imported only when it is used, and reading
a task's description never waits for torch.
"""

from typing import NamedTuple

OUTPUTS = {
    "labels": "taskfit.model.outputs.labels:LabelOutput",
    "field": "taskfit.model.outputs.fields:FieldOutput",
    "choices": "taskfit.model.outputs.fields:ChoiceOutput",
    "table": "taskfit.model.outputs.table:TableOutput",
}
"""By an output's `kind` in task.json."""

PROMPTS = {
    "labels": "taskfit.teaching.prompt:LabelPrompt",
    "field": "taskfit.teaching.prompt:FieldPrompt",
    "choices": "taskfit.teaching.prompt:ChoicePrompt",
    "table": "taskfit.teaching.prompt:TablePrompt",
}
"""For the kinds of output that an LLM can teach."""


class HeadKind(NamedTuple):
    """The classes of one kind of head, and the kind of generator that makes it."""

    spec: str
    head: str
    fitter: str
    generator: str


def _in_package(package: str, name: str, generator: str) -> HeadKind:
    package = f"taskfit.model.{package}"
    spec = f"taskfit.model.heads.specs:{name}Spec"
    return HeadKind(spec, f"{package}.head:{name}Head", f"{package}.fit:{name}Fitter", generator)


HEADS = {
    "pooled": _in_package("heads.pooled", "Pooled", "amal"),
    "attending": _in_package("heads.attending", "Attending", "questions"),
    "themes": _in_package("heads.themes", "Themes", "questions"),
    "cloze": _in_package("heads.cloze", "Cloze", "cloze"),
    "tagging": _in_package("heads.tagging", "Tagging", "spans"),
    "writing": _in_package("free_text", "Writing", "hypter"),
}
"""By a head's `kind` in task.json."""

PEFT_WRITERS = {
    "pooled": "taskfit.export.peft:write_classifier",
    "writing": "taskfit.export.peft:write_extractor",
}
"""For the kinds of head that have the capability `peft`."""


class Models(NamedTuple):
    """What can answer the outputs of one role.

    Attributes:
        heads: The first serves a backbone that comes without a generator.
        fast: The best shipped generator of the small size.
        accurate: The best shipped generator of any size.
        default: `fast` or `accurate`.
        taught: What `accurate` stands for once there are examples, if that is another.
    """

    heads: tuple[str, ...]
    fast: str
    accurate: str
    default: str = "fast"
    taught: str | None = None

    def choose(self, size: str | None, *, has_examples: bool) -> str:
        """Return the generator that a size, or the default one, stands for."""
        if (size or self.default) == "fast":
            return self.fast
        return (has_examples and self.taught) or self.accurate


MODELS = {
    "categories": Models(("pooled", "cloze"), fast="minilm", accurate="accurate", taught="mpnet"),
    "themes": Models(
        ("pooled", "themes", "cloze"), fast="questions", accurate="accurate", default="accurate"
    ),
    "question": Models(
        ("attending", "cloze"), fast="questions", accurate="accurate", default="accurate"
    ),
    "field": Models(
        ("tagging", "writing"), fast="spans", accurate="spans-accurate", default="accurate"
    ),
}
"""By an output's `role`."""
