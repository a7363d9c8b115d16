"""Further batches, starting from elsewhere, and reshaping the labels."""

import io
import json
import zipfile

import openpyxl
import pytest
import tiny
from sheet_client import LABELS, TEXTS, Tab, labels_question, to_csv

import taskfit
from taskfit.storage.journal import Journal

IDS = {"fruit": "l1", "tool": "l2", "animal": "l3"}
LATER = [f"the new {text}" for text in tiny.sentences(6, seed=1)[0]]
MAY = to_csv([["id", "text"], *enumerate(TEXTS)])


def teach(tab, rows=range(18), **options):
    for row in rows:
        tab.answer([row], [IDS[LABELS[row]]], **options)
    return tab.settle()


def changed(tab, **labels):
    plan = tab.state()["plan"]
    for label in plan["questions"][0]["labels"]:
        label.update(labels.get(label["name"], {}))
    return plan


def test_a_batch_is_matched_by_name_and_known_rows_are_not_doubled(serve):
    tab = Tab(serve()).start(content=MAY)
    teach(tab, range(3))
    june = to_csv(
        [["Text ", "note", "ID"], [TEXTS[1], "", 1], [TEXTS[1], "", 77], [LATER[0], "", 78]]
    )
    preview = tab.add_batch(june, confirmed=False).json()
    assert (preview["match"], preview["rows"], preview["known"]) == ([2, 0], 3, 1)
    assert tab.get("file")["rows"] == 18
    for _ in range(2):
        assert tab.add_batch(june, request="once", keep_known=False).status_code == 200
    assert "here already" in tab.add_batch(june).text
    tab = Tab(serve())
    tab.settle()
    rows = [(row["id"], row["batch"], row["topic_answered_by"]) for row in tab.download_rows()]
    assert rows[0] == ("0", "notes.csv", "person")
    assert rows[18:] == [("77", "june.csv", "same text"), ("78", "june.csv", "model")]
    assert tab.get("search", compare="batch", wave="june.csv")["rows"] == [18, 19]


def test_a_file_with_other_columns_gets_a_question(serve):
    tab = Tab(serve()).start(content=MAY)
    june = to_csv([["number", "comment"], [1, LATER[0]]])
    assert tab.add_batch(june, confirmed=False).json()["match"] == [None, None]
    assert "Say which new column" in tab.add_batch(june).text
    assert "do not suit" in tab.add_batch(june, column=[0, 9]).text
    assert "cannot be added" in tab.add_batch(b"<p>Hi</p>", file="a.html").text
    assert tab.add_batch(june, column=[-1, 1]).status_code == 200
    assert tab.get("table", row=18)["rows"][0]["text"] == LATER[0]


def test_checks_of_the_first_batch_do_not_vouch_for_the_second(serve):
    texts = [f"{text} {number}" for number in range(4) for text in TEXTS]
    tab = Tab(serve()).start(content=to_csv([["text"], *zip(texts)]))

    def check(count):
        for _ in range(count):
            row = tab.get("upcoming", only_checks=True)["rows"][0]["row"]
            tab.answer([row], ["l1"], check=True)
        tab.settle()
        return tab.get("results", compare="batch")["parts"][0]["counts"]["q1"]

    check_first = [tab.get("upcoming", only_checks=True)["rows"][0]["row"]]
    tab.answer(check_first, ["l1"], check=True)
    tab.add_batch(to_csv([["text"], ["a pear"]]), file="tiny.csv")
    assert check(13)["is_corrected"]
    tab.add_batch(to_csv([["text"], *([f"new {text}"] for text in texts)]))
    assert not check(0)["is_corrected"]
    counts = check(14)
    assert counts["is_corrected"]
    assert [wave["name"] for wave in counts["waves"]] == ["notes.csv", "tiny.csv", "june.csv"]
    assert abs(counts["waves"][0]["checked"] - counts["waves"][2]["checked"]) <= 2


@pytest.mark.parametrize("change", ["batch", "merge"])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_kill_leaves_the_sheet_as_before_or_as_after(serve, tmp_path, change, share):
    """All else is written before the one line that makes a change count."""
    tab = Tab(serve()).start(content=MAY)
    teach(tab, [0, 17])
    journal = tmp_path / "workspace/tasks/s/changes.jsonl"
    states, before = [tab.answered()], journal.read_bytes()
    if change == "batch":
        tab.add_batch(to_csv([["text"], [f"{TEXTS[0]} "], ["a saw"]]), keep_known=True)
    else:
        tab.set_plan(changed(tab, fruit={"removed": True, "merged_into": "l2"}))
    states.append(tab.answered())
    rows = [18, tab.get("file")["rows"]]
    serve.stop()
    assert len(list(Journal(journal).read())) == 4
    line = journal.read_bytes().removeprefix(before)
    journal.write_bytes(before + line[: int(share * len(line))])
    tab = Tab(serve())
    assert (tab.answered(), tab.get("file")["rows"]) == (states[share == 1], rows[share == 1])
    assert tab.add_batch(to_csv([["text"], ["a goat"]])).status_code == 200


def test_a_new_file_starts_from_another_sheets_questions_and_answers(serve, tmp_path):
    http = serve()
    teach(may := Tab(http, "may").start())
    june = Tab(http, "june")
    june.upload(to_csv([["comment"], *zip(LATER)]))
    body = {"sheet": "may", "text_columns": [0]}
    assert http.post(f"{june.path}/start/sheet", json=body).status_code == 204
    assert http.post(f"{june.path}/start/sheet", json=body).status_code == 409
    assert http.delete("/v1/tasks/may").status_code == 204
    state = june.settle()
    assert (state["borrowed"], state["answered"]) == (18, 0)
    (tmp_path / "t.zip").write_bytes(june.download("tasks"))
    classes = taskfit.load(tmp_path / "t.zip").task_.spec.labelling().classes
    assert [(entry.label, entry.examples) for entry in classes] == [(n, 6) for n in sorted(IDS)]
    assert may.http.get(f"{may.path}/state").status_code == 404


def test_a_new_file_starts_from_a_tasks_zip(serve, tmp_path):
    http = serve()
    teach(may := Tab(http, "may").start())
    (tmp_path / "may.zip").write_bytes(packed := may.download("tasks"))
    june = Tab(http, "june")
    assert june.upload(packed, "may.zip").json()["is_task"]
    june.upload(to_csv([["comment"], *zip(LATER)]))
    started = http.post(f"{june.path}/start/tasks", params={"column": 0}, content=packed)
    assert started.status_code == 204, started.text
    june = Tab(serve(), "june")
    june.settle()
    rows = june.download_rows()
    assert [row["may"] for row in rows] == list(taskfit.load(tmp_path / "may.zip").predict(LATER))
    assert {row["may_answered_by"] for row in rows} == {"model"}
    june.answer([0], ["l1"])
    june.settle()
    (tmp_path / "june.zip").write_bytes(june.download("tasks"))
    assert (
        sum(c.examples for c in taskfit.load(tmp_path / "june.zip").task_.spec.labelling().classes)
        > 12
    )


def test_a_brought_task_cannot_name_another_model(serve, task):
    tab = Tab(serve(real=True))
    tab.upload()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in task.iterdir():
            archive.write(path, path.name)
    for content, message in ((packed.getvalue(), "does not use"), (b"words", "holds no task")):
        assert message in tab.http.post(f"{tab.path}/start/tasks?column=0", content=content).text
    assert tab.state()["plan"]["questions"] == []


def test_merged_labels_take_their_answers_along_and_can_be_parted_again(serve):
    rows = [
        [text, label if row % 2 else ""]
        for row, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True))
    ]
    tab = Tab(serve()).start(
        labels_question(file_column=1), content=to_csv([["text", "topic"], *rows])
    )
    teach(tab, range(0, 18, 2))
    before = tab.answered()
    plan = changed(tab, fruit={"removed": True, "merged_into": "l2"})
    assert tab.effects(plan) == ["topic: 6 answers will go from 'fruit' to 'tool'."]
    tab.set_plan(plan)
    assert tab.answered() == {t: ["l2"] if v == ["l1"] else v for t, v in before.items()}
    tab.set_plan(tab.state()["earlier_plan"])
    assert tab.answered() == before


def test_the_preview_says_when_the_margins_go_and_a_move_brings_them_back(serve):
    tab = Tab(serve()).start()
    teach(tab, range(12), check=True)
    plan = changed(tab, **{LABELS[0]: {"removed": True}})
    assert "random rows will have no answer. The margins" in tab.effects(plan)[-1]
    tab.set_plan(plan)
    plan = changed(tab, **{LABELS[0]: {"merged_into": "new"}})
    plan["questions"][0]["labels"].append({"name": "new"})
    assert "from set aside to 'new'" in tab.effects(plan)[0]
    tab.set_plan(plan)
    assert tab.state()["answered"] == 12


def test_a_new_field_does_not_take_a_removed_namesakes_answers(serve, tiny_extractors):
    field = {"kind": "field", "name": "contact", "description": "A name"}
    tab = Tab(serve()).start(field)
    tab.answer([0], ["my"])
    tab.set_plan({"text_columns": [0], "questions": [field | {"type": "email"}]})
    state = tab.state()
    assert [(q["id"], q["removed"]) for q in state["plan"]["questions"]] == [
        ("q2", False),
        ("q1", True),
    ]
    assert state["answered"] == 0


def test_fit_learns_the_answers_that_a_download_puts_beside_the_files_own(
    serve, cli, tmp_path, backbone
):
    rows = [[text, LABELS[row] if row < 3 else ""] for row, text in enumerate(TEXTS)]
    question = labels_question(name="category", file_column=1)
    tab = Tab(serve()).start(question, content=to_csv([["text", "category"], *rows]))
    teach(tab, range(6, 18))
    (tmp_path / "out.csv").write_bytes(tab.download())
    assert (
        cli("fit", tmp_path / "out.csv", "--backbone", backbone, "-o", tmp_path / "t").status == 0
    )
    saved = json.loads((tmp_path / "t/task.json").read_bytes())
    assert sum(entry["examples"] for entry in saved["outputs"][0]["classes"]) == 15


def test_results_are_weighted_split_twice_and_downloaded(serve):
    rows = [[text, "NS"[n % 2], "ab"[n // 9], n % 3] for n, text in enumerate(TEXTS)]
    tab = Tab(serve()).start(content=to_csv([["text", "area", "wave", "w"], *rows]))
    teach(tab)
    split = {"by": 1, "also_by": 2, "weight": 3}
    counts = tab.get("results", **split, compare=2)["parts"][0]["counts"]["q1"]
    assert [group["name"] for group in counts["groups"]] == ["N / a", "N / b", "S / a", "S / b"]
    for entry in counts["groups"][0]["labels"]:
        own = [n for n in (2, 4, 8) if IDS[LABELS[n]] == entry["label"]]
        assert entry["share"] == pytest.approx(sum(n % 3 for n in own) / 5)
        assert (
            tab.get("search", **split, group="N / a", question="q1", label=entry["label"])["rows"]
            == own
        )
    assert {(change["from_wave"], change["to_wave"]) for change in counts["changes"]} == {
        ("a", "b")
    }
    assert "N / a" in tab.download("report", kind="html", **split).decode()
    book = openpyxl.load_workbook(io.BytesIO(tab.download("report", kind="xlsx", **split)))
    assert {row[0] for row in book.worksheets[0].values} >= set(IDS)
    assert "is not a number" in tab.http.get(f"{tab.path}/results?weight=1").text


def test_the_zip_of_a_workspace_beside_that_workspace_is_named(serve, tmp_path):
    teach(tab := Tab(serve()).start(), [0])
    (tmp_path / "mine.zip").write_bytes(tab.download("tasks"))
    with pytest.raises(taskfit.TaskfitError, match=r"leave .*mine\.zip out"):
        serve(tmp_path / "mine.zip")
