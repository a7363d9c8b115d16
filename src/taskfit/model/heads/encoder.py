"""What the heads that read texts with an encoder share: finding it, and a runtime for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from taskfit.adapters.arrays import adapter_shapes
from taskfit.adapters.spec import AdapterSpec
from taskfit.arrays import Shape
from taskfit.backbones.outline import EncoderOutline
from taskfit.model.heads.base import ADAPTER_PREFIX, Head, OutputT, SpecT
from taskfit.model.language import is_unreadable
from taskfit.runtimes.base import Runtime
from taskfit.runtimes.needs import Needs, Placement
from taskfit.runtimes.select import open_in_torch, open_onnx_if_chosen, open_outline

if TYPE_CHECKING:
    from taskfit.backbones.encoder import Encoder
    from taskfit.runtimes.onnx_parts import Part


@dataclass(frozen=True, eq=False, kw_only=True)
class EncoderHead(Head[SpecT, OutputT]):
    """A head whose prediction needs torch only if its runtime does."""

    @property
    def needs(self) -> Needs:
        """What the head runs. By default, its adapter and nothing after it."""
        spec = self.spec.adapter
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

    def prepare_parts(self) -> "set[Part]":
        """Return the parts that it needs in its ONNX runtime, once they are in the cache."""
        from taskfit.runtimes import onnx_cache, onnx_parts

        parts = onnx_parts.list_parts(self.needs)
        onnx_cache.prepare(self.placement, parts)
        return parts

    def misreads(self, texts: Sequence[str]) -> bool:
        return is_unreadable(self.outline, texts)

    def adapter_shapes(self) -> dict[str, Shape]:
        """Return the shapes of the adapter's tensors, by the names that they are saved under."""
        spec = self.spec.adapter
        if spec is None:
            return {}
        shapes = adapter_shapes(spec, self.outline.sites(spec.layers))
        return {ADAPTER_PREFIX + name: shape for name, shape in shapes.items()}


def open_runtime(heads: Sequence[EncoderHead[Any, Any]], tokens: int) -> Runtime:
    """Return the runtime in which heads of one `batch_key` read so many tokens together."""
    first = heads[0]
    needs = first.needs
    for head in heads[1:]:
        needs |= head.needs
    operations = len(heads) * tokens * first.outline.operations_per_token
    runtime = open_onnx_if_chosen(first.runtime, first.placement, needs, operations)
    if runtime is not None:
        return runtime
    from taskfit.runtimes.torch import TorchRuntime

    return TorchRuntime(first.encoder, needs.layers)
