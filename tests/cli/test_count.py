import csv
import json
from collections import Counter

import pytest
import tiny

from taskfit import Classifier, load
from taskfit.errors import TaskfitError
from taskfit.workflows.groups import group_names

TEXTS, LABELS = tiny.sentences(40, seed=5)
TRUTH = dict(zip(TEXTS, LABELS, strict=True))


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture
def source(tmp_path):
    rows = [("text", "region", "day")]
    for number, text in enumerate(TEXTS):
        region = "<b>south" if number % 10 == 0 else ("North", "north ")[number % 4 == 1]
        rows.append((text, region, f"{1 + number % 28:02}/0{1 + number % 2}/2026"))
    return write(tmp_path / "rows.csv", [*rows, ("", "North", "")])


@pytest.fixture
def checked(cli, task, source, tmp_path):
    header, *rows = cli("suggest", task, source, "-n", 40, "--random").rows
    return write(tmp_path / "checked.csv", [header, *([*r[:-1], TRUTH[r[0]]] for r in rows)])


def count(cli, *arguments):
    outcome = cli("count", *arguments, "--json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_unchecked_counts_are_the_models_own_and_say_so(cli, task, source):
    predicted = Counter(load(task).predict(TEXTS))
    counts = count(cli, task, source)
    assert {entry["label"]: entry["count"] for entry in counts["labels"]} == predicted
    assert [entry["interval"] for entry in counts["labels"]] == [None] * 3
    outcome = cli("count", task, source)
    assert "model's own counts of 120 rows" in outcome.out
    assert "skipped 1 row without a text" in outcome.err


def test_predict_ends_with_a_tally(cli, task, source, tmp_path):
    label, rows = Counter(load(task).predict(TEXTS)).most_common(1)[0]
    for output in ([], ["-o", tmp_path / "out.csv"]):
        outcome = cli("predict", task, source, *output)
        assert f"topics: {label} {rows} ({rows / 120:.0%}), " in outcome.err
        assert "model's own counts" in outcome.err


def test_random_rows_have_no_guess_and_a_longer_draw_begins_with_the_shorter(cli, task, source):
    header, *few = cli("suggest", task, source, "-n", 5, "--random").rows
    outcome = cli("suggest", task, source, "-n", 500, "--random")
    assert header == ["text", "region", "day", "label"]
    assert outcome.rows[1:6] == few
    assert sorted(row[0] for row in outcome.rows[1:]) == sorted(TEXTS)
    assert "only 120 rows" in outcome.err
    assert cli("suggest", task, source, "-n", 5, "--random", "--seed", 1).rows[1:] != few


def test_checked_rows_correct_a_task_that_is_always_wrong(cli, backbone, source, checked, tmp_path):
    texts, _ = tiny.sentences(2)
    wrong = Classifier(["fruit", "tool", "animal"], backbone=backbone, steps=0, other="none")
    wrong.fit(texts, ["none"] * len(texts)).save(tmp_path / "wrong")
    counts = count(cli, tmp_path / "wrong", source, "--checked", checked)
    entries = {entry["label"]: entry for entry in counts["labels"]}
    assert entries["none"]["predicted"] > 60
    assert entries["none"]["count"] < 6
    for label in tiny.TOPICS:
        low, high = entries[label]["interval"]
        assert low < 1 / 3 < high
    assert sum(entry["share"] for entry in counts["labels"]) == pytest.approx(1)


def test_groups_are_values_or_months_and_a_small_one_is_not_corrected(cli, task, source, checked):
    regions = count(cli, task, source, "--checked", checked, "--by", "Region")["groups"]
    found = {group["name"]: (group["rows"], group["corrected"]) for group in regions}
    assert found == {"<b>south": (12, False), "North": (108, True)}
    months = count(cli, task, source, "--by", "day")["groups"]
    assert {group["name"]: group["rows"] for group in months} == {"2026-01": 60, "2026-02": 60}


def test_the_report_charts_each_label_and_keeps_text_as_text(cli, task, source, checked, tmp_path):
    report = tmp_path / "counts.html"
    outcome = cli("count", task, source, "--checked", checked, "--by", "region", "--report", report)
    assert "95% interval" in outcome.out
    page = report.read_text(encoding="utf-8")
    assert page.count("<svg") == 3 + 3 * 2
    assert "&lt;b&gt;south" in page
    assert "<b>" not in page


def test_a_checked_file_may_be_saved_in_another_way(cli, task, source, checked, tmp_path):
    _, *rows = csv.reader(checked.read_text().splitlines())
    lines = ["Checked in May;", ";", "Text;Label", *(f"{r[0]} ;{r[-1].upper()}" for r in rows)]
    (tmp_path / "resaved.csv").write_text("\r\n".join(lines), encoding="utf-16")
    resaved = count(cli, task, source, "--checked", tmp_path / "resaved.csv")
    assert resaved == count(cli, task, source, "--checked", checked)


def test_texts_that_look_like_formulas_are_found_again(cli, task, tmp_path):
    texts = [f"={text}" for text in TEXTS[:12]]
    source = write(tmp_path / "rows.csv", [["text"], *([text] for text in texts)])
    drawn = tmp_path / "drawn.csv"
    cli("suggest", task, source, "-n", 12, "--random", "-o", drawn)
    header, *rows = csv.reader(drawn.read_text(encoding="utf-8-sig").splitlines())
    assert rows[0][0].startswith("'=")
    write(drawn, [header, *([text, "fruit"] for text, _ in rows)])
    assert "All 12 rows were checked" in cli("count", task, source, "--checked", drawn).out


def test_documents_are_drawn_by_name_and_counted(cli, task, tmp_path):
    folder = tmp_path / "letters"
    folder.mkdir()
    for number, text in enumerate(TEXTS[:20]):
        (folder / f"{number}.txt").write_text(text)
    header, *rows = cli("suggest", task, folder, "-n", 12, "--random").rows
    assert header == ["file", "problem", "label"]
    drawn = write(tmp_path / "drawn.csv", [header, *([*row[:2], "fruit"] for row in rows)])
    counts = count(cli, task, folder, "--checked", drawn)
    assert (counts["rows"], counts["checked"], counts["labels"][0]["label"]) == (20, 12, "fruit")


def test_several_labels_a_row_are_each_counted(cli, backbone, source, tmp_path):
    task = tmp_path / "several"
    Classifier(list(tiny.TOPICS), backbone=backbone, multi_label=True).fit().save(task)
    rows = [(text, "fruit;tool" if n % 4 else "n/a") for n, text in enumerate(TEXTS)]
    checked = write(tmp_path / "checked.csv", [("text", "label"), *rows])
    counts = count(cli, task, source, "--checked", checked)
    found = {entry["label"]: entry["count"] for entry in counts["labels"]}
    assert found == {"fruit": 90, "tool": 90, "animal": 0}
    assert "several: " in cli("predict", task, source).err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a text from elsewhere", "fruit")], "rows that are not in the input: 1 of 1"),
        ([(TEXTS[0], "")], "no row with a text and a label"),
    ],
)
def test_a_checked_file_that_cannot_serve_is_refused(cli, task, source, tmp_path, rows, message):
    checked = write(tmp_path / "checked.csv", [("text", "label"), *rows])
    outcome = cli("count", task, source, "--checked", checked)
    assert outcome.status == 2
    assert message in outcome.err


def test_the_tasks_own_examples_are_refused_as_checked_rows(cli, task, tmp_path):
    texts, labels = tiny.sentences(6)
    source = write(tmp_path / "rows.csv", [["text"], *([text] for text in [*texts, *TEXTS])])
    checked = write(tmp_path / "own.csv", [("text", "label"), *zip(texts, labels, strict=True)])
    assert "fitted on 18 of the 18" in cli("count", task, source, "--checked", checked).err


def test_rows_that_were_chosen_for_their_doubt_get_a_warning(cli, task, source, checked, tmp_path):
    confidences = dict(zip(TEXTS, load(task).predict_proba(TEXTS).max(1), strict=True))
    rows = [(text, TRUTH[text]) for text in sorted(TEXTS, key=confidences.get)[:30]]
    chosen = write(tmp_path / "chosen.csv", [("text", "label"), *rows])
    assert "not look drawn at random" in cli("count", task, source, "--checked", chosen).err
    assert "at random" not in cli("count", task, source, "--checked", checked).err


def test_too_few_checked_rows_correct_nothing(cli, task, source, tmp_path):
    checked = write(tmp_path / "few.csv", [("text", "label"), (TEXTS[0], "fruit")])
    assert "takes 10 checked rows" in cli("count", task, source, "--checked", checked).out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--by", "regoin"], "Did you mean 'region'"),
        (["--date-order", "dmy"], "--date-order is for --by"),
        (["--by", "day", "--date-order", "ymd"], "Use dmy or mdy"),
        (["--report", "counts.csv"], "in .html"),
    ],
)
def test_a_wrong_flag_is_explained(cli, task, source, flags, message):
    outcome = cli("count", task, source, *flags)
    assert outcome.status == 2
    assert message in outcome.err


def test_dates_that_have_lost_their_format_are_not_counted_as_values(cli, task, tmp_path):
    source = write(tmp_path / "rows.csv", [("text", "date", "zip"), ("a cat", "46024", "46024")])
    assert "Format it as dates" in cli("count", task, source, "--by", "date").err
    assert count(cli, task, source, "--by", "zip")["groups"][0]["name"] == "46024"


def test_a_misspelled_label_is_counted_apart_with_a_warning(cli, task, source, checked):
    checked.write_text(checked.read_text().replace("fruit", "fruit.", 1))
    outcome = cli("count", task, source, "--checked", checked)
    assert "Did you mean 'fruit'" in outcome.err
    assert "fruit." in outcome.out


def test_an_input_without_texts_is_refused(cli, task, tmp_path):
    source = write(tmp_path / "rows.csv", [("text", "region"), ("", "North"), (" ", "South")])
    assert "no row with a text" in cli("count", task, source).err


@pytest.mark.parametrize(
    "cell",
    ["2026-03-25", "2026-03-25T09:30:00Z", "25.03.2026", "3/25/26 9:30 AM", "25 March 2026"],
)
def test_a_date_is_read_however_it_is_spelled(cell):
    assert group_names([cell] * 5 + ["unknown"]) == ["2026-03"] * 5 + ["(no date)"]


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(TaskfitError, match="--date-order"):
        group_names(["03/04/2026"])
    with pytest.raises(TaskfitError, match="two orders"):
        group_names(["13/04/2026", "04/13/2026"])
    assert group_names(["03/04/2026"], date_order="mdy") == ["2026-03"]


def by_label(counts, key="count"):
    return {entry["label"]: entry[key] for entry in counts["labels"]}


def test_two_columns_are_counted_by_together(cli, task, source):
    counts = count(cli, task, source, "--by", "region", "--by", "day")
    assert counts["by"] == "region / day"
    assert {group["name"]: group["rows"] for group in counts["groups"]} == {
        "<b>south / 2026-01": 12,
        "North / 2026-01": 48,
        "North / 2026-02": 60,
    }


def test_blank_checks_stay_in_the_sample_and_widen_the_interval(cli, task, source, checked):
    whole = by_label(count(cli, task, source, "--checked", checked), "interval")
    checked.write_text(checked.read_text().replace("fruit", ""))
    counts = count(cli, task, source, "--checked", checked)
    assert counts["checked"] + counts["skipped"] == 40
    assert "drawn but not answered" in counts["notes"][1]
    for label, (low, high) in by_label(counts, "interval").items():
        assert low <= whole[label][0]
        assert high >= whole[label][1]
        assert low < 1 / 3 < high


def test_the_inputs_own_labels_count_exactly_and_only_the_rest_are_drawn(cli, task, tmp_path):
    rows = [(text, "tool" if number < 100 else "") for number, text in enumerate(TEXTS)]
    source = write(tmp_path / "rows.csv", [("text", "label"), *rows])
    assert by_label(count(cli, task, source))["tool"] >= 100
    header, *drawn = cli("suggest", task, source, "-n", 12, "--random").rows
    checked = write(tmp_path / "checked.csv", [header, *([text, "animal"] for text, _ in drawn)])
    counts = count(cli, task, source, "--checked", checked)
    assert (counts["labelled"], counts["checked"]) == (112, 12)
    assert by_label(counts) == {"tool": 100, "animal": 20, "fruit": 0}
    assert by_label(counts, "interval")["fruit"][1] <= 8 / 120


def test_a_column_of_other_categories_is_not_taken_for_answers(cli, task, tmp_path):
    source = write(tmp_path / "rows.csv", [("text", "category"), *((t, "shoes") for t in TEXTS)])
    assert by_label(count(cli, task, source)) == Counter(load(task).predict(TEXTS))


@pytest.mark.parametrize(
    ("column", "marker"),
    [
        ("topic", "topic_answered_by"),
        ("Topic_2", "topic_answered_by_2"),
        ("prediction", "answered_by"),
    ],
)
def test_the_models_guesses_are_neither_examples_nor_truth(
    cli, task, backbone, tmp_path, column, marker
):
    rows = [(text, TRUTH[text], "person") for text in TEXTS[::10]]
    rows += [(text, "tool", "model") for number, text in enumerate(TEXTS) if number % 10]
    source = write(tmp_path / "rows.csv", [("text", column, marker), *rows])
    flag = ["--label-column", column]
    fit = cli("fit", source, *flag, "--backbone", backbone, "--steps", 0, "-o", tmp_path / "t")
    assert "108 cells" in fit.err
    assert [entry.examples for entry in load(tmp_path / "t").task_.spec.labelling().classes] == [
        4,
        4,
        4,
    ]
    assert json.loads(cli("evaluate", task, source, *flag, "--json").out)["rows"] == 12
    counts = count(cli, task, source, *flag)
    assert (counts["labelled"], counts["corrected"]) == (12, False)
    assert count(cli, task, source, *flag, "--checked", source)["labelled"] == 12
    for at_random in ([], ["--random"]):
        _, *drawn = cli("suggest", task, source, *flag, "-n", 3, *at_random).rows
        assert [row[1:3] for row in drawn] == [["", ""]] * 3
