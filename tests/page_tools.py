"""For tests of the page in headless Chromium.

TASKFIT_SCREENSHOTS may name a folder for pictures of each screen, light and dark.
"""

import os
import re
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)> my <b>apple</b>"
PHONE = {"width": 375, "height": 700}
PASTE = """(input, text) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  input.dispatchEvent(new ClipboardEvent("paste", { clipboardData, cancelable: true }));
}"""
PATIENCE_MS = 60_000
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
expect.set_options(timeout=PATIENCE_MS)


def look(page, name):
    """Check that the screen fits the window, and that axe-core finds nothing serious on it."""
    folder = os.environ.get("TASKFIT_SCREENSHOTS")
    if folder:
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(folder, f"{name}-{scheme}.png"), full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    serious = {}
    for violation in Axe().run(page).response["violations"]:
        if violation["impact"] in ("serious", "critical"):
            serious[violation["id"]] = [node["html"] for node in violation["nodes"]]
    assert serious == {}


def visit(page, tab, screen):
    page.goto(f"{tab.http.base_url}#/sheet/{tab.sheet}/{screen}")


def choose_files(page, files):
    payloads = [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
    page.get_by_label("Choose files").set_input_files(payloads)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def table_row(page, row):
    return page.locator(f".rows tr[data-row='{row}']")


def asked_row(page):
    return int(page.locator(".row-card").get_attribute("data-row"))


def expect_answered(page, count):
    expect(page.locator("#progress")).to_have_text(re.compile(rf"\b{count} of \d+ rows? answered"))


def save(page, name, folder):
    with page.expect_download() as started:
        button(page, name).click()
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def look_on_a_phone(page, name):
    """Likewise at a phone's width, with large text."""
    size = page.viewport_size
    page.set_viewport_size(PHONE)
    page.evaluate("document.documentElement.style.fontSize = '22px'")
    look(page, f"{name}-phone")
    page.evaluate("document.documentElement.style.fontSize = ''")
    page.set_viewport_size(size)
