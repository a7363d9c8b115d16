"""The page's results never contradict what people answered."""

import csv
import json

import pytest
import tiny
from sheet_client import Tab, field_question, labels_question, to_csv

TEXTS, LABELS = tiny.sentences(40)
IDS = {"fruit": "l1", "tool": "l2", "animal": "l3"}

pytestmark = pytest.mark.usefixtures("tiny_extractors")


def start(serve, labels=()):
    """Upload the texts, of which the first have these labels."""
    cells = [*labels, *[""] * (len(TEXTS) - len(labels))]
    content = to_csv([["text", "label"], *zip(TEXTS, cells, strict=True)])
    return Tab(serve()).start(labels_question(file_column=1), content=content)


def check(tab, count, skip=None):
    """Answer random rows truly, but skip those of one label. Return the rows."""
    rows = []
    for _ in range(count):
        rows.append(tab.get("upcoming", only_checks=True)["rows"][0]["row"])
        label = LABELS[rows[-1]]
        answer = ([], "skip") if label == skip else ([IDS[label]], "q1")
        tab.answer(rows[-1:], *answer, check=True)
    return rows


def results(tab):
    tab.settle()
    (part,) = tab.get("results")["parts"]
    total = part["counts"]["q1"]["total"]
    return part, total, {entry["label"]: entry for entry in total["labels"]}


def test_skipped_random_rows_stay_in_the_sample(serve):
    tab = start(serve)
    rows = check(tab, 45, skip="fruit")
    _, total, labels = results(tab)
    assert total["skipped"] == sum(LABELS[row] == "fruit" for row in rows) > 0
    assert all(entry["interval"][0] < 1 / 3 < entry["interval"][1] for entry in labels.values())


def test_a_row_that_was_skipped_before_the_draw_reached_it_is_in_the_sample_too(serve):
    tab = start(serve)
    tab.answer(list(range(40)), [], "skip")
    check(tab, 30)
    _, total, labels = results(tab)
    assert 5 < total["skipped"] < 30
    assert labels["l1"]["interval"][1] > 1 / 3


def test_a_files_labels_count_exactly_and_are_no_checks(serve):
    tab = start(serve, LABELS[:100])
    part, total, labels = results(tab)
    assert (total["labelled"], total["checked"]) == (100, 0)
    assert not part["counts"]["q1"]["is_corrected"]
    check(tab, 10)
    _, total, labels = results(tab)
    assert total["checked"] == 10
    assert labels["l3"]["count"] >= 30
    assert all(entry["interval"][0] <= 1 / 3 <= entry["interval"][1] for entry in labels.values())
    assert labels["l1"]["interval"][0] == 40 / 120
    assert labels["l1"]["interval"][1] <= 50 / 120


def test_before_any_correction_the_results_are_the_rows_of_review(serve):
    tab = start(serve)
    for row in tab.get("upcoming", only_checks=True)["rows"]:
        tab.answer([row["row"]], ["l2"], check=True)
    _, _, labels = results(tab)
    for label, entry in labels.items():
        assert entry["count"] == len(tab.get("search", label=label)["rows"])


def test_rows_that_are_answered_together_count_whatever_the_checks_say(serve):
    tab = start(serve)
    for _ in range(3):
        for row in tab.get("upcoming", only_checks=True)["rows"]:
            tab.answer([row["row"]], ["l1"], check=True)
    tab.answer(tab.get("search", status="unanswered")["rows"][:20], ["l3"])
    _, total, labels = results(tab)
    assert total["checked"] == 12
    assert labels["l3"]["count"] == round(labels["l3"]["interval"][0] * 120) == 20


def test_the_page_and_the_command_give_the_same_counts(serve, cli, tmp_path):
    tab = start(serve, LABELS[:30])
    rows = check(tab, 20, skip="animal")
    _, _, labels = results(tab)
    with (tmp_path / "checked.csv").open("w", newline="") as file:
        answers = [(TEXTS[row], LABELS[row].replace("animal", "")) for row in rows]
        csv.writer(file).writerows([("text", "label"), *answers])
    sheet = tmp_path / "workspace/tasks/s"
    flags = ["--checked", tmp_path / "checked.csv", "--json", "--runtime", "torch"]
    counts = json.loads(cli("count", sheet / "task", sheet / "upload.csv", *flags).out)
    assert {IDS[e["label"]]: (e["count"], e["interval"]) for e in counts["labels"]} == {
        label: (entry["count"], entry["interval"]) for label, entry in labels.items()
    }


def test_a_downloads_guesses_do_not_come_back_as_answers(serve):
    tab = Tab(serve()).start(labels_question(), field_question("thing"))
    tab.answer([0, 7], ["l1"])
    tab.answer([0], ["a"], "q2")
    download = tab.download()
    columns = download.decode("utf-8-sig").splitlines()[0].split(",")
    again = Tab(tab.http, "again").start(
        labels_question(file_column=columns.index("topic")),
        field_question("thing", file_column=columns.index("thing")),
        content=download,
    )
    assert again.get("search", status="answered", question="q1")["rows"] == [0, 7]
    assert again.get("search", status="answered", question="q2")["rows"] == [0]


def test_the_header_counts_the_rows_that_the_filter_lists(serve):
    tab = Tab(serve()).start(content=b"text\nmy apple\nmy apple\na saw\n")
    assert tab.answer([0], ["l1"])["answered"] == 2
    assert tab.get("search", status="answered")["rows"] == [0, 1]
    plan = tab.state()["plan"]
    tab.set_plan(plan | {"questions": [*plan["questions"], field_question("size")]})
    assert tab.state()["answered"] == len(tab.get("search", status="answered")["rows"]) == 0


@pytest.mark.parametrize(("steps", "value"), [(["small", "big"], 2), (["0", "10"], 10)])
def test_a_persons_answer_on_a_scale_has_its_number(serve, steps, value):
    tab = Tab(serve()).start(labels_question(steps, "size", description="big?", ordered=True))
    tab.answer([0], ["l2"])
    assert float(tab.download_rows()[0]["size_expected"]) == value
