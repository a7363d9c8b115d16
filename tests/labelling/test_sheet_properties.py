"""Whatever two clients do to a sheet, and whenever the server restarts, no answer is lost.

The sheet is compared with a model that keeps, for each cell, a stack of acknowledged answers.
"""

import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from taskfit import TaskfitError
from taskfit.labelling.ledger import Entry
from taskfit.labelling.plan import Plan
from taskfit.labelling.questions import PlanLabel, PlanQuestion
from taskfit.labelling.sheet import Sheet
from taskfit.labelling.upload import receive_upload
from taskfit.labelling.workspace import JOURNAL, Workspace

ROWS = 3
LABEL_IDS = ["l1", "l2", "l3", "l4"]
QUESTION_IDS = ["q1", "q2", "q3"]
FIRST_PLAN = Plan(
    text_columns=[0],
    questions=[
        PlanQuestion(kind="labels", name="topic", labels=[PlanLabel(name=name) for name in "abcd"]),
        PlanQuestion(kind="field", name="day", description="The day"),
        PlanQuestion(kind="field", name="city", description="The city"),
    ],
)

clients = st.sampled_from(["one", "two"])
rows = st.lists(st.integers(0, ROWS - 1), min_size=1, unique=True)
items = st.sampled_from(QUESTION_IDS + LABEL_IDS)


@dataclass
class Client:
    """What a tab last heard, and the revisions of its changes."""

    plan: Plan
    seen: int
    changes: list[int] = field(default_factory=list)


def change_item(plan, item_id, **changes):
    questions = []
    for question in plan.questions:
        labels = [
            label.model_copy(update=changes) if label.id == item_id else label
            for label in question.labels
        ]
        update = changes if question.id == item_id else {"labels": labels}
        questions.append(question.model_copy(update=update))
    return plan.model_copy(update={"questions": questions})


class TwoClients(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.workspace = Workspace(Path(self.folder.name))
        data = "\n".join(["text", *(f"text {row}" for row in range(ROWS))]).encode()
        self.sheet = Sheet.create(self.workspace, "s", receive_upload("a.csv", data))
        self.sheet.change_plan(FIRST_PLAN)
        self.clients = {name: Client(self.sheet.plan, 1) for name in ("one", "two")}
        self.stacks = defaultdict(list)
        self.removed = set()
        self.names = dict(zip(LABEL_IDS, "abcd", strict=True))
        self.last_sent = None

    def teardown(self):
        self.workspace.close()
        self.folder.cleanup()

    @rule(client=clients)
    def look(self, client):
        self.clients[client].plan = self.sheet.plan
        self.clients[client].seen = self.sheet.ledger.revision

    @rule(client=clients, rows=rows, label=st.sampled_from([*LABEL_IDS, None]))
    def answer_with_a_label(self, client, rows, label):
        self.answer(client, rows, "q1", label and [label])

    @rule(
        client=clients,
        rows=rows,
        question=st.sampled_from(QUESTION_IDS[1:]),
        values=st.sampled_from([["text"], ["not in it"], [], None]),
    )
    def answer(self, client, rows, question, values):
        seen = self.clients[client].seen
        entries = [Entry(row=row, question=question, values=values) for row in rows]
        options = {"seen": seen, "client": client, "request": f"r{self.sheet.ledger.revision}"}
        try:
            self.sheet.answer(entries, **options)
        except TaskfitError:
            is_stale = seen < self.sheet.ledger.revision
            assert is_stale or self.removed.intersection(values or ())
            return
        for row in rows:
            stack = self.stacks[question, row]
            if stack and stack[-1]["values"] not in (None, values):
                assert stack[-1]["client"] == client or stack[-1]["revision"] <= seen
            stack.append(
                {"values": values, "client": client, "revision": self.sheet.ledger.revision}
            )
        self.clients[client].changes.append(self.sheet.ledger.revision)
        self.last_sent = (entries, options)

    @rule()
    def send_the_last_answer_again(self):
        if self.last_sent is not None:
            entries, options = self.last_sent
            self.sheet.answer(entries, **options)

    @rule(client=clients)
    def undo(self, client):
        standing = {stack[-1]["revision"] for stack in self.stacks.values() if stack}
        expected = max(standing.intersection(self.clients[client].changes), default=None)
        assert self.sheet.ledger.find_undoable(client) == expected
        if expected is not None:
            self.sheet.undo(expected, client=client)
            for stack in self.stacks.values():
                if stack and stack[-1]["revision"] == expected:
                    stack.pop()

    @rule(client=clients, item=items, name=st.sampled_from(["a", "A", "b", "day", "new", "é"]))
    def rename(self, client, item, name):
        if self.change_plan(client, item, name=name):
            self.names[item] = name

    @rule(client=clients, item=items)
    def remove(self, client, item):
        if self.change_plan(client, item, removed=True):
            self.removed.add(item)

    @rule(client=clients, item=items)
    def restore(self, client, item):
        if self.change_plan(client, item, removed=False):
            self.removed.discard(item)

    @rule(cut_short=st.booleans())
    def restart(self, cut_short):
        if cut_short:  # Killed while it wrote a change, which was never acknowledged.
            with self.workspace.path("s", JOURNAL).open("ab") as file:
                file.write(b'{"entries": [{"row": 0, "question": "q2", "values": ["x"]}]}')
        self.workspace.close()
        self.workspace = Workspace(Path(self.folder.name))
        self.sheet = Sheet(self.workspace, "s")

    def change_plan(self, client, item, **changes):
        """Return whether the change was taken. It is made to the plan as the client saw it."""
        tab = self.clients[client]
        try:
            self.sheet.change_plan(change_item(tab.plan, item, **changes), seen=tab.seen)
        except TaskfitError:
            return False
        self.look(client)
        return True

    @invariant()
    def every_acknowledged_answer_counts_or_is_set_aside(self):
        for question in self.sheet.plan.questions:
            answers = self.sheet.answers(question)
            counting = {}
            set_aside = set()
            for row in range(ROWS):
                stack = self.stacks[question.id, row]
                values = stack[-1]["values"] if stack else None
                if values is not None and self.removed.intersection([question.id, *values]):
                    set_aside.add(row)
                elif values is not None:
                    counting[row] = [self.names.get(value, value) for value in values]
            spelled = {row: question.spell(answer.values) for row, answer in answers.by_row.items()}
            assert spelled == counting
            assert answers.set_aside == set_aside


TestTwoClients = TwoClients.TestCase
TestTwoClients.settings = settings(
    max_examples=40, stateful_step_count=40, deadline=None, derandomize=True, database=None
)
