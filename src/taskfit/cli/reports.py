"""What `fit` and `evaluate` print."""

from collections.abc import Sequence

from taskfit.cli import console
from taskfit.evaluation.fields import FieldScore
from taskfit.evaluation.metrics import Confusion, Scores
from taskfit.tasks.estimate import FEWEST_EXAMPLES
from taskfit.tasks.fitted import FittedTask
from taskfit.tasks.record import ExtractorRecord

_PAIRS_SHOWN = 5


def accuracy(scores: Scores | FieldScore) -> str:
    low, high = scores.interval
    return f"{scores.accuracy:.1%} (95% interval {low:.1%} to {high:.1%})"


def show_fit(task: FittedTask, estimate: Scores | None, asked: bool) -> None:
    console.result("Examples per label:")
    console.table([(entry.examples, entry.label) for entry in task.record.classes], "><")
    console.result()
    if estimate is not None and estimate.confusions:
        _show_confusions(estimate.confusions)
    else:
        none = "No held-out example was confused. " if estimate else ""
        console.result(f"{none}Most alike, and so most likely to be confused:")
        console.table(_most_alike(task), "<<<")
    console.result()
    if estimate is not None:
        console.result(
            f"Estimated accuracy: {accuracy(estimate)}, on {estimate.rows} held-out examples."
        )
    elif asked:
        console.result(
            f"Too few examples to estimate the accuracy: that needs {FEWEST_EXAMPLES}, in labels "
            "that have two or more each."
        )


def show_evaluation(scores: Scores) -> None:
    console.result(f"Accuracy: {accuracy(scores)}, on {scores.rows} rows.")
    console.result(f"Macro-F1: {scores.macro_f1:.1%}")
    console.result()
    rows = [
        (f"{s.precision:.1%}", f"{s.recall:.1%}", f"{s.f1:.1%}", s.rows, s.label)
        for s in scores.labels
    ]
    console.table([("precision", "recall", "F1", "rows", "label"), *rows], ">>>><")
    if scores.confusions:
        console.result()
        _show_confusions(scores.confusions)


def show_fields(record: ExtractorRecord) -> None:
    rows = [(field.examples, field.name, field.description) for field in record.fields]
    console.table([("labelled rows", "field", "description"), *rows], "><<")


def show_field_scores(overall: FieldScore, each: Sequence[FieldScore]) -> None:
    console.result(f"Exact match: {accuracy(overall)}, on {overall.rows} labelled cells.")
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


def _most_alike(task: FittedTask) -> list[tuple[object, str, object]]:
    labels = [entry.label for entry in task.record.classes]
    unit = task.weight / task.weight.norm(dim=1, keepdim=True)
    likeness = (unit @ unit.T + 2).triu(diagonal=1).flatten()
    best = likeness.topk(min(len(labels) // 2, _PAIRS_SHOWN)).indices.tolist()
    return [(labels[pair // len(labels)], "and", labels[pair % len(labels)]) for pair in best]
