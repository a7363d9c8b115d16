"""What `evaluate` prints."""

from collections.abc import Sequence

from taskfit.cli import console
from taskfit.metrics.classification import Confusion, Scores
from taskfit.metrics.evaluation import (
    ClassifierEvaluation,
    Evaluation,
    ExtractorEvaluation,
    format_share,
)

_PAIRS_SHOWN = 5
_CUTOFFS_SHOWN = 5


def show_evaluation(evaluation: Evaluation) -> None:
    """Print the main scores in sentences, and then those of each label or field."""
    for line in evaluation.summarise():
        console.result(line)
    console.result()
    if isinstance(evaluation, ExtractorEvaluation):
        _show_field_scores(evaluation)
        return
    _show_label_scores(evaluation.scores)
    if evaluation.scores.confusions:
        console.result()
        _show_confusions(evaluation.scores.confusions)
    if not evaluation.multi_label:
        console.result()
        _show_coverage(evaluation)


def _show_label_scores(scores: Scores) -> None:
    rows: list[Sequence[object]] = [("precision", "recall", "F1", "rows", "label")]
    for entry in scores.labels:
        shares = (entry.precision, entry.recall, entry.f1)
        rows.append((*map(format_share, shares), entry.rows, entry.label))
    console.table(rows, ">>>><")


def _show_field_scores(evaluation: ExtractorEvaluation) -> None:
    titles = ("precision", "recall", "F1", "exact", "with a value", "without", "word F1")
    rows: list[Sequence[object]] = [(*titles, "rows", "field")]
    for entry in evaluation.by_field:
        of_values = (entry.precision, entry.recall, entry.value_f1)
        of_cells = (entry.accuracy, entry.answerable_accuracy, entry.absent_accuracy, entry.f1)
        rows.append((*map(format_share, of_values + of_cells), entry.rows, entry.field))
    console.table(rows, ">>>>>>>><")


def _show_coverage(evaluation: ClassifierEvaluation) -> None:
    rows = [("cut-off", "coverage", "accuracy")]
    for point in evaluation.confidences.curve(_CUTOFFS_SHOWN):
        rows.append((f"{point.cutoff:g}", f"{point.coverage:.0%}", f"{point.accuracy:.1%}"))
    console.result("When only the surest rows are answered:")
    console.table(rows, ">>>")


def _show_confusions(confusions: Sequence[Confusion]) -> None:
    rows = []
    for confusion in confusions[:_PAIRS_SHOWN]:
        rows.append((confusion.rows, confusion.label, "taken for", confusion.predicted))
    console.result("Most often confused:")
    console.table(rows, "><<<")
