"""What the generators for encoders share, and the one way to open any of them."""

from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from torch import nn

from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.loading import load_encoder
from taskfit.generators.kernels import Kernels
from taskfit.generators.loading import check_backbone, choose_backbone, load_weights, read_generator


class _Settings(Protocol):
    @property
    def adapter(self) -> AdapterSpec: ...


SettingsT = TypeVar("SettingsT", bound=_Settings)


class Generator(nn.Module, Generic[SettingsT]):
    """A network that makes a task's weights for one encoder.

    Attributes:
        record_type: What its generator.json holds.
        shipped: The name of the one that is opened by default.
        kernels: The part of the adapter that all tasks share.
        record: The description that it was opened with; None if it is untrained.
    """

    record_type: ClassVar[Any]
    shipped: ClassVar[str]
    record: Any = None

    def __init__(self, settings: SettingsT, encoder: Encoder, seed: int) -> None:
        super().__init__()
        self.settings = settings
        self.encoder = encoder
        self.kernels = Kernels(encoder.neutral_adapter(settings.adapter, seed))

    @classmethod
    def untrained_settings(cls, encoder: Encoder) -> SettingsT:
        """Return the settings for a backbone that comes without a generator."""
        settings: SettingsT = cls.record_type.model_fields["settings"].annotation()
        return settings

    @classmethod
    def open(
        cls,
        name: str | None = None,
        backbone: str | None = None,
        device: str | None = None,
        seed: int = 0,
    ) -> Self:
        """Return the named generator, frozen; for a backbone alone, an untrained one.

        Beside a name, `backbone` may name a copy of the one that it was trained for.
        """
        if name is None and backbone is not None:
            encoder = load_encoder(backbone, device)
            return cls(cls.untrained_settings(encoder), encoder, seed).requires_grad_(False).eval()
        name = name or cls.shipped
        folder, record, tensors = read_generator(name, cls.record_type)
        encoder = load_encoder(choose_backbone(record, backbone), device)
        check_backbone(name, record, encoder.identity)
        generator = cls(record.settings, encoder, seed)
        load_weights(folder, generator, tensors)
        generator.record = record
        return generator.eval()
