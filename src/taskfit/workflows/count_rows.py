"""The rows of a count as arrays, and the counts of any part of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from taskfit.metrics.intervals import Interval
from taskfit.metrics.prevalence import (
    POWERS,
    TAIL,
    Floats,
    Shares,
    Weights,
    estimate_shares,
    widen_to_population,
)
from taskfit.metrics.screening import bound_remaining
from taskfit.text.labels import Label
from taskfit.workflows.count_results import FEWEST_CHECKED, GroupCounts, LabelCount, Remaining

Positions = NDArray[np.intp]


@dataclass(frozen=True, kw_only=True)
class CountedRows:
    """Every row's labels, as matrices of ones and zeros, [rows, labels].

    Attributes:
        labels: The task's own first.
        predicted: The task's answers.
        best: A person's where there is one, else the task's.
        feelings: For each feeling, the task's answers that have it.
        is_labelled: Whether a row was answered, and chosen in any way but at random: [rows].
        is_drawn: Whether it was drawn at random from the others.
        is_answered: Whether a person answered it, either way.
        weights: With a mean of 1 over those that are not 0, [rows].
    """

    labels: Sequence[Label]
    predicted: csr_array
    best: csr_array
    feelings: Mapping[str, csr_array]
    is_labelled: NDArray[np.bool_]
    is_drawn: NDArray[np.bool_]
    is_answered: NDArray[np.bool_]
    weights: Floats
    is_weighted: bool
    multi_label: bool

    @classmethod
    def of(
        cls,
        labels: Sequence[Label],
        predicted: Sequence[Collection[Label]],
        *,
        labelled: Mapping[int, Collection[Label]],
        checked: Mapping[int, Collection[Label] | None],
        multi_label: bool,
        weights: Sequence[float] | None,
        feelings: Sequence[Mapping[Label, str]] | None,
    ) -> Self:
        """Take the arguments of `count_labels`."""
        answers = {p: truth for p, truth in checked.items() if truth is not None} | dict(labelled)
        every = dict.fromkeys(chain(labels, *labelled.values(), *answers.values()))
        columns = {label: column for column, label in enumerate(every)}
        by_feeling = {}
        for name in {name for row in feelings or () for name in row.values()}:
            having = [[label for label in row if row[label] == name] for row in feelings or ()]
            by_feeling[name] = _to_matrix(having, columns)
        rows = np.arange(len(predicted))
        is_labelled = np.isin(rows, list(labelled))
        scaled = np.ones(len(rows)) if weights is None else np.array(weights) / max(weights)
        return cls(
            labels=list(columns),
            predicted=_to_matrix(predicted, columns),
            best=_to_matrix([answers.get(p, guess) for p, guess in enumerate(predicted)], columns),
            feelings=dict(sorted(by_feeling.items())),
            is_labelled=is_labelled,
            is_drawn=np.isin(rows, list(checked)) & ~is_labelled,
            is_answered=np.isin(rows, list(answers)),
            weights=scaled / scaled[scaled > 0].mean(),
            is_weighted=weights is not None,
            multi_label=multi_label,
        )

    def count(self, name: str | None, positions: Positions) -> GroupCounts:
        """Return the counts of some rows, corrected by the checked ones among them alone."""
        weights, predicted = self.weights[positions], self.predicted[positions]
        is_drawn, is_answered = self.is_drawn[positions], self.is_answered[positions]
        intervals: list[Interval | None] = [None] * len(self.labels)
        if is_drawn.sum() >= min(FEWEST_CHECKED, (~self.is_labelled[positions]).sum()):
            estimate, low, high = self._correct(positions, TAIL)
            if not self.is_weighted:
                low, high = np.floor(low), np.ceil(high)
            ends = np.stack([low, high], axis=1) / weights.sum()
            intervals = list(map(tuple, ends.clip(0, 1).tolist()))
        else:
            estimate = weights @ self.best[positions]
        counts = estimate.round() if self.multi_label else _round_keeping_sum(estimate)
        shares = ((estimate if self.is_weighted else counts) / weights.sum()).clip(0, 1)

        given = predicted.sum(0)
        felt = {feeling: weights @ rows[positions] for feeling, rows in self.feelings.items()}
        entries = []
        for column, label in enumerate(self.labels):
            mentions = sum(float(weight[column]) for weight in felt.values())
            sentiment = None
            if mentions:
                sentiment = {key: float(weight[column]) / mentions for key, weight in felt.items()}
            entry = LabelCount(
                label=label,
                predicted=int(given[column]),
                count=int(counts[column]),
                share=float(shares[column]),
                interval=intervals[column],
                sentiment=sentiment,
            )
            entries.append(entry)
        return GroupCounts(
            name=name,
            rows=len(positions),
            labelled=int(is_answered.sum()),
            checked=int((is_drawn & is_answered).sum()),
            skipped=int((is_drawn & ~is_answered).sum()),
            unanswered=int(((predicted.sum(1) == 0) & ~is_answered).sum()),
            labels=entries,
        )

    def effective_rows(self, positions: Positions) -> float:
        """Return how many unweighted rows would say as much as these (Kish)."""
        weights = self.weights[positions]
        return float(weights.sum() ** 2 / np.square(weights).sum())

    def generalise(self, positions: Positions, tail: float) -> Shares:
        """Return the corrected shares of the population that these rows are a sample of."""
        weights = self.weights[positions]
        total, squares = weights.sum(), np.square(weights).sum()
        having, having_squares = weights ** POWERS[:2] @ self.best[positions]
        share = having / total
        # A label of the heavy rows varies more than Kish's number says.
        variance = (having_squares * (1 - 2 * share) + squares * share**2) / total**2
        effect = variance / np.maximum(share * (1 - share), 1e-9) * self.effective_rows(positions)
        sizes = self.effective_rows(positions) / np.maximum(effect, 1)
        return widen_to_population(Shares(*self._correct(positions, tail) / total), sizes, tail)

    def bound_unread(self, positions: Positions) -> list[Remaining]:
        """Return what the unread rows may hold, if some were read and others drawn from the rest.

        A drawn row that was left blank may have any label.
        """
        others = positions[~self.is_labelled[positions]]
        sample = others[self.is_drawn[others]]
        if len(others) == len(positions) or not 0 < len(sample) < len(others):
            return []
        answered = sample[self.is_answered[sample]]
        skipped = len(sample) - len(answered)
        in_sample = self.best[answered].sum(0).astype(int).tolist()
        in_all = self.best[positions[self.is_answered[positions]]].sum(0).astype(int).tolist()
        bounds = {n: bound_remaining(len(others), len(sample), n + skipped) for n in set(in_sample)}
        entries = []
        for label, seen, found in zip(self.labels, in_sample, in_all, strict=True):
            most = bounds[seen] + skipped
            recall = found / (found + most) if found + most else None
            entries.append(
                Remaining(label=label, found=found, at_most=most, recall_at_least=recall)
            )
        return entries

    def _correct(self, positions: Positions, tail: float) -> Floats:
        """Return the rows' estimated counts, and their lower and upper bounds: [3, labels]."""
        known = positions[self.is_labelled[positions]]
        others = positions[~self.is_labelled[positions]]
        counts: Floats = np.tile(self.weights[known] @ self.best[known], (3, 1))
        if not len(others):
            return counts
        sample = others[self.is_drawn[others]]
        truth = self.best[sample].toarray()
        truth[~self.is_answered[sample]] = np.nan
        predicted, powers = self.predicted[others], self.weights[others] ** POWERS
        weights = Weights(
            sample=self.weights[sample], total=powers.sum(1), given=powers @ predicted
        )
        shares = estimate_shares(
            truth,
            self.predicted[sample].toarray(),
            predicted_mean=predicted.sum(0) / len(others),
            rows=len(others),
            exclusive=not self.multi_label,
            weights=weights,
            tail=tail,
        )
        counts += np.stack([shares.estimate, shares.low, shares.high]) * weights.total[0]
        # Or a whole number that is a hair off would round outwards.
        return counts if self.is_weighted else counts.round(6)


def _to_matrix(rows: Sequence[Collection[Label]], columns: Mapping[Label, int]) -> csr_array:
    ones = np.array([columns[label] for label in chain.from_iterable(rows)], dtype=np.intp)
    starts = np.cumsum([0, *map(len, rows)])
    return csr_array((np.ones(len(ones)), ones, starts), shape=(len(rows), len(columns)))


def _round_keeping_sum(counts: Floats) -> Floats:
    """Round down, and give the rows that are left over to the largest remainders."""
    whole = np.floor(counts)
    left_over = round(counts.sum() - whole.sum())
    whole[np.argsort(whole - counts, kind="stable")[:left_over]] += 1
    return whole
