"""What the tasks that read texts with an encoder share: finding it, and a runtime for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from taskfit.adapters.arrays import AdapterArrays, adapter_shapes
from taskfit.adapters.spec import AdapterSpec
from taskfit.arrays import Array, Shape
from taskfit.backbones.outline import EncoderOutline
from taskfit.runtimes.base import Runtime
from taskfit.runtimes.needs import Needs, Placement
from taskfit.runtimes.select import open_in_torch, open_onnx_if_chosen, open_outline
from taskfit.tasks.base import Task
from taskfit.tasks.locate import SavedTask, SpecT

if TYPE_CHECKING:
    from taskfit.backbones.encoder import Encoder

_ADAPTER_PREFIX = "adapter."


@dataclass(frozen=True, eq=False, kw_only=True)
class EncoderTask(Task[SpecT]):
    """A task whose prediction needs torch only if its runtime does.

    Attributes:
        adapter: What changes the encoder's top layers. None for the frozen control.
    """

    adapter: AdapterArrays | None

    @property
    def needs(self) -> Needs:
        """What the task runs. By default, its adapter and nothing after it."""
        spec = None if self.adapter is None else self.adapter.spec
        return Needs((spec or AdapterSpec()).layers, frozenset({spec}))

    @property
    def placement(self) -> Placement:
        return Placement(self.spec.backbone, self.device, self.bundled_backbone)

    @cached_property
    def outline(self) -> EncoderOutline:
        """The encoder's sizes and tokenizer."""
        return open_outline(self.runtime, self.placement, self.needs)

    @cached_property
    def encoder(self) -> "Encoder":
        """The encoder in torch, for fitting further and for exporting."""
        return open_in_torch(self.placement)

    def adapter_tensors(self) -> dict[str, Array]:
        """Return the adapter's tensors, by the names that they are saved under."""
        if self.adapter is None:
            return {}
        return {_ADAPTER_PREFIX + name: array for name, array in self.adapter.tensors.items()}

    def adapter_shapes(self) -> dict[str, Shape]:
        """Return the shapes that `adapter_tensors` must have on this encoder."""
        if self.adapter is None:
            return {}
        spec = self.adapter.spec
        shapes = adapter_shapes(spec, self.outline.sites(spec.layers))
        return {_ADAPTER_PREFIX + name: shape for name, shape in shapes.items()}


def open_runtime(tasks: Sequence[EncoderTask[Any]], tokens: int) -> Runtime:
    """Return the runtime in which tasks of one `batch_key` read so many tokens together."""
    first = tasks[0]
    needs = first.needs
    for task in tasks[1:]:
        needs |= task.needs
    operations = len(tasks) * tokens * first.outline.operations_per_token
    runtime = open_onnx_if_chosen(first.runtime, first.placement, needs, operations)
    if runtime is not None:
        return runtime
    from taskfit.runtimes.torch import TorchRuntime

    return TorchRuntime(first.encoder, needs.layers)


def read_adapter(saved: SavedTask[Any]) -> AdapterArrays | None:
    """Return the adapter of a saved task whose spec has the key `adapter`. It is not checked."""
    if saved.spec.adapter is None:
        return None
    return AdapterArrays(saved.spec.adapter, saved.tensors_under(_ADAPTER_PREFIX))
