"""Opening a generator by a shipped name, a path or a Hub id."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.encoder import Encoder
from taskfit.backbones.identity import BackboneId
from taskfit.backbones.loading import load_encoder, load_text_to_text
from taskfit.backbones.seq2seq import TextToText
from taskfit.errors import TaskfitError, listing, suggestion
from taskfit.generators.from_description import Hypernetwork
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.from_question import QuestionGenerator
from taskfit.generators.question_schema import QuestionGeneratorRecord, QuestionSettings
from taskfit.generators.schema import (
    GENERATORS,
    MAIN,
    GeneratorRecord,
    HypernetworkRecord,
    TrainedRecord,
)
from taskfit.generators.settings import GeneratorSettings
from taskfit.storage import hub
from taskfit.storage.store import Store

R = TypeVar("R", bound=TrainedRecord)

DEFAULT = "minilm"
DEFAULT_HYPERNETWORK = "flan-t5-small"
DEFAULT_FOR_QUESTIONS = "questions"
_SHIPPED = Path(__file__).parent.parent / "pretrained"
_PURPOSES = {
    "amal": "classifying",
    "hypter": "extracting fields as free text",
    "spans": "extracting fields",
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
    record, tensors = Store(GENERATORS.kind, GENERATORS.version, record_type).load(folder)
    return folder, record, tensors


def load_weights(folder: Path, network: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Put the tensors that were read from `folder` into the network, and freeze it."""
    GENERATORS.check_tensors(folder, tensors, network.state_dict())
    network.load_state_dict(tensors)
    network.requires_grad_(False)


def check_same_backbone(name: str, trained_for: BackboneId, given: BackboneId) -> None:
    """Refuse a backbone whose files differ from those that the generator was trained for."""
    if given.fingerprint != trained_for.fingerprint:
        raise TaskfitError(
            f"The generator {name} was made for the backbone {trained_for.name}, not for "
            f"{given.name}. Give only one of generator and backbone."
        )


def open_backbone_of(
    name: str, record: TrainedRecord, backbone: str | None, device: str | None
) -> Encoder:
    """Return the encoder that a generator was trained for. `backbone` may name a copy of it."""
    encoder = load_encoder(_choose_backbone(record, backbone), device)
    check_same_backbone(name, record.backbone, encoder.identity)
    return encoder


def open_generator(
    name: str | None, backbone: str | None, device: str | None, seed: int
) -> tuple[ExampleGenerator, Encoder]:
    """Return the named generator and its backbone; for a backbone alone, an untrained generator."""
    if name is None and backbone is not None:
        encoder = load_encoder(backbone, device)
        untrained = ExampleGenerator(GeneratorSettings(), encoder, seed)
        return untrained.requires_grad_(False), encoder
    if name is None:
        name = DEFAULT
    folder, record, tensors = read_generator(name, GeneratorRecord)
    encoder = open_backbone_of(name, record, backbone, device)
    generator = ExampleGenerator(record.settings, encoder, seed)
    load_weights(folder, generator, tensors)
    return generator, encoder


def open_question_generator(
    name: str | None, backbone: str | None, device: str | None, seed: int
) -> tuple[QuestionGenerator, Encoder, int | None]:
    """Return the named generator, its backbone, and the tokens of a text that it was trained on.

    For a backbone alone, the generator is untrained and there is no such number.
    """
    if name is None and backbone is not None:
        encoder = load_encoder(backbone, device)
        untrained = QuestionGenerator(QuestionSettings(), encoder, seed)
        return untrained.requires_grad_(False).eval(), encoder, None
    if name is None:
        name = DEFAULT_FOR_QUESTIONS
    folder, record, tensors = read_generator(name, QuestionGeneratorRecord)
    encoder = load_encoder(_choose_backbone(record, backbone), device)
    check_same_backbone(name, record.backbone, encoder.identity)
    generator = QuestionGenerator(record.settings, encoder, seed)
    load_weights(folder, generator, tensors)
    return generator.eval(), encoder, record.max_length


def open_hypernetwork(name: str, backbone: str | None, device: str | None) -> OpenHypernetwork:
    """Return the named hypernetwork with its backbone."""
    folder, record, tensors = read_generator(name, HypernetworkRecord)
    if backbone is None and record.backbone.revision is None and (folder / MAIN).is_dir():
        backbone = str(folder / MAIN)  # The recorded path is stale if the folder has moved.
    model = load_text_to_text(_choose_backbone(record, backbone), device)
    check_same_backbone(name, record.backbone, model.identity)
    description_encoder = load_encoder(record.encoder, device)
    network = Hypernetwork(record.settings, model, description_encoder, seed=0)
    load_weights(folder, network, tensors)
    return OpenHypernetwork(record, network, model)


def _choose_backbone(record: TrainedRecord, backbone: str | None) -> BackboneId | str:
    """Return the recorded backbone at its recorded revision, unless another one is named."""
    if backbone is None or backbone == record.backbone.name:
        return record.backbone
    return backbone


def _list_shipped() -> list[str]:
    return sorted(path.parent.name for path in _SHIPPED.glob(f"*/{GENERATORS.file}"))


def _describe_purpose(kind: str) -> str:
    return _PURPOSES.get(kind, f"tasks of the kind {kind!r}")
