"""What `fit` and `evaluate` print."""

from collections.abc import Sequence
from itertools import compress

from taskfit.classify.cross_validate import FEWEST_EXAMPLES
from taskfit.classify.task import ClassifierTask
from taskfit.cli import console
from taskfit.metrics.classification import Confusion, Scores
from taskfit.metrics.extraction import FieldScore
from taskfit.tasks.schema import ExtractorSpec
from taskfit.workflows.evaluate import Assessment, with_interval

_PAIRS_SHOWN = 5


def show_fit(task: ClassifierTask, estimate: Scores | None, asked: bool) -> None:
    console.result("Examples per label:")
    console.table([(entry.examples, entry.label) for entry in task.record.classes], "><")
    console.result()
    if estimate is not None and estimate.confusions:
        _show_confusions(estimate.confusions)
    elif alike := _most_alike(task):
        none = "No held-out example was confused. " * bool(estimate and estimate.accuracy == 1)
        console.result(f"{none}Most alike, and so most likely to be confused:")
        console.table(alike, "<<<")
    console.result()
    if estimate is not None:
        what = "share with exactly their labels" if task.record.multi_label else "accuracy"
        console.result(
            f"Estimated {what}: {with_interval(estimate)}, on {estimate.rows} held-out examples."
        )
    elif asked:
        console.result(
            f"Too few examples to estimate the accuracy: that needs {FEWEST_EXAMPLES}, in labels "
            "that have two or more each."
        )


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


def show_fields(record: ExtractorSpec) -> None:
    rows = [(field.examples, field.name, field.description) for field in record.fields]
    console.table([("labelled rows", "field", "description"), *rows], "><<")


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


def _most_alike(task: ClassifierTask) -> list[tuple[object, str, object]]:
    known = task.weight.any(1)  # `other` may have neither a name nor examples.
    labels, weight = list(compress(task.record.labels, known)), task.weight[known]
    unit = weight / weight.norm(dim=1, keepdim=True)
    likeness = (unit @ unit.T + 2).triu(diagonal=1).flatten()
    best = likeness.topk(min(len(labels) // 2, _PAIRS_SHOWN)).indices.tolist()
    return [(labels[pair // len(labels)], "and", labels[pair % len(labels)]) for pair in best]
