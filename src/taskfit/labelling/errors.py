"""What can go wrong with a workspace, other than bad input."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from taskfit.errors import TaskfitError, first_line


class NotFound(TaskfitError):
    """There is no sheet or task of that name."""


class Conflict(TaskfitError):
    """A change clashes with another, and is not made."""


class CannotWrite(TaskfitError):
    """The file system failed."""


class DiskFull(CannotWrite):
    """It has no space left."""


@contextmanager
def writing_to_disk() -> Iterator[None]:
    """Report a failure of the file system as the server's fault, and without its paths."""
    try:
        yield
    except (OSError, TaskfitError) as error:
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, OSError):
            cause = cause.__cause__
        if cause is None:
            raise
        raise (DiskFull if cause.errno in (errno.ENOSPC, errno.EDQUOT) else CannotWrite)(
            f"The server cannot write to its disk ({first_line(cause)}). Check the free space and "
            "the permissions of its workspace and of its temporary folder, then try again.",
        ) from error
