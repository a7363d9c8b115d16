"""All that `evaluate` finds out about a classifier."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from taskfit.metrics.classification import Scores, score, score_sets
from taskfit.metrics.confidence import Confidences
from taskfit.text.labels import Label, LabelSet


@dataclass(frozen=True)
class ScoredRow:
    """A row. In a single-label task, each set has one label. `fitted`: it was an example."""

    text: str
    truth: LabelSet
    predicted: LabelSet
    confidence: float
    fitted: bool

    @property
    def right(self) -> bool:
        return set(self.truth) == set(self.predicted)


@dataclass(frozen=True)
class Assessment:
    """Of the best answers, before the task's own cut-off, `abstain_below`, drops any."""

    rows: Sequence[ScoredRow]
    multi_label: bool
    wanted_accuracy: float
    abstain_below: float | None
    unknown: Sequence[Label]

    @cached_property
    def scores(self) -> Scores:
        truth, predicted = [r.truth for r in self.rows], [r.predicted for r in self.rows]
        if self.multi_label:
            return score_sets(truth, predicted)
        return score([label for (label,) in truth], [label for (label,) in predicted])

    @cached_property
    def confidences(self) -> Confidences:
        return Confidences([row.confidence for row in self.rows], [row.right for row in self.rows])

    @property
    def majority(self) -> tuple[LabelSet, float]:
        """The commonest true answer, and the accuracy of always giving it."""
        ((labels, count),) = Counter(frozenset(row.truth) for row in self.rows).most_common(1)
        return next(r.truth for r in self.rows if set(r.truth) == labels), count / len(self.rows)

    @property
    def micro_f1(self) -> float:
        hits = sum(len(set(row.truth) & set(row.predicted)) for row in self.rows)
        total = sum(len(row.truth) + len(row.predicted) for row in self.rows)
        return 2 * hits / total if total else 1.0

    def summary(self) -> list[str]:
        """In sentences, for the terminal and the report."""
        scores, (labels, baseline) = self.scores, self.majority
        title = "Rows with exactly their labels" if self.multi_label else "Accuracy"
        micro = f"  Micro-F1: {self.micro_f1:.1%}" * self.multi_label
        lines = [
            f"{title}: {with_interval(scores)}, on {scores.rows} rows.",
            f"Always answering {repr(str(labels)) if labels else 'nothing'}: {baseline:.1%}",
            f"Macro-F1: {scores.macro_f1:.1%}{micro}",
        ]
        if self.multi_label:
            return lines
        lines.append(
            f"Confidences are off by {self.confidences.calibration_error():.1%} on average."
        )
        found = self.confidences.reaching(self.wanted_accuracy)
        lines.append(
            f"For {self.wanted_accuracy:.0%} accuracy, use --abstain-below {found.cutoff:g}: it "
            f"answers {found.coverage:.0%} of these rows, with {with_interval(found)}."
            if found
            else f"No cut-off gives {self.wanted_accuracy:.0%} accuracy on enough of these rows."
        )
        if self.abstain_below is not None:
            own = self.confidences.at(self.abstain_below)
            answers = f"{own.coverage:.0%}, with {with_interval(own)}" if own else "none"
            lines.append(
                f"The task abstains below {self.abstain_below:g}, so it answers {answers}."
            )
        return lines

    def as_json(self) -> dict[str, Any]:
        sure = self.confidences
        cutoff = sure.reaching(self.wanted_accuracy)
        own = None if self.abstain_below is None else sure.at(self.abstain_below)
        return asdict(self.scores) | {
            "unknown_labels": self.unknown,
            "micro_f1": self.micro_f1,
            "majority_baseline": self.majority[1],
            "fitted_rows": sum(row.fitted for row in self.rows),
            "calibration_error": sure.calibration_error(),
            "calibration": list(map(asdict, sure.bins())),
            "coverage": list(map(asdict, sure.curve())),
            "wanted_accuracy": self.wanted_accuracy,
            "cutoff": cutoff and asdict(cutoff),
            "abstaining": own and asdict(own),
        }


def with_interval(scores: Any) -> str:
    """Of anything that has an `accuracy` and an `interval`."""
    low, high = scores.interval
    return f"{scores.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"
