"""A generator's folder, and finding one by a shipped name, a path or a Hub id."""

from pathlib import Path

from taskfit import hub
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.loading import load_encoder
from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.generators.generator import Generator
from taskfit.generators.settings import GeneratorSettings
from taskfit.record import Record
from taskfit.storage.store import Store

DEFAULT = "minilm"
_SHIPPED = Path(__file__).parent.parent / "pretrained"


class GeneratorRecord(Record):
    """`trained_on` and `validated_on` list the classes used of each set."""

    backbone: BackboneId
    settings: GeneratorSettings
    trained_on: dict[str, list[str]]
    validated_on: dict[str, list[str]]
    step: int


GENERATORS = Store("generator", 1, GeneratorRecord)


def open_generator(
    name: str | None, backbone: str | None, device: str | None, seed: int
) -> tuple[Generator, Encoder]:
    """The named generator with its backbone; with only a backbone, an untrained one."""
    if name is None and backbone is not None:
        encoder = load_encoder(backbone, device)
        return Generator(GeneratorSettings(), encoder, seed).requires_grad_(False), encoder
    name = DEFAULT if name is None else name
    folder = _find(name)
    record, tensors = GENERATORS.load(folder)
    if backbone is None or backbone == record.backbone.name:
        encoder = load_encoder(record.backbone, device)
    else:
        encoder = load_encoder(backbone, device)
    if encoder.identity.fingerprint != record.backbone.fingerprint:
        raise TaskfitError(
            f"The generator {name} was made for the backbone {record.backbone.name}, not for "
            f"{backbone}. Give only one of generator and backbone."
        )
    generator = Generator(record.settings, encoder, seed)
    GENERATORS.check_tensors(folder, tensors, generator.state_dict())
    generator.load_state_dict(tensors)
    return generator.requires_grad_(False), encoder


def _find(name: str) -> Path:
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
    cached = hub.cached_folder(name, None, GENERATORS.file)
    if cached is not None and any(cached.glob("*.safetensors")):
        return cached
    return hub.download(name, None, [GENERATORS.file, "tensors-*.safetensors"], "generator")
