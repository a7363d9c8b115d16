"""In the browser, the page's numbers and downloads agree with what people answered."""

import csv

import pytest
from page_tools import expect_answered, save, visit
from playwright.sync_api import expect
from sheet_client import TEXTS, Tab, field_question, labels_question, to_csv

from taskfit.model.locate import read_spec

pytestmark = pytest.mark.usefixtures("tiny_extractors")


def download(page, tab, folder):
    visit(page, tab, "download")
    path = save(page, "Download the file", folder)
    return path, list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_results_count_every_answer_and_list_the_rows_that_they_count(serve, page):
    tab = Tab(serve()).start()
    drawn = [row["row"] for row in tab.get("upcoming", only_checks=True)["rows"]]
    tab.answer(drawn, ["l2"], check=True)
    tab.answer(tab.get("search", status="unanswered")["rows"][:12], ["l3"])
    tab.settle()
    for label, least in (("tool", len(drawn)), ("animal", 12)):
        visit(page, tab, "results")
        line = page.locator(".chart").get_by_role("row", name=label)
        counted = line.locator(".count").inner_text()
        assert int(counted.split()[0]) >= least
        assert sum(int(s.strip("%")) for s in page.locator(".share b").all_inner_texts()) == 100
        line.get_by_role("link").click()
        expect(page.locator("#matches")).to_have_text(counted)


def test_a_download_has_every_answer_and_brings_back_no_guess(serve, page, cli, backbone, tmp_path):
    rows = [[text, "small" if row == 0 else ""] for row, text in enumerate(TEXTS)]
    scale = labels_question(
        ["small", "big"], "size", description="big?", ordered=True, file_column=1
    )
    tab = Tab(serve()).start(scale, content=to_csv([["text", "size"], *rows]))
    tab.answer([1, 2], ["l2"])
    path, given = download(page, tab, tmp_path)
    (expected,) = (name for name in given[0] if "expected" in name)
    assert [float(row[expected]) for row in given[:3]] == [1, 2, 2]
    flags = ["--label-column", "size", "--backbone", backbone, "-o", tmp_path / "task"]
    assert cli("fit", path, *flags).status == 0
    assert {c.label: c.examples for c in read_spec(tmp_path / "task").labelling().classes} == {
        "small": 1,
        "big": 2,
    }

    from_answers = scale | {"file_column": list(given[0]).index("size_2")}
    again = Tab(tab.http, "again").start(from_answers, content=path.read_bytes())
    visit(page, again, "rows")
    expect_answered(page, 3)


def test_a_new_field_is_not_answered_by_a_removed_namesake(serve, page):
    tab = Tab(serve()).start(field_question("contact"))
    tab.answer([0], [TEXTS[0].split()[0]])
    visit(page, tab, "rows")
    expect_answered(page, 1)
    tab.set_plan({"text_columns": [0], "questions": [field_question("contact", type="email")]})
    expect_answered(page, 0)
