"""Column names that need no flag, and how names are compared."""

import re
import unicodedata

from taskfit.schema import Record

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

RESULTS = ("prediction", "confidence")
"""The columns that a classifier adds."""

_INVISIBLE = "\ufeff\u200b\u200e\u200f\u2060"
_LEADING_SPACE = re.compile(rf"\A[\s{_INVISIBLE}]+")


class Columns(Record):
    """Column names, as flags gave them or as a task remembers them."""

    text: tuple[str, ...] = ()
    label: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The text columns, and the label column if there is one."""
        return self.text if self.label is None else (*self.text, self.label)


def trimmed(text: str) -> str:
    """Return the text without outer spaces, the invisible ones too."""
    # The end is trimmed in reverse: a pattern for trailing spaces takes quadratic time.
    backwards = _LEADING_SPACE.sub("", text)[::-1]
    return _LEADING_SPACE.sub("", backwards)[::-1]


def label_key(label: str) -> str:
    """Return a key that ignores case, outer spaces and how an accent is encoded."""
    return unicodedata.normalize("NFC", trimmed(label)).casefold()


def column_key(name: str) -> str:
    """Return a key that also ignores how words are joined.

    >>> column_key(" TICKET-BODY "), column_key("ticket_body")
    ('ticket body', 'ticket body')
    """
    return re.sub(r"[\s_-]+", " ", label_key(name)).strip()


def result_columns(field: str) -> tuple[str, str]:
    """Return the columns for a field's value and for its confidence."""
    return field, f"{field}_confidence"


def natural_order(text: str) -> tuple[int, float, list[str]]:
    """Return a key under which numbers sort by their value, before other texts.

    >>> sorted(["10", "b", "-1", "2", "A 10", "A 9"], key=natural_order)
    ['-1', '2', '10', 'A 9', 'A 10', 'b']
    """
    if re.fullmatch(r"[+-]?\d+(\.\d+)?", text):
        return 0, float(text), []
    parts = re.split(r"(\d+)", text.casefold())
    return 1, 0, [part.zfill(20) if part.isdecimal() else part for part in parts]
