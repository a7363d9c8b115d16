"""What a generator's folder says of it, readable without torch."""

from typing import ClassVar

from taskfit.backbones.identity import BackboneId
from taskfit.generators.settings import GeneratorSettings, HypernetworkSettings, Prompt
from taskfit.generators.views import View
from taskfit.schema import Record
from taskfit.storage.store import Store

MAIN = "main"
"""The folder, inside a hypernetwork's, that holds the backbone if it was fine-tuned."""


class _Trained(Record):
    """`trained_on` and `validated_on` list the classes or sub-tasks used of each set."""

    format_version: ClassVar[int] = 2
    backbone: BackboneId
    trained_on: dict[str, list[str]]
    validated_on: dict[str, list[str]]
    step: int


class GeneratorRecord(_Trained):
    """`max_length`: the tokens of a text that were read in training. Version 1 lacks it."""

    settings: GeneratorSettings
    max_length: int | None = None


class HypernetworkRecord(_Trained):
    """`views`: how each training set was worded, so that a benchmark words it alike."""

    settings: HypernetworkSettings
    encoder: BackboneId
    prompt: Prompt
    views: list[View]


GENERATORS: Store[GeneratorRecord | HypernetworkRecord] = Store(
    "generator", 2, GeneratorRecord | HypernetworkRecord
)
