"""The files in a folder, a zip or a mailbox, in the order in which a person would list them."""

import mailbox
import os
import posixpath
import re
import unicodedata
import zipfile
import zlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from taskfit import limits
from taskfit.errors import TaskfitError, first_line
from taskfit.text.names import trimmed

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError)

_HIDDEN_PREFIXES = (".", "~$")
_SYSTEM_FILES = ("__macosx", "thumbs.db", "desktop.ini")
_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800


@dataclass(frozen=True)
class DocumentFile:
    """`name` is the path inside the folder or zip, with forward slashes.

    `problem` is set where the listing already showed that the entry cannot be read.
    """

    name: str
    read: Callable[[], bytes]
    problem: str = ""


@contextmanager
def open_files(path: Path) -> Iterator[list[DocumentFile]]:
    """Yield the files of a folder and its subfolders, those of a zip, or the one file.

    A mailbox gives a file for each message: `inbox.mbox/1.eml`.
    """
    if not path.exists():
        raise TaskfitError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        with ExitStack() as stack:
            files = []
            for file in _list_folder(path):
                if _is_mailbox(path / file.name):
                    files += stack.enter_context(_open_mailbox(path / file.name, f"{file.name}/"))
                else:
                    files.append(file)
            _check_count(len(files), path)
            yield sorted(files, key=_natural_order)
    elif _is_mailbox(path):
        with _open_mailbox(path, f"{_clean_name(path.name)}/") as messages:
            yield messages
    elif is_zip(path):
        with _open_zip(path) as archive:
            yield sorted(_number_namesakes(_list_zip(archive, path)), key=_natural_order)
    else:
        yield [DocumentFile(_clean_name(path.name), partial(_read_file, path))]


@contextmanager
def open_named_files(path: Path, names: Collection[str]) -> Iterator[dict[str, DocumentFile]]:
    """Yield, by name, those of the named files that a folder or a zip holds."""
    if not path.is_dir() or any(".mbox/" in name.lower() for name in names):
        with open_files(path) as listed:
            by_name = {file.name: file for file in listed}
            found = {name: by_name.get(name) or by_name.get(trimmed(name)) for name in names}
            yield {name: file for name, file in found.items() if file is not None}
        return
    files = {}
    for name in names:
        # A file that came from a Mac may spell its accents as separate characters.
        for spelling in (unicodedata.normalize("NFD", trimmed(name)), trimmed(name), name):
            if os.path.isfile(path / spelling):  # noqa: PTH113, as Path raises on a long name.
                files[name] = DocumentFile(name, partial(_read_file, path / spelling))
    yield files


def is_zip(path: Path) -> bool:
    """Return whether a path is named like a zip."""
    return path.suffix.lower() == ".zip"


def is_hidden(name: str) -> bool:
    """Return whether a file or folder is hidden, the system's own, or an editor's lock."""
    if name in (".", ".."):
        return False
    return name.startswith(_HIDDEN_PREFIXES) or name.lower() in _SYSTEM_FILES


def _read_file(path: Path) -> bytes:
    """Return a file's bytes, unless there are too many."""
    try:
        _check_size(path.stat().st_size)
        if not path.is_file():  # Reading a pipe would wait for ever.
            raise TaskfitError("This is not an ordinary file. Give a copy of its content.")
        return path.read_bytes()
    except OSError as error:
        raise TaskfitError(f"The file cannot be read ({first_line(error)}).") from None


def check_member(member: zipfile.ZipInfo) -> None:
    """Refuse a file in a zip that is encrypted, or that cannot be unpacked a little at a time."""
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise TaskfitError("The file is encrypted in its zip. Unpack it first.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise TaskfitError("The file is packed by an unusual method. Unpack it first.")


def _list_folder(folder: Path) -> list[DocumentFile]:
    files = []

    def add(path: Path, problem: str = "") -> None:
        name = _clean_name(path.relative_to(folder).as_posix())
        files.append(DocumentFile(name, partial(_read_file, path), problem))
        _check_count(len(files), folder)

    def add_unopened(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise TaskfitError(
                f"Cannot read {folder} ({first_line(error)}). Check its permissions."
            )
        add(Path(error.filename), f"The folder cannot be read ({first_line(error)}).")

    for parent, subfolders, file_names in os.walk(folder, onerror=add_unopened):
        subfolders[:] = [name for name in subfolders if not is_hidden(name)]
        for name in subfolders:
            if Path(parent, name).is_symlink():  # Following links could go round in a loop.
                add(Path(parent, name), "This is a link to a folder. Give the folder's own path.")
        for name in file_names:
            if not is_hidden(name):
                add(Path(parent, name))
    return files


def _is_mailbox(path: Path) -> bool:
    return path.suffix.lower() == ".mbox" and path.is_file()


@contextmanager
def _open_mailbox(path: Path, prefix: str) -> Iterator[list[DocumentFile]]:
    def read(key: str) -> bytes:
        with closing(box.get_file(key)) as file:
            data = _checked(file.read(limits.DOCUMENT_BYTES + 1))
        return re.sub(rb"(?m)^>(>*From )", rb"\1", data)

    try:
        box = mailbox.mbox(path, create=False)
    except OSError as error:
        yield [DocumentFile(prefix[:-1], bytes, f"The file cannot be read ({first_line(error)}).")]
        return
    with closing(box):
        _check_count(len(box), path)
        names = (f"{prefix}{number}.eml" for number in range(1, len(box) + 1))
        files = list(map(DocumentFile, names, (partial(read, key) for key in box.iterkeys())))
        if opening := _read_opening(path, has_messages=bool(files)):
            files.insert(0, DocumentFile(f"{prefix}0.eml", partial(_checked, opening)))
        yield files or [DocumentFile(prefix[:-1], bytes, "The mailbox holds no message.")]


def _read_opening(path: Path, *, has_messages: bool) -> bytes:
    """Return what precedes a mailbox's first From line, which the library passes over.

    It does not know a From line after a byte order mark either.
    """
    with path.open("rb") as file:
        if file.peek().startswith(b"From "):
            return b""
        opening = file.read(limits.DOCUMENT_BYTES + len(BOM_UTF8) + 1).removeprefix(BOM_UTF8)
    if not (has_messages or opening.startswith(b"From ")):
        return b""
    opening = opening.partition(b"\nFrom ")[0]
    return opening if len(opening) > limits.DOCUMENT_BYTES else opening.strip()


def _checked(data: bytes) -> bytes:
    _check_size(len(data))
    return data


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except ZIP_ERRORS as error:
        raise TaskfitError(
            f"{path} cannot be opened as a zip ({first_line(error)}). Copy it again, or unpack it "
            "and give the folder."
        ) from None


def _list_zip(archive: zipfile.ZipFile, path: Path) -> list[DocumentFile]:
    files = []
    size = 0
    for member in archive.infolist():
        name = _clean_name(_name_member(member).replace("\\", "/"))
        if name.endswith("/") or any(map(is_hidden, name.split("/"))):
            continue
        files.append(DocumentFile(name, partial(_read_member, archive, member)))
        _check_count(len(files), path)
        if member.file_size <= limits.DOCUMENT_BYTES:  # A larger one is never unpacked.
            size += member.file_size
    if size > limits.ARCHIVE_BYTES:
        raise TaskfitError(
            f"{path} unpacks to more than the limit of {limits.ARCHIVE_BYTES // 10**6:,} MB. "
            "Unpack it and give the folder."
        )
    return files


def _number_namesakes(files: list[DocumentFile]) -> Iterator[DocumentFile]:
    """A zip may hold two files of one name, and a row must say which it is of."""
    taken = {file.name for file in files}
    last_number: Counter[str] = Counter()
    for file in files:
        last_number[file.name] += 1
        name = file.name
        stem, suffix = posixpath.splitext(name)
        while last_number[file.name] > 1 and name in taken:
            name = f"{stem} ({last_number[file.name]}){suffix}"
            last_number[file.name] += name in taken
        taken.add(name)
        yield replace(file, name=name)


def _name_member(member: zipfile.ZipInfo) -> str:
    """Linux and macOS write names in UTF-8 without saying so, and zipfile then reads cp437."""
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    check_member(member)
    _check_size(member.file_size)
    try:
        with archive.open(member) as file:
            # Asking for a size keeps zipfile from unpacking more than the zip states.
            return file.read(member.file_size + 1)
    except ZIP_ERRORS:
        raise TaskfitError("The file is damaged in its zip. Pack it again.") from None


def _check_size(size: int) -> None:
    if size > limits.DOCUMENT_BYTES:
        raise TaskfitError(
            f"The file is larger than the limit of {limits.DOCUMENT_BYTES // 10**6} MB. Split it."
        )


def _check_count(count: int, path: Path) -> None:
    if count > limits.DOCUMENT_FILES:
        raise TaskfitError(
            f"{path} holds more files than the limit of {limits.DOCUMENT_FILES:,}. Give a part of "
            "it at a time."
        )


def _clean_name(name: str) -> str:
    """Return a name that can be written as UTF-8, with its accents as a keyboard types them."""
    return unicodedata.normalize("NFC", name.encode("utf-8", "backslashreplace").decode())


def _natural_order(file: DocumentFile) -> tuple[list[tuple[int, str]], str]:
    """Return a key that ignores case and puts 2.pdf before 10.pdf."""
    key = []
    for piece in re.split("([0-9]+)", file.name.casefold()):
        if piece.isdecimal():
            digits = piece.lstrip("0")
            key.append((len(digits), digits))
        else:
            key.append((0, piece))
    return key, file.name
