"""Warning that a benchmark's classes or sub-tasks are not new to the generator."""

import logging
from collections.abc import Set

from taskfit.errors import listing
from taskfit.generators.schema import TrainedRecord

log = logging.getLogger(__name__)


def warn_of_overlap(record: TrainedRecord, names: Set[str], within: str | None = None) -> None:
    """Warn of the `names` that the generator has seen: in the set `within`, or else in any."""
    for use, names_by_set in (("trained", record.trained_on), ("validated", record.validated_on)):
        seen: set[str] = set()
        for set_name, used in names_by_set.items():
            if within is None or set_name == within:
                seen.update(names & set(used))
        if seen:
            shown = listing(sorted(seen), 5)
            log.warning("The generator was %s on %s, so they are not unseen.", use, shown)
