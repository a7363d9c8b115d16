"""An evaluation, or a count, as one HTML page, which loads nothing and runs no script."""

from collections import Counter, defaultdict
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
from taskfit.workflows.count_figures import tabulate_unread
from taskfit.workflows.count_results import TaskCounts
from taskfit.workflows.figures import Figure, Figures, Points, Share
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


def render_counts(tasks: Sequence[TaskCounts], title: str) -> bytes:
    """Return the page, in UTF-8, with a bar for each label's share and for each change."""
    sections = list(map(_prepare_count_section, tasks))
    return _render("count.html", title=title, warnings=[], summary=[], sections=sections)


def render_tables(title: str | None, notes: Sequence[str], tables: Sequence[Figures]) -> str:
    """Return a piece of HTML for a notebook."""
    return _render("tables.html", title=title, notes=notes, tables=tables).decode()


def tabulate_scores(evaluation: Evaluation) -> Figures:
    """Return the scores of each label or field."""
    rows: list[Sequence[Figure]] = []
    if isinstance(evaluation, ClassifierEvaluation):
        for entry in evaluation.scores.labels:
            shares = map(Share, (entry.precision, entry.recall, entry.f1))
            rows.append((*shares, entry.rows, str(entry.label)))
        return Figures("Labels", ("precision", "recall", "F1", "rows", "label"), rows)
    for field in evaluation.by_field:
        of_values = (field.precision, field.recall, field.value_f1)
        of_cells = (field.accuracy, field.answerable_accuracy, field.absent_accuracy, field.f1)
        cells = ["-" if share is None else Share(share) for share in of_values + of_cells]
        rows.append((*cells, field.rows, field.field))
    titles = ("precision", "recall", "F1", "exact", "with a value", "without", "word F1")
    return Figures("Fields", (*titles, "rows", "field"), rows)


def _prepare_count_section(task: TaskCounts) -> dict[str, Any]:
    counts = task.counts
    entries = [e for group in (counts.total, *counts.groups, *counts.waves) for e in group.labels]
    changes = defaultdict(list)
    for change in counts.changes:
        changes[change.group, change.from_wave, change.to_wave].append(change)
    moves = [abs(end) for change in counts.changes for end in change.interval or [change.change]]
    return {
        "task": task,
        "scale": max(end for entry in entries for end in entry.interval or [entry.share]) or 1,
        "changes": changes,
        "change_scale": max(moves, default=0) or 1,
        "unread": tabulate_unread(task),
    }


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
    environment.filters["points"] = Points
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
