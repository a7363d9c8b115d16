"""Draw made-up business documents as pages of words with boxes. README.md has the format.

python recipes/business_documents/pages.py OUTPUT_FOLDER
"""

import argparse
import gzip
import json
import random
import re
from pathlib import Path
from typing import Any

from drawing import HEIGHT, MARGIN, Pair, Sheet, Table
from generate import LITERALS, Document, read_toml, remove_marks

Plan = dict[str, Any]
TABLE = "rows"


def read_plan(name: str) -> Plan:
    """Return a kind of page, with the rules and fields of the kind of text that it builds on."""
    pages = read_toml("pages")
    plan = pages["kinds"][name]
    base = read_toml(f"kinds/{plan['like']}") if "like" in plan else {"rules": {}, "fields": {}}
    every = " ".join(base["fields"])
    return (
        {"facts": every, "columns": every, "sums": "", "parties": [], "foot": "", "head": []}
        | plan
        | {
            "rules": base["rules"] | pages["rules"] | plan.get("rules", {}),
            "fields": pages["fields"] | base["fields"] | plan.get("fields", {}),
        }
    )


class Page(Document):
    """One document being drawn, and the values that it has been given so far."""

    def __init__(self, plan: Plan, rng: random.Random) -> None:
        languages = read_toml("languages")
        self.keys: dict[str, str] = {}
        if plan.get("translated") and rng.random() < 0.45:
            language = languages[rng.choice(sorted(languages))]
            self.keys = language["keys"]
            super().__init__(plan | {"rules": plan["rules"] | language["rules"]}, rng)
        else:
            super().__init__(plan, rng)
        self.plan = plan
        self.case = rng.choice(["same"] * (2 if plan.get("till") else 9) + ["upper"])
        self.values: dict[str, list[str]] = {}
        self.rows: list[dict[str, str]] = []
        width = rng.uniform(270, 340) if plan.get("till") else rng.choice([612, 612, 612, 792])
        self.sheet = Sheet(
            rng, width, rng.uniform(7, 10), rng.uniform(1.1, 1.6), rng.random() < 0.2
        )
        self.room = width - 2 * MARGIN

    def plain(self, marked: str) -> str:
        """Return a text without its marks, and note the values that it holds."""
        text, spans = remove_marks(marked.translate(LITERALS), self.case)
        for start, end, name in spans:
            if name != "currency" and text[start:end].strip():
                self.values.setdefault(name.replace(" ", "_"), []).append(text[start:end])
        return text

    def say(self, template: str) -> str:
        """Return a template's text."""
        return self.plain(self.expand(template))

    def key(self, name: str) -> str:
        """Return a key in the page's language. Some are cut short, as on crowded forms."""
        key = self.say(self.keys[name]) if name in self.keys else self.plain(self.write_key(name))
        if self.rng.random() < 0.06 and key.replace(" ", "").isalpha():
            return " ".join(word[:4] if len(word) > 6 else word for word in key.split())
        return key

    def choose(self, entries: str, most: int = 12) -> list[str]:
        """Return the names that end in !, and some of the others, in their order."""
        density = self.rng.uniform(0.25, 0.7)
        names = [e for e in entries.split() if e.endswith("!") or self.rng.random() < density]
        while len(names) > most:
            names.remove(self.rng.choice([name for name in names if not name.endswith("!")]))
        return [name.rstrip("!") for name in names]

    def pairs(self, names: list[str]) -> list[Pair]:
        """Return keys with their values. Now and then a key is left unanswered."""
        return [
            (self.key(name), "" if self.rng.random() < 0.03 else self.say(f"{{{name}}}"))
            for name in names
        ]

    def cell(self, name: str) -> str:
        """Return a new value for a column."""
        marked = self.expand(self.fields[name][0]).translate(LITERALS)
        return " ".join(remove_marks(marked, self.case)[0].split())

    def make_rows(self, names: list[str]) -> None:
        """Make the table's rows. Amounts are their quantities times their prices, and add up."""
        sparse = {name for name in names[1:] if name != "item" and self.rng.random() < 0.08}
        same = {name: self.cell(name) for name in names if self.rng.random() < 0.1}
        total = 0.0
        for number in range(1, self.rng.choice([1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 20]) + 1):
            row = {name: same.get(name) or self.cell(name) for name in names}
            price = round(self.base_amount * self.rng.uniform(0.02, 0.5), self.rng.choice([0, 2]))
            amount = price * int(re.match(r"\d+", row.get("quantity", "1"))[0])
            total += amount
            worked_out = {"unit_price": price, "line_total": amount}
            for name in worked_out.keys() & row.keys():
                written = self.write_amount(worked_out[name])
                row[name] = remove_marks(written, self.case)[0]
            if "position" in row:
                row["position"] = str(number)
            if "debit" in row:
                del row[self.rng.choice(["debit", "credit", "credit"])]
            self.rows.append(
                {n: v for n, v in row.items() if n not in sparse or self.rng.random() < 0.5}
            )
        if "line_total" in names:
            self.base_amount = total

    def draw(self) -> None:
        """Draw the whole document."""
        rng, plan, sheet = self.rng, self.plan, self.sheet
        columns = self.choose(plan["columns"], rng.randint(4, 9))
        if "!" not in plan["columns"] or rng.random() < 0.12:
            rng.shuffle(columns)
        if len(columns) > 1:
            self.make_rows(columns)
        facts = [name for name in self.choose(plan["facts"]) if name not in columns]
        if "!" not in plan["facts"] or rng.random() < 0.4:
            rng.shuffle(facts)
        if plan.get("till"):
            self.draw_till_roll(columns, facts)
            return
        half = rng.choice([len(facts), len(facts) // 2])
        blocks = [*plan["parties"], facts[:half], facts[half:]]
        blocks = [block for block in blocks if block and (block[0] != "?" or rng.random() < 0.4)]
        rng.shuffle(blocks)
        top = [plan["head"], "<title>"][:: rng.choice([1, 1, -1])]
        blocks = [block for block in top if block] + blocks
        while blocks:
            across = rng.choice([1, 2, 2, 2, 3])
            band, blocks = blocks[:across], blocks[across:]
            width = self.room / len(band)
            ends = [self.draw_block(b, MARGIN + n * width, width - 14) for n, b in enumerate(band)]
            sheet.y = max(ends) + rng.uniform(0.3, 2.5) * sheet.step
        self.draw_note()
        if self.rows:
            self.draw_table(columns)
        sums = self.pairs(self.choose(plan["sums"]))
        if rng.random() < 0.25:
            sheet.y = sheet.put_pairs(sums, MARGIN, sheet.y, self.room)
        else:
            width = rng.uniform(170, 260)
            sheet.y = sheet.put_list(sums, sheet.width - MARGIN - width, sheet.y, width, 1)
        self.draw_note()
        sheet.y = sheet.put_pairs(self.pairs(self.choose(plan["foot"])), MARGIN, sheet.y, self.room)

    def draw_note(self) -> None:
        """Write a few sentences, with figures that are no value."""
        sheet = self.sheet
        note = " ".join(self.say("<note>") for _ in range(self.rng.choice([0, 0, 1, 2, 5])))
        sheet.y = sheet.put(note, MARGIN, sheet.y + sheet.step, self.room) + sheet.step / 2

    def draw_block(self, block: str | list[str], x: float, width: float) -> float:
        """Write a title, a letterhead, a party's name and address, or some facts."""
        sheet, rng = self.sheet, self.rng
        y = sheet.y + rng.choice([0, 0, rng.uniform(0, 2)]) * sheet.step
        if block is self.plan["head"]:
            align = rng.choice([0, 0, 0.5, 1])
            y = sheet.put_large(self.say(f"{{{block[0]}}}"), x, y, width, align)
            y = sheet.put(self.say(f"{{{block[1]}}}"), x, y, width, align)
            for key, value in self.pairs(self.choose(block[2])):
                y = sheet.put(f"{key}: {value}", x, y, width, align)
            return y
        if block == "<title>":
            return sheet.put_large(self.say(block), x, y, width, rng.choice([0, 0.5, 1]))
        if isinstance(block, list):
            return sheet.put_pairs(self.pairs(block), x, y, width)
        name, address = block.lstrip("?").split()
        if block[0] == "?" or rng.random() < 0.75:
            key = self.key(name) + rng.choice([":", ""])
            if rng.random() < 0.25 and width > 220:
                sheet.put(key, x, y, 65)
                x, width = x + 72, width - 72
            else:
                y = sheet.put(key, x, y, width)
        return sheet.put(self.say(f"{{{name}}}\n{{{address}}}"), x, y, width)

    def draw_table(self, names: list[str]) -> None:
        """Write the rows, with lines between them that are no rows, and often a line of totals."""
        sheet, rng = self.sheet, self.rng
        cells = [[row.get(name, "") for name in names] for row in self.rows]
        # What a heading holds, such as a rate of tax, is not the document's own.
        values = {name: list(each) for name, each in self.values.items()}
        table = Table(sheet, [self.key(name) for name in names], cells)
        self.values = values
        table.put_heading()
        space = rng.choice([0, 0.3, 0.8]) * sheet.step
        remarks = rng.choice([0, 0, 0, 0.3, 1])
        for row in cells:
            sheet.y += space
            if sheet.y % HEIGHT > HEIGHT - 3 * MARGIN:
                sheet.put(self.say("<carried>"), MARGIN, sheet.y + sheet.step, self.room, 1)
                sheet.y += HEIGHT - sheet.y % HEIGHT + MARGIN
                if rng.random() < 0.7:
                    table.put_heading()
            table.put_row(row)
            if rng.random() < remarks:
                indent = table.places[table.tiers[0][1]][0]
                sheet.y = sheet.put(self.say("<remark>"), indent, sheet.y, self.room)
        if not self.plan["sums"] and rng.random() < 0.5:
            is_sum = ["share:" in self.fields[name][0] for name in names]
            self.base_amount *= len(cells)
            totals = [self.cell(n) if s else "" for n, s in zip(names, is_sum, strict=True)]
            table.put_row([self.say("<total_word>"), *totals[1:]])
        sheet.y += rng.uniform(0, 2) * sheet.step

    def draw_till_roll(self, columns: list[str], facts: list[str]) -> None:
        """Draw a narrow receipt, whose lines may have no headings."""
        sheet, rng = self.sheet, self.rng
        sheet.y = self.draw_block(self.plan["head"], MARGIN, self.room)
        sheet.y = sheet.put(self.say("[<title>|]"), MARGIN, sheet.y + sheet.step, self.room, 0.5)
        pairs = [(k if rng.random() < 0.8 else "", v) for k, v in self.pairs(facts)]
        early = rng.choice([len(pairs), len(pairs), 1, 0])
        sheet.y = sheet.put_list(pairs[:early], MARGIN, sheet.y, self.room, rng.random() < 0.3)
        if rng.random() < 0.4:
            self.draw_table(columns)
        else:
            self.draw_till_lines()
        sums = self.pairs(self.choose(self.plan["sums"]))
        indent = rng.choice([0, 0, 50])
        sheet.y = sheet.put_list(sums, MARGIN + indent, sheet.y, self.room - indent, 1) + sheet.step
        sheet.y = sheet.put_pairs(pairs[early:], MARGIN, sheet.y, self.room)
        sheet.put(self.say("<foot>"), MARGIN, sheet.y + sheet.step, self.room, 0.5)

    def draw_till_lines(self) -> None:
        """Write each item with its amount on the right, and its quantity before or under it."""
        sheet, rng = self.sheet, self.rng
        style, mark = rng.choice(["before", "under", "second"]), rng.choice(["x", "X", "@", "*"])
        flag = rng.choice(["", "", " A", " T", " SR"])
        for row in self.rows:
            for name in row.keys() - {"item_code", "item", "quantity", "unit_price", "line_total"}:
                del row[name]
            if style == "before" or "quantity" not in row:
                row.pop("unit_price", None)
            first = ["quantity"] * (style == "before") + ["item_code", "item"]
            name = " ".join(row[key] for key in first if key in row)
            detail = f" {mark} ".join(row[k] for k in ("quantity", "unit_price") if k in row)
            top = sheet.y
            second = sheet.y = sheet.put(name, MARGIN, top, 0.72 * self.room)
            if style != "before" and detail:
                sheet.y = sheet.put(detail, MARGIN + 15, second, 0.6 * self.room)
            at = second if style == "second" and detail else top
            sheet.put(row.get("line_total", "") + flag, MARGIN, at, self.room, 1)
        sheet.y += sheet.step / 2


def draw_document(name: str, index: int, seed: int = 0) -> Plan:
    """Return one document, which depends on the arguments alone."""
    page = Page(read_plan(name), random.Random(f"{seed} {name} {index}"))
    page.draw()
    fields = {name: list(dict.fromkeys(values)) for name, values in page.values.items()}
    records = {TABLE: page.rows} if page.rows else {}
    return {"pages": page.sheet.pages(), "fields": fields, "records": records}


def write_kind(name: str, folder: Path, *, count: int, seed: int) -> None:
    """Write NAME.jsonl.gz and NAME.fields.json."""
    documents = [draw_document(name, index, seed) for index in range(count)]
    lines = "".join(json.dumps(document) + "\n" for document in documents)
    (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), 3, mtime=0))
    known = read_toml("common")["fields"] | read_plan(name)["fields"]
    fields = {key for document in documents for key in document["fields"]}
    columns = {key for each in documents for row in each["records"].get(TABLE, ()) for key in row}
    single, cells = ({k: known[k][2].split("|") for k in sorted(ks)} for ks in (fields, columns))
    names = {"fields": single, "records": {TABLE: cells}, "closed": True}
    (folder / f"{name}.fields.json").write_text(json.dumps(names, indent=1), encoding="utf-8")


def main() -> None:
    """Write every kind of page to the folder on the command line."""
    kinds = read_toml("pages")["kinds"]
    parser = argparse.ArgumentParser(description="Draw made-up business documents.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=300, help="documents of a kind of weight 1")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, plan in kinds.items():
        count = options.count * plan.get("weight", 1)
        write_kind(name, options.folder, count=count, seed=options.seed)


if __name__ == "__main__":
    main()
