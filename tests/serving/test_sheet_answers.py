"""Questions, answers and results, through the routes that the page uses."""

import json
import random

import pytest
import tiny
from sheet_client import LABELS, TEXTS, Tab, field_question, labels_question, to_csv

from taskfit.model.fit import TaskFitter

LABEL_IDS = {"fruit": "l1", "tool": "l2", "animal": "l3"}

pytestmark = pytest.mark.usefixtures("tiny_extractors")


@pytest.fixture
def tab(serve):
    return Tab(serve())


def examples_of(tab):
    tab.settle()
    return tab.http.get("/v1/tasks/s/examples").json()["examples"]


def sources(tab, question="q1"):
    return [cell and cell["source"] for cell in tab.cells(question)]


def test_answers_and_the_files_labels_follow_a_rename(tab):
    content = to_csv([["text", "label"], [TEXTS[0], "Fruit "], [TEXTS[1], ""], [TEXTS[6], ""]])
    tab.start(labels_question(file_column=1), content=content)
    tab.answer([1], ["l1"])
    plan = tab.state()["plan"]
    plan["questions"][0]["labels"][0]["name"] = "Food"
    assert tab.effects(plan) == []
    tab.set_plan(plan)
    assert examples_of(tab) == [
        {"text": text, "label": "Food", "values": None} for text in TEXTS[:2]
    ]


def test_a_removal_or_another_text_column_says_what_it_affects(tab):
    content = to_csv([["text", "note"], ["my apple", "a saw"], ["a pear", "a cat"]])
    tab.start(labels_question(), field_question("thing"), content=content)
    tab.answer([0, 1], ["l1"])
    tab.answer([0], ["apple"], "q2")
    plan = tab.state()["plan"]
    unlearnable, other_columns = tab.effects(plan | {"text_columns": [1]})
    assert "thing: the new text does not hold the value of 1 answer" in unlearnable
    assert "You answered 2 rows while reading other columns" in other_columns

    del plan["questions"][0]["labels"][0]
    assert tab.effects(plan)[0].startswith("topic: 2 answers will be set aside")
    tab.set_plan(plan)
    assert tab.settle()["counts"]["q1"]["set_aside"] == 2
    assert sources(tab) == ["model", "model"]
    plan["questions"][0]["labels"].append({"name": "FRUIT"})
    tab.set_plan(plan)
    assert sources(tab) == ["person", "person"]


def test_a_stale_tab_erases_no_field_and_overwrites_no_answer(tab):
    tab.start(field_question("thing"))
    stale = Tab(tab.http, client="two")
    old = stale.state()
    questions = [*old["plan"]["questions"], field_question("size")]
    tab.set_plan(old["plan"] | {"questions": questions})
    tab.answer([0], ["big"], "q2")
    tab.answer([1], ["apple"])

    stale.answer([0], ["pear"], seen=old["revision"])
    assert tab.cells("q2")[0]["values"] == ["big"]
    refusal = stale.send([1], ["pear"], seen=old["revision"])
    assert refusal.status_code == 409
    assert "another window (thing: apple)" in refusal.json()["detail"]
    assert stale.put_plan(old["plan"], seen=old["revision"]).status_code == 409


def test_an_answer_for_a_deleted_file_does_not_reach_the_next_of_its_name(tab):
    uploaded = tab.start().state()["uploaded"]
    tab.http.delete("/v1/tasks/s")
    tab.start(content=b"text\nanother text\n")
    assert tab.send([0], ["l1"], uploaded=uploaded).status_code == 409
    assert tab.send([0], ["l1"], uploaded=tab.state()["uploaded"]).status_code == 200


def test_a_row_with_an_answered_rows_text_is_the_same_on_the_screen_and_in_the_file(tab):
    tab.start(content=b"text\nmy apple\nmy apple\na saw\n")
    tab.answer([0], ["l3"])
    rows = tab.download_rows()
    assert sources(tab) == [row["topic_answered_by"] for row in rows]
    assert sources(tab) == ["person", "same text", "model"]
    assert rows[1]["topic"] == "animal"


def test_a_value_that_the_text_does_not_spell_is_marked(tab):
    tab.start(field_question("thing", many=True), content=b"text\nmy Apple\n")
    tab.answer([0], ["apple", "fruit"])
    (cell,) = tab.cells()
    assert cell["spans"] == [[3, 8]]
    assert cell["unlearnable"] == ["fruit"]


def test_skipped_rows_are_not_asked_and_answered_ones_are_asked_a_new_field(tab):
    tab.start(field_question("thing"))
    tab.settle()
    skipped, answered = [row["row"] for row in tab.get("upcoming")["rows"][:2]]
    tab.answer([skipped], [], "skip")
    tab.answer([answered], [])
    assert {skipped, answered}.isdisjoint(row["row"] for row in tab.get("upcoming")["rows"])
    plan = tab.state()["plan"]
    tab.set_plan(plan | {"questions": [*plan["questions"], field_question("size")]})
    assert tab.get("upcoming")["rows"][0]["row"] == answered


def test_undo_outlives_a_restart_and_takes_back_only_the_tabs_own(serve):
    tab = Tab(serve()).start()
    tab.answer([0], ["l1"])
    tab.answer([0, 1], ["l2"])
    Tab(tab.http, client="two").answer([2], ["l3"])
    tab = Tab(serve())
    body = {"revision": tab.state()["undo"]["revision"], "client": "one"}
    tab.http.post(f"{tab.path}/undo", json=body).raise_for_status()
    tab.settle()
    assert sources(tab)[:3] == ["person", "model", "person"]
    assert tab.cells()[0]["values"] == ["l1"]


def test_a_released_sheet_keeps_even_its_hidden_answers_through_its_first_change(serve, tmp_path):
    tab = Tab(serve())
    folder = tmp_path / "workspace/tasks/s"
    folder.mkdir(parents=True)
    (folder / "upload.csv").write_bytes(to_csv([["text"], *zip(TEXTS[:4])]))
    record = {
        "format_version": 1,
        "file": "upload.csv",
        "title": "old.csv",
        "setup": {"text_column": 0, "labels": {"fruit": "", "tool": ""}},
        "verdicts": {
            "0": {"label": "tool", "check": True},
            "1": {"label": "renamed since"},
            "2": {"values": {"thing": "apple"}},
        },
    }
    (folder / "sheet.json").write_text(json.dumps(record))
    state = tab.state()
    field, labels = state["plan"]["questions"]
    field["removed"] = labels["labels"][2]["removed"] = False
    tab.put_plan(state["plan"], uploaded=state["uploaded"]).raise_for_status()

    tab = Tab(serve())
    rows = tab.download_rows()
    assert [row["prediction"] for row in rows[:2]] == ["tool", "renamed since"]
    assert [row["answered_by"] for row in rows] == ["person", "person", "model", "model"]
    assert rows[2]["thing"] == "apple"
    assert tab.get("table", row=0)["rows"][0]["check"]


def test_every_kind_of_question_is_fitted_on_one_sheet(tab):
    none_of_these = labels_question()
    none_of_these["labels"][2]["is_other"] = True
    tab.start(
        none_of_these,
        labels_question(name="tags", many=True),
        labels_question(["small", "big"], "size", description="is it big?", ordered=True),
        field_question("things", many=True),
        field_question("day", type="date"),
        content=to_csv(
            [["id", "title", "body"], [1, "my apple", "a saw, 3 May 2031"], [2, "", "a cat"]]
        ),
        text_columns=[1, 2],
        context_columns=[0],
    )
    answers = [["l3"], ["l1", "l2"], ["l2"], ["apple", "saw"], ["3 May 2031"]]
    for number, values in enumerate(answers, start=1):
        tab.answer([0], values, f"q{number}")
    answered, predicted = tab.download_rows()
    expected = {
        "topic": "animal",
        "tags": "fruit;tool",
        "size": "big",
        "things": "apple; saw",
        "day_parsed": "2031-05-03",
    }
    assert {column: answered[column] for column in expected} == expected
    assert 1 <= float(predicted["size_expected"]) <= 2
    (row,) = tab.get("table", row=0)["rows"]
    assert row["context"] == ["1"]
    assert row["text"].split("\n") == ["my apple", "a saw, 3 May 2031"]
    tasks = tab.http.post(f"{tab.path}/try", json={"text": "a pear"}).json()
    assert [task["name"] for task in tasks] == ["topic", "tags", "size", "fields"]
    assert tasks[0]["other"] == "animal"
    assert tasks[2]["question"] == "is it big?"


def test_a_field_with_choices_is_the_extractors_and_is_counted_like_labels(tab):
    choices = labels_question(["yes", "no"], "food", kind="choices", description="is it a fruit?")
    tab.start(field_question("thing"), choices)
    tab.answer([0], ["l1"], "q2")
    (example,) = examples_of(tab)
    assert example["values"] == {"food": "yes"}
    assert {row["food"] for row in tab.download_rows()} <= {"yes", "no"}
    (part,) = tab.get("results")["parts"]
    assert sum(label["count"] for label in part["counts"]["q2"]["total"]["labels"]) == len(TEXTS)


@pytest.mark.parametrize(
    ("questions", "cause"),
    [
        ([labels_question(["a"])], "two or more labels"),
        ([labels_question(description="why " * 200)], "at most 500 characters"),
        ([labels_question(many=True, ordered=True)], "no scale"),
        ([field_question("day", description=" ")], "no description"),
        ([field_question("day"), field_question("day_confidence")], "clashes with 'day'"),
        ([field_question(f"f{number}") for number in range(51)], "50 questions and fields"),
        ([labels_question(file_column=1)], "has 1 columns"),
    ],
)
def test_a_plan_that_could_not_be_fitted_is_refused_at_once(tab, questions, cause):
    tab.upload()
    refusal = tab.put_plan({"text_columns": [0], "questions": questions})
    assert refusal.status_code == 422
    assert cause in refusal.json()["detail"]


def test_rows_are_searched_filtered_and_sorted(tab):
    tab.start()
    tab.answer([0, 1], ["l2"])
    tab.answer([2], [], "skip")
    tab.settle()
    cells = tab.cells()
    rows = range(len(TEXTS))

    def search(**query):
        return tab.get("search", **query)["rows"]

    word = TEXTS[4].split()[0]
    assert search(text=word.upper()) == [row for row in rows if word in TEXTS[row]]
    assert search(status="answered") == [0, 1]
    assert search(status="skipped") == [2]
    assert search(label="l2") == [row for row in rows if cells[row]["values"] == ["l2"]]
    least_sure = sorted(rows, key=lambda row: cells[row]["confidence"])
    assert search(sort="least sure") == least_sure
    assert search(most=cells[least_sure[4]]["confidence"]) == sorted(least_sure[:5])

    tab.answer(list(rows), ["l1"], only_open=True)
    assert search(label="l2") == [0, 1]


def test_an_answer_reaches_the_screen_before_the_whole_fit_is_done(tab, hold):
    tab.start().settle()
    before = tab.cells()
    whole_fit = hold(TaskFitter, "fit")
    for rows, label in ((range(5), "l1"), (range(6, 11), "l2"), (range(12, 17), "l3")):
        tab.answer(list(rows), [label])
    tab.wait_for(lambda state: tab.get("table", row=[5, 11, 17])["is_current"])
    drafted = tab.cells()
    assert all(drafted[row]["confidence"] != before[row]["confidence"] for row in (5, 11, 17))
    assert tab.http.get("/v1/tasks/s/examples").json()["examples"] == []
    whole_fit.release.set()
    assert len(examples_of(tab)) == 15


def test_a_whole_fit_is_given_up_when_another_answer_comes(tab, hold, monkeypatch):
    tab.start().settle()
    finished = []
    fit = TaskFitter.fit

    def note_fit(fitter, examples, **options):
        result = fit(fitter, examples, **options)
        finished.append(len(examples))
        return result

    monkeypatch.setattr(TaskFitter, "fit", note_fit)
    whole_fit = hold(TaskFitter, "fit")
    tab.answer([0, 1], ["l1"])
    assert whole_fit.reached.wait(60)
    tab.answer([6], ["l2"])
    tab.wait_for(lambda state: not state["is_fitting"])
    whole_fit.release.set()
    tab.settle()
    assert finished == [3]


def test_margins_hold_the_truth_and_narrow_as_random_rows_are_checked(tab):
    texts, labels = tiny.sentences(80)
    rng = random.Random(0)
    rows = [[text, f"0{rng.choice('34')}/05/2031"] for text in texts]
    tab.start(content=to_csv([["text", "day"], *rows]))

    def check(count):
        for _ in range(count // 4):
            for row in tab.get("upcoming", only_checks=True)["rows"]:
                tab.answer([row["row"]], [LABEL_IDS[labels[row["row"]]]], check=True)
        tab.settle()
        (part,) = tab.get("results")["parts"]
        return part["estimate"], [
            label["interval"] for label in part["counts"]["q1"]["total"]["labels"]
        ]

    assert check(4) == (None, [None] * 3)
    _, wide = check(12)
    estimate, narrow = check(64)
    assert estimate["rows"] == 80
    assert estimate["accuracy"] == 1 - len(tab.get("search", status="disagreed")["rows"]) / 80
    assert all(low < 1 / 3 < high for low, high in narrow)
    assert max(high - low for low, high in narrow) < min(high - low for low, high in wide)
    assert examples_of(tab) == []

    def groups(dates):
        (part,) = tab.get("results", by=1, dates=dates)["parts"]
        return [group["name"] for group in part["counts"]["q1"]["groups"]]

    assert groups("dmy") == ["2031-05"]
    assert groups("mdy") == ["2031-03", "2031-04"]
    assert groups("no") == ["03/05/2031", "04/05/2031"]
    assert "under 'Dates'" in tab.http.get(f"{tab.path}/results?by=1").json()["detail"]


def test_counts_are_exact_once_every_row_is_answered(tab):
    content = to_csv([["text", "label"], *zip(TEXTS[:8], LABELS[:8], strict=True)])
    tab.start(labels_question(file_column=1), content=content).settle()
    counts = tab.get("results")["parts"][0]["counts"]["q1"]
    assert counts["is_complete"]
    assert [label["count"] for label in counts["total"]["labels"]] == [6, 2, 0]


def test_every_fifth_row_is_a_check_that_is_never_fitted_on(tab):
    tab.start()
    asked = []
    for _ in range(10):
        asked.append(row := tab.get("upcoming")["rows"][0])
        tab.answer([row["row"]], [LABEL_IDS[LABELS[row["row"]]]], check=row["check"])
    assert [row["check"] for row in asked] == [False, False, False, False, True] * 2
    tab.answer([asked[4]["row"]], ["l1"])  # To correct a check leaves it one.
    fitted_on = {example["text"] for example in examples_of(tab)}
    assert fitted_on == {row["text"] for row in asked if not row["check"]}
    assert len(fitted_on) == 8
