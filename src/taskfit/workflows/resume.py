"""The results so far, kept beside the output so that an interrupted run can go on.

The first line says which run it is; each other holds one part's results. A line that a kill cut
short is dropped. The output itself is written once, whole, at the end.
"""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import final

from taskfit.errors import TaskfitError
from taskfit.storage.atomic import writing
from taskfit.tables.table import Typed, cell_of

log = logging.getLogger(__name__)


@final
class Journal:
    """`run`: a digest of each thing that shapes the results, by its name in messages."""

    def __init__(self, output: Path, run: Mapping[str, str], resume: bool) -> None:
        # Not the whole name, which may be as long as a name can be.
        self.path = output.with_name(f"{output.name[-50:]}.taskfit-progress")
        self._header = json.dumps({"output": output.name, **run}).encode() + b"\n"
        self.parts = self.rows = self._end = 0
        if resume and self.path.exists():
            self._recover()
        elif resume:
            log.info("Nothing of %s was kept to resume, so this starts at the first row.", output)
        elif self.path.exists():
            log.warning("An earlier run was interrupted. This starts again; --resume would go on.")

    def add(self, rows: Sequence[Sequence[str]]) -> None:
        values = [[cell.value if isinstance(cell, Typed) else cell for cell in row] for row in rows]
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.truncate(self._end)
                file.write(self._header * (not self._end) + json.dumps(values).encode() + b"\n")
            self._end = self.path.stat().st_size
        self.parts, self.rows = self.parts + 1, self.rows + len(rows)

    def results(self) -> Iterator[list[str]]:
        if self.parts:
            with self.path.open("rb") as file:
                file.readline()
                for _ in range(self.parts):
                    for row in json.loads(file.readline()):
                        yield list(map(cell_of, row))

    def remove(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def _recover(self) -> None:
        with writing(self.path), self.path.open("rb") as file:
            first = file.readline()
            if first != self._header and (changed := self._changed(first)):
                raise TaskfitError(
                    f"Cannot resume: the {changed} changed since the interrupted run. Restore "
                    "that, or leave --resume out to start again."
                )
            with suppress(ValueError):
                while first == self._header and (line := file.readline()).endswith(b"\n"):
                    self.rows += len(json.loads(line))
                    self.parts, self._end = self.parts + 1, file.tell()

    def _changed(self, header: bytes) -> str | None:
        """None if the header was never written whole."""
        try:
            earlier = dict(json.loads(header))
        except (ValueError, TypeError):
            return None
        return next((k for k, v in json.loads(self._header).items() if earlier.get(k) != v), None)
