"""What counting finds: as figures, as notes and as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from taskfit.errors import listing
from taskfit.metrics.intervals import Interval
from taskfit.text.labels import Label

FEWEST_CHECKED = 10
"""With fewer checked rows, a correction is noise, and an interval says next to nothing."""
_FEELINGS = ("positive", "mixed", "negative", "none")


@dataclass(frozen=True, kw_only=True)
class LabelCount:
    """One label's part of some rows.

    Attributes:
        predicted: The rows that the task gave this label, of those that it was asked about.
        count: The rows that have it: the answered ones, and the others by the task's answers,
            which are corrected if enough were checked.
        share: Likewise, as a share of the rows. Both are weighted, if there are weights.
        interval: The 95% interval of a corrected share.
        sentiment: Of the rows that the task gave it with a feeling, the share with each.
    """

    label: Label
    predicted: int
    count: int
    share: float
    interval: Interval | None
    sentiment: dict[str, float] | None = None


@dataclass(frozen=True, kw_only=True)
class GroupCounts:
    """The counts of all rows, or of one group. Labels are in the same order in every group.

    Attributes:
        name: None for all rows.
        labelled: How many of the rows have a person's answer, random or not.
        checked: How many were drawn at random and answered.
        skipped: How many were drawn at random and left without an answer.
        unanswered: How many got no label from the task.
    """

    name: str | None
    rows: int
    labelled: int
    checked: int
    skipped: int
    unanswered: int
    labels: list[LabelCount]

    @property
    def is_corrected(self) -> bool:
        """Whether enough of the rows were checked."""
        return self.labels[0].interval is not None


@dataclass(frozen=True, kw_only=True)
class Change:
    """How a label's share moved from one wave to the next.

    Attributes:
        group: None for all rows.
        interval: At 95%, for the populations that the waves' rows are samples of. None unless both
            waves are corrected.
        beyond_chance: Whether it is too large for chance, given how many changes were looked at.
    """

    group: str | None
    label: Label
    from_wave: str
    to_wave: str
    before: float
    after: float
    change: float
    interval: Interval | None
    beyond_chance: bool | None


@dataclass(frozen=True, kw_only=True)
class Remaining:
    """The rows in which a person `found` a label, and the most unread ones that may have it."""

    label: Label
    found: int
    at_most: int
    recall_at_least: float | None


@dataclass(frozen=True)
class Quote:
    """A passage that is typical of a label, with its feeling if the task gives one."""

    text: str
    sentiment: str | None = None


@dataclass(frozen=True, kw_only=True)
class Counts:
    """The counts of all rows, the largest first, and those of each group and each wave.

    Attributes:
        effective_rows: With weights, how many unweighted rows would say as much (Kish).
        weightless: The rows that are left out because their weight is 0.
        remaining: Where some rows were read and others drawn from the rest.
    """

    total: GroupCounts
    groups: list[GroupCounts]
    waves: Sequence[GroupCounts] = ()
    changes: Sequence[Change] = ()
    effective_rows: float | None = None
    weightless: int = 0
    remaining: Sequence[Remaining] = ()
    quotes: Mapping[Label, Sequence[Quote]] | None = None

    @property
    def feelings(self) -> list[str]:
        """The feelings that any label was given, in the order in which they are shown."""
        given = {name for entry in self.total.labels for name in entry.sentiment or ()}
        return [name for name in _FEELINGS if name in given] + sorted(given - set(_FEELINGS))

    @property
    def is_corrected(self) -> bool:
        """Whether the total is corrected by checked rows, and has intervals."""
        return self.total.is_corrected

    def notes(self) -> list[str]:
        """Return what a reader must know of these numbers."""
        notes = self._explain_correction()
        if self.effective_rows is not None:
            notes.append(
                f"Shares and counts are weighted, with the weights scaled to a mean of 1. The "
                f"{self.total.rows:,} rows say as much as {self.effective_rows:,.0f} equal ones."
            )
        if self.weightless:
            notes.append(f"Rows with a weight of 0 are left out: {self.weightless:,}.")
        if self.feelings:
            notes.append(
                "Feelings are the model's own, as shares of the rows that it gave each label."
            )
        return notes + self._explain_changes()

    def _explain_changes(self) -> list[str]:
        if not self.changes:
            return []
        notes = []
        if any(change.interval for change in self.changes):
            notes.append(
                "A change's interval allows for the checks, and for each wave being a separate "
                "random sample. Beyond chance is stricter: it allows for the number of changes."
            )
        if not all(change.interval for change in self.changes):
            notes.append(
                f"A change has an interval only if both sides have {FEWEST_CHECKED} checked rows. "
                "Without one, it may be chance or the model's mistakes."
            )
        if without := self.total.rows - sum(wave.rows for wave in self.waves):
            notes.append(f"Rows without a wave are not compared: {without:,}.")
        return notes

    def _explain_correction(self) -> list[str]:
        total = self.total
        sample = total.checked + total.skipped
        others = total.rows - total.labelled + total.checked
        if total.labelled == total.rows:
            return [f"All {total.rows:,} rows were checked, so the counts are exact."]
        notes = []
        rows = f"{others:,} rows"
        if others < total.rows:
            notes.append(f"{total.rows - others:,} rows are labelled already, and count exactly.")
            rows = f"the other {rows}"
        if self.is_corrected:
            notes.append(
                f"The counts of {rows} are corrected by {total.checked:,} checked ones. The "
                "intervals hold if those were drawn at random."
            )
            if total.skipped:
                notes.append(
                    f"{total.skipped:,} more were drawn but not answered. They may have any label, "
                    "so the intervals are wider until they are."
                )
        else:
            notes.append(
                f"These are the model's own counts of {rows}, with its mistakes in them. They may "
                "be far off, and have no interval."
            )
            if sample:
                notes.append(
                    f"Correcting them takes {FEWEST_CHECKED} checked rows, and there are {sample}."
                )
            if total.unanswered:
                notes.append(f"The model gave no label to {total.unanswered:,} of the rows.")
        uncorrected = [group.name for group in self.groups if not group.is_corrected]
        if self.is_corrected and uncorrected:
            notes.append(
                f"A group with fewer than {FEWEST_CHECKED} checked rows has the model's own "
                f"counts, and no interval: {listing(uncorrected)}."
            )
        return notes

    def as_json(self) -> dict[str, Any]:
        """Return the counts as built-in values."""
        document = _describe_group(self.total)
        del document["name"]
        document["groups"] = list(map(_describe_group, self.groups))
        if self.waves:
            document["waves"] = list(map(_describe_group, self.waves))
            document["changes"] = list(map(asdict, self.changes))
        if self.effective_rows is not None:
            document["effective_rows"] = self.effective_rows
        if self.remaining:
            document["remaining"] = list(map(asdict, self.remaining))
        if self.quotes is not None:
            for entry in document["labels"]:
                entry["quotes"] = list(map(asdict, self.quotes.get(entry["label"], ())))
        return {**document, "notes": self.notes()}


@dataclass(frozen=True, kw_only=True)
class TaskCounts:
    """One task's counts, with its name and those of the columns that split and weigh the rows."""

    name: str
    counts: Counts
    by: str | None = None
    compare: str | None = None
    weight: str | None = None


def counts_as_json(tasks: Sequence[TaskCounts]) -> dict[str, Any]:
    """Return what `count --json` prints: one task's counts or, of several, a list of them."""
    documents = [
        {**task.counts.as_json(), "by": task.by, "compare": task.compare, "weight": task.weight}
        for task in tasks
    ]
    if len(tasks) == 1:
        return documents[0]
    return {"tasks": [{"task": t.name, **d} for t, d in zip(tasks, documents, strict=True)]}


def _describe_group(group: GroupCounts) -> dict[str, Any]:
    document = {**asdict(group), "corrected": group.is_corrected}
    for entry in document["labels"]:
        if entry["sentiment"] is None:
            del entry["sentiment"]
    return document
