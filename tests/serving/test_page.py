"""The page in headless Chromium. TASKFIT_SCREENSHOTS may name a folder for pictures of it."""

import csv
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import taskfit
from taskfit.tables.io import read_table

TICKETS = dict(read_table(Path(taskfit.__file__).parent / "cli/tickets/examples.csv").rows)
MARKUP = "<img src=x onerror=alert(1)> My parcel is <b>late</b>"
TOKEN = "a-token-for-the-tests"
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    quiet += ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        path = next(filter(None, found), None)
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def page(browser):
    page, faults, addresses = browser.new_page(viewport={"width": 1100, "height": 760}), [], []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda request: addresses.append(request.url))
    yield page
    page.close()
    assert faults == []
    assert all(address.startswith("http://127.0.0.1:") for address in addresses)


def look(page, name):
    if folder := os.environ.get("TASKFIT_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def upload(page, folder, name, texts):
    with (folder / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "message"), *enumerate(texts, 1)])
    page.get_by_label("Or choose a file").set_input_files(folder / name)


def save(page, button, folder):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_teaching_a_classifier(serve, page, tmp_path):
    client = serve(real=True)
    labels = sorted(set(TICKETS.values()))
    truth = TICKETS | {MARKUP: labels[3]}
    page.goto(str(client.base_url))
    expect(page.get_by_text("There are none yet.")).to_be_visible()
    look(page, "empty")
    upload(page, tmp_path, "empty.csv", [])
    expect(page.get_by_role("alert")).to_contain_text("empty.csv has no rows")
    upload(page, tmp_path, "Tickets.csv", truth)
    page.get_by_label("The labels, one a line").fill("\n".join(labels))
    look(page, "setup")
    page.get_by_role("button", name="Predict").click()

    given = {}
    for number in range(5):
        expect(page.locator("#progress")).to_contain_text(f"labelled {number} of")
        expect(page.locator("#text")).not_to_be_empty()
        text, offered = page.inner_text("#text"), page.inner_text("#choices .primary")
        given[text] = truth[text]
        page.keyboard.press(
            "Enter" if truth[text] in offered else str(labels.index(truth[text]) + 1)
        )
    expect(page.locator("#interval")).to_contain_text("Random rows checked: 1")
    expect(page.get_by_role("status")).to_be_empty()
    look(page, "classifying")

    first = next(iter(truth))
    given[first] = next(label for label in labels if label != truth[first])
    page.get_by_role("button", name="Change row 1", exact=True).click()
    page.keyboard.press(str(labels.index(given[first]) + 1))
    expect(page.locator("#rows tr").first).to_contain_text(f"{given[first]}yours")
    page.reload()
    expect(page.locator("#progress")).to_contain_text(f"labelled {len(given)} of")
    expect(page.locator("#rows tr").first).to_contain_text(f"{given[first]}yours")
    page.keyboard.press("1")
    expect(page.locator("#progress")).to_contain_text(f"labelled {len(given) + 1} of")
    page.keyboard.press("z")
    expect(page.locator("#progress")).to_contain_text(f"labelled {len(given)} of")
    for start in (11, 21):
        page.get_by_role("button", name="Later rows").click()
        expect(page.locator("#range")).to_contain_text(f"Rows {start} to")
    expect(page.locator("#rows")).to_contain_text(MARKUP)
    assert page.locator("img, b").count() == 0

    rows = read_table(save(page, "Download the labelled file", tmp_path)).rows
    assert {text: label for _, text, label, sure in rows if sure == "1.0"} == given
    zipfile.ZipFile(save(page, "Download the task", tmp_path)).extractall(tmp_path)
    task = taskfit.load(tmp_path / "tickets")
    assert sum(entry.examples for entry in task.task_.spec.classes) == len(given) - 1
    assert all(label == task.predict([text])[0] for _, text, label, _ in rows if text not in given)


def test_teaching_an_extractor_behind_a_token(serve, page, tmp_path):
    client = serve(real=True, token=TOKEN)
    page.goto(str(client.base_url))
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Drop a spreadsheet here")).to_be_visible()
    upload(page, tmp_path, "trips.csv", ["A train to York on 3 March, please.", "Is there wifi?"])
    page.get_by_label("Extract fields").check()
    page.get_by_label("The fields, one a line").fill("day")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_contain_text("'day' has no description")
    page.get_by_label("The fields, one a line").fill("day = Date of travel")
    page.get_by_role("button", name="Predict").click()
    page.get_by_role("button", name="Change row 1").click()
    expect(page.locator("#choices input")).to_have_value("3 March")
    look(page, "extracting")
    page.locator("#choices input").fill("March")
    page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_contain_text("labelled 1 of 2")
    rows = read_table(save(page, "Download the labelled file", tmp_path)).rows
    assert [row[2] for row in rows] == ["March", ""]


def test_the_api_docs_and_a_read_only_server(serve, page, task):
    page.goto(str(serve(task, workspace=None).base_url))
    expect(page.get_by_text("This server is read-only")).to_be_visible()
    expect(page.get_by_role("listitem")).to_contain_text("animal, fruit, tool")
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("texts: [string, …]")).to_be_visible()
    look(page, "docs")
