"""The page in headless Chromium, against a real server."""

import asyncio
import re
import ssl
import threading
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress

import pytest
import trustme
from page_tools import (
    MARKUP,
    PASTE,
    PHONE,
    asked_row,
    button,
    choose_files,
    expect_answered,
    link,
    look,
    save,
    table_row,
    visit,
)
from playwright.sync_api import expect
from sheet_client import LABELS, TEXTS, Tab, build_workbook, field_question, to_csv

import taskfit
from taskfit.model import language
from taskfit.model.fit import TaskFitter
from taskfit.tables.io import read_table

TOKEN = "a-token-for-the-tests"

pytestmark = pytest.mark.usefixtures("tiny_extractors")


def test_the_whole_job_from_a_file_to_counts_and_downloads(serve, page, tmp_path):
    truth = [*LABELS, "fruit"]
    rows = []
    for number, text in enumerate([*TEXTS, MARKUP]):
        rows.append([["North", "South"][number % 2], text])
    page.goto(str(serve().base_url))
    expect(page.get_by_text("There are none yet.")).to_be_visible()
    choose_files(page, {"empty.csv": b"text\n"})
    expect(page.get_by_role("alert")).to_contain_text("empty.csv has no rows")
    choose_files(page, {"Отзывы.csv": to_csv([["region", "message"], *rows], ";")})
    page.get_by_label("Show region").check()
    page.get_by_label("New labels").fill("fruit, tool, animal")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Label 3", exact=True)).to_have_value("animal")
    expect(page.get_by_text("1,000 labels in each")).to_be_visible()
    look(page, "questions")
    button(page, "Save and start answering").click()

    expect(page.locator(".row-card .context")).to_contain_text("region:")
    look(page, "answer")
    link(page, "Results").click()
    expect(page.get_by_text("These are the model's own counts")).to_be_visible()
    expect(page.locator(".accuracy")).not_to_contain_text("%")
    link(page, "Check random rows").click()
    expect(page.get_by_text("drawn at random")).to_be_visible()
    given = {}
    for count in range(1, 13):
        row = asked_row(page)
        given[row] = truth[row]
        page.keyboard.press(str(["fruit", "tool", "animal"].index(truth[row]) + 1))
        expect_answered(page, count)
    page.go_back()
    expect(page.locator(".chart .margin")).to_have_count(3)
    page.get_by_label("Split by").select_option("region")
    expect(page.locator(".groups caption")).to_contain_text(["North", "South"])
    look(page, "results")

    link(page, "Review").click()
    expect(table_row(page, 18)).to_contain_text(MARKUP)
    assert page.locator("img, .text b").count() == 0
    link(page, "Take away").click()
    page.get_by_label("Text to try").fill("a pear")
    button(page, "Try").click()
    expect(page.locator("form dd")).to_contain_text("% sure")
    look(page, "take-away")
    path = save(page, "Download the file", tmp_path)
    assert path.name == "Отзывы-labelled.csv"
    table = read_table(path)
    assert table.delimiter == ";"
    classifier = taskfit.load(save(page, "Download the task", tmp_path))
    for row, (_, text, label, _, source) in enumerate(table.rows):
        assert source == ("person" if row in given else "model")
        assert label == given.get(row) or label == classifier.predict([text])[0]

    link(page, "taskfit").click()
    entry = page.get_by_role("listitem")
    expect(entry).to_contain_text("Отзывы.csv")
    expect(entry).to_contain_text("You answered 12 of 19 rows")
    expect(entry.locator("time")).to_contain_text(re.compile(r"20\d\d"))
    look(page, "home")


def test_an_answer_is_not_lost_or_changed_behind_the_users_back(serve, page, hold):
    tab = Tab(serve()).start()
    tab.settle()
    visit(page, tab, "answer")
    first = asked_row(page)
    button(page, "tool").dblclick()
    expect_answered(page, 1)
    second = asked_row(page)
    page.keyboard.press("s")
    expect(button(page, f"Undo the skip of row {second + 1}")).to_be_visible()
    assert tab.get("search", status="answered")["rows"] == [first]
    page.reload()
    button(page, f"Undo the skip of row {second + 1}").click()
    expect(button(page, f"Undo the answer of row {first + 1}")).to_be_visible()

    tab.settle()
    row = next(row for row in range(3) if row != first)
    wrong = "animal" if tab.cells()[row]["values"] == ["l1"] else "fruit"
    fit = hold(TaskFitter, "fit")
    link(page, "Review").click()
    link(page, f"Open row {row + 1}").click()
    button(page, wrong).click()
    expect(table_row(page, row)).to_contain_text(f"{wrong} your answer")
    link(page, f"Open row {row + 1}").click()
    expect(page.locator(".row-card")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    fit.release.set()
    tab.settle()
    assert tab.download_rows()[row]["topic"] == wrong
    link(page, f"Open row {row + 1}").click()
    button(page, "Clear the answer").click()
    expect_answered(page, 1)

    link(page, "Questions").click()
    page.get_by_label("Label 2", exact=True).fill("Tools")
    button(page, "Save and start answering").click()
    expect(button(page, "Tools")).to_be_visible()
    expect_answered(page, 1)
    link(page, "Questions").click()
    button(page, "Remove the label Tools").click()
    button(page, "Save and start answering").click()
    expect(page.get_by_role("dialog")).to_contain_text("1 answer will be set aside")
    look(page, "effects")
    button(page, "Save anyway").click()
    expect_answered(page, 0)
    link(page, "Questions").click()
    button(page, "Restore Tools").click()
    button(page, "Save and start answering").click()
    expect_answered(page, 1)


def test_the_form_takes_the_files_labels_and_every_kind_of_question(serve, page):
    tab = Tab(serve())
    marks = ["10", "2", "2", "two", *[""] * 14]
    tab.upload(to_csv([["title", "text", "label"], *zip(LABELS, TEXTS, marks, strict=True)]))
    visit(page, tab, "questions")
    expect(page.get_by_label("Label 1", exact=True)).to_have_value("2")
    button(page, "Remove the label two").click()
    page.get_by_label("“two” in 1 row").select_option(label="2")
    expect(page.get_by_text("The file labels 4 rows")).to_be_visible()
    page.get_by_label("A row gets").select_option("ordered")
    page.get_by_label("Read title").check()

    def add(name):
        forms = page.locator(".question")
        count = forms.count()
        button(page, name).click()
        return forms.nth(count)

    proposed = add("Add categories")
    button(proposed, "Propose categories").click()
    expect(proposed.get_by_text("of the rows, such as").first).to_be_visible()
    proposed.get_by_label("A row gets").select_option("many")
    question = add("Add a question")
    question.get_by_label("Question", exact=True).fill("is priority >= 2?")
    question.get_by_label("none of these").select_option(label="no")
    for name, kind in (("days", "date"), ("paid", "choices")):
        field = add("Add a field to extract")
        field.get_by_label("Field", exact=True).fill(name)
        field.get_by_label("What to find").fill("a, b = c")
        field.get_by_label("Kind of value").select_option(kind)
        field.get_by_label("A text may have several").set_checked(kind == "date")
    field.get_by_label("New choices").evaluate(PASTE, "```text\nyes\nno\n```")
    look(page, "every-question")
    button(page, "Save and start answering").click()
    expect(page.locator(".row-card .choice")).to_have_count(4)

    plan = tab.settle()["plan"]
    scale, categories, question, days, paid = plan["questions"]
    assert plan["text_columns"] == [0, 1]
    assert [label["name"] for label in scale["labels"]] == ["2", "10"]
    assert scale["ordered"]
    assert [cell["source"] for cell in tab.cells()[:5]] == [*["file"] * 4, "model"]
    assert categories["many"]
    assert question["description"] == "is priority >= 2?"
    assert [label["is_other"] for label in question["labels"]] == [False, True]
    assert days.items() >= {"description": "a, b = c", "type": "date", "many": True}.items()
    assert [label["name"] for label in paid["labels"]] == ["yes", "no"]
    expect(page.locator(".row-card .field")).to_contain_text(re.compile("sure|answer"))
    look(page, "every-answer")


def test_a_model_that_cannot_read_the_texts_is_named(serve, page, monkeypatch):
    monkeypatch.setattr(language, "_reads_only_english", lambda outline: True)
    texts = ["Mein Paket wurde gestern beschädigt geliefert", "Bitte erstatten Sie mein Geld"]
    tab = Tab(serve()).start(content=to_csv([["text"], *zip(texts)]))
    tab.answer([0], ["l1"])
    tab.settle()
    visit(page, tab, "answer")
    expect(page.locator("#language")).to_contain_text("all that the model for topic reads well")
    look(page, "language")


def test_a_worksheet_is_picked_and_documents_are_brought_together(serve, page):
    page.goto(str(serve().base_url))
    choose_files(page, {"Shop.xlsx": build_workbook()})
    button(page, "Notes 2031").click()
    expect(page.locator("#progress")).to_contain_text("Notes 2031 · 0 of 2 rows")
    page.go_back()
    choose_files(page, {"a.txt": b"my apple", "b.html": b"<p>a saw</p>"})
    page.get_by_label("New labels").fill("fruit, tool")
    button(page, "Save and start answering").click()
    expect(page.locator(".row-card")).to_contain_text(re.compile(r"file: (a\.txt|b\.html)"))
    expect_answered(page, 0)


def test_rows_are_found_and_answered_together(serve, page):
    texts = [f"{text} {number}" for number, text in enumerate(TEXTS * 3)]
    tab = Tab(serve()).start(content=to_csv([["text"], *zip(texts)]))
    tab.settle()
    visit(page, tab, "rows")
    page.get_by_label("Go to row").fill("45")
    page.keyboard.press("Enter")
    expect(link(page, "Open row 45")).to_be_focused()

    word = TEXTS[0].split()[0]
    matching = [row for row, text in enumerate(texts) if word in text]
    page.get_by_label("Search", exact=True).fill(word.upper())
    expect(page.locator("#matches")).to_have_text(f"{len(matching)} rows")
    page.get_by_label(f"Select row {matching[0] + 1}", exact=True).check()
    button(page, f"Select all {len(matching)}").click()
    page.get_by_label("Give them the label").select_option(label="animal")
    look(page, "review")
    button(page, "Answer them").click()
    expect_answered(page, len(matching))
    assert tab.get("search", status="answered", label="l3")["rows"] == matching

    tab.settle()
    page.get_by_label("Search", exact=True).fill("")
    page.get_by_label("Show").select_option("unanswered")
    page.get_by_label("Sort by").select_option("least sure")
    page.reload()
    least_sure = tab.get("search", status="unanswered", sort="least sure")["rows"]
    expect(page.locator("#matches")).to_have_text(f"{len(texts) - len(matching)} rows")
    expect(page.locator(".rows tbody tr").first).to_have_attribute("data-row", str(least_sure[0]))
    page.keyboard.press("z")
    expect_answered(page, 0)


def test_twelve_fields_are_corrected_by_selecting_text_also_on_a_phone(serve, page):
    fields = [field_question(f"field {number}") for number in range(1, 13)]
    text = "🍎 my old apple is here, and the big red saw is here too"
    tab = Tab(serve()).start(*fields, content=to_csv([["text"], [text], ["a cat"]]))
    for number in range(1, 13):
        tab.answer([0], [], f"q{number}")
    tab.settle()
    visit(page, tab, "rows?open=1")
    page.get_by_label("field 2", exact=True).focus()
    box = page.evaluate(
        """(start) => {
            const range = new Range();
            const node = document.querySelector("blockquote").firstChild;
            range.setStart(node, start);
            range.setEnd(node, start + "old apple".length);
            return range.getBoundingClientRect().toJSON();
        }""",
        text.index("old") + 1,  # JavaScript counts the emoji twice.
    )
    middle = box["top"] + box["height"] / 2
    page.mouse.move(box["left"] + 1, middle)
    page.mouse.down()
    page.mouse.move(box["right"] - 1, middle)
    page.mouse.up()
    expect(page.get_by_label("field 2", exact=True)).to_have_value("old apple")
    page.get_by_label("field 3", exact=True).fill("hammer")
    expect(page.locator(".field .warning")).to_contain_text(
        "“hammer” is not spelled so in the text"
    )
    look(page, "fields")
    page.keyboard.press("Enter")
    expect(page.locator("#activity")).to_have_text("All saved")
    expect(table_row(page, 0).locator("mark")).to_have_text("old apple")
    expect(table_row(page, 0)).to_contain_text("not in the text, so not learned")
    assert page.locator(".rows .words").first.bounding_box()["width"] > 400

    page.set_viewport_size(PHONE)
    assert page.locator(".rows .words").first.bounding_box()["width"] > 300
    look(page, "phone-review")
    link(page, "Open row 1").click()
    page.get_by_label("field 2", exact=True).fill("saw")
    assert page.locator("blockquote").bounding_box()["width"] > 280
    look(page, "phone-fields")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert tab.cells("q2")[0]["values"] == ["old apple"]


def test_the_keyboard_is_enough_and_answers_wait_for_the_server(serve, page, full_disk):
    tab = Tab(serve())
    tab.upload()
    page.goto(str(tab.http.base_url))

    def tab_to(control):
        expect(control).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if control.evaluate("element => element === document.activeElement"):
                return
        pytest.fail("The Tab key does not reach it.")

    tab_to(link(page, "notes.csv"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_label("New labels"))
    page.keyboard.type("fruit, tool")
    tab_to(button(page, "Save and start answering"))
    page.keyboard.press("Enter")
    row = asked_row(page)
    serve.stop()
    page.keyboard.press("2")
    expect(page.get_by_role("alert")).to_contain_text("it holds 1 answer to send")
    tab = Tab(serve(port=tab.http.base_url.port))
    expect_answered(page, 1)
    expect(page.get_by_role("alert")).to_have_count(0)
    assert tab.cells()[row]["values"] == ["l2"]

    tab.settle()
    with full_disk(free_bytes=0):
        page.keyboard.press("1")
        expect(page.get_by_role("alert")).to_contain_text("No space left")
    expect_answered(page, 2)
    expect(page.get_by_role("alert")).to_have_count(0)


@contextmanager
def tls_proxy(port):
    """Yield the address of a proxy on this machine that ends TLS. Close its clients inside.

    Like nginx by default, it puts the server's own address in the Host header.
    """
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(re.sub(rb"\r\nHost: \S+", b"\r\nHost: 127.0.0.1:%d" % port, data))
        writer.transport.abort()

    async def connect(reader, writer):
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, server_writer), copy(server_reader, writer))

    async def run():
        proxy = await asyncio.start_server(connect, "127.0.0.1", 0, ssl=context)
        address.set_result(f"https://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        await asyncio.to_thread(done.wait)
        proxy.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    address = Future()
    done = threading.Event()
    thread = threading.Thread(target=asyncio.run, args=[run()])
    thread.start()
    try:
        yield address.result(60)
    finally:
        done.set()
        thread.join()


def test_a_token_can_be_typed_again_and_works_behind_a_tls_proxy(serve, page, tmp_path):
    with tls_proxy(serve(token=TOKEN).base_url.port) as address, closing(page):
        page.goto(address)
        for typed, problem in ((TOKEN[:-1], "not this server's token"), (f"{TOKEN}…", "Copy it")):
            page.get_by_label("Token").fill(typed)
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text(problem)
        look(page, "token")
        page.get_by_label("Token").fill(f" “{TOKEN}” ")
        page.keyboard.press("Enter")
        choose_files(page, {"a.csv": b"text,label\nmy apple,fruit\na saw,tool\na pear,\n"})
        button(page, "Save and start answering").click()
        button(page, "fruit").click()
        link(page, "Take away").click()
        rows = read_table(save(page, "Download the file", tmp_path)).rows
        assert [row[-1] for row in rows] == ["file", "file", "person"]


def test_the_printed_address_opens_the_page_and_its_token_leaves_the_history(serve, page):
    address = serve(token=TOKEN).base_url
    page.goto(f"{address}/?token={TOKEN}")
    expect(page).to_have_url(f"{address}/")
    page.reload()
    choose_files(page, {"a.csv": b"text\nmy apple\n"})
    expect(page.locator("#progress")).to_contain_text("0 of 1 row")


def test_a_read_only_servers_tasks_can_be_tried_and_its_api_is_shown(serve, page, task):
    page.goto(str(serve(task, workspace=None).base_url))
    expect(page.get_by_text("This server is read-only")).to_be_visible()
    link(page, "topics").click()
    page.get_by_label("Text to try").fill(TEXTS[0])
    button(page, "Try").click()
    expect(page.locator("form dd")).to_contain_text(taskfit.load(task).predict(TEXTS[:1])[0])
    look(page, "task")
    link(page, "API").click()
    expect(page.get_by_text("texts: [string, …]")).to_be_visible()
    look(page, "docs")
