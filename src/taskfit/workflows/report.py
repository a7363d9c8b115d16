"""An evaluation, or a count, as one HTML page, which loads nothing and runs no script."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from taskfit.metrics.evaluation import (
    ClassifierEvaluation,
    Evaluation,
    ExtractorEvaluation,
    format_share,
)
from taskfit.text.control_characters import spell_out_controls
from taskfit.text.labels import Label
from taskfit.workflows.charts import chart_calibration, chart_coverage
from taskfit.workflows.count import Counts
from taskfit.workflows.highlights import Miss, highlight_miss

_MATRIX_LABELS = 30
_MISTAKES = 25
_MISSES_PER_FIELD = 15
_LONGEST_TEXT = 600
_COVERAGE_POINTS = 50


@dataclass(frozen=True)
class _ConfusionMatrix:
    """`counts` is by true, then predicted label. `totals` has the true rows of every label."""

    labels: Sequence[Label]
    counts: Counter[tuple[Label, Label]]
    totals: Mapping[Label, int]


@dataclass(frozen=True)
class _FieldMisses:
    name: str
    total: int
    shown: Sequence[Miss]


def render_report(evaluation: Evaluation, title: str) -> bytes:
    """Return the page, in UTF-8."""
    if isinstance(evaluation, ClassifierEvaluation):
        template = "classifier.html"
        sections = _prepare_classifier_sections(evaluation)
    else:
        template = "extractor.html"
        sections = {"misses": _gather_misses(evaluation)}
    return _render(
        template,
        title=title,
        warnings=evaluation.warnings(),
        summary=evaluation.summarise(),
        evaluation=evaluation,
        **sections,
    )


def render_counts(counts: Counts, title: str, *, by: str | None) -> bytes:
    """Return the page, in UTF-8, with a bar for each label in all rows and in each group."""
    longest_bar = 0.0
    for group in (counts.total, *counts.groups):
        for entry in group.labels:
            longest_bar = max(longest_bar, entry.share, *(entry.interval or ()))
    return _render(
        "count.html",
        title=title,
        warnings=[] if counts.is_corrected else counts.notes(),
        summary=counts.notes() if counts.is_corrected else [],
        counts=counts,
        by=by,
        scale=longest_bar or 1,
    )


def _render(template: str, **values: object) -> bytes:
    html = _make_environment().get_template(template).render(**values)
    # A text may hold half of a surrogate pair.
    return html.encode(errors="backslashreplace")


def _make_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("taskfit.workflows"),
        autoescape=True,
        finalize=_show_controls,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = format_share
    environment.filters["shorten"] = _shorten
    return environment


def _show_controls(value: object) -> str:
    """Spell out control characters in whatever a template prints, before it is escaped."""
    if isinstance(value, Markup):  # A macro's output, which has been through here.
        return value
    return spell_out_controls(str(value), keep="\t\n\r")


def _shorten(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"


def _prepare_classifier_sections(evaluation: ClassifierEvaluation) -> dict[str, Any]:
    confidences = evaluation.confidences
    curve = confidences.curve(_COVERAGE_POINTS)
    mistakes = [row for row in evaluation.rows if not row.is_right]
    mistakes.sort(key=lambda row: row.confidence, reverse=True)
    return {
        "matrix": None if evaluation.multi_label else _count_confusions(evaluation),
        "calibration_chart": chart_calibration(confidences.bins()),
        "coverage_chart": chart_coverage(curve, evaluation.wanted_accuracy),
        "mistakes": mistakes[:_MISTAKES],
    }


def _count_confusions(evaluation: ClassifierEvaluation) -> _ConfusionMatrix:
    """Return the matrix of the labels with the most mistakes: by name, or in a scale's order."""
    counts = Counter((row.truth[0], row.predicted[0]) for row in evaluation.rows)
    totals = {entry.label: entry.rows for entry in evaluation.scores.labels}
    mistakes: Counter[Label] = Counter()
    for confusion in evaluation.scores.confusions:
        mistakes[confusion.label] += confusion.rows
        mistakes[confusion.predicted] += confusion.rows
    shown = sorted(totals, key=lambda label: mistakes[label], reverse=True)[:_MATRIX_LABELS]
    steps = {label: step for step, label in enumerate(evaluation.scale)}
    shown.sort(key=lambda label: (steps.get(label, len(steps)), str(label)))
    return _ConfusionMatrix(shown, counts, totals)


def _gather_misses(evaluation: ExtractorEvaluation) -> list[_FieldMisses]:
    """Return the most confident misses of each field that has any."""
    wrong_cells = [cell for cell in evaluation.cells if not cell.is_right]
    wrong_cells.sort(key=lambda cell: cell.confidence, reverse=True)
    by_field = []
    for score in evaluation.by_field:
        cells = [cell for cell in wrong_cells if cell.field == score.field]
        if cells:
            shown = [highlight_miss(cell) for cell in cells[:_MISSES_PER_FIELD]]
            by_field.append(_FieldMisses(cells[0].field, len(cells), shown))
    return by_field
