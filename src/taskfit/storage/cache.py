"""Where taskfit keeps what it can make again."""

from contextlib import suppress
from pathlib import Path

from taskfit.errors import TaskfitError
from taskfit.storage.atomic import atomic_file


def cache_folder(kind: str) -> Path:
    """Return the folder for one kind of thing, among Hugging Face's cached assets."""
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "taskfit", kind)


def keep_privately(path: Path, data: bytes) -> None:
    """Write a file in a folder that only its owner can open, if the cache can be written."""
    with suppress(OSError, TaskfitError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_file(path) as file:
            file.write(data)
