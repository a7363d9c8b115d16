"""The cache of what ONNX Runtime needs of each backbone, by its fingerprint.

A part is made in a scratch folder and renamed into place, so that other processes see all of it
or none. Its files' checksums are checked once in each process, and a damaged part is made again.
Where the cache cannot be written, parts last as long as the process.
"""

import atexit
import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path

import onnxruntime
from filelock import FileLock, Timeout

from taskfit.backbones.identity import BackboneId
from taskfit.errors import TaskfitError
from taskfit.runtimes.needs import Placement
from taskfit.runtimes.onnx_parts import BuildRequest, Part
from taskfit.storage.atomic import check_writable_in, writing
from taskfit.storage.cache import cache_folder
from taskfit.version import __version__

log = logging.getLogger(__name__)

NO_ONNX_FORM = 3
"""The exit status of a build that would fail in the same way again."""

_GRAPH_VERSION = 6
"""Raise it when a graph or a `Network` changes, so that those on disk are made again."""
_CHECKSUMS_FILE = "checksums.json"
_BLOCK_BYTES = 2**20
_LOCK_FILE = "building.lock"
_ROOM_PER_WEIGHT = 1.5
"""The parts hold a backbone's matrices in fp32 and in int8."""

_checked_folders: set[Path] = set()
_private_folders: dict[str, Path] = {}


class NoOnnxFormError(TaskfitError):
    """A part cannot be traced, or its graph does not give torch's answers."""


def find(backbone: BackboneId, part: Part) -> Path | None:
    """Return the folder of a part, if it has been made and is whole."""
    name = _name_part(backbone, part)
    folder = _private_folders.get(name) or _cache_folder() / name
    is_checked = folder in _checked_folders and folder.is_dir()
    if not is_checked and not _is_whole(folder):
        return None
    _checked_folders.add(folder)
    return folder


def adopt(folder: Path) -> None:
    """Use the parts in an export's folder, in place of the cache's."""
    _private_folders.update({part.name: part for part in folder.iterdir()})


def fetch(placement: Placement, part: Part) -> Path:
    """Return the folder of a part, making it if need be."""
    prepare(placement, [part])
    folder = find(placement.backbone, part)
    if folder is None:
        raise TaskfitError(f"Something deletes the files in {_cache_folder()}. Try again.")
    return folder


def holds(backbone: BackboneId, parts: Collection[Part]) -> bool:
    """Return whether all of the parts are ready."""
    return all(find(backbone, part) for part in parts)


def prepare(
    placement: Placement,
    parts: Collection[Part],
    *,
    announce: bool = True,
    build: Callable[[BuildRequest], None] | None = None,
) -> None:
    """Make the parts that are not ready. It takes seconds for each, which `announce` says.

    `build` writes those that need no tracing, in this process.
    """
    backbone = placement.backbone
    if holds(backbone, parts):
        return
    from taskfit.backbones.locate import locate_same

    _, source = locate_same(backbone, bundled=placement.bundled)
    root = _cache_folder() if has_room(placement) else _private_root()
    with _building_lock(os.getpid()), writing(root):
        root.mkdir(parents=True, exist_ok=True)
        with _scratch_folder(root) as scratch:
            drafts = []
            for part in parts:
                if find(backbone, part) is None:
                    drafts.append((part, scratch / _name_part(backbone, part)))
            if not drafts:
                return
            if announce:
                log.info("Preparing %s for ONNX Runtime. This is done once.", backbone.name)
            try:
                request = BuildRequest(backbone=backbone, folder=source, parts=drafts)
                (build or build_in_subprocess)(request)
            except NoOnnxFormError:
                (root / _name_refusal(backbone, parts)).touch()
                raise
            for _, draft in drafts:
                _publish(draft, root / draft.name)


def was_refused(backbone: BackboneId, parts: Collection[Part]) -> bool:
    """Return whether these parts were tried before, and one of them has no ONNX form."""
    with suppress(OSError):
        return (_cache_folder() / _name_refusal(backbone, parts)).exists()
    return False


def has_room(placement: Placement) -> bool:
    """Return whether a backbone's parts, if made now, will be there for the next process."""
    from taskfit.backbones.locate import files_of, locate_same

    folder = _cache_folder()
    _remove_abandoned_scratch(folder)
    try:
        _, source = locate_same(placement.backbone, bundled=placement.bundled)
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(folder).free
        needed = _ROOM_PER_WEIGHT * sum(path.stat().st_size for path in files_of(source))
        if free < needed:
            _say_once(
                f"{folder} lacks the {needed / 1e6:,.0f} MB that would make later runs quicker."
            )
            return False
        check_writable_in(folder, folder)
    except TaskfitError:
        return False
    return True


@cache
def _say_once(message: str) -> None:
    log.warning("%s Free some space, or set HF_ASSETS_CACHE to another folder.", message)


@contextmanager
def _scratch_folder(root: Path) -> Iterator[Path]:
    """Yield a folder whose lock the system releases however this process ends."""
    with (
        tempfile.TemporaryDirectory(prefix=".taskfit-", suffix=".tmp", dir=root) as scratch,
        FileLock(Path(scratch, _LOCK_FILE)),
    ):
        yield Path(scratch)


def _remove_abandoned_scratch(root: Path) -> None:
    for lock in root.glob(f".taskfit-*.tmp/{_LOCK_FILE}"):
        with suppress(Timeout, OSError):
            with FileLock(lock, blocking=False):
                pass
            shutil.rmtree(lock.parent)


def build_in_subprocess(request: BuildRequest) -> None:
    """Write the requested parts, in a process of its own.

    While torch traces, it replaces `nn.Module.__call__` for the whole process, which would break
    the models that other threads are running. And this process may never need torch at all.
    """
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "taskfit.runtimes.onnx_builder"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stdin is not None
        assert process.stderr is not None
        try:
            # The pipe stays open: the build ends when it closes, as it does if this process dies.
            with suppress(BrokenPipeError):
                process.stdin.write(request.model_dump_json().encode() + b"\n")
                process.stdin.flush()
            errors = process.stderr.read()
            process.wait()
        finally:
            process.kill()
    if process.returncode:
        lines = errors.decode(errors="replace").strip().splitlines()
        cause = lines[-1] if lines else "the process was killed"
        error_type = NoOnnxFormError if process.returncode == NO_ONNX_FORM else TaskfitError
        raise error_type(
            f"{request.backbone.name} could not be prepared for ONNX Runtime ({cause}). "
            "Use the runtime torch."
        )


def _publish(draft: Path, folder: Path) -> None:
    """Move a finished part to `folder`, unless another process was quicker."""
    checksums = {path.name: _checksum(path) for path in draft.iterdir()}
    (draft / _CHECKSUMS_FILE).write_text(json.dumps(checksums))
    for name in checksums:  # safetensors lets only the owner read its files.
        shutil.copymode(draft / _CHECKSUMS_FILE, draft / name)
    if not _is_whole(folder):
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            draft.rename(folder)
    if draft.exists() and not _is_whole(folder):  # Such as a damaged part of another user's.
        folder = Path(shutil.move(draft, _private_root() / draft.name))
    if folder.parent != _cache_folder():
        _private_folders[folder.name] = folder
    _checked_folders.add(folder)


def _is_whole(folder: Path) -> bool:
    try:
        checksums = dict(json.loads((folder / _CHECKSUMS_FILE).read_bytes()))
        return all(_checksum(folder / name) == value for name, value in checksums.items())
    except (OSError, ValueError, TypeError):
        return False


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        for block in iter(lambda: file.read(_BLOCK_BYTES), b""):
            checksum = zlib.crc32(block, checksum)
    return checksum


@lru_cache(maxsize=256)
def _name_part(backbone: BackboneId, part: Part) -> str:
    # A commit fixes the tokenizer's other files. An older task on a folder has only its name.
    tokenizer = backbone.tokenizer_digest or backbone.revision or backbone.name
    model = (backbone.fingerprint, tokenizer, backbone.prefix, backbone.dense_options)
    key = repr((_GRAPH_VERSION, __version__, onnxruntime.__version__, model, part))
    return f"{part.kind}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"


def _name_refusal(backbone: BackboneId, parts: Collection[Part]) -> str:
    names = " ".join(sorted(_name_part(backbone, part) for part in parts))
    return f"refused-{hashlib.sha256(names.encode()).hexdigest()[:24]}"


def _cache_folder() -> Path:
    return cache_folder("onnx")


@cache
def _building_lock(process: int) -> threading.Lock:
    """Return a process's own lock: one that was forked during a build would wait for ever."""
    return threading.Lock()


@cache
def _private_root() -> Path:
    folder = tempfile.mkdtemp(prefix="taskfit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
