"""What a task asks of a runtime, in values that name a cached graph and reach another process."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.identity import BackboneId
from taskfit.schema import Record

IDS = "input_ids"
MASK = "attention_mask"
STATES = "token_states"
VECTORS = "vectors"
WIDTH = "width"
"""In a shape, the size of the encoder's token states."""

Sizes = tuple[int | str, ...]
"""A shape. A name stands for a size that is not known in advance."""


def fill_sizes(shape: Sizes, sizes: Mapping[str, int]) -> tuple[int, ...]:
    """Return the shape with a number for each name.

    >>> fill_sizes(("batch", 3), {"batch": 8})
    (8, 3)
    """
    return tuple(sizes[size] if isinstance(size, str) else size for size in shape)


class Network(Record):
    """A small torch function over token states, such as a tagger. Its weights are inputs too.

    Training defines it once, in torch. One runtime calls it and the other traces it.

    Attributes:
        builder: As `module:name`, a function of an `Encoder` and this record. It returns the
            function from the inputs, by name, to a tuple of tensors.
        inputs: The name and the shape of each input.
        integers: The inputs that hold whole numbers. Any of them may be 0 or 1.
        outputs: The names of the results.
    """

    builder: str
    inputs: tuple[tuple[str, Sizes], ...]
    integers: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Placement:
    """A backbone, and where it runs.

    Attributes:
        device: A torch device, or None for the default.
        bundled: The folder of a copy that came with a task.
    """

    backbone: BackboneId
    device: str | None = None
    bundled: Path | None = None


@dataclass(frozen=True)
class Needs:
    """What some tasks will run.

    Attributes:
        layers: How many layers are on top of the trunk.
        adapters: The shapes of their adapters, with None for the frozen model.
        networks: What reads the token states.
    """

    layers: int
    adapters: frozenset[AdapterSpec | None]
    networks: frozenset[Network] = frozenset()

    def __or__(self, other: "Needs") -> "Needs":
        """Return what both need, over one trunk."""
        layers = max(self.layers, other.layers)
        return Needs(layers, self.adapters | other.adapters, self.networks | other.networks)
