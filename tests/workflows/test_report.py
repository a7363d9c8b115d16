import io
import re

import openpyxl

from taskfit.cli.count_tables import show_counts
from taskfit.metrics.evaluation import (
    ClassifierEvaluation,
    ExtractorEvaluation,
    ScoredCell,
    ScoredRow,
)
from taskfit.metrics.extraction import score_fields
from taskfit.text.labels import LabelSet
from taskfit.workflows.count import count_labels
from taskfit.workflows.count_results import TaskCounts
from taskfit.workflows.count_workbook import render_workbook
from taskfit.workflows.highlights import Segment, highlight_miss
from taskfit.workflows.report import render_counts, render_report

AWKWARD = '<img src="x">\x1b[31m\x07\u202e\ud83d'
SPELLED_OUT = r"&lt;img src=&#34;x&#34;&gt;\x1b[31m\x07\u202e\ud83d"


def classifier_evaluation(pairs, text="a text", **options):
    rows = []
    for truth, predicted in pairs:
        rows.append(ScoredRow(text, LabelSet([truth]), LabelSet([predicted]), 0.8, False))
    return ClassifierEvaluation(rows=rows, multi_label=False, wanted_accuracy=0.9, **options)


def scored_cell(text, truth, predicted, field="city"):
    spans = [(text.index(value), text.index(value) + len(value)) for value in predicted]
    return ScoredCell(
        text=text, field=field, truth=truth, predicted=predicted, spans=spans, confidence=0.7
    )


def extractor_report(cell):
    scores = score_fields([cell.field], [{cell.field: cell.truth}], [{cell.field: cell.predicted}])
    return render_report(ExtractorEvaluation([cell], *scores), "a title").decode()


def test_a_classifiers_report_shows_markup_and_control_characters_as_text():
    evaluation = classifier_evaluation([(AWKWARD, "bug"), ("bug", "bug")], text=AWKWARD)
    page = render_report(evaluation, AWKWARD).decode()
    assert f"<h1>{SPELLED_OUT}</h1>" in page
    assert f"<tr><td>{SPELLED_OUT}</td><td>{SPELLED_OUT}</td><td>bug</td>" in page
    assert not re.search("<img|[\x1b\x07\u202e]", page)


def test_an_extractors_report_shows_markup_and_control_characters_as_text():
    page = extractor_report(scored_cell(f"to {AWKWARD} or York", [AWKWARD], ["York"], AWKWARD))
    assert (
        f'to <mark class="missed">{SPELLED_OUT}</mark> or <mark class="wrong">York</mark>' in page
    )
    assert not re.search("<img|<script|//|[\x1b\x07\u202e]", page)


def test_an_ordered_task_gets_its_distances_and_a_matrix_in_its_order():
    scale = ["low", "medium", "high"]
    pairs = [("low", "low"), ("medium", "high"), ("high", "high"), ("low", "high")]
    evaluation = classifier_evaluation(pairs, scale=scale)
    assert evaluation.as_json()["mean_absolute_error"] == 3 / 4
    page = render_report(evaluation, "a title").decode()
    assert "Mean absolute error: 0.75 steps  Quadratic weighted kappa: 0.38" in page
    assert re.findall('<th scope="row">(.*?)</th>', page) == scale
    assert "weighted_kappa" not in classifier_evaluation(pairs).as_json()


def test_overlapping_values_are_marked_as_both():
    miss = highlight_miss(scored_cell("to New\nYork City now", ["new york"], ["York City"]))
    assert miss.excerpt == [
        Segment("to ", []),
        Segment("New\n", ["missed"]),
        Segment("York", ["missed", "wrong"]),
        Segment(" City", ["wrong"]),
        Segment(" now", []),
    ]


def test_of_a_list_only_the_differences_are_marked_as_whole_words():
    miss = highlight_miss(scored_cell("a bellow, a lock, a bell", ["lock", "bell"], ["lock"]))
    assert miss.excerpt == [Segment("a bellow, a lock, a ", []), Segment("bell", ["missed"])]
    assert miss.wrong == []


def test_a_long_text_is_cut_to_what_is_near_its_marks():
    filler = "word " * 1000
    miss = highlight_miss(scored_cell(f"{filler}Leeds {filler}York {filler}", ["Leeds"], ["York"]))
    assert [segment.text for segment in miss.excerpt if segment.kinds] == ["Leeds", "York"]
    assert sum(len(segment.text) for segment in miss.excerpt) < 600


def test_a_label_that_is_not_in_its_text_is_pointed_out():
    page = extractor_report(scored_cell("The refund is $12.50", ["$1,250"], ["$12.50"]))
    assert "not in the text as written" in page


def test_each_themes_feelings_are_in_the_page_the_workbook_and_the_terminal(capsys):
    feelings = [{"price": "negative"}] * 3 + [{"price": "positive"}, {}]
    rows = [list(row) for row in feelings]
    counts = count_labels(["price", "taste"], rows, feelings=feelings, multi_label=True)
    tasks = [TaskCounts(name="themes", counts=counts)]
    assert b'title="75% negative"' in render_counts(tasks, "themes")
    header, price, _ = openpyxl.load_workbook(io.BytesIO(render_workbook(tasks))).active.values
    assert (header[-2:], price[-2:]) == (("positive", "negative"), (0.25, 0.75))
    show_counts(tasks)
    assert "price 4 80.0% 25% 75%" in " ".join(capsys.readouterr().out.split())
