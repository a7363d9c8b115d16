"""An adapter as a task holds it: in NumPy arrays, which every runtime can read."""

import hashlib
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Self, final
from weakref import WeakKeyDictionary

import numpy as np

from taskfit.adapters.kinds import Sites, plan_maps
from taskfit.adapters.shelf import ShelvedArrays
from taskfit.adapters.spec import AdapterSpec
from taskfit.arrays import Array, Shape

_BYTES_IN_MEMORY = 2**24
"""Of all of a process's adapters together. The others are shelved."""

_LOCK = threading.Lock()
_sizes_in_memory: WeakKeyDictionary["AdapterArrays", int] = WeakKeyDictionary()


@final
class AdapterArrays:
    """The `spec` and the `tensors` of an `Adapter`, which makes these and is made from them.

    A process keeps only its first few in memory, so that a hundred tasks take little more than one.
    """

    def __init__(self, spec: AdapterSpec, tensors: Mapping[str, Array]) -> None:
        self.spec = spec
        self._tensors: Mapping[str, Array] | ShelvedArrays = tensors
        size = sum(array.nbytes for array in tensors.values())
        with _LOCK:
            if not _sizes_in_memory or sum(_sizes_in_memory.values()) + size <= _BYTES_IN_MEMORY:
                _sizes_in_memory[self] = size
            elif size:
                with suppress(OSError):  # A full disk only costs memory.
                    self._tensors = ShelvedArrays(tensors)

    @property
    def tensors(self) -> Mapping[str, Array]:
        """The arrays, by name. Take them once for each use."""
        return self._tensors.read() if isinstance(self._tensors, ShelvedArrays) else self._tensors

    def __reduce__(self) -> tuple[type[Self], tuple[AdapterSpec, Mapping[str, Array]]]:
        # An open file cannot be pickled.
        return type(self), (self.spec, self.tensors)

    @cached_property
    def digest(self) -> str:
        """Equal for adapters that have the same values, and so give the same states."""
        digest = hashlib.sha256()
        for name, array in sorted(self.tensors.items()):
            digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()


def no_change(sites: Sites) -> dict[str, Array]:
    """Return the tensors of a low-rank adapter that changes nothing at these sites."""
    shapes = adapter_shapes(AdapterSpec(rank=1), sites)
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def adapter_shapes(spec: AdapterSpec, sites: Sites) -> dict[str, Shape]:
    """Return the shape of each of an adapter's tensors, by name.

    >>> adapter_shapes(AdapterSpec(rank=2), {"5.ffn_in": (4, 8)})
    {'5.ffn_in.delta.u': (8, 2), '5.ffn_in.delta.e': (2,), '5.ffn_in.delta.v': (4, 2)}
    """
    shapes: dict[str, Shape] = {}
    for site, parts in plan_maps(spec, sites).items():
        for part, (inputs, outputs) in parts.items():
            if spec.kind == "dense":
                shapes[f"{site}.{part}.w"] = (inputs, outputs)
                shapes[f"{site}.{part}.b"] = (outputs,)
            else:
                shapes[f"{site}.{part}.u"] = (outputs, spec.rank)
                shapes[f"{site}.{part}.e"] = (spec.rank,)
                shapes[f"{site}.{part}.v"] = (inputs, spec.rank)
    return shapes
