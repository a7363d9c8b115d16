"""What `fit` prints about the task that it has made."""

from collections.abc import Sequence

from taskfit.cli import console
from taskfit.metrics.classification import Scores
from taskfit.model.fit import FitResult
from taskfit.model.heads.cross_validate import FEWEST_EXAMPLES
from taskfit.model.outputs.labels import ClassRecord
from taskfit.model.outputs.named import NamedOutput

_LABELS_SHOWN = 100
_PAIRS_SHOWN = 5


def show_classifier(result: FitResult, *, estimate_wanted: bool) -> None:
    """Print the examples of each label, the likely confusions and the estimated accuracy."""
    _show_example_counts(result.task.spec.labelling().classes)
    console.result()
    _show_confusions(result)
    console.result()
    if result.estimate is not None:
        _show_estimate(result.estimate, multi_label=result.task.spec.labelling().multi_label)
    elif estimate_wanted:
        console.result(
            f"Too few examples to estimate the accuracy: that needs {FEWEST_EXAMPLES}, in labels "
            "that have two or more each."
        )


def show_extractor(fields: Sequence[NamedOutput]) -> None:
    """Print each field with the number of its labelled rows."""
    rows = [(field.examples, field.name, field.definition.description) for field in fields]
    console.table([("labelled rows", "field", "description"), *rows], "><<")


def _show_example_counts(classes: Sequence[ClassRecord]) -> None:
    console.result("Examples per label:")
    console.table([(entry.examples, entry.label) for entry in classes[:_LABELS_SHOWN]], "><")
    if len(classes) > _LABELS_SHOWN:
        console.result(f"  and {len(classes) - _LABELS_SHOWN:,} more labels")


def _show_confusions(result: FitResult) -> None:
    estimate = result.estimate
    if estimate is not None and estimate.confusions:
        console.result("Most often confused:")
        rows = []
        for confusion in estimate.confusions[:_PAIRS_SHOWN]:
            rows.append((confusion.rows, confusion.label, "taken for", confusion.predicted))
        console.table(rows, "><<<")
        return
    pairs = result.task.head.find_similar_labels(_PAIRS_SHOWN)
    if pairs:
        heading = "Most alike, and so most likely to be confused:"
        if estimate is not None and estimate.accuracy == 1:
            heading = f"No held-out example was confused. {heading}"
        console.result(heading)
        console.table([(first, "and", second) for first, second in pairs], "<<<")


def _show_estimate(estimate: Scores, *, multi_label: bool) -> None:
    measure = "share with exactly their labels" if multi_label else "accuracy"
    low, high = estimate.interval
    console.result(
        f"Estimated {measure}: {estimate.accuracy:.1%} (95% interval {low:.1%} to {high:.1%}), "
        f"on {estimate.rows} held-out examples."
    )
