"""Finding a backbone's files, and telling whether they are the ones a task was fitted on."""

import hashlib
import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from huggingface_hub import constants

from taskfit.backbones.families import FAMILIES, Families, check_family
from taskfit.backbones.identity import BackboneId
from taskfit.errors import TaskfitError
from taskfit.storage import hub

_WEIGHTS = "model*.safetensors"
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
_FINGERPRINTED = (
    _WEIGHTS,
    "config.json",
    "tokenizer.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "[0-9]_*/config.json",
    "[0-9]_*/model.safetensors",
)
"""Stored tasks hold a digest of these files. Changing the list would disown them."""
_FETCHED = (*_FINGERPRINTED, *_VOCABULARIES, "model*.index.json", "*token*.json", "merges.txt")


def locate(
    name: str, revision: str | None = None, families: Families = FAMILIES
) -> tuple[BackboneId, Path]:
    """A folder, else the Hub's cache, else the Hub."""
    folder = Path(name).expanduser()
    if folder.is_dir() and revision is None:
        folder = folder.resolve()
        name = str(folder)
    elif hub.is_hub_id(name):
        folder = _from_hub(name, revision, families)
        revision = folder.name
    else:
        raise TaskfitError(
            f"The backbone {name} is neither a folder nor a Hub id. Check the path, or give an "
            "id such as sentence-transformers/all-MiniLM-L6-v2."
        )
    _check(folder, name, families)
    return BackboneId(name=name, revision=revision, fingerprint=_fingerprint(folder)), folder


def locate_same(
    wanted: BackboneId, families: Families = FAMILIES, copy: Path | None = None
) -> tuple[BackboneId, Path]:
    """The very backbone that a task or a generator was made with, in `copy` if there is one."""
    if copy is not None:
        _check(copy, str(copy), families)
        if _fingerprint(copy) != wanted.fingerprint:
            raise TaskfitError(f"The backbone in {copy} is damaged. Copy the bundle again.")
        return wanted, copy
    if wanted.revision is not None and hub.is_hub_id(wanted.name):
        for revision in (wanted.revision, None):
            cached = _cached(wanted.name, revision)
            if cached is not None and _fingerprint(cached) == wanted.fingerprint:
                return wanted.model_copy(update={"revision": cached.name}), cached
    try:
        found, folder = locate(wanted.name, wanted.revision, families)
    except TaskfitError:
        if wanted.revision is None:
            raise
        # A mirror may serve only the newest commit, which will do if the files are the same.
        found, folder = locate(wanted.name, None, families)
    if found.fingerprint != wanted.fingerprint:
        raise TaskfitError(
            f"The backbone {wanted.name} has changed since this was made with it, so the results "
            "would be wrong. Restore its earlier files, or fit again."
        )
    return found, folder


def files_of(folder: Path) -> list[Path]:
    """All that a copy of the backbone needs, and its licence."""
    patterns = (*_FETCHED, "LICENSE*", "README.md")
    return sorted({path for pattern in patterns for path in folder.glob(pattern) if path.is_file()})


def _cached(name: str, revision: str | None) -> Path | None:
    folder = hub.cached_folder(name, revision, "config.json")
    usable = folder is not None and _holds(folder, _WEIGHTS) and _holds(folder, *_VOCABULARIES)
    return folder if usable else None


def _from_hub(name: str, revision: str | None, families: Families) -> Path:
    cached = _cached(name, revision)
    # Another program may have cached the weights without the files that say how to pool.
    if cached is not None and (_holds(cached, "modules.json") or _whole_mark(cached).exists()):
        return cached
    try:
        # The model's family is checked before its weights are fetched.
        _check_family(hub.download(name, revision, ["config.json"], "backbone"), name, families)
        folder = hub.download(name, revision, _FETCHED, "backbone")
    except TaskfitError:
        if cached is None:
            raise
        return cached
    with suppress(OSError):
        _whole_mark(folder).parent.mkdir(parents=True, exist_ok=True)
        _whole_mark(folder).touch()
    return folder


def _whole_mark(snapshot: Path) -> Path:
    """An empty file which says that the Hub has nothing more for this commit."""
    return Path(constants.HF_ASSETS_CACHE, "taskfit", "backbones", "whole", snapshot.name)


def _holds(folder: Path, *patterns: str) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def _check_family(folder: Path, name: str, families: Families) -> None:
    try:
        model_type = json.loads((folder / "config.json").read_bytes())["model_type"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise TaskfitError(
            f"The backbone {name} has no readable config.json. Give a model saved by "
            "transformers or sentence-transformers."
        ) from error
    check_family(families, model_type, name)


def _check(folder: Path, name: str, families: Families) -> None:
    _check_family(folder, name, families)
    if not _holds(folder, _WEIGHTS):
        raise TaskfitError(
            f"The backbone {name} has no safetensors weights, and pickled ones are never loaded. "
            "If you trust it, save it to a folder with transformers' save_pretrained and give that."
        )
    if not _holds(folder, *_VOCABULARIES):
        raise TaskfitError(f"The backbone {name} has no tokenizer. Save its tokenizer beside it.")


def _fingerprint(folder: Path) -> str:
    files = [path for pattern in _FINGERPRINTED for path in sorted(folder.glob(pattern))]
    digests = [_digest(path, (stat := path.stat()).st_mtime_ns, stat.st_size) for path in files]
    return hashlib.sha256(b"".join(digests)).hexdigest()


@lru_cache(maxsize=256)
def _digest(path: Path, modified: int, size: int) -> bytes:
    if path.suffix == ".json":  # Git on Windows may rewrite line ends.
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
