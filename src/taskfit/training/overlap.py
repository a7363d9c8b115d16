"""Warning that a benchmark's classes or sub-tasks are not new to the generator."""

import logging
from collections.abc import Set

from taskfit.errors import listing
from taskfit.generators.schema import GeneratorRecord, HypernetworkRecord

log = logging.getLogger(__name__)


def warn_of_overlap(
    record: GeneratorRecord | HypernetworkRecord, names: Set[str], within: str | None = None
) -> None:
    """`within`: the one set in which a name counts; by default, any."""
    for use, sets in (("trained", record.trained_on), ("validated", record.validated_on)):
        used = {name for key, listed in sets.items() if within in (None, key) for name in listed}
        if seen := sorted(used & names):
            log.warning(
                "The generator was %s on %s, so they are not unseen.", use, listing(seen, 5)
            )
