"""The results so far, kept beside the output so that an interrupted run can go on.

The first line says which run it is; each other holds one part's results. A line that a kill cut
short is dropped. The output itself is written once, whole, at the end.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import final

from taskfit.errors import TaskfitError
from taskfit.storage.atomic import writing
from taskfit.storage.journal import DamagedLine, Journal
from taskfit.tables.output import dump_cell, load_cell

log = logging.getLogger(__name__)

_NAME_CHARACTERS = 50
"""Of the output's name in the journal's: the whole may be as long as a name can be."""


@final
class KeptResults:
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
        self._journal = Journal(self.path)
        if resume and self.path.exists():
            self._recover()
        elif resume:
            log.info("Nothing of %s was kept to resume, so this starts at the first row.", output)
        elif self.path.exists():
            log.warning("An earlier run was interrupted. This starts again; --resume would go on.")

    def add(self, rows: Sequence[Sequence[str]]) -> None:
        """Append one part's result cells."""
        part = [list(map(dump_cell, row)) for row in rows]
        with writing(self.path):
            self._journal.append([part] if self.parts else [self._run, part], sync=False)
        self.parts += 1
        self.rows += len(rows)

    def results(self) -> Iterator[list[str]]:
        """Yield every row's result cells."""
        if self.parts:
            for _, part in islice(Journal(self.path).read(), 1, self.parts + 1):
                yield from (list(map(load_cell, row)) for row in part)

    def remove(self) -> None:
        """Delete the journal, if it exists and can be deleted."""
        with suppress(OSError):
            self.path.unlink()

    def _recover(self) -> None:
        journal = Journal(self.path)
        with writing(self.path), suppress(DamagedLine):  # What follows one is predicted again.
            for line, value in journal.read():
                if line == 1:
                    self._refuse_another_run(value)
                else:
                    self._journal = journal
                    self.parts += 1
                    self.rows += len(value)

    def _refuse_another_run(self, earlier_run: object) -> None:
        for name, digest in self._run.items():
            if not isinstance(earlier_run, dict) or earlier_run.get(name) != digest:
                raise TaskfitError(
                    f"Cannot resume: the {name} changed since the interrupted run. Restore that, "
                    "or leave --resume out to start again."
                )
