"""The warnings of a fit, for the client that asked for it. They quote texts, so none is logged."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler

_MOST_WARNINGS = 10_000


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Yield a list that, after the block, holds the package's warnings in this thread."""
    thread = threading.get_ident()
    handler = BufferingHandler(_MOST_WARNINGS)
    handler.addFilter(lambda record: record.thread == thread and record.levelno == logging.WARNING)
    logger = logging.getLogger("taskfit")
    messages: list[str] = []
    logger.addHandler(handler)
    try:
        yield messages
    finally:
        logger.removeHandler(handler)
        messages += dict.fromkeys(record.getMessage() for record in handler.buffer)
