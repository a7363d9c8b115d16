"""A file that only grows, with a JSON value on each line."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, final

from taskfit.errors import TaskfitError


class DamagedLine(TaskfitError):
    """A whole line that cannot be used."""

    def __init__(self, path: Path, line: int) -> None:
        super().__init__(
            f"{path}, line {line}, is damaged or was edited. Mend it or restore a copy. To keep "
            "only what came before, delete the lines from there on."
        )


@final
class Journal:
    """A last line that is cut short was never acknowledged, and does not count.

    Read it to its end before appending, unless it is to start anew.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._length = 0

    def read(self) -> Iterator[tuple[int, Any]]:
        """Yield each line's number and value. Blank lines are passed over."""
        with self.path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                # After a power cut, some file systems fill the end of a file with zeros.
                if not line.endswith(b"\n") or (b"\0" in line and not file.peek(1)):
                    return
                if line.strip():
                    try:
                        value = json.loads(line)
                    except ValueError:
                        raise DamagedLine(self.path, number) from None
                    yield number, value
                self._length = file.tell()

    def append(self, values: Iterable[object], *, sync: bool = True) -> None:
        """Write values over whatever a failed write left; with `sync`, through to the disk."""
        data = b"".join(json.dumps(value).encode() + b"\n" for value in values)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab", buffering=0) as file:
            try:
                file.truncate(self._length)
                unwritten = memoryview(data)
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
                if sync:
                    os.fsync(file.fileno())
            except OSError:
                file.truncate(self._length)  # A refused value must not count after a restart.
                raise
        self._length += len(data)
