"""All that `evaluate` finds out about a task: as figures, as sentences and as JSON."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from taskfit.errors import listing
from taskfit.metrics.classification import (
    OrdinalScores,
    Scores,
    score,
    score_micro_f1,
    score_on_scale,
    score_sets,
)
from taskfit.metrics.confidence import Confidences, Coverage
from taskfit.metrics.extraction import FieldScore, matches
from taskfit.metrics.intervals import format_with_interval
from taskfit.metrics.rows import CellCount
from taskfit.metrics.screening import RecallCutoff
from taskfit.text.labels import Label, LabelSet


@dataclass(frozen=True)
class ScoredRow:
    """A labelled row and its prediction. In a single-label task, each set has one label."""

    text: str
    truth: LabelSet
    predicted: LabelSet
    confidence: float
    was_example: bool

    @property
    def is_right(self) -> bool:
        """Whether the row got exactly its labels."""
        return set(self.truth) == set(self.predicted)


@dataclass(frozen=True, kw_only=True)
class ClassifierEvaluation:
    """The scores of a classifier's best answers, before its own cut-off drops any.

    Attributes:
        wanted_accuracy: The accuracy for which to find a cut-off.
        abstain_below: The task's own cut-off.
        unknown_labels: True labels that the task does not have.
        scale: An ordered task's labels, from low to high.
        recall_cutoffs: For each label that may be looked for, how to find `wanted_recall` of it.
    """

    rows: Sequence[ScoredRow]
    multi_label: bool
    wanted_accuracy: float
    abstain_below: float | None = None
    unknown_labels: Sequence[Label] = ()
    scale: Sequence[Label] = ()
    wanted_recall: float | None = None
    recall_cutoffs: Sequence[RecallCutoff] = ()

    @cached_property
    def scores(self) -> Scores:
        """Accuracy, F1 and the confusions."""
        if self.multi_label:
            return score_sets(*self._label_sets())
        return score(*self._single_labels())

    @cached_property
    def ordinal_scores(self) -> OrdinalScores | None:
        """How far off the answers are, if the labels are a scale and any row is on it."""
        return score_on_scale(*self._single_labels(), self.scale) if self.scale else None

    @cached_property
    def confidences(self) -> Confidences:
        """Each row's confidence, with whether the row is right."""
        right = [row.is_right for row in self.rows]
        return Confidences([row.confidence for row in self.rows], right)

    def warnings(self) -> list[str]:
        """Return the reasons why the scores may mislead."""
        warnings = []
        if self.unknown_labels:
            unknown = listing(self.unknown_labels)
            warnings.append(f"The task does not know {unknown}. Those rows count as wrong.")
        new_rows = [row for row in self.rows if not row.was_example]
        if len(new_rows) < len(self.rows):
            advice = "Evaluate it on other rows."
            if new_rows:
                accuracy = fmean(row.is_right for row in new_rows)
                advice = f"On the others the accuracy is {accuracy:.1%}."
            warnings.append(
                f"The task was fitted on {len(self.rows) - len(new_rows)} of these "
                f"{len(self.rows)} rows, so the scores are too high. {advice}"
            )
        return warnings

    def summarise(self) -> list[str]:
        """Return the main scores in sentences, for the terminal and the report."""
        scores = self.scores
        title = "Rows with exactly their labels" if self.multi_label else "Accuracy"
        commonest, baseline = self._find_majority()
        answer = repr(str(commonest)) if commonest else "nothing"
        lines = [
            f"{title}: {_format_accuracy(scores)}, on {scores.rows} rows.",
            f"Always answering {answer}: {baseline:.1%}",
        ]
        screening = [entry.describe(self.wanted_recall or 0) for entry in self.recall_cutoffs]
        if self.multi_label:
            micro_f1 = score_micro_f1(*self._label_sets())
            lines.append(f"Macro-F1: {scores.macro_f1:.1%}  Micro-F1: {micro_f1:.1%}")
            return lines + screening
        lines.append(f"Macro-F1: {scores.macro_f1:.1%}")
        if self.ordinal_scores is not None:
            lines.append(_summarise_scale(self.ordinal_scores, scores.rows))
        return lines + self._summarise_confidences() + screening

    def as_json(self) -> dict[str, Any]:
        """Return what `evaluate --json` prints."""
        confidences = self.confidences
        cutoff = confidences.find_cutoff(self.wanted_accuracy)
        abstaining = None
        if self.abstain_below is not None:
            abstaining = confidences.apply_cutoff(self.abstain_below)
        _, baseline = self._find_majority()
        document = asdict(self.scores) | {
            "unknown_labels": self.unknown_labels,
            "micro_f1": score_micro_f1(*self._label_sets()),
            "majority_baseline": baseline,
            "fitted_rows": sum(row.was_example for row in self.rows),
            "calibration_error": confidences.calibration_error(),
            "calibration": [asdict(entry) for entry in confidences.bins()],
            "coverage": [asdict(entry) for entry in confidences.curve()],
            "wanted_accuracy": self.wanted_accuracy,
            "cutoff": asdict(cutoff) if cutoff else None,
            "abstaining": asdict(abstaining) if abstaining else None,
        }
        if self.wanted_recall is not None:
            document["wanted_recall"] = self.wanted_recall
            document["recall_cutoffs"] = list(map(asdict, self.recall_cutoffs))
        if self.scale:
            ordinal = self.ordinal_scores
            document["rows_on_scale"] = ordinal.rows if ordinal else 0
            document["mean_absolute_error"] = ordinal.mean_absolute_error if ordinal else None
            document["weighted_kappa"] = ordinal.weighted_kappa if ordinal else None
        return document

    def _label_sets(self) -> tuple[list[LabelSet], list[LabelSet]]:
        """Return the true and the predicted labels of each row."""
        return [row.truth for row in self.rows], [row.predicted for row in self.rows]

    def _single_labels(self) -> tuple[list[Label], list[Label]]:
        """Return the true and the predicted label of each row."""
        return [row.truth[0] for row in self.rows], [row.predicted[0] for row in self.rows]

    def _find_majority(self) -> tuple[LabelSet, float]:
        """Return the commonest true answer, and the accuracy of always giving it."""
        counts = Counter(frozenset(row.truth) for row in self.rows)
        commonest = max(self.rows, key=lambda row: counts[frozenset(row.truth)]).truth
        return commonest, counts[frozenset(commonest)] / len(self.rows)

    def _summarise_confidences(self) -> list[str]:
        lines = [f"Confidences are off by {self.confidences.calibration_error():.1%} on average."]
        wanted = f"{self.wanted_accuracy:.0%} accuracy"
        best = self.confidences.find_cutoff(self.wanted_accuracy)
        if best is None:
            lines.append(f"No cut-off gives {wanted} on enough of these rows.")
        elif best.coverage == 1:
            lines.append(f"No cut-off is needed: these rows have {wanted} without one.")
        else:
            lines.append(
                f"For {wanted}, use --abstain-below {best.cutoff:g}: it answers "
                f"{best.coverage:.0%} of these rows, with {_format_accuracy(best)}."
            )
        if self.abstain_below is not None:
            current = self.confidences.apply_cutoff(self.abstain_below)
            answered = "none"
            if current is not None:
                answered = f"{current.coverage:.0%}, with {_format_accuracy(current)}"
            lines.append(
                f"The task abstains below {self.abstain_below:g}, so it answers {answered}."
            )
        return lines


@dataclass(frozen=True, kw_only=True)
class ScoredCell:
    """One labelled field of one text, and its prediction.

    `spans` has, for each predicted value, its start and end in the text, where it has any.
    """

    text: str
    field: str
    truth: Sequence[str]
    predicted: Sequence[str]
    spans: Sequence[tuple[int, int] | None]
    confidence: float

    @property
    def is_right(self) -> bool:
        """Whether the field got exactly its values."""
        return matches(self.truth, self.predicted)


@dataclass(frozen=True)
class ExtractorEvaluation:
    """The scores of an extractor, over all labelled cells and for each field."""

    cells: Sequence[ScoredCell]
    overall: FieldScore
    by_field: Sequence[FieldScore]
    tables: Mapping[str, CellCount] = field(default_factory=dict)

    def warnings(self) -> list[str]:
        """Return the reasons why the scores may mislead."""
        if self.overall.answerable_rows == 0:
            return ["No labelled cell has a value, so an extractor that finds nothing is right."]
        return []

    def summarise(self) -> list[str]:
        """Return the main scores in sentences, for the terminal and the report."""
        overall = self.overall
        return [
            f"Exact match: {_format_accuracy(overall)}, on {overall.rows} labelled cells.",
            f"Precision: {format_share(overall.precision)}  Recall: {format_share(overall.recall)}"
            f"  F1: {format_share(overall.value_f1)}",
            *(
                f"{name}: {count.whole_rows} of {count.wanted_rows} rows are wholly right, of "
                f"{count.given_rows} found. F1 over their cells: {count.f1:.1%}"
                for name, count in self.tables.items()
            ),
        ]

    def as_json(self) -> dict[str, Any]:
        """Return what `evaluate --json` prints."""
        document = asdict(self.overall)
        del document["field"]
        document["fields"] = [asdict(entry) for entry in self.by_field]
        if self.tables:
            document["tables"] = {n: asdict(c) | {"f1": c.f1} for n, c in self.tables.items()}
        return document


Evaluation = ClassifierEvaluation | ExtractorEvaluation


def format_share(share: float | None, digits: int = 1) -> str:
    """Return a share as a percentage, or a dash where there was nothing to count."""
    return "-" if share is None else f"{share:.{digits}%}"


def _format_accuracy(scores: Scores | Coverage | FieldScore) -> str:
    return format_with_interval(scores.accuracy, scores.interval)


def _summarise_scale(scores: OrdinalScores, all_rows: int) -> str:
    line = f"Mean absolute error: {scores.mean_absolute_error:.2f} steps"
    if scores.weighted_kappa is not None:
        line += f"  Quadratic weighted kappa: {scores.weighted_kappa:.2f}"
    if scores.rows < all_rows:
        line += f"  (on the {scores.rows} rows whose labels are on the scale)"
    return line
