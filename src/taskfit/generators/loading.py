"""Opening a generator by a shipped name, a path or a Hub id."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar, cast

from torch import Tensor, float16, nn

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.loading import load_encoder, load_text_to_text
from taskfit.backbones.seq2seq import TextToText
from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.generators.from_description import Hypernetwork
from taskfit.generators.schema import (
    GENERATORS,
    MAIN,
    HypernetworkRecord,
    TrainedRecord,
)
from taskfit.storage import hub

R = TypeVar("R", bound=TrainedRecord)

DEFAULT_HYPERNETWORK = "flan-t5-small"
_SHIPPED = Path(__file__).parent.parent / "pretrained"
_PURPOSES = {
    "amal": "classifying",
    "hypter": "extracting fields as free text",
    "spans": "extracting fields",
    "cloze": "labels, questions and scales",
    "questions": "questions and scales",
}
"""By kind, for messages."""


@dataclass(frozen=True)
class OpenHypernetwork:
    """A trained hypernetwork, with the backbone that it writes adapters for."""

    record: HypernetworkRecord
    network: Hypernetwork
    backbone: TextToText

    def adapter(self, description: str, control: str | None) -> Adapter | None:
        """Return the adapter for a description, or what `control` puts in its place."""
        if control == "frozen":
            return None
        if control == "shared":
            return self.network.shared()
        generated: Adapter = self.network(description)
        return generated


def find_generator(name: str) -> Path:
    """Return the folder of a shipped generator, of a local one, or of one on the Hub."""
    shipped = _list_shipped()
    if name in shipped:
        return _SHIPPED / name
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder
    if "/" not in name or not hub.is_hub_id(name):
        raise TaskfitError(
            f"There is no generator {name!r}.{suggestion(name, shipped)} Give a shipped one "
            f"({listing(shipped)}), a folder written by taskfit train, or a Hub id."
        )
    return hub.stored_folder(name, GENERATORS.kind, f"{MAIN}/*")


def generator_kind(name: str) -> str:
    """Return the name of the method that trained a generator, such as `amal`."""
    return GENERATORS.describe(find_generator(name)).kind


def shipped_backbones() -> set[str]:
    """Return the names of the backbones that the shipped generators use."""
    return {GENERATORS.describe(_SHIPPED / name).backbone.name for name in _list_shipped()}


def read_generator(name: str, record_type: type[R]) -> tuple[Path, R, dict[str, Tensor]]:
    """Return a generator's folder, record and tensors. Refuse one of another kind."""
    folder = find_generator(name)
    kind = GENERATORS.describe(folder).kind
    wanted_kind = record_type.model_fields["kind"].default
    if kind != wanted_kind:
        suitable = [
            shipped for shipped in _list_shipped() if generator_kind(shipped) == wanted_kind
        ]
        raise TaskfitError(
            f"The generator {name} is for {_describe_purpose(kind)}. For "
            f"{_describe_purpose(wanted_kind)}, use another, such as {listing(suitable)}."
        )
    record, tensors = replace(GENERATORS, record=record_type).load(folder)
    # Some shipped ones are kept in half precision.
    widened = {
        k: value.float() if value.dtype == float16 else value for k, value in tensors.items()
    }
    return folder, cast("R", record), widened


def load_weights(folder: Path, network: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Put the tensors that were read from `folder` into the network, and freeze it."""
    GENERATORS.check_tensors(folder, tensors, network.state_dict())
    network.load_state_dict(tensors)
    network.requires_grad_(False)


def check_backbone(name: str, record: TrainedRecord, given: BackboneId) -> None:
    """Refuse a backbone whose files differ from those that the generator was trained for."""
    if given.fingerprint != record.backbone.fingerprint:
        raise TaskfitError(
            f"The generator {name} was made for the backbone {record.backbone.name}, not for "
            f"{given.name}. Give only one of generator and backbone."
        )


def open_hypernetwork(name: str, backbone: str | None, device: str | None) -> OpenHypernetwork:
    """Return the named hypernetwork with its backbone."""
    folder, record, tensors = read_generator(name, HypernetworkRecord)
    if backbone is None and record.backbone.revision is None and (folder / MAIN).is_dir():
        backbone = str(folder / MAIN)  # The recorded path is stale if the folder has moved.
    model = load_text_to_text(choose_backbone(record, backbone), device)
    check_backbone(name, record, model.identity)
    description_encoder = load_encoder(record.encoder, device)
    network = Hypernetwork(record.settings, model, description_encoder, seed=0)
    load_weights(folder, network, tensors)
    return OpenHypernetwork(record, network, model)


def choose_backbone(record: TrainedRecord, backbone: str | None) -> BackboneId | str:
    """Return the recorded backbone at its recorded revision, unless another one is named."""
    if backbone is None or backbone == record.backbone.name:
        return record.backbone
    return backbone


def _list_shipped() -> list[str]:
    return sorted(path.parent.name for path in _SHIPPED.glob(f"*/{GENERATORS.file}"))


def _describe_purpose(kind: str) -> str:
    return _PURPOSES.get(kind, f"tasks of the kind {kind!r}")
