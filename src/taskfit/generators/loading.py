"""Opening a generator by a shipped name, a path or a Hub id."""

from dataclasses import dataclass
from pathlib import Path

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.loading import load_encoder, load_text_to_text
from taskfit.backbones.seq2seq import TextToText
from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.generators.from_description import Hypernetwork
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.schema import GENERATORS, MAIN, GeneratorRecord, HypernetworkRecord
from taskfit.generators.settings import GeneratorSettings
from taskfit.storage import hub

DEFAULT = "minilm"
DEFAULT_HYPERNETWORK = "flan-t5-small"
_SHIPPED = Path(__file__).parent.parent / "pretrained"


@dataclass(frozen=True)
class OpenHypernetwork:
    record: HypernetworkRecord
    network: Hypernetwork
    backbone: TextToText

    def adapter(self, description: str, control: str | None) -> Adapter | None:
        if control == "frozen":
            return None
        return self.network.shared() if control == "shared" else self.network(description)


def open_generator(
    name: str | None, backbone: str | None, device: str | None, seed: int
) -> tuple[ExampleGenerator, Encoder]:
    """The named generator with its backbone; with only a backbone, an untrained one."""
    if name is None and backbone is not None:
        encoder = load_encoder(backbone, device)
        return ExampleGenerator(GeneratorSettings(), encoder, seed).requires_grad_(False), encoder
    name = DEFAULT if name is None else name
    folder = find_generator(name)
    record, tensors = GENERATORS.load(folder)
    if not isinstance(record, GeneratorRecord):
        raise TaskfitError(
            f"The generator {name} is for extracting fields. To classify, use {DEFAULT!r}."
        )
    if backbone is None or backbone == record.backbone.name:
        encoder = load_encoder(record.backbone, device)
    else:
        encoder = load_encoder(backbone, device)
    _check_same(name, record.backbone, encoder.identity)
    generator = ExampleGenerator(record.settings, encoder, seed)
    GENERATORS.check_tensors(folder, tensors, generator.state_dict())
    generator.load_state_dict(tensors)
    return generator.requires_grad_(False), encoder


def open_hypernetwork(name: str, backbone: str | None, device: str | None) -> OpenHypernetwork:
    folder = find_generator(name)
    record, tensors = GENERATORS.load(folder)
    if not isinstance(record, HypernetworkRecord):
        raise TaskfitError(
            f"The generator {name} is for classifying. To extract fields, use "
            f"{DEFAULT_HYPERNETWORK!r}."
        )
    if backbone is None and record.backbone.revision is None and (folder / MAIN).is_dir():
        backbone = str(folder / MAIN)  # Wherever the folder has been moved.
    own = backbone in (None, record.backbone.name)
    model = load_text_to_text(record.backbone if own else str(backbone), device)
    _check_same(name, record.backbone, model.identity)
    network = Hypernetwork(record.settings, model, load_encoder(record.encoder, device), 0)
    GENERATORS.check_tensors(folder, tensors, network.state_dict())
    network.load_state_dict(tensors)
    return OpenHypernetwork(record, network.requires_grad_(False), model)


def _check_same(name: str, wanted: BackboneId, found: BackboneId) -> None:
    if found.fingerprint != wanted.fingerprint:
        raise TaskfitError(
            f"The generator {name} was made for the backbone {wanted.name}, not for "
            f"{found.name}. Give only one of generator and backbone."
        )


def find_generator(name: str) -> Path:
    shipped = sorted(path.parent.name for path in _SHIPPED.glob(f"*/{GENERATORS.file}"))
    if name in shipped:
        return _SHIPPED / name
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if "/" not in name or not hub.is_hub_id(name):
        raise TaskfitError(
            f"There is no generator {name!r}.{suggestion(name, shipped)} Give a shipped one "
            f"({listing(shipped)}), a folder written by taskfit train, or a Hub id."
        )
    return hub.stored_folder(name, GENERATORS.kind, f"{MAIN}/*")
