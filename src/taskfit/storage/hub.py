"""Fetching a repository's files from the Hugging Face Hub."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import snapshot_download, try_to_load_from_cache, utils
from huggingface_hub.errors import HFValidationError

from taskfit.errors import TaskfitError, first_line


def is_hub_id(name: str) -> bool:
    try:
        utils.validate_repo_id(name)
    except HFValidationError:
        return False
    return True


def cached_folder(name: str, revision: str | None, marker: str) -> Path | None:
    """The cached snapshot that holds the file `marker`, found without the network."""
    found = try_to_load_from_cache(name, marker, revision=revision)
    return Path(found).parent if isinstance(found, str) else None


def stored_folder(name: str, kind: str, *others: str) -> Path:
    """A task or a generator: from the cache if it is whole there. `others` are more patterns."""
    marker, tensors = f"{kind}.json", "tensors-*.safetensors"
    cached = cached_folder(name, None, marker)
    if cached is not None and any(cached.glob(tensors)):
        return cached
    return download(name, None, [marker, tensors, *others], kind)


def download(name: str, revision: str | None, patterns: Sequence[str], what: str) -> Path:
    try:
        with _bars_on_a_terminal_only():
            return Path(snapshot_download(name, revision=revision, allow_patterns=list(patterns)))
    except Exception as error:  # The Hub's client also lets its HTTP library's errors through.
        raise TaskfitError(
            f"The {what} {name} is not a folder and could not be fetched from the Hugging Face "
            f"Hub ({first_line(error)}). Check the name and the connection, or give a folder."
        ) from error


@contextmanager
def _bars_on_a_terminal_only() -> Iterator[None]:
    hide = not sys.stderr.isatty() and not utils.are_progress_bars_disabled()
    if hide:
        utils.disable_progress_bars()
    try:
        yield
    finally:
        if hide:
            utils.enable_progress_bars()
