"""The page's batches, labels, passages, documents, results and LLM, in headless Chromium."""

import io
import re
from pathlib import Path

import mock_llm
import openpyxl
import pytest
from page_tools import (
    MARKUP,
    asked_row,
    button,
    choose_files,
    expect_answered,
    link,
    look,
    look_on_a_phone,
    save,
    table_row,
    visit,
)
from PIL import Image
from playwright.sync_api import expect
from sheet_client import LABELS, TEXTS, Tab, field_question, labels_question, to_csv

from taskfit.teaching.server import ChatServer

INVOICES = Path(__file__).parents[1] / "documents" / "invoices"
IDS = {"fruit": "l1", "tool": "l2", "animal": "l3"}
SELECT = """(box, [start, end]) => {
  const nodes = [];
  const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) nodes.push(walker.currentNode);
  const find = (at) => {
    for (const node of nodes) { if (at <= node.length) return [node, at]; at -= node.length; }
  };
  getSelection().setBaseAndExtent(...find(start), ...find(end));
}"""
DROP_FOLDER = """(zone) => {
  const file = (name, text) =>
    ({ isFile: true, fullPath: `/mail/${name}`, file: (done) => done(new File([text], name)) });
  const parts = [[file("a.txt", "my apple")], [file("b.doc", "old")], []];
  const reader = { readEntries: (done) => done(parts.shift()) };
  const folder = { isDirectory: true, createReader: () => reader };
  const dataTransfer = { items: [{ webkitGetAsEntry: () => folder }] };
  zone.dispatchEvent(Object.assign(new Event("drop"), { dataTransfer }));
}"""


def look_twice(page, name):
    look(page, name)
    look_on_a_phone(page, name)


def press(page, control, key="Enter"):
    """Use a control as someone without a mouse does."""
    control.focus()
    expect(control).to_be_focused()
    page.keyboard.press(key)


def select(page, start, end, field):
    page.locator(".row-card blockquote").evaluate(SELECT, [start, end])
    button(page, f"Use as {field}").click()


def give_file(page, label, name, data):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "", "buffer": data})


def taught(http, name="s", rows=range(18)):
    content = to_csv([["area", "text"], *(["NS"[n % 2], text] for n, text in enumerate(TEXTS))])
    tab = Tab(http, name).start(content=content)
    for row in rows:
        tab.answer([row], [IDS[LABELS[row]]])
    return tab


def test_next_months_file_is_added_and_compared(serve, page, tmp_path):
    tab = taught(serve())
    visit(page, tab, "files")
    june = to_csv([["area", MARKUP], ["N", TEXTS[0]], ["S", "a saw"], ["S", "my cat"]])
    give_file(page, "Add a file", "june.csv", june)
    expect(page.get_by_role("dialog")).to_contain_text("Which one holds the text?")
    page.get_by_label("Column for text").select_option(MARKUP)
    expect(page.get_by_role("dialog")).to_contain_text("1 of its 3 rows is here already")
    look_twice(page, "batch")
    press(page, button(page, "Add 2 rows"))
    expect(page.locator("#progress")).to_contain_text("18 of 20 rows")
    press(page, link(page, "Results"))
    expect(page.locator(".changes tbody tr")).to_have_count(3)
    page.get_by_label("Split by").select_option("area")
    press(page, button(page, "Show typical quotes"))
    expect(page.locator(".quotes q").first).to_be_visible()
    look_twice(page, "compared")
    assert "june.csv" in save(page, "Download the report", tmp_path).read_text()
    north = page.locator(".groups .chart").first.get_by_role("row", name="tool")
    counted = north.locator(".count").inner_text()
    press(page, north.get_by_role("link"))
    expect(page.locator("#matches")).to_have_text(counted)
    assert page.locator("img, b:text('apple')").count() == 0


@pytest.mark.parametrize("source", ["sheet", "zip"])
def test_a_new_file_starts_from_what_was_taught(serve, page, source):
    tab = taught(serve())
    page.goto(str(tab.http.base_url))
    if source == "zip":
        choose_files(page, {"s.zip": tab.download("tasks")})
        expect(page.get_by_text("holds a task. Now bring the file")).to_be_visible()
    choose_files(page, {"june.csv": to_csv([["id", "comment"], [1, "my old pear"]])})
    if source == "sheet":
        press(page, button(page, "Start from notes.csv"))
    press(page, button(page, "Start"))
    expect(page.get_by_role("alert")).to_contain_text("Tick the column")
    press(page, page.get_by_role("dialog").get_by_label("comment"), "Space")
    look_twice(page, f"start-{source}")
    press(page, button(page, "Start"))
    expect(table_row(page, 0)).to_contain_text(re.compile("(fruit|tool|animal) .*% sure"))


def test_labels_are_merged_split_and_changed_back(serve, page):
    tab = Tab(serve()).start(
        content=to_csv([["text"], *([f"{t} {n}"] for n in range(4) for t in TEXTS)])
    )
    tab.answer(list(range(60)), ["l1"])
    visit(page, tab, "questions")
    press(page, page.get_by_text("Merge or split labels"))
    page.get_by_role("combobox", name="Into").select_option("animal")
    press(page, button(page, "Merge"))
    look_twice(page, "merge")
    press(page, button(page, "Save and start answering"))
    expect(page.get_by_role("dialog")).to_contain_text(
        "60 answers will go from 'fruit' to 'animal'"
    )
    press(page, button(page, "Save anyway"))
    expect(page.locator(".row-card .options button")).to_have_count(2)
    link(page, "Questions").click()
    press(page, button(page, "Undo the last saved change"))
    expect(page.locator(".row-card .options button")).to_have_count(3)
    assert tab.cells()[0]["values"] == ["l1"]

    link(page, "Questions").click()
    press(page, page.get_by_text("Merge or split labels"))
    press(page, button(page, "Split it by its own rows"))
    expect(page.get_by_text("of the rows, such as").first).to_be_visible()
    press(page, button(page, "Save and start answering"))
    expect(page.get_by_role("dialog")).to_contain_text("60 answers will be set aside")


def test_the_form_loses_nothing_that_was_typed(serve, page):
    tab = Tab(serve())
    tab.upload(to_csv([["my apple", "N"], ["a saw", "S"]]))
    visit(page, tab, "questions")
    page.get_by_label("The first row holds a text").click()
    expect(page.locator("#progress")).to_contain_text("of 2 rows")
    page.get_by_label("Question, if any").fill("Is it a tool?")
    press(page, button(page, "Add a scale"))
    press(page, button(page, "Add themes with feeling"))
    themes = page.locator(".question").last
    themes.get_by_label("New labels").fill("Returns, refunds and exchanges")
    page.keyboard.press("Enter")
    themes.get_by_label("New labels").fill("price, value")
    page.keyboard.press("Enter")
    press(page, button(page, "Keep “price, value” as one"))
    press(page, page.get_by_label("Accurate"), "Space")
    expect(page.locator(".size").last).to_contain_text("a few seconds for this file")
    page.reload()
    expect(page.get_by_label("Question, if any").first).to_have_value("Is it a tool?")
    look_twice(page, "starting-points")
    press(page, button(page, "Save and start answering"))
    expect(page.locator(".row-card")).to_be_visible()
    plan = tab.state()["plan"]
    question, scale, felt = plan["questions"]
    assert [label["name"] for label in question["labels"]] == ["yes", "no"]
    assert [label["name"] for label in felt["labels"]] == [
        "Returns, refunds and exchanges",
        "price, value",
    ]
    assert (scale["ordered"], felt["sentiment"], plan["size"]) == (True, True, "accurate")


def test_a_label_is_found_by_its_whole_name_and_the_box_keeps_the_focus(serve, page):
    names = ["card arrival", "card", "sales", *(f"topic {n}" for n in range(27))]
    tab = Tab(serve()).start(labels_question(names))
    visit(page, tab, "answer")
    rows = [asked_row(page)]
    box = page.get_by_placeholder("Find a label")
    assert page.locator(".options").evaluate("box => box.scrollHeight <= box.clientHeight")
    look_twice(page, "thirty-labels")
    box.fill("car")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Type more, or choose one.")).to_be_visible()
    page.keyboard.type("d\n")
    expect_answered(page, 1)
    expect(box).to_be_focused()
    rows.append(asked_row(page))
    page.keyboard.type("\nsales\n")
    expect_answered(page, 2)
    assert [tab.cells()[row]["values"] for row in rows] == [["l2"], ["l3"]]


def test_a_selection_keeps_its_place_and_is_scrolled_to(serve, page, tiny_extractors):
    text = (
        "😀 Subtotal $40. Total $40. Oak table, end of the month.\n" + "filler\n" * 90 + "Ref AB12"
    )
    fields = [field_question("total"), field_question("goods", many=True), field_question("ref")]
    tab = Tab(serve()).start(
        *fields, field_question("due", type="date"), content=to_csv([["text"], [text]])
    )
    for number, values in enumerate([[], ["Oak"], ["AB12"], ["end of the month"]], 1):
        tab.answer([0], values, f"q{number}")
    visit(page, tab, "rows")
    expect(table_row(page, 0).locator("mark").last).to_have_text("AB12")
    expect(table_row(page, 0)).to_contain_text("no date, so not learned")
    link(page, "Open row 1").click()
    expect(page.get_by_role("dialog")).to_contain_text("“end of the month” is no date")
    select(page, 23, 25, "total")
    page.get_by_label("goods", exact=True).focus()
    select(page, 28, 35, "goods")
    page.get_by_label("ref", exact=True).focus()
    expect(page.locator(".row-card mark[title=ref]")).to_be_in_viewport()
    button(page, "Save").click()
    expect(page.locator("#activity")).to_contain_text("All saved")
    assert (tab.cells()[0]["values"], tab.cells()[0]["spans"]) == (["$40"], [[22, 25]])
    assert tab.cells("q2")[0]["values"] == ["Oak table"]


def test_the_passage_behind_an_answer_is_marked_with_its_feeling(serve, page):
    text = (
        "I ordered it in May.\n"
        + "It is a box.\n" * 25
        + "The price is far too high for what you get."
    )
    question = labels_question(["price", "delivery"], "themes", many=True, sentiment=True)
    tab = Tab(serve(real=True)).start(
        question, content=to_csv([["text"], [text], ["Too expensive."]])
    )
    tab.answer([0, 1], ["l1"])
    tab.settle()
    visit(page, tab, "rows?open=1")
    passage = page.locator(".row-card mark.passage")
    expect(passage).to_have_text("The price is far too high for what you get.")
    expect(passage).to_be_in_viewport()
    expect(page.locator(".choice legend")).to_contain_text("price (negative)")
    look_twice(page, "passage")
    visit(page, tab, "results")
    expect(page.locator(".feelings").first).to_contain_text("100% negative")
    assert tab.download_rows()[0]["themes_sentiment"] == "negative"


def test_a_dropped_folder_sums_up_what_could_not_be_read(serve, page):
    page.goto(str(serve().base_url))
    page.locator(".drop").evaluate(DROP_FOLDER)
    press(page, page.get_by_text("1 of 2 files could not be read"))
    expect(page.locator(".unread li")).to_contain_text("b.doc: This is a file in Word's old format")
    link(page, "taskfit").click()
    choose_files(page, {"letter.txt": b"Dear team,\nmy apple"})
    page.get_by_label("This is one document").click()
    expect(page.locator("#progress")).to_contain_text("of 1 row ")


def test_an_invoice_is_corrected_on_its_page_and_in_its_grid(serve, page, tmp_path):
    http = serve(real=True)
    page.goto(str(http.base_url))
    choose_files(
        page, {name: (INVOICES / name).read_bytes() for name in ("inv01.pdf", "photo.jpg")}
    )
    button(page, "Add a field to extract").click()
    page.get_by_label("Field", exact=True).fill("total")
    page.get_by_label("What to find").fill("The amount to pay")
    button(page, "Add a table").click()
    look_twice(page, "table-form")
    button(page, "Save and start answering").click()
    expect(page.locator(".paper")).to_be_visible()
    tab = Tab(http, "2-documents")
    tab.settle()
    visit(page, tab, "rows?open=1")
    expect(page.get_by_label("name, row 2")).to_have_value("Lever arch file")
    expect(page.locator(".spot[title=total]").first).to_be_in_viewport()
    look_twice(page, "invoice")
    laid_out, text = tab.get("words", row=0), tab.get("table", row=0)["rows"][0]["text"]

    def point_at(word):
        left, top, right, bottom = next(
            w[3] for w in laid_out["words"] if text[w[0] : w[1]] == word
        )
        page.locator(".frame").evaluate("frame => frame.scrollTo(0, 0)")
        paper = page.locator(".paper").bounding_box()
        scale = paper["width"] / laid_out["sizes"][0][0]
        page.mouse.move(
            paper["x"] + scale * (left + right) / 2, paper["y"] + scale * (top + bottom) / 2
        )

    def drag(first, last):
        point_at(first)
        page.mouse.down()
        point_at(last)
        page.mouse.up()

    drag("$690.00", "$690.00")
    expect(page.get_by_label("total", exact=True)).to_have_value("$690.00")
    press(page, button(page, "Remove row 1 of items"))
    press(page, button(page, "Add a row"))
    expect(page.get_by_label("name, row 3")).to_be_focused()
    drag("Maple", "Practice")
    page.get_by_label("amount, row 3").fill("600.00")
    page.keyboard.press("Enter")
    expect_answered(page, 1)
    link(page, "Take away").click()
    main, items = openpyxl.load_workbook(save(page, "Download the file", tmp_path))
    assert list(main.values)[1][:3] == ("inv01.pdf", None, "$690.00")
    names = ["Lever arch file", "Site survey", "Maple Dental Practice"]
    assert [row[1] for row in items.values if row[0] == "inv01.pdf"] == names


@pytest.mark.parametrize("name", ["cases/rotated.pdf", "invoices/photo.jpg", "turned.png"])
def test_a_pages_picture_has_ink_in_each_box_also_after_a_restart(serve, name):
    data = io.BytesIO()
    if name == "turned.png":
        Image.open(INVOICES / "photo.jpg").rotate(93, expand=True, fillcolor="white").save(
            data, "PNG"
        )
    Tab(serve()).start(
        content=data.getvalue() or (INVOICES.parent / name).read_bytes(), file=Path(name).name
    )
    tab = Tab(serve())
    picture = Image.open(io.BytesIO(tab.download("picture", row=0, page=1))).convert("L")
    laid_out = tab.get("words", row=0)
    scale = picture.width / laid_out["sizes"][0][0]
    assert len(laid_out["words"]) > 3
    for *_, box in laid_out["words"]:
        assert picture.crop([scale * edge for edge in box]).getextrema()[0] < 150
    assert tab.http.get(f"{tab.path}/picture?row=0&page=2").status_code == 404


def test_an_llm_answers_some_rows_after_the_user_is_told_what_goes_where(serve, page):
    with mock_llm.running() as llm, ChatServer(llm.url, MARKUP) as chat:
        tab = taught(serve(llm=chat), rows=[0])
        visit(page, tab, "answer")
        expect(page.locator(".row-card")).to_be_focused()
        press(page, button(page, "Let an LLM answer some rows…"))
        expect(page.get_by_role("dialog")).to_contain_text(f"{MARKUP} at {llm.host}")
        page.get_by_label("Rows to send").fill("6")
        look_twice(page, "llm")
        assert llm.requests == []
        press(page, button(page, "Send them"))
        expect(page.get_by_text("The LLM gave 6 answers.")).to_be_visible()
    assert len(llm.texts) == 6
    assert set(llm.texts) <= set(TEXTS[1:])
    assert tab.settle()["answered"] == 1
    row = TEXTS.index(llm.texts[0])
    link(page, "Review").click()
    expect(table_row(page, row)).to_contain_text(f"{LABELS[row]} the LLM's answer")
    assert tab.download_rows()[row]["topic_answered_by"] == "model"
    tab.answer([row], ["l1" if LABELS[row] != "fruit" else "l2"])
    assert tab.cells()[row]["source"] == "person"


def test_a_server_without_an_llm_offers_none(serve, page):
    tab = Tab(serve()).start()
    visit(page, tab, "answer")
    expect(page.locator(".row-card")).to_be_visible()
    assert page.locator(".llm").count() == 0
    assert "has no LLM" in tab.http.post(f"{tab.path}/llm", json={"rows": 1}).text
