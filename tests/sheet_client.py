"""A client of one sheet's routes, which speaks as a tab of the page does, and files."""

import csv
import datetime
import io
import time

import openpyxl
import tiny
from openpyxl.chart import BarChart, Reference

TEXTS, LABELS = tiny.sentences(6)


def labels_question(names=tiny.TOPICS, name="topic", **options):
    labels = [{"name": label} for label in names]
    return {"kind": "labels", "name": name, "labels": labels, **options}


def field_question(name, **options):
    return {"kind": "field", "name": name, "description": f"the {name}", **options}


def to_csv(rows, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(rows)
    return file.getvalue().encode()


def build_workbook():
    """Return a workbook with a chart on one sheet, and a table under a title on the other."""
    book = openpyxl.Workbook()
    summary = book.active
    summary.title = "Übersicht"
    for row in (["month", "sum"], ["May", 3], ["June", "=B2*2"]):
        summary.append(row)
    chart = BarChart()
    chart.add_data(Reference(summary, min_col=2, min_row=1, max_row=3))
    summary.add_chart(chart)
    notes = book.create_sheet("Notes 2031")
    notes.append(["Exported by the shop"])
    notes.append([])
    notes.append(["id", "text", "sent"])
    notes.append([7, "=1+1 my apple on 3 May 2031", datetime.datetime(2031, 5, 4)])
    notes["B4"].data_type = "s"
    notes.append([])
    notes.append(["008", "a saw", None])
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


class Tab:
    def __init__(self, http, sheet="s", client="one"):
        self.http = http
        self.sheet = sheet
        self.path = f"/v1/sheets/{sheet}"
        self.client = client

    def upload(self, content=None, file="notes.csv", **options):
        content = content or to_csv([["text"], *zip(TEXTS)])
        return self.http.put(self.path, params={"file": file, **options}, content=content)

    def start(self, *questions, content=None, file="notes.csv", **plan):
        """Upload a file, and ask these questions of the column that the server proposes."""
        response = self.upload(content, file)
        assert response.status_code == 204, response.text
        plan.setdefault("text_columns", [self.get("file")["text_column"]])
        self.set_plan(plan | {"questions": questions or [labels_question()]})
        return self

    def get(self, route, **query):
        response = self.http.get(f"{self.path}/{route}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def state(self):
        return self.get("state", client=self.client)

    def wait_for(self, condition):
        deadline = time.monotonic() + 120
        while not condition(state := self.state()):
            assert time.monotonic() < deadline, state
            time.sleep(0.01)
        return state

    def settle(self):
        """Return the state once every row is predicted by tasks that have every answer."""
        state = self.wait_for(lambda state: state["unswept"] == 0 and not state["is_busy"])
        assert state["error"] is None
        return state

    def put_plan(self, plan, **options):
        body = {"plan": plan, "client": self.client, **options}
        return self.http.put(f"{self.path}/plan", json=body)

    def set_plan(self, plan):
        response = self.put_plan(plan)
        assert response.status_code == 200, response.text

    def effects(self, plan):
        return self.http.post(f"{self.path}/plan/effects", json=plan).json()["effects"]

    def send(self, rows, values, question="q1", **options):
        answers = [{"rows": rows, "question": question, "values": values}]
        body = {"answers": answers, "client": self.client, **options}
        return self.http.post(f"{self.path}/answers", json=body)

    def answer(self, rows, values, question="q1", **options):
        response = self.send(rows, values, question, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def cells(self, question="q1"):
        rows = range(min(self.get("file")["rows"], 200))
        return [row["cells"][question] for row in self.get("table", row=list(rows))["rows"]]

    def answered(self):
        """Return the label ids that people or the file gave, by text."""
        rows = self.get("table", row=list(range(self.get("file")["rows"])))["rows"]
        cells = {row["text"]: row["cells"]["q1"] or {"source": "model"} for row in rows}
        return {text: cell["values"] for text, cell in cells.items() if cell["source"] != "model"}

    def download(self, route="download", **query):
        response = self.http.get(f"{self.path}/{route}", params=query)
        assert response.status_code == 200, response.text
        return response.content

    def download_rows(self):
        return list(csv.DictReader(io.StringIO(self.download().decode("utf-8-sig"))))

    def add_batch(self, content, file="june.csv", **query):
        params = {"file": file, "confirmed": True, **query}
        return self.http.post(f"{self.path}/batches", params=params, content=content)
