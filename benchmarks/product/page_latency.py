"""How long the page keeps a user waiting, in Chromium against a real server, on a large sheet.

python benchmarks/product/page_latency.py [--rows 10000] [--answers 20 200] [--kinds KIND...]

The rows are made-up support tickets. For each kind of task, and each number of earlier answers:

- next row: from the key that answers a row to the frame that shows the next one.
- renewed: from saving a correction in the table to the frame in which its 20 rows are predicted
  by a task that has learned it. The corrections come a moment apart, so all but the first meet a
  server that is busy with the whole fit for the one before.
- whole fit: from giving the earlier answers to the task that a download would hold.

With --sheets N, it gives the server's memory with one taught sheet and with N, on Linux.
"""

import argparse
import csv
import io
import random
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import httpx
from faker import Faker
from playwright.sync_api import Page, sync_playwright

TOKEN = secrets.token_hex()
PAUSE_SECONDS = 2
PATIENCE_SECONDS = 1200
OPENINGS = ["Hello, this is {name}.", "Hi, {name} here.", "Good morning, my name is {name}."]
COMPLAINTS = {
    "billing": [
        "I was charged twice for order {order} on {day}, and I want the money back.",
        "The invoice of {day} for order {order} shows a higher price than your site did.",
        "I sent order {order} back on {day} and still have no refund.",
    ],
    "delivery": [
        "Order {order} was due on {day}, but the courier never came.",
        "Tracking says that {order} was delivered on {day}, and there is nothing at my door.",
        "My parcel {order} has been at the depot since {day}. When will it move?",
    ],
    "account": [
        "Since {day} I cannot sign in to look at order {order}.",
        "I asked for a new password on {day} to change order {order}, and no email came.",
    ],
    "product": [
        "The kettle from order {order} arrived on {day} and leaks at the handle.",
        "The lamp in order {order} stopped working on {day}, after a week.",
    ],
}
FIELDS = {
    "name": "The customer's name",
    "order": "The order number",
    "day": "The date that is mentioned",
}

TIME_NEXT_ROW = """async () => {
    const shown = () => document.querySelector(".row-card")?.dataset.row;
    const before = shown();
    const pressed = await new Promise((resolve) =>
        addEventListener("keydown", (event) => resolve(event.timeStamp), { capture: true }));
    do await new Promise(requestAnimationFrame); while (!shown() || shown() === before);
    return (performance.now() - pressed) / 1000;
}"""
TIME_RENEWAL = """async () => {
    const isBusy = () => document.querySelector(".rows").ariaBusy === "true";
    const pressed = await new Promise((resolve) =>
        addEventListener("keydown", (event) => resolve(event.timeStamp), { capture: true }));
    do await new Promise(requestAnimationFrame); while (!isBusy());
    do await new Promise(requestAnimationFrame); while (isBusy());
    return (performance.now() - pressed) / 1000;
}"""


def make_tickets(count: int) -> list[dict[str, str]]:
    """Return tickets of about 30 tokens, each with its `text`, its `topic` and its fields."""
    rng = random.Random(0)
    faker = Faker("en_GB")
    faker.seed_instance(0)
    tickets = []
    for _ in range(count):
        (topic,) = rng.choices(list(COMPLAINTS), weights=[4, 3, 1, 2])
        values = {
            "name": f"{faker.first_name()} {faker.last_name()}",
            "order": f"A{rng.randrange(10_000, 100_000)}",
            "day": f"{rng.randint(1, 28)} {faker.month_name()}",
        }
        text = f"{rng.choice(OPENINGS)} {rng.choice(COMPLAINTS[topic])}".format(**values)
        tickets.append({"text": text, "topic": topic, **values})
    return tickets


def ask(kind: str) -> list[dict[str, Any]]:
    """Return the questions of a sheet of this kind."""
    if kind == "fields":
        return [{"kind": "field", "name": key, "description": text} for key, text in FIELDS.items()]
    names = list(COMPLAINTS) if kind == "labels" else ["yes", "no"]
    description = "" if kind == "labels" else "Is the message about money?"
    labels = [{"name": name} for name in names]
    return [{"kind": "labels", "name": "answer", "description": description, "labels": labels}]


def find_true_values(kind: str, ticket: dict[str, str]) -> list[str]:
    """Return the answer to each question: a field's value, or a label's id."""
    if kind == "fields":
        return [ticket[name] for name in FIELDS]
    if kind == "labels":
        return [f"l{list(COMPLAINTS).index(ticket['topic']) + 1}"]
    return ["l1" if ticket["topic"] == "billing" else "l2"]


@contextmanager
def serve() -> Iterator[tuple[httpx.Client, int]]:
    """Yield a client of a server that has a new workspace, and that server's process id."""
    with tempfile.TemporaryDirectory() as workspace:
        command = [sys.executable, "-m", "taskfit", "serve", "--workspace", workspace, "--port=0"]
        command += ["--token", TOKEN]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                address = re.search(r"http://[\d.]+:\d+", server.stderr.readline())[0]
                with httpx.Client(base_url=address, timeout=600, trust_env=False) as client:
                    client.headers["Authorization"] = f"Bearer {TOKEN}"
                    yield client, server.pid
            finally:
                server.terminate()


class Bench:
    """One sheet, and a tab that is open on it."""

    def __init__(
        self,
        client: httpx.Client,
        page: Page,
        kind: str,
        tickets: list[dict[str, str]],
        size: str,
        name: str = "",
    ) -> None:
        self.client = client
        self.page = page
        page.goto(f"{client.base_url}/?token={TOKEN}")
        self.kind = kind
        self.tickets = tickets
        self.path = f"/v1/sheets/{name or kind}"
        self.corrected = 0
        file = io.StringIO()
        csv.writer(file).writerows([["text"], *([ticket["text"]] for ticket in tickets)])
        client.put(self.path, params={"file": "t.csv"}, content=file.getvalue()).raise_for_status()
        plan = {"text_columns": [0], "questions": ask(kind), "size": size}
        client.put(f"{self.path}/plan", json={"plan": plan}).raise_for_status()

    def time_whole_fit(self, answer_count: int) -> float:
        """Answer the sheet's last rows, and return the seconds until its task is fitted."""
        answers = []
        for row in range(len(self.tickets) - answer_count, len(self.tickets)):
            for number, value in enumerate(find_true_values(self.kind, self.tickets[row]), start=1):
                answers.append({"rows": [row], "question": f"q{number}", "values": [value]})
        start = time.perf_counter()
        self.client.post(f"{self.path}/answers", json={"answers": answers}).raise_for_status()
        while (state := self.client.get(f"{self.path}/state").json())["is_busy"]:
            time.sleep(0.25)
        if state["error"]:
            raise SystemExit(state["error"])
        return time.perf_counter() - start

    def time_renewals(self, count: int) -> list[float]:
        seconds = []
        for _ in range(count):
            self._visit(f"rows?open={self.corrected + 1}")
            self.corrected += 1
            seconds.append(self._answer_card(TIME_RENEWAL))
        return seconds

    def time_next_rows(self, count: int) -> list[float]:
        self._visit("answer")
        return [self._answer_card(TIME_NEXT_ROW) for _ in range(count)]

    def _visit(self, screen: str) -> None:
        self.page.goto(f"{self.client.base_url}#/sheet/{self.kind}/{screen}")

    def _answer_card(self, timer: str) -> float:
        """Read the card for a moment, answer it truly, and return what the timer measures."""
        self.page.wait_for_timeout(1000 * PAUSE_SECONDS)
        row = int(self.page.locator(".row-card").get_attribute("data-row"))
        values = find_true_values(self.kind, self.tickets[row])
        key = values[0].removeprefix("l")
        if self.kind == "fields":
            key = "Enter"
            for name, value in zip(FIELDS, values, strict=True):
                self.page.get_by_label(name, exact=True).fill(value)
        self.page.evaluate(f"() => {{ window.measured = ({timer})(); }}")
        self.page.keyboard.press(key)
        return self.page.evaluate("window.measured")


def summarise(seconds: list[float]) -> str:
    return f"{median(seconds):.2f} ({max(seconds):.2f})"


def measure_memory(tickets: list[dict[str, str]], options: argparse.Namespace) -> None:
    with serve() as (client, process):
        for number in range(1, options.sheets + 1):
            own = [ticket | {"text": f"{ticket['text']} {number}"} for ticket in tickets]
            sheet = Bench(client, mock.Mock(), options.kinds[0], own, options.size, f"s{number}")
            sheet.time_whole_fit(options.answers[0])
            if number in (1, options.sheets):
                status = Path(f"/proc/{process}/status").read_text()
                kilobytes = int(re.search(r"VmRSS:\s*(\d+)", status)[1])
                print(f"Open sheets: {number}. Memory: {kilobytes / 1000:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--answers", type=int, nargs="+", default=[20, 200], help="given before")
    parser.add_argument("--repeats", type=int, default=5, help="of each measurement")
    kinds = ["labels", "question", "fields"]
    parser.add_argument("--kinds", nargs="+", default=kinds, choices=kinds)
    parser.add_argument("--size", default="fast", choices=["fast", "accurate"])
    parser.add_argument("--sheets", type=int)
    options = parser.parse_args()
    tickets = make_tickets(options.rows)
    if options.sheets:
        measure_memory(tickets, options)
        return
    print("Seconds: the median, and in brackets the longest.\n")
    print("| task | earlier answers | next row | renewed | whole fit |\n|" + " --- |" * 5)
    with serve() as (client, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for kind in options.kinds:
            page = browser.new_page()
            page.set_default_timeout(1000 * PATIENCE_SECONDS)
            bench = Bench(client, page, kind, tickets, options.size)
            bench.time_whole_fit(0)  # It loads the model.
            for answer_count in options.answers:
                whole_fit = bench.time_whole_fit(answer_count)
                renewed = summarise(bench.time_renewals(options.repeats))
                next_row = summarise(bench.time_next_rows(options.repeats))
                cells = [kind, str(answer_count), next_row, renewed, f"{whole_fit:.0f}"]
                print(f"| {' | '.join(cells)} |", flush=True)
            page.close()
            client.delete(f"/v1/tasks/{kind}").raise_for_status()


if __name__ == "__main__":
    main()
