"""The folder format that tasks, generators and checkpoints share.

KIND.json describes the contents and names a safetensors file by its digest. Saving writes the new
tensors beside the old, then replaces the JSON file in one step, so that a reader or a kill finds
either the old contents or the new.
"""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from taskfit.errors import TaskfitError, first_line, listing, problems
from taskfit.schema import Record
from taskfit.storage.atomic import (
    atomic_file,
    check_writable_in,
    is_empty_folder,
    scratch_folder,
    writing,
)

if TYPE_CHECKING:
    from torch import Tensor

    from taskfit.arrays import Array

R = TypeVar("R", bound=Record)
T = TypeVar("T")
Upgrade = Callable[[dict[str, Any]], dict[str, Any]]
_TENSOR_FILE = re.compile(r"tensors-[0-9a-f]{16}\.safetensors")


@dataclass(frozen=True)
class Store(Generic[R]):
    """Saves and opens one kind of folder.

    Attributes:
        kind: Such as `task`. It names the JSON file, and the folder in messages.
        version: The format version that is written.
        record: The type of the description, which may be a union.
        upgrades: By version, what turns its description into that of the next, where they differ.
    """

    kind: str
    version: int
    record: type[R] | UnionType
    upgrades: Mapping[int, Upgrade] = field(default_factory=dict)

    @property
    def file(self) -> str:
        """The name of the JSON file."""
        return f"{self.kind}.json"

    def holds(self, folder: Path) -> bool:
        """Return whether `folder` is one of this kind, even a damaged one."""
        try:
            description = (folder / self.file).read_bytes()
        except OSError:
            return False
        return f'"taskfit-{self.kind}"'.encode() in description or bool(_tensor_files(folder))

    def check_output(self, folder: Path) -> None:
        """Refuse now a folder that holds something else or cannot be written."""
        with writing(folder):
            is_taken = folder.exists() and not is_empty_folder(folder)
        if is_taken and not self.holds(folder):
            raise TaskfitError(
                f"{folder} exists and is not a taskfit {self.kind}, so it is left alone. "
                "Choose a new or an empty folder."
            )
        check_writable_in(folder.resolve(), folder)

    def save(self, folder: Path, record: R, tensors: Mapping[str, "Tensor"]) -> None:
        """Write the description and the tensors, both or neither."""
        from safetensors.torch import save

        data = save({name: value.detach().cpu().contiguous() for name, value in tensors.items()})
        self._save(folder, record, data)

    def save_arrays(self, folder: Path, record: R, arrays: Mapping[str, "Array"]) -> None:
        """Do as `save` does, without torch."""
        from safetensors.numpy import save

        self._save(folder, record, save({name: a.copy(order="C") for name, a in arrays.items()}))

    def describe(self, folder: Path) -> R:
        """Return the checked description alone, without importing torch."""
        record, _ = self._read(folder)
        return record

    def load(self, folder: Path) -> tuple[R, dict[str, "Tensor"]]:
        """Return the checked description and the tensors."""
        from safetensors.torch import load

        return self._load(folder, load)

    def load_arrays(self, folder: Path) -> tuple[R, dict[str, "Array"]]:
        """Do as `load` does, without torch."""
        from safetensors.numpy import load

        return self._load(folder, load)

    def check_tensors(
        self, folder: Path, tensors: Mapping[str, "Tensor"], expected: Mapping[str, "Tensor"]
    ) -> None:
        """Refuse `tensors` unless they are finite and have the expected names, shapes and types."""
        wrong = sorted(tensors.keys() ^ expected.keys())
        if not wrong:
            wrong = [name for name in tensors if not _is_sound(tensors[name], expected[name])]
        if wrong:
            raise self.wrong_tensors(folder, wrong)

    def wrong_tensors(self, folder: Path, names: list[str]) -> TaskfitError:
        """Return the error for a folder in which these tensors are missing or wrong."""
        return self._damaged(folder, f"the tensors {listing(names, 3)} are missing or wrong")

    def _save(self, folder: Path, record: R, data: bytes) -> None:
        document = {
            "format": f"taskfit-{self.kind}",
            "format_version": self.version,
            **record.model_dump(mode="json"),
            "tensors": _name_tensor_file(data),
        }
        document["checksum"] = _checksum(document)
        with writing(folder):
            if folder.exists():
                self._write(folder, document, data)
                return
            with scratch_folder(folder.resolve()) as scratch:
                self._write(scratch, document, data)
                scratch.rename(folder.resolve())

    def _load(self, folder: Path, parse: Callable[[bytes], T]) -> tuple[R, T]:
        from safetensors import SafetensorError

        record, data = self._read(folder)
        try:
            return record, parse(data)
        except (SafetensorError, KeyError) as error:  # The second is a type that NumPy lacks.
            raise self._damaged(folder, first_line(error)) from error

    def _write(self, folder: Path, document: dict[str, Any], data: bytes) -> None:
        tensor_file = folder / document["tensors"]
        earlier_files = _tensor_files(folder)
        with atomic_file(tensor_file) as file:
            file.write(data)
        try:
            with atomic_file(folder / self.file) as file:
                file.write(json.dumps(document, indent=1).encode() + b"\n")
        except TaskfitError:
            if tensor_file not in earlier_files:
                tensor_file.unlink()
            raise
        for stale in earlier_files - {tensor_file}:
            with suppress(OSError):
                stale.unlink()

    def _read(self, folder: Path) -> tuple[R, bytes]:
        """Return the description and the bytes of the tensor file."""
        document = self._read_document(folder)
        data = self._read_tensor_file(folder, str(document.pop("tensors", "")))
        document.pop("format", None)
        validator = TypeAdapter(cast("type[R]", self.record))  # mypy has no type for a union.
        try:
            for version in range(document.pop("format_version"), self.version):
                document = self.upgrades.get(version, dict)(document)
            return validator.validate_python(document), data
        except ValidationError as error:
            raise self._damaged(folder, problems(error)) from error
        except (KeyError, TypeError) as error:
            raise self._damaged(folder, f"{self.file} lacks {error}") from error

    def _read_document(self, folder: Path) -> dict[str, Any]:
        if not (folder / self.file).is_file():
            cause = f"has no {self.file}" if folder.is_dir() else "is not a folder"
            raise TaskfitError(
                f"The {self.kind} {folder} {cause}. Give the folder that it was saved to."
            )
        try:
            document: dict[str, Any] = json.loads((folder / self.file).read_bytes())
            version = document["format_version"]
            is_newer = version > self.version
        except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise self._damaged(folder, f"{self.file} is cut short or unreadable") from error
        if is_newer:
            raise TaskfitError(
                f"The {self.kind} {folder} has format version {version}, newer than this taskfit "
                f"reads ({self.version}). Upgrade taskfit."
            )
        if document.pop("checksum", None) != _checksum(document):
            raise self._damaged(folder, f"{self.file} was edited")
        return document

    def _read_tensor_file(self, folder: Path, name: str) -> bytes:
        if folder / name not in _tensor_files(folder):
            raise self._damaged(folder, f"{name} is missing")
        data = (folder / name).read_bytes()
        if _name_tensor_file(data) != name:
            raise self._damaged(folder, f"{name} was cut short or edited")
        return data

    def _damaged(self, folder: Path, cause: str) -> TaskfitError:
        return TaskfitError(
            f"The {self.kind} {folder} is damaged: {cause}. Restore a copy, or make it again."
        )


def _is_sound(tensor: "Tensor", expected: "Tensor") -> bool:
    if tensor.shape != expected.shape or tensor.dtype != expected.dtype:
        return False
    return bool(tensor.isfinite().all())


def _tensor_files(folder: Path) -> set[Path]:
    return {path for path in folder.glob("tensors-*") if _TENSOR_FILE.fullmatch(path.name)}


def _name_tensor_file(data: bytes) -> str:
    return f"tensors-{hashlib.sha256(data).hexdigest()[:16]}.safetensors"


def _checksum(document: Mapping[str, Any]) -> str:
    """Return a digest of the values, not the bytes: other line ends or indentation are no edit."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
