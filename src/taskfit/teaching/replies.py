"""A teacher's replies, and the private cache that keeps any from being paid for twice."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, final

from taskfit.schema import Record
from taskfit.storage.atomic import atomic_file, check_writable_in, writing
from taskfit.storage.cache import cache_folder
from taskfit.teaching.prompt import LlmPrompt


class Reply(Record):
    """What a teacher said of a text, or the `problem` for which it said nothing.

    Attributes:
        is_paid: False if the request was turned away, so that asking again costs nothing.
    """

    content: str = ""
    problem: str = ""
    is_paid: bool = True


class Teacher(Protocol):
    """What answers a prompt. Its `identity` is the same wherever its replies would be."""

    @property
    def identity(self) -> str: ...

    def ask(self, prompt: LlmPrompt, text: str) -> Reply: ...


def default_cache() -> Path:
    """Return the folder for all teachers' replies."""
    return cache_folder("replies")


@final
class KeptReplies:
    """One teacher's replies to one prompt, in a file each, which is named by its text's digest.

    A reply may quote its text, so only the owner can open the folder.
    """

    def __init__(self, teacher: Teacher, prompt: LlmPrompt, cache: Path) -> None:
        self._teacher = teacher
        self._prompt = prompt
        self.folder = cache / _digest(teacher.identity, prompt.instructions, prompt.schema)
        with writing(self.folder):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        check_writable_in(self.folder, self.folder)

    def among(self, texts: Sequence[str]) -> list[str]:
        """Return those of the texts that have a reply already."""
        names = {path.name for path in self.folder.iterdir()}
        return [text for text in texts if _digest(text) in names]

    def get(self, text: str) -> Reply:
        """Return the reply that was kept or, without a sound one, ask for it and keep it."""
        path = self.folder / _digest(text)
        try:
            return Reply.model_validate(json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError):
            reply = self._teacher.ask(self._prompt, text)
        if reply.is_paid:
            with atomic_file(path) as file:
                file.write(json.dumps(reply.model_dump()).encode())
        return reply

    def forget(self, texts: Sequence[str]) -> None:
        """Have these texts asked again."""
        for text in texts:
            (self.folder / _digest(text)).unlink(missing_ok=True)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
