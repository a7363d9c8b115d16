"""How many rows have each label. Answered rows count exactly, and only the rest are estimated."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from taskfit import limits
from taskfit.errors import TaskfitError, listing
from taskfit.metrics.prevalence import TAIL, subtract_shares
from taskfit.text.labels import Label
from taskfit.workflows.count_results import FEWEST_CHECKED, Change, Counts, GroupCounts
from taskfit.workflows.count_rows import CountedRows, Positions
from taskfit.workflows.groups import sort_groups, sort_waves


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
    weights: Sequence[float] | None = None,
    waves: Sequence[str] | None = None,
    feelings: Sequence[Mapping[Label, str]] | None = None,
    allow_unchecked_waves: bool = False,
) -> Counts:
    """Count each label's rows, in all and in each group. A label that the task lacks counts too.

    Args:
        labels: The task's labels.
        predicted: Each row's predicted labels: none, one or, in a multi-label task, several.
        labelled: By position, the true labels of rows that were chosen in any way but at random.
        checked: Those of rows that were drawn at random from the others. None: it was skipped.
        groups: Each row's group.
        multi_label: Whether a row may have any number of labels.
        weights: Each row's survey weight, as `read_weights` gives them.
        waves: Each row's wave. Each is compared with the one before, in all and in each group.
        feelings: For each row, the feeling of each predicted label that has one.
        allow_unchecked_waves: Leave a wave with too few checks uncorrected, and not refuse it.

    >>> guesses = [["idea"], ["idea"], ["idea"], ["idea"]]
    >>> counts = count_labels(["bug", "idea"], guesses, labelled={1: ["bug"]})
    >>> [(entry.label, entry.count, entry.share) for entry in counts.total.labels]
    [('idea', 3, 0.75), ('bug', 1, 0.25)]
    """
    if not predicted:
        raise TaskfitError("There is no row with a text to count. Check the file and its columns.")
    labelled, checked = labelled or {}, checked or {}
    rows = CountedRows.of(
        labels,
        predicted,
        labelled=labelled,
        checked=checked,
        multi_label=multi_label,
        weights=weights,
        feelings=feelings,
    )
    everything = np.flatnonzero(rows.weights)
    total = rows.count(None, everything)
    order = np.argsort([-entry.share for entry in total.labels], kind="stable").tolist()

    def count(name: str, positions: Positions) -> GroupCounts:
        return _reorder(rows.count(name, positions), order)

    by_group = _split(everything, groups)
    by_group = {name: by_group[name] for name in sort_groups(by_group)}
    remaining = rows.bound_unread(everything)
    counts = Counts(
        total=_reorder(total, order),
        groups=[count(name, positions) for name, positions in by_group.items()],
        effective_rows=None if weights is None else rows.effective_rows(everything),
        weightless=len(predicted) - len(everything),
        remaining=[remaining[column] for column in order] if remaining else (),
    )
    if waves is None:
        return counts
    drawn = () if allow_unchecked_waves else checked
    names = check_waves(waves, labelled=labelled, checked=drawn, weights=weights)
    by_wave = _split(everything, waves)
    in_groups = {name: _split(positions, waves) for name, positions in by_group.items()}
    return replace(
        counts,
        waves=[count(name, by_wave[name]) for name in names],
        changes=[
            *_compare(rows, [(None, by_wave)], names, order),
            *_compare(rows, in_groups.items(), names, order),
        ],
    )


def check_group_count(count: int) -> None:
    """Refuse a column with too many values to count by."""
    if count > limits.COUNTED_GROUPS:
        raise TaskfitError(
            f"The rows fall into {count:,} groups to count by, and the limit is "
            f"{limits.COUNTED_GROUPS}. Choose a column that many rows share, such as a date."
        )


def check_waves(
    waves: Sequence[str],
    *,
    labelled: Collection[int],
    checked: Collection[int],
    weights: Sequence[float] | None,
) -> list[str]:
    """Return the waves in order. Refuse fewer than two, or checked rows that leave one out."""
    counted = [p for p in range(len(waves)) if weights is None or weights[p] > 0]
    names = sort_waves(waves[p] for p in counted)
    if len(names) < 2:
        raise TaskfitError(
            f"Comparing takes two waves, and the rows have {listing(names) or 'none'}. Compare by "
            "a column whose values differ, such as the wave or the date."
        )
    unread = Counter(waves[p] for p in counted if p not in labelled)
    drawn = Counter(waves[p] for p in counted if p in checked and p not in labelled)
    short = [name for name in names if drawn[name] < min(FEWEST_CHECKED, unread[name])]
    if checked and short:
        others = f" Also short: {listing(short[1:])}." if short[1:] else ""
        raise TaskfitError(
            f"The wave {short[0]!r} has {drawn[short[0]] or 'no'} checked rows, and comparing "
            f"takes {FEWEST_CHECKED} in each, as the model's mistakes may differ.{others} Draw "
            "more from the whole input with suggest --random and a larger -n: with the same "
            "--seed, the rows that you have labelled come first."
        )
    return names


def _split(positions: Positions, names: Sequence[str] | None) -> dict[str, Positions]:
    if names is None:
        return {}
    by_name = defaultdict(list)
    for position in positions.tolist():
        by_name[names[position]].append(position)
    check_group_count(len(by_name))
    return {name: np.array(members) for name, members in by_name.items()}


def _compare(
    rows: CountedRows,
    groups: Iterable[tuple[str | None, Mapping[str, Positions]]],
    waves: Sequence[str],
    order: Sequence[int],
) -> list[Change]:
    """Return the groups' changes. By chance, any of them is marked at most 5% of the time."""
    pairs = [
        (group, first, second, by_wave[first], by_wave[second])
        for group, by_wave in groups
        for first, second in pairwise(wave for wave in waves if wave in by_wave)
    ]
    is_mirrored = len(order) == 2 and not rows.multi_label  # One's rise is the other's fall.
    tests = len(pairs) * (1 if is_mirrored else len(order))
    changes = []
    for group, first, second, earlier, later in pairs:
        before, after = rows.count(first, earlier), rows.count(second, later)
        usual = strict = None
        if before.is_corrected and after.is_corrected:
            usual, strict = (
                subtract_shares(rows.generalise(later, tail), rows.generalise(earlier, tail))
                for tail in (TAIL, TAIL / tests)  # Bonferroni's correction.
            )
        for column in order:
            old, new = before.labels[column].share, after.labels[column].share
            interval = beyond_chance = None
            if usual and strict:
                low, high = float(usual.low[column]), float(usual.high[column])
                interval = (min(low, new - old), max(high, new - old))  # Counts are rounded.
                beyond_chance = bool(strict.low[column] > 0 or strict.high[column] < 0)
            change = Change(
                group=group,
                label=rows.labels[column],
                from_wave=first,
                to_wave=second,
                before=old,
                after=new,
                change=new - old,
                interval=interval,
                beyond_chance=beyond_chance,
            )
            changes.append(change)
    return changes


def _reorder(counts: GroupCounts, order: Sequence[int]) -> GroupCounts:
    return replace(counts, labels=[counts.labels[column] for column in order])
