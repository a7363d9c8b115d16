"""What `generator.json` holds, for each kind of generator. Nothing here needs torch."""

from typing import Any, Literal

from pydantic import ConfigDict

from taskfit.backbones.identity import BackboneId
from taskfit.generators.settings import GeneratorSettings, HypernetworkSettings, Prompt, View
from taskfit.schema import Record
from taskfit.storage.store import Store

MAIN = "main"
"""The folder, inside a hypernetwork's, that holds the backbone if it was fine-tuned."""


class TrainedRecord(Record):
    """What every kind of generator records. A new kind subclasses it and fixes `kind`.

    Attributes:
        kind: The name of the method that trained it.
        trained_on: By set, the classes or sub-tasks that it was trained on.
        validated_on: The same, for those that chose its checkpoint.
        step: The training step of its weights.
    """

    kind: str
    backbone: BackboneId
    trained_on: dict[str, list[str]]
    validated_on: dict[str, list[str]]
    step: int


class GeneratorRecord(TrainedRecord):
    """A generator that reads examples.

    Attributes:
        max_length: The tokens of a text that were read in training. Version 1 lacks it.
    """

    kind: Literal["amal"] = "amal"
    settings: GeneratorSettings
    max_length: int | None = None


class HypernetworkRecord(TrainedRecord):
    """A generator that reads a description.

    Attributes:
        views: How each training set was worded, so that a benchmark words it alike.
    """

    kind: Literal["hypter"] = "hypter"
    settings: HypernetworkSettings
    encoder: BackboneId
    prompt: Prompt
    views: list[View]


class _AnyGeneratorRecord(TrainedRecord):
    """The keys that all kinds share, read from a generator of any kind."""

    model_config = ConfigDict(extra="ignore")


def _name_kind(keys: dict[str, Any]) -> dict[str, Any]:
    """Up to version 3, the two oldest kinds did not say which they were. One has a prompt."""
    return {"kind": "hypter" if "prompt" in keys else "amal"} | keys


GENERATORS: Store[TrainedRecord] = Store("generator", 4, _AnyGeneratorRecord, {3: _name_kind})
"""Saves any generator, and reads the shared keys. `loading.read_generator` reads all of them."""
