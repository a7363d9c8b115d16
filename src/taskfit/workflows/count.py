"""How many rows have each label: by the task's own answers, or corrected by checked rows."""

import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from taskfit import limits
from taskfit.errors import TaskfitError, listing
from taskfit.metrics.intervals import Interval
from taskfit.metrics.prevalence import Floats, estimate_shares
from taskfit.text.labels import Label
from taskfit.workflows.groups import sort_groups

FEWEST_CHECKED = 10
"""With fewer checked rows, a correction is noise, and an interval says next to nothing."""


@dataclass(frozen=True, kw_only=True)
class LabelCount:
    """One label's part of some rows.

    Attributes:
        predicted: The rows that the task gave this label.
        count: The rows that have it: `predicted`, or the corrected estimate, rounded.
        share: Likewise, as a share of the rows.
        interval: The 95% interval of a corrected share.
    """

    label: Label
    predicted: int
    count: int
    share: float
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class GroupCounts:
    """The counts of all rows, or of one group. Labels are in the same order in every group.

    Attributes:
        name: None for all rows.
        checked: How many of the rows a person has labelled.
        unanswered: How many got no label from the task.
    """

    name: str | None
    rows: int
    checked: int
    unanswered: int
    labels: list[LabelCount]

    @property
    def is_corrected(self) -> bool:
        """Whether enough of the rows were checked."""
        return self.labels[0].interval is not None


@dataclass(frozen=True, kw_only=True)
class Counts:
    """The counts of all rows, the largest first, and those of each group."""

    total: GroupCounts
    groups: list[GroupCounts]

    @property
    def is_corrected(self) -> bool:
        """Whether the total is corrected by checked rows, and has intervals."""
        return self.total.is_corrected

    def notes(self) -> list[str]:
        """Return what a reader must know of these numbers."""
        total = self.total
        notes = []
        if total.checked == total.rows:
            notes.append(f"All {total.rows:,} rows were checked, so the counts are exact.")
        elif self.is_corrected:
            notes.append(
                f"The counts of {total.rows:,} rows are corrected by {total.checked:,} checked "
                "ones. The intervals hold if those were drawn at random."
            )
        else:
            notes.append(
                f"These are the model's own counts of {total.rows:,} rows, with its mistakes in "
                "them. They may be far off, and have no interval."
            )
            if total.checked:
                notes.append(
                    f"Correcting them takes {FEWEST_CHECKED} checked rows, and there are "
                    f"{total.checked}."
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
        """Return what `count --json` prints."""
        total = asdict(self.total)
        del total["name"]
        groups = []
        for group in self.groups:
            groups.append({**asdict(group), "corrected": group.is_corrected})
        return {**total, "corrected": self.is_corrected, "groups": groups, "notes": self.notes()}


def draw_random_rows(texts: Sequence[str], count: int, seed: int = 0) -> list[int]:
    """Return up to `count` positions of rows that have a text, each as likely as any other.

    A repeated text is drawn as often as it occurs. With one seed, a longer draw begins with the
    shorter one, so checking can go on where it stopped.
    """
    positions = [position for position, text in enumerate(texts) if text.strip()]
    random.Random(seed).shuffle(positions)
    return positions[:count]


def count_labels(
    labels: Sequence[Label],
    predicted: Sequence[Collection[Label]],
    *,
    probabilities: Floats | None = None,
    checked: Mapping[int, Collection[Label]] | None = None,
    groups: Sequence[str] | None = None,
    multi_label: bool = False,
) -> Counts:
    """Count each label's rows, in all and in each group.

    Args:
        labels: The task's labels.
        predicted: Each row's predicted labels: none, one or, in a multi-label task, several.
        probabilities: [rows, labels]. They give narrower intervals than `predicted` alone.
        checked: The true labels of rows that were drawn at random, by position. A label that the
            task lacks is counted too.
        groups: Each row's group.
        multi_label: Whether a row may have any number of labels.

    >>> counts = count_labels(["bug", "idea"], [["idea"], ["bug"], ["idea"], ["idea"]])
    >>> [(entry.label, entry.count, entry.share) for entry in counts.total.labels]
    [('idea', 3, 0.75), ('bug', 1, 0.25)]
    """
    if not predicted:
        raise TaskfitError("There is no row with a text to count. Check the file and its columns.")
    checked = checked or {}
    all_labels = dict.fromkeys(labels)
    for true_labels in checked.values():
        all_labels.update(dict.fromkeys(true_labels))
    rows = _Rows(
        columns={label: column for column, label in enumerate(all_labels)},
        predicted=predicted,
        probabilities=probabilities,
        checked=checked,
        multi_label=multi_label,
    )
    total = rows.count(None, list(range(len(predicted))))
    order = np.argsort([-entry.share for entry in total.labels], kind="stable").tolist()

    positions_by_group = defaultdict(list)
    for position, group in enumerate(groups or ()):
        positions_by_group[group].append(position)
    check_group_count(len(positions_by_group))
    group_counts = []
    for name in sort_groups(positions_by_group):
        group_counts.append(_reorder(rows.count(name, positions_by_group[name]), order))
    return Counts(total=_reorder(total, order), groups=group_counts)


def check_group_count(count: int) -> None:
    """Refuse a column with too many values to count by."""
    if count > limits.COUNTED_GROUPS:
        raise TaskfitError(
            f"The column to count by has {count:,} different values, and the limit is "
            f"{limits.COUNTED_GROUPS}. Choose one that many rows share, such as a region or a date."
        )


def _reorder(counts: GroupCounts, order: Sequence[int]) -> GroupCounts:
    return replace(counts, labels=[counts.labels[column] for column in order])


@dataclass(frozen=True, kw_only=True)
class _Rows:
    """The arguments of `count_labels`. `columns` numbers the labels, the task's own first."""

    columns: Mapping[Label, int]
    predicted: Sequence[Collection[Label]]
    probabilities: Floats | None
    checked: Mapping[int, Collection[Label]]
    multi_label: bool

    def count(self, name: str | None, positions: list[int]) -> GroupCounts:
        """Return the counts of some rows, corrected by the checked ones among them alone."""
        label_sets = [self.predicted[position] for position in positions]
        tally = self._tally(label_sets)
        shares: Floats = tally / len(positions)
        intervals: list[Interval | None] = [None] * len(self.columns)
        sample = [position for position in positions if position in self.checked]
        if len(sample) >= min(FEWEST_CHECKED, len(positions)):
            corrected = estimate_shares(
                np.stack([self._tally([self.checked[position]]) for position in sample]),
                np.stack([self._mean_prediction([position]) for position in sample]),
                predicted_mean=self._mean_prediction(positions),
                rows=len(positions),
                exclusive=not self.multi_label,
            )
            shares = corrected.estimate
            intervals = list(zip(corrected.low.tolist(), corrected.high.tolist(), strict=True))

        entries = []
        for label, column in self.columns.items():
            entry = LabelCount(
                label=label,
                predicted=int(tally[column]),
                count=round(shares[column] * len(positions)),
                share=float(shares[column]),
                interval=intervals[column],
            )
            entries.append(entry)
        return GroupCounts(
            name=name,
            rows=len(positions),
            checked=len(sample),
            unanswered=sum(not label_set for label_set in label_sets),
            labels=entries,
        )

    def _tally(self, label_sets: Sequence[Collection[Label]]) -> Floats:
        """Return how many of the sets have each label: [labels]."""
        tally = np.zeros(len(self.columns))
        for label_set in label_sets:
            for label in label_set:
                tally[self.columns[label]] += 1
        return tally

    def _mean_prediction(self, positions: list[int]) -> Floats:
        """Return the rows' mean probability of each label, or else their share with it."""
        if self.probabilities is None:
            label_sets = [self.predicted[position] for position in positions]
            return self._tally(label_sets) / len(positions)
        means = self.probabilities[positions].mean(0, dtype=np.float64)
        return np.pad(means, (0, len(self.columns) - len(means)))
