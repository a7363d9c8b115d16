"""Column names that need no flag, and how names are compared."""

import re
import unicodedata

from taskfit.schema import Record

RESULTS = ("prediction", "confidence")


Tiers = tuple[frozenset[str], ...]
"""A name in a later tier counts only when the table has none from an earlier one."""


def _tiers(*lines: str) -> Tiers:
    return tuple(frozenset(line.split()) for line in lines)


TEXT_NAMES = _tiers(
    "text message review body",
    "texts messages reviews sentence utterance comment content feedback description question "
    "query tweet document",
)
LABEL_NAMES = _tiers("label category class intent", "labels sentiment topic tag target")
DECLARED_NAMES = (*LABEL_NAMES, *_tiers("name names"))
DESCRIPTION_NAMES = _tiers("description definition meaning")
KNOWN_NAMES = frozenset().union(*TEXT_NAMES, *DECLARED_NAMES, *DESCRIPTION_NAMES)

_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"
_OUTER_SPACE = re.compile(rf"\A[\s{_INVISIBLE}]+")


def trimmed(text: str) -> str:
    """Without outer spaces, the invisible ones too."""
    return _OUTER_SPACE.sub("", _OUTER_SPACE.sub("", text)[::-1])[::-1]


def label_key(label: str) -> str:
    """Equal for labels that differ only in case, outer spaces or how an accent is encoded."""
    return unicodedata.normalize("NFC", trimmed(label)).casefold()


def column_key(name: str) -> str:
    """`Ticket Body`, `ticket_body` and ` TICKET-BODY ` are one name."""
    return re.sub(r"[\s_-]+", " ", label_key(name)).strip()


def result_columns(field: str) -> tuple[str, str]:
    return field, f"{field}_confidence"


class Columns(Record):
    """Column names, as flags gave them or as a task remembers them."""

    text: tuple[str, ...] = ()
    label: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return self.text if self.label is None else (*self.text, self.label)
