"""Fetching a repository's files from the Hugging Face Hub.

huggingface_hub does the caching and the resuming. With each download it caches the list of the
commit's files, which tells a whole snapshot from a partial one without the network.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants, errors, get_cached_repo_tree, snapshot_download, utils
from huggingface_hub.file_download import repo_folder_name

from taskfit.errors import TaskfitError, first_line

# The program may have imported the library before taskfit could set this.
constants.HF_HUB_DISABLE_TELEMETRY |= os.environ.get("HF_HUB_DISABLE_TELEMETRY") == "1"

PARTLY_DOWNLOADED = "is only partly downloaded, and the Hub cannot be reached. Run it once online."


def is_hub_id(name: str) -> bool:
    """Return whether `name` has the form of a repository's id.

    >>> is_hub_id("google/flan-t5-small"), is_hub_id("../models/t5")
    (True, False)
    """
    try:
        utils.validate_repo_id(name)
    except errors.HFValidationError:
        return False
    return True


def stored_folder(name: str, kind: str, *others: str) -> Path:
    """Return the folder of a task or a generator on the Hub. `others` are more file patterns."""
    patterns = [f"{kind}.json", "tensors-*.safetensors", *others]
    return fetch_snapshot(name, patterns, kind=kind)


def fetch_snapshot(
    name: str, patterns: Sequence[str], *, kind: str, revision: str | None = None
) -> Path:
    """Return a folder with the files that match `patterns`, downloading those that it lacks.

    A snapshot that is known to be whole costs no network call. The folder's name is the commit.

    Args:
        name: The repository's id.
        patterns: The files that are wanted, where the repository has them.
        kind: What the repository is, for messages.
        revision: A commit. By default the main branch, as it was when it was cached.
    """
    snapshot = find_cached_snapshot(name, patterns, revision=revision)
    if snapshot is not None and has_file_list(name, snapshot):
        return snapshot
    try:
        with _bars_on_a_terminal_only():
            folder = snapshot_download(name, revision=revision, allow_patterns=list(patterns))
    except Exception as error:  # The Hub's client also lets its HTTP library's errors through.
        raise TaskfitError(f"The {kind} {name} {_explain(error, name)}") from error
    return Path(folder)


def find_cached_snapshot(
    name: str, patterns: Sequence[str], *, revision: str | None = None
) -> Path | None:
    """Return the cached snapshot, unless it is known to lack a file. This needs no network."""
    revisions = [revision] if revision else _revisions_for_main(name)
    for candidate in revisions:
        try:
            folder = snapshot_download(
                name, revision=candidate, allow_patterns=list(patterns), local_files_only=True
            )
        except errors.LocalEntryNotFoundError:
            continue
        return Path(folder)
    return None


def has_file_list(name: str, snapshot: Path) -> bool:
    """Return whether the cache lists the commit's files. Another program's cache may not."""
    try:
        get_cached_repo_tree(name, revision=snapshot.name)
    except errors.CachedRepoTreeNotFoundError:
        return False
    return True


def _revisions_for_main(name: str) -> list[str]:
    """Return `main` if it is cached, else the cached commits, newest first.

    A download by commit, such as that of a generator's backbone, records no branch.
    """
    repository = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=name, repo_type="model"))
    if (repository / "refs" / "main").exists():
        return ["main"]
    snapshots = sorted(repository.glob("snapshots/*"), key=lambda path: -path.stat().st_mtime)
    return [snapshot.name for snapshot in snapshots]


def _explain(error: Exception, name: str) -> str:
    """Return the cause of a failed download and its remedy, to follow the repository's name."""
    if isinstance(error, errors.GatedRepoError):
        return f"is gated. Accept its terms at {constants.ENDPOINT}/{name}, then run hf auth login."
    if isinstance(error, errors.RepositoryNotFoundError):
        return (
            "is not a folder, and the Hugging Face Hub shows no such repository. Check the name. "
            "If it is private, run hf auth login."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return "no longer has, on the Hub, the commit that this was made with. Fit again."
    if isinstance(error, errors.HfHubHTTPError) and error.response.status_code == 401:
        return "could not be fetched, because the Hub refused your token. Run hf auth login."
    if isinstance(error, errors.IncompleteSnapshotError):
        return PARTLY_DOWNLOADED
    return (
        f"is not a folder and could not be fetched from the Hugging Face Hub ({first_line(error)})."
        " Check the name and the connection and try again, or give a folder."
    )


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
