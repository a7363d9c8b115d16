"""What `evaluate` prints."""

from collections.abc import Sequence

from taskfit.cli import console
from taskfit.metrics.classification import Confusion
from taskfit.metrics.extraction import FieldScore
from taskfit.workflows.evaluate import Assessment, with_interval

_PAIRS_SHOWN = 5


def show_evaluation(assessment: Assessment) -> None:
    scores = assessment.scores
    for line in (*assessment.summary(), ""):
        console.result(line)
    rows = [
        (f"{s.precision:.1%}", f"{s.recall:.1%}", f"{s.f1:.1%}", s.rows, s.label)
        for s in scores.labels
    ]
    console.table([("precision", "recall", "F1", "rows", "label"), *rows], ">>>><")
    if scores.confusions:
        console.result()
        _show_confusions(scores.confusions)
    if not assessment.multi_label:
        curve = assessment.confidences.curve(5)
        kept = [(f"{c.cutoff:g}", f"{c.coverage:.0%}", f"{c.accuracy:.1%}") for c in curve]
        console.result()
        console.result("When only the surest rows are answered:")
        console.table([("cut-off", "coverage", "accuracy"), *kept], ">>>")


def show_field_scores(overall: FieldScore, each: Sequence[FieldScore]) -> None:
    console.result(f"Exact match: {with_interval(overall)}, on {overall.rows} labelled cells.")
    console.result()
    shares = [(s.accuracy, s.answerable_accuracy, s.absent_accuracy, s.f1) for s in each]
    rows = [
        (*("-" if share is None else f"{share:.1%}" for share in row), s.rows, s.field)
        for row, s in zip(shares, each, strict=True)
    ]
    console.table([("exact", "with a value", "without", "F1", "rows", "field"), *rows], ">>>>><")


def _show_confusions(confusions: Sequence[Confusion]) -> None:
    console.result("Most often confused:")
    rows = [(c.rows, c.label, "taken for", c.predicted) for c in confusions[:_PAIRS_SHOWN]]
    console.table(rows, "><<<")
