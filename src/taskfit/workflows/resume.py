"""The results so far, kept beside the output so that an interrupted run can go on.

The first line says which run it is; each other holds one part's results. A line that a kill cut
short is dropped. The output itself is written once, whole, at the end.
"""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, final

from taskfit.errors import TaskfitError
from taskfit.storage.atomic import writing
from taskfit.tables.output import dump_cell, load_cell

log = logging.getLogger(__name__)

_NAME_CHARACTERS = 50
"""Of the output's name in the journal's: the whole may be as long as a name can be."""


@final
class Journal:
    """The result cells of the parts that are done.

    Args:
        output: The file that the run will write.
        digests: A digest of each thing that shapes the results, by its name in messages.
        resume: Whether to take over what an interrupted run of the same job has kept.

    Attributes:
        parts: The number of parts that are done.
        rows: The number of rows in them.
    """

    def __init__(self, output: Path, digests: Mapping[str, str], *, resume: bool) -> None:
        self.path = output.with_name(f"{output.name[-_NAME_CHARACTERS:]}.taskfit-progress")
        self.parts = 0
        self.rows = 0
        self._run = {"output": output.name, **digests}
        self._valid_bytes = 0
        if resume and self.path.exists():
            self._recover()
        elif resume:
            log.info("Nothing of %s was kept to resume, so this starts at the first row.", output)
        elif self.path.exists():
            log.warning("An earlier run was interrupted. This starts again; --resume would go on.")

    def add(self, rows: Sequence[Sequence[str]]) -> None:
        """Append one part's result cells."""
        data = _to_line([list(map(dump_cell, row)) for row in rows])
        if not self._valid_bytes:
            data = _to_line(self._run) + data
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.truncate(self._valid_bytes)
                file.write(data)
        self._valid_bytes += len(data)
        self.parts += 1
        self.rows += len(rows)

    def results(self) -> Iterator[list[str]]:
        """Yield every row's result cells."""
        if not self.parts:
            return
        with self.path.open("rb") as file:
            file.readline()
            for _ in range(self.parts):
                for row in json.loads(file.readline()):
                    yield list(map(load_cell, row))

    def remove(self) -> None:
        """Delete the journal, if it exists and can be deleted."""
        with suppress(OSError):
            self.path.unlink()

    def _recover(self) -> None:
        with writing(self.path), self.path.open("rb") as file:
            header = file.readline()
            if header == _to_line(self._run):
                self._count_whole_parts(file)
            else:
                self._refuse_another_run(header)

    def _count_whole_parts(self, file: BinaryIO) -> None:
        for line in file:
            if not line.endswith(b"\n"):
                return
            try:
                self.rows += len(json.loads(line))
            except ValueError:
                return
            self.parts += 1
            self._valid_bytes = file.tell()

    def _refuse_another_run(self, header: bytes) -> None:
        try:
            earlier_run = dict(json.loads(header))
        except (ValueError, TypeError):
            return  # The header was never written whole, so there is nothing to resume.
        for name, digest in self._run.items():
            if earlier_run.get(name) != digest:
                raise TaskfitError(
                    f"Cannot resume: the {name} changed since the interrupted run. Restore that, "
                    "or leave --resume out to start again."
                )


def _to_line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"
