"""What `evaluate` prints."""

from collections.abc import Sequence

from taskfit.cli import console
from taskfit.metrics.classification import Confusion
from taskfit.metrics.evaluation import (
    ClassifierEvaluation,
    Evaluation,
    ExtractorEvaluation,
)
from taskfit.workflows.report import tabulate_scores

_PAIRS_SHOWN = 5
_CUTOFFS_SHOWN = 5


def show_evaluation(evaluation: Evaluation) -> None:
    """Print the main scores in sentences, and then those of each label or field."""
    for line in evaluation.summarise():
        console.result(line)
    console.result()
    scores = tabulate_scores(evaluation)
    console.table([scores.columns, *scores.as_text()], scores.align)
    if isinstance(evaluation, ExtractorEvaluation):
        return
    if evaluation.scores.confusions:
        console.result()
        _show_confusions(evaluation.scores.confusions)
    if not evaluation.multi_label:
        console.result()
        _show_coverage(evaluation)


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
