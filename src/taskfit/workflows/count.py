"""How many rows have each label. Answered rows count exactly, and only the rest are estimated."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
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
        predicted: The rows that the task gave this label, of those that it was asked about.
        count: The rows that have it: the answered ones, and the others by the task's answers,
            which are corrected if enough were checked.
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
        """Return what `count --json` prints."""
        total = asdict(self.total)
        del total["name"]
        groups = []
        for group in self.groups:
            groups.append({**asdict(group), "corrected": group.is_corrected})
        return {**total, "corrected": self.is_corrected, "groups": groups, "notes": self.notes()}


def draw_random_rows(rows: int, labelled: Collection[int], count: int, seed: int = 0) -> list[int]:
    """Return up to `count` positions at random, with the labelled ones last, as they say least.

    With one seed, a longer draw begins with the shorter one, so checking can go on where it
    stopped.
    """
    positions = list(range(rows))
    random.Random(seed).shuffle(positions)
    return sorted(positions, key=labelled.__contains__)[:count]


def count_labels(
    labels: Sequence[Label],
    predicted: Sequence[Collection[Label]],
    *,
    labelled: Mapping[int, Collection[Label]] | None = None,
    checked: Mapping[int, Collection[Label] | None] | None = None,
    groups: Sequence[str] | None = None,
    multi_label: bool = False,
) -> Counts:
    """Count each label's rows, in all and in each group. A label that the task lacks counts too.

    Args:
        labels: The task's labels.
        predicted: Each row's predicted labels: none, one or, in a multi-label task, several.
        labelled: By position, the true labels of rows that were chosen in any way but at random.
        checked: Those of rows that were drawn at random from the others. None: it was skipped.
        groups: Each row's group.
        multi_label: Whether a row may have any number of labels.

    >>> guesses = [["idea"], ["idea"], ["idea"], ["idea"]]
    >>> counts = count_labels(["bug", "idea"], guesses, labelled={1: ["bug"]})
    >>> [(entry.label, entry.count, entry.share) for entry in counts.total.labels]
    [('idea', 3, 0.75), ('bug', 1, 0.25)]
    """
    if not predicted:
        raise TaskfitError("There is no row with a text to count. Check the file and its columns.")
    labelled = labelled or {}
    checked = checked or {}
    all_labels = dict.fromkeys(labels)
    for true_labels in (*labelled.values(), *checked.values()):
        all_labels.update(dict.fromkeys(true_labels or ()))
    rows = _Rows(
        columns={label: column for column, label in enumerate(all_labels)},
        predicted=predicted,
        labelled=labelled,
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
            f"The rows fall into {count:,} groups to count by, and the limit is "
            f"{limits.COUNTED_GROUPS}. Choose a column that many rows share, such as a date."
        )


def _reorder(counts: GroupCounts, order: Sequence[int]) -> GroupCounts:
    return replace(counts, labels=[counts.labels[column] for column in order])


@dataclass(frozen=True, kw_only=True)
class _Rows:
    """The arguments of `count_labels`. `columns` numbers the labels, the task's own first."""

    columns: Mapping[Label, int]
    predicted: Sequence[Collection[Label]]
    labelled: Mapping[int, Collection[Label]]
    checked: Mapping[int, Collection[Label] | None]
    multi_label: bool

    def count(self, name: str | None, positions: list[int]) -> GroupCounts:
        """Return the counts of some rows, corrected by the checked ones among them alone."""
        known = [self.labelled[position] for position in positions if position in self.labelled]
        others = [position for position in positions if position not in self.labelled]
        sample = [position for position in others if position in self.checked]
        answers = {p: labels for p in sample if (labels := self.checked[p]) is not None}
        intervals: list[Interval | None] = [None] * len(self.columns)
        counts = self._tally(known)
        if len(sample) >= min(FEWEST_CHECKED, len(others)):
            estimate, low, high = counts + self._correct(others, sample)
            counts = estimate.round() if self.multi_label else _round_keeping_sum(estimate)
            ends = np.stack([np.floor(low), np.ceil(high)], axis=1) / len(positions)
            intervals = list(map(tuple, ends.tolist()))
        else:
            counts += self._tally(answers.get(p, self.predicted[p]) for p in others)

        predicted = self._tally(self.predicted[position] for position in positions)
        entries = []
        for label, column in self.columns.items():
            entry = LabelCount(
                label=label,
                predicted=int(predicted[column]),
                count=int(counts[column]),
                share=float(counts[column] / len(positions)),
                interval=intervals[column],
            )
            entries.append(entry)
        return GroupCounts(
            name=name,
            rows=len(positions),
            labelled=len(known) + len(answers),
            checked=len(answers),
            skipped=len(sample) - len(answers),
            unanswered=sum(not self.predicted[p] for p in others if p not in answers),
            labels=entries,
        )

    def _correct(self, positions: list[int], sample: list[int]) -> Floats:
        """Return the rows' estimated counts, and their lower and upper bounds: [3, labels]."""
        if not positions:
            return np.zeros((3, len(self.columns)))
        truth = np.stack([self._tally([self.checked[position] or ()]) for position in sample])
        truth[[self.checked[position] is None for position in sample]] = np.nan
        shares = estimate_shares(
            truth,
            np.stack([self._tally([self.predicted[position]]) for position in sample]),
            predicted_mean=self._tally(self.predicted[p] for p in positions) / len(positions),
            rows=len(positions),
            exclusive=not self.multi_label,
        )
        counts = np.stack([shares.estimate, shares.low, shares.high]) * len(positions)
        return counts.round(6)  # Or a whole number that is a hair off would round outwards.

    def _tally(self, label_sets: Iterable[Collection[Label]]) -> Floats:
        """Return how many of the sets have each label: [labels]."""
        tally = Counter(chain.from_iterable(label_sets))
        return np.array([tally[label] for label in self.columns], dtype=float)


def _round_keeping_sum(counts: Floats) -> Floats:
    """Round down, and give the rows that are left over to the largest remainders."""
    whole = np.floor(counts)
    left_over = round(counts.sum() - whole.sum())
    whole[np.argsort(whole - counts, kind="stable")[:left_over]] += 1
    return whole
