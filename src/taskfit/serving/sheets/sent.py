"""What every change that the page sends says of itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field

from taskfit.schema import Record
from taskfit.serving.sheets.learner import SheetLearner
from taskfit.serving.sheets.workbench import Workbench

_Name = Annotated[str, Field(max_length=100)]


class Sent(Record):
    """`client` names the browser tab. A `request` that is sent again counts only once.

    `uploaded` is that of the sheet's state. If another file has the name by now, that gives 409.
    """

    client: _Name = ""
    request: _Name = ""
    uploaded: _Name | None = None


@contextmanager
def reading(workbench: Workbench, name: str, sent: Sent | None = None) -> Iterator[SheetLearner]:
    """Yield a sheet's learner, under its lock. It then learns from a change that was `sent`."""
    learner = workbench.open(name)
    with learner.sheet.lock:
        learner.sheet.check_is_upload(sent.uploaded if sent else None)
        yield learner
        if sent is not None:
            learner.wake()
