"""What `generator.json` holds, for each kind of generator. Nothing here needs torch."""

from typing import Any, ClassVar, Literal

from pydantic import ConfigDict, Field, model_validator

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

    format_version: ClassVar[int] = 3
    kind: str
    backbone: BackboneId
    trained_on: dict[str, list[str]]
    validated_on: dict[str, list[str]]
    step: int


class GeneratorRecord(TrainedRecord):
    """A generator that reads examples. It writes no `kind`, so that older releases can open it.

    Attributes:
        max_length: The tokens of a text that were read in training. Version 1 lacks it.
    """

    kind: Literal["amal"] = Field(default="amal", exclude=True)
    settings: GeneratorSettings
    max_length: int | None = None

    @property
    def format_version(self) -> int:  # type: ignore[override]
        return 3 if self.backbone.has_newer_keys or self.settings.has_newer_keys else 2


class HypernetworkRecord(TrainedRecord):
    """A generator that reads a description. It writes no `kind` either.

    Attributes:
        views: How each training set was worded, so that a benchmark words it alike.
    """

    kind: Literal["hypter"] = Field(default="hypter", exclude=True)
    settings: HypernetworkSettings
    encoder: BackboneId
    prompt: Prompt
    views: list[View]

    @property
    def format_version(self) -> int:  # type: ignore[override]
        return 3 if self.backbone.has_newer_keys or self.encoder.has_newer_keys else 2


class _AnyGeneratorRecord(TrainedRecord):
    """The keys that all kinds share, read from a generator of any kind."""

    model_config = ConfigDict(extra="ignore")

    @model_validator(mode="before")
    @classmethod
    def _infer_kind(cls, keys: dict[str, Any]) -> dict[str, Any]:
        """Add the `kind` that files before version 3 lack. Of their two kinds, one has a prompt."""
        return {"kind": "hypter" if "prompt" in keys else "amal"} | keys


GENERATORS: Store[TrainedRecord] = Store("generator", 3, _AnyGeneratorRecord)
"""Saves any generator, and reads the shared keys. `loading.read_generator` reads all of them."""
