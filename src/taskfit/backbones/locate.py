"""Finding a backbone's files, and telling whether they are the ones a task was fitted on."""

import hashlib
import json
import logging
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from taskfit.backbones.families import FAMILIES, TEXT_TO_TEXT, Families, check_family
from taskfit.backbones.identity import BackboneId
from taskfit.errors import TaskfitError
from taskfit.storage import hub

log = logging.getLogger(__name__)

_WEIGHTS = "model*.safetensors"
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
_MODULE_CONFIGS = "[0-9]_*/config.json"

# Stored tasks hold digests of these two lists. Changing either would disown them.
_FINGERPRINTED = (
    _WEIGHTS,
    "config.json",
    "tokenizer.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    _MODULE_CONFIGS,
    "[0-9]_*/model.safetensors",
)
_TOKENIZER_FILES = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
    "*.model",
)
_FETCHED = (*_FINGERPRINTED, *_TOKENIZER_FILES, "model*.index.json")
_MEGABYTES = {
    "answerdotai/ModernBERT-base": 600,
    "sentence-transformers/all-MiniLM-L6-v2": 90,
    "sentence-transformers/all-mpnet-base-v2": 440,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 480,
}

_E5 = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)
_E5_PREFIX = "query: "
"""The cards of the E5 models ask for it in classification. None of their files says so."""


def locate(
    name: str, revision: str | None = None, families: Families = FAMILIES
) -> tuple[BackboneId, Path]:
    """Return a backbone's identity and files: from a folder, else the Hub's cache, else the Hub."""
    folder = Path(name).expanduser()
    if folder.is_dir() and revision is None:
        folder = folder.resolve()
        name = str(folder)
    elif hub.is_hub_id(name):
        folder = _fetch(name, revision, families)
        revision = folder.name
    else:
        raise TaskfitError(
            f"The backbone {name} is neither a folder nor a Hub id. Check the path, or give an "
            "id such as sentence-transformers/all-MiniLM-L6-v2."
        )
    _check_files(folder, name, families)
    identity = BackboneId(
        name=name,
        revision=revision,
        fingerprint=_digest_files(folder, _FINGERPRINTED),
        tokenizer_digest=None if revision else _digest_files(folder, _TOKENIZER_FILES),
        prefix=_E5_PREFIX if _E5.fullmatch(Path(name).name) else "",
        dense_options=_has_dense_options(folder),
    )
    return identity, folder


def is_text_to_text(name: str) -> bool:
    """Return whether a backbone can write text, as T5 and BART can."""
    _, folder = locate(name, families={**FAMILIES, **TEXT_TO_TEXT})
    return json.loads((folder / "config.json").read_bytes())["model_type"] in TEXT_TO_TEXT


def locate_same(
    wanted: BackboneId, families: Families = FAMILIES, bundled: Path | None = None
) -> tuple[BackboneId, Path]:
    """Return the identity and files of the very backbone that a task or generator was made with.

    Args:
        wanted: What the task or generator says of its backbone.
        families: The families that will do.
        bundled: The folder of a copy that came with the task, if there is one.
    """
    if bundled is not None:
        _check_files(bundled, str(bundled), families)
        if not _matches(bundled, wanted):
            raise TaskfitError(f"The backbone in {bundled} is damaged. Copy the bundle again.")
        return wanted, bundled
    snapshot = _find_matching_snapshot(wanted)
    if snapshot is not None:
        return wanted.model_copy(update={"revision": snapshot.name}), snapshot
    located, folder = _locate_commit_or_equal(wanted, families)
    if not _matches(folder, wanted):
        if located.revision is not None and not hub.has_file_list(wanted.name, folder):
            raise TaskfitError(f"The backbone {wanted.name} {hub.PARTLY_DOWNLOADED}")
        raise TaskfitError(
            f"The backbone {wanted.name} has changed since this was made with it, so the results "
            "would be wrong. Restore its earlier files, or fit again."
        )
    # It is read as it was then, even where a new fit would read it better.
    reading = {"prefix": wanted.prefix, "dense_options": wanted.dense_options}
    return located.model_copy(update=reading), folder


def files_of(folder: Path) -> list[Path]:
    """Return all the files that a copy of the backbone needs, and its licence."""
    return sorted(set(_find_files(folder, (*_FETCHED, "LICENSE*", "README.md"))))


def _fetch(name: str, revision: str | None, families: Families) -> Path:
    # The model's family is checked before its weights are fetched.
    folder = hub.find_cached_snapshot(name, ["config.json"], revision=revision)
    if folder is None or not (folder / "config.json").exists():
        folder = hub.fetch_snapshot(name, ["config.json"], kind="backbone", revision=revision)
    _check_model_type(folder, name, families)
    if not any(folder.glob(_WEIGHTS)):
        size = f" ({_MEGABYTES[name]} MB)" if name in _MEGABYTES else ""
        log.info("Downloading the backbone %s%s from the Hugging Face Hub, once.", name, size)
    folder = hub.fetch_snapshot(name, _FETCHED, kind="backbone", revision=revision)
    # transformers caches a sentence-transformers model without the files that say how to pool.
    if not hub.has_file_list(name, folder) and not (folder / "modules.json").exists():
        log.warning(
            "The Hub cannot be reached, so the cached files of %s are used as they are. If they "
            "are not whole, run this once online and fit again.",
            name,
        )
    return folder


def _find_matching_snapshot(wanted: BackboneId) -> Path | None:
    """Return a cached snapshot with the wanted files, found without the network."""
    if wanted.revision is None or not hub.is_hub_id(wanted.name):
        return None
    for revision in (wanted.revision, None):
        snapshot = hub.find_cached_snapshot(wanted.name, _FETCHED, revision=revision)
        if snapshot and _find_files(snapshot, _VOCABULARIES) and _matches(snapshot, wanted):
            return snapshot
    return None


def _locate_commit_or_equal(wanted: BackboneId, families: Families) -> tuple[BackboneId, Path]:
    try:
        return locate(wanted.name, wanted.revision, families)
    except TaskfitError:
        if wanted.revision is None:
            raise
        # A mirror may serve only the newest commit, which will do if the files are the same.
        newest, folder = locate(wanted.name, None, families)
        if not _matches(folder, wanted):
            raise
        return newest, folder


def _matches(folder: Path, wanted: BackboneId) -> bool:
    if _digest_files(folder, _FINGERPRINTED) != wanted.fingerprint:
        return False
    if wanted.tokenizer_digest is None:
        return True
    return _digest_files(folder, _TOKENIZER_FILES) == wanted.tokenizer_digest


def _has_dense_options(folder: Path) -> bool:
    """Return whether a Dense layer has a residual connection or reads something else."""
    for path in folder.glob(_MODULE_CONFIGS):
        try:
            config = dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            continue  # Loading the model reports the damage.
        if "in_features" not in config:
            continue
        ends = {config.get("module_input_name"), config.get("module_output_name")}
        if config.get("use_residual") or ends - {None, "sentence_embedding"}:
            return True
    return False


def _check_model_type(folder: Path, name: str, families: Families) -> None:
    try:
        model_type = json.loads((folder / "config.json").read_bytes())["model_type"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise TaskfitError(
            f"The backbone {name} has no readable config.json. Give a model saved by "
            "transformers or sentence-transformers."
        ) from error
    check_family(families, model_type, name)


def _check_files(folder: Path, name: str, families: Families) -> None:
    _check_model_type(folder, name, families)
    if not _find_files(folder, [_WEIGHTS]):
        raise TaskfitError(
            f"The backbone {name} has no safetensors weights, and pickled ones are never loaded. "
            "If you trust it, save it to a folder with transformers' save_pretrained and give that."
        )
    if not _find_files(folder, _VOCABULARIES):
        raise TaskfitError(f"The backbone {name} has no tokenizer. Save its tokenizer beside it.")


def _find_files(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """Return the files that match, in the order of the patterns and then of their names."""
    files = []
    for pattern in patterns:
        for path in sorted(folder.glob(pattern)):
            # macOS writes a ._NAME beside each file on a foreign disk.
            if path.is_file() and not path.name.startswith("._"):
                files.append(path)
    return files


def _digest_files(folder: Path, patterns: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for path in _find_files(folder, patterns):
        status = path.stat()
        digest.update(_digest_file(path, status.st_mtime_ns, status.st_size))
    return digest.hexdigest()


@lru_cache(maxsize=256)
def _digest_file(path: Path, modified: int, size: int) -> bytes:
    """Return a file's SHA-256. `modified` and `size` only key the cache."""
    if path.suffix in (".json", ".txt"):  # Git on Windows may rewrite line ends.
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
