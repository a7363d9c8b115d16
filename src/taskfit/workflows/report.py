"""An assessment as one HTML page, which loads nothing and runs no script."""

from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from taskfit.errors import listing
from taskfit.text.labels import Label
from taskfit.workflows import charts
from taskfit.workflows.evaluate import Assessment

_MATRIX_LABELS, _MISTAKES, _CHARACTERS = 30, 25, 600
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def report(assessment: Assessment, title: str) -> bytes:
    style = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<link rel="icon" href="data:,">{_tag("title", title)}<style>{style}</style>',
        _tag("h1", title),
        *(_tag("p", line, 'class="warning"') for line in _warnings(assessment)),
        *(_tag("p", line) for line in assessment.summary()),
        _labels(assessment),
        "" if assessment.multi_label else _matrix(assessment),
        _confidence(assessment),
        _mistakes(assessment),
        "</html>",
    ]
    return "\n".join(page).encode(errors="replace")


def _warnings(assessment: Assessment) -> Iterable[str]:
    if fitted := sum(row.fitted for row in assessment.rows):
        yield f"The task was fitted on {fitted} of these rows, so the scores are too high."
    if assessment.unknown:
        yield f"The task does not know {listing(assessment.unknown)}. Those rows count as wrong."


def _labels(assessment: Assessment) -> str:
    rows = [
        (s.label, f"{s.precision:.1%}", f"{s.recall:.1%}", f"{s.f1:.1%}", s.rows)
        for s in assessment.scores.labels
    ]
    return "<h2>Labels</h2>" + _table(
        ("label", "precision", "recall", "F1", "rows"), rows, "numbers"
    )


def _matrix(assessment: Assessment) -> str:
    counts = Counter((row.truth[0], row.predicted[0]) for row in assessment.rows)
    totals = {entry.label: entry.rows for entry in assessment.scores.labels}
    errors = Counter(label for pair in counts.elements() if pair[0] != pair[1] for label in pair)
    shown = sorted(sorted(totals, key=lambda label: -errors[label])[:_MATRIX_LABELS], key=str)
    note = "A row is a true label, and a column is what it was taken for."
    if len(shown) < len(totals):
        note += f" These are the {len(shown)} of {len(totals)} labels with the most mistakes."

    def cell(true: Label, said: Label) -> str:
        if not (count := counts[true, said]):
            return "<td></td>"
        colour = "27 120 85" if true == said else "200 60 50"
        strength = 0.15 + 0.45 * count / totals[true]
        return _tag("td", count, f'style="background: rgb({colour} / {strength:.2f})"')

    head = "".join(f'<th scope="col">{_tag("span", label)}</th>' for label in shown)
    body = "".join(
        "<tr>" + _tag("th", true, 'scope="row"') + "".join(cell(true, s) for s in shown) + "</tr>"
        for true in shown
    )
    table = f'<table class="matrix"><tr><td></td>{head}</tr>{body}</table>'
    return f'<h2>Confusion matrix</h2>{_tag("p", note)}<div class="wide">{table}</div>'


def _confidence(assessment: Assessment) -> str:
    sure = assessment.confidences
    bins = [
        (f"{b.low:.0%} to {b.low + 0.1:.0%}", b.rows, f"{b.confidence:.1%}", f"{b.accuracy:.1%}")
        for b in sure.bins()
    ]
    cutoffs = [(f"{c.cutoff:g}", f"{c.coverage:.0%}", f"{c.accuracy:.1%}") for c in sure.curve()]
    parts = [
        "<h2>Calibration</h2><p>On the diagonal, a confidence of 80% is right 80% of the time.</p>",
        f'<div class="pair">{charts.calibration(sure.bins())}',
        _table(("confidence", "rows", "mean", "accuracy"), bins, "numbers"),
        "</div><h2>Coverage</h2><p>The accuracy when only the surest rows are answered, with its "
        "95% interval.</p>",
        f'<div class="pair">{charts.coverage(sure.curve(50), assessment.wanted_accuracy)}',
        _table(("cut-off", "coverage", "accuracy"), cutoffs, "numbers"),
    ]
    return "".join(parts) + "</div>"


def _mistakes(assessment: Assessment) -> str:
    wrong = sorted((row for row in assessment.rows if not row.right), key=lambda r: -r.confidence)
    rows = [
        (r.text[:_CHARACTERS] + "…" * (len(r.text) > _CHARACTERS), r.truth, r.predicted, sure)
        for r in wrong[:_MISTAKES]
        for sure in [f"{r.confidence:.0%}"]
    ]
    table = _table(("text", "label", "taken for", "confidence"), rows, "texts")
    advice = "<p>Check these first: often it is the row's label that is wrong.</p>"
    return "<h2>Most confident mistakes</h2>" + (advice + table if rows else "<p>None.</p>")


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], kind: str) -> str:
    head = "".join(_tag("th", name, 'scope="col"') for name in header)
    body = "".join(f"<tr>{''.join(_tag('td', cell) for cell in row)}</tr>" for row in rows)
    return f'<table class="{kind}"><tr>{head}</tr>{body}</table>'


def _tag(name: str, text: object, attributes: str = "") -> str:
    """The only way in which a user's text reaches the page."""
    return f"<{f'{name} {attributes}'.strip()}>{escape(str(text))}</{name}>"
