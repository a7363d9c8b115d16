"""The folder format that tasks, generators and checkpoints share.

KIND.json describes the contents and names a safetensors file by its digest. Saving writes the new
tensors beside the old, then replaces the JSON file in one step, so that a reader or a kill finds
either the old contents or the new.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from taskfit.errors import TaskfitError, first_line, listing, problems
from taskfit.schema import Record
from taskfit.storage.atomic import atomic_file, check_writable_in, scratch_beside, writing

if TYPE_CHECKING:
    from torch import Tensor

R = TypeVar("R", bound=Record)
_TENSOR_FILE = re.compile(r"tensors-[0-9a-f]{16}\.safetensors")


@dataclass(frozen=True)
class Store(Generic[R]):
    """One kind of folder, read up to format `version`. `record` may be a union."""

    kind: str
    version: int
    record: type[R] | UnionType

    @property
    def file(self) -> str:
        return f"{self.kind}.json"

    def holds(self, folder: Path) -> bool:
        """Whether `folder` is one of ours, even a damaged one."""
        try:
            head = (folder / self.file).read_bytes()
        except OSError:
            return False
        return f'"taskfit-{self.kind}"'.encode() in head or bool(_tensor_files(folder))

    def check_output(self, folder: Path) -> None:
        with writing(folder):
            taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
        if taken and not self.holds(folder):
            raise TaskfitError(
                f"{folder} exists and is not a taskfit {self.kind}, so it is left alone. "
                "Choose a new or an empty folder."
            )
        check_writable_in(folder.resolve(), folder)

    def save(self, folder: Path, record: R, tensors: Mapping[str, "Tensor"]) -> None:
        from safetensors.torch import save

        data = save({name: value.detach().cpu().contiguous() for name, value in tensors.items()})
        document = {
            "format": f"taskfit-{self.kind}",
            "format_version": record.format_version,
            **record.model_dump(mode="json"),
            "tensors": _name_for(data),
        }
        document["checksum"] = _checksum(document)
        with writing(folder):
            if folder.exists():
                self._write(folder, document, data)
                return
            scratch = scratch_beside(folder.resolve())
            try:
                self._write(scratch, document, data)
                scratch.rename(folder.resolve())
            finally:
                shutil.rmtree(scratch, ignore_errors=True)

    def describe(self, folder: Path) -> R:
        """The checked description alone, without importing torch."""
        return self._read(folder)[0]

    def load(self, folder: Path) -> tuple[R, dict[str, "Tensor"]]:
        from safetensors import SafetensorError
        from safetensors.torch import load

        record, data = self._read(folder)
        try:
            return record, load(data)
        except SafetensorError as error:
            raise self._damaged(folder, first_line(error)) from error

    def check_tensors(
        self, folder: Path, found: Mapping[str, "Tensor"], expected: Mapping[str, "Tensor"]
    ) -> None:
        """`found` must have the names, shapes and types of `expected`, and finite values."""
        wrong = sorted(found.keys() ^ expected.keys()) or [
            name
            for name, value in found.items()
            if (value.shape, value.dtype) != (expected[name].shape, expected[name].dtype)
            or not value.isfinite().all()
        ]
        if wrong:
            raise self._damaged(folder, f"the tensors {listing(wrong, 3)} are missing or wrong")

    def _write(self, folder: Path, document: dict[str, Any], data: bytes) -> None:
        tensors = folder / document["tensors"]
        earlier = _tensor_files(folder)
        with atomic_file(tensors) as file:
            file.write(data)
        try:
            with atomic_file(folder / self.file) as file:
                file.write(json.dumps(document, indent=1).encode() + b"\n")
        except TaskfitError:
            if tensors not in earlier:
                tensors.unlink()
            raise
        for stale in earlier - {tensors}:
            with suppress(OSError):
                stale.unlink()

    def _read(self, folder: Path) -> tuple[R, bytes]:
        if not (folder / self.file).is_file():
            cause = f"has no {self.file}" if folder.is_dir() else "is not a folder"
            raise TaskfitError(
                f"The {self.kind} {folder} {cause}. Give the folder that it was saved to."
            )
        try:
            document = json.loads((folder / self.file).read_bytes())
            version = document["format_version"]
            newer = version > self.version
        except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise self._damaged(folder, f"{self.file} is cut short or unreadable") from error
        if newer:
            raise TaskfitError(
                f"The {self.kind} {folder} has format version {version}, newer than this taskfit "
                f"reads ({self.version}). Upgrade taskfit."
            )
        if document.pop("checksum", None) != _checksum(document):
            raise self._damaged(folder, f"{self.file} was edited")
        name = str(document.pop("tensors", ""))
        if folder / name not in _tensor_files(folder):
            raise self._damaged(folder, f"{name} is missing")
        data = (folder / name).read_bytes()
        if _name_for(data) != name:
            raise self._damaged(folder, f"{name} was cut short or edited")
        fields = {key: value for key, value in document.items() if not key.startswith("format")}
        try:
            kind: Any = self.record
            return TypeAdapter(kind).validate_python(fields), data
        except ValidationError as error:
            raise self._damaged(folder, problems(error)) from error

    def _damaged(self, folder: Path, cause: str) -> TaskfitError:
        return TaskfitError(
            f"The {self.kind} {folder} is damaged: {cause}. Restore a copy, or make it again."
        )


def _tensor_files(folder: Path) -> set[Path]:
    return {path for path in folder.glob("tensors-*") if _TENSOR_FILE.fullmatch(path.name)}


def _name_for(data: bytes) -> str:
    return f"tensors-{hashlib.sha256(data).hexdigest()[:16]}.safetensors"


def _checksum(document: Mapping[str, Any]) -> str:
    """Of the values, not the bytes: other line ends or indentation are no edit."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
