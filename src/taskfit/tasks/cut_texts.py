"""The warning that texts were longer than a classifier reads."""

import logging

log = logging.getLogger(__name__)

Limit = tuple[int, int]
"""The tokens that a task reads, and the most that its backbone could."""


def warn_of_cut_texts(count: int, limit: Limit) -> None:
    if count:
        max_length, longest = limit
        more = " Fit again without max_length, to read them in windows."
        message = "Only the first %d tokens of a text are read, and %d of the texts reach that.%s"
        log.warning(message, max_length, count, more if max_length < longest else "")
