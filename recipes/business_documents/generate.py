"""Generate made-up business documents with exact spans. README.md has the template syntax.

python recipes/business_documents/generate.py OUTPUT_FOLDER
"""

import argparse
import datetime
import functools
import json
import random
import re
import tomllib
from pathlib import Path
from typing import Any

from faker import Faker

HERE = Path(__file__).parent
CHOICE = re.compile(r"\[([^\[\]]*)\]")
PLACEHOLDER = re.compile(r"\{[^{}]+\}|<[^<>]+>|[~^]")
# While a document is built, a value is wrapped as \x01 field \x02 value \x03.
MARK = re.compile("\x01([^\x02]+)\x02|\x03")
LITERALS = str.maketrans("«»⟦⟧¦", "<>[]|")
FIRST_DAY = datetime.date(1950, 1, 1)

Table = dict[str, Any]
Span = tuple[int, int, str]


@functools.cache
def read_toml(name: str) -> Table:
    """Return one of the data files beside this program."""
    return tomllib.loads((HERE / f"{name}.toml").read_text(encoding="utf-8"))


@functools.cache
def load_faker(locale: str) -> Faker:
    """Return the source of made-up names and addresses for a locale."""
    return Faker(locale, use_weighting=False)


class Document:
    """One document being written: its country, its house style and its values so far."""

    def __init__(self, kind: Table, rng: random.Random) -> None:
        common = read_toml("common")
        country = rng.choice(common["countries"])
        self.rng = rng
        self.rules = common["rules"] | country | kind["rules"]
        self.fields = common["fields"] | kind["fields"]
        self.faker = load_faker(self.rules["locale"])
        self.faker.seed_instance(rng.getrandbits(32))
        self.remembered: dict[str, str] = {}
        self.base_amount = float(self.expand("<base_amount>")) * rng.uniform(0.5, 1.5)
        self.base_day = rng.randint(18_000, 29_000)

    def expand(self, template: str | list[str]) -> str:
        """Return a template with its choices made and its placeholders filled."""
        if isinstance(template, list):
            template = self.rng.choice(template)
        text, replaced = f"[{template}]", 1
        while replaced:
            text, replaced = CHOICE.subn(lambda match: self.rng.choice(match[1].split("|")), text)
        return PLACEHOLDER.sub(lambda match: self.fill(match[0]), text)

    def fill(self, placeholder: str) -> str:
        """Return the text for one placeholder."""
        if placeholder == "~":
            return self.rng.choice("0123456789")
        if placeholder == "^":
            return self.rng.choice("ABCDEFGHJKLMNPRSTUVWXYZ")
        name, _, argument = placeholder[1:-1].partition(":")
        if placeholder.startswith("<"):
            return self.write_rule(name, argument)
        if argument:
            return self.write_block(name, argument.split())
        return self.write_field(name)

    def write_rule(self, name: str, argument: str) -> str:
        """Return unmarked text: a number, an amount, a date, a made-up name or a rule's."""
        if name == "fake":
            return " ".join(str(getattr(self.faker, argument)()).split())
        if name == "slug":
            return re.sub("[^a-z]", "", self.write_rule(argument, "").lower())[:14]
        if argument:
            low, high = map(int, argument.split(".."))
            if name == "share":
                return self.write_amount(self.base_amount * self.rng.uniform(low, high) / 100)
            if name == "day":
                return self.write_date(self.base_day + self.rng.randint(low, high))
            return str(self.rng.randint(low, high))
        if name.startswith("="):
            if name not in self.remembered:
                self.remembered[name] = self.expand(self.rules[name[1:]])
            return self.remembered[name]
        return self.expand(self.rules[name])

    def write_date(self, days: int) -> str:
        """Return the date that many days after FIRST_DAY, in the document's style."""
        day = FIRST_DAY + datetime.timedelta(days)
        # Braces mean a field in a template, so a date's format is written with parentheses.
        style = self.expand("<=date_format>").replace("(", "{").replace(")", "}")
        return style.format(d=day.day, m=day.month, t=day, th=ordinal_suffix(day.day))

    def write_amount(self, amount: float) -> str:
        """Return money in the document's style, in which N is the number and C the currency."""
        number = format(amount, self.expand("<=number_format>"))
        if self.rules["decimal_mark"] == ",":
            number = number.translate(str.maketrans(",.", ".,"))
        style = self.expand("<=money_format>")
        if self.rng.random() < 0.15:
            style = "N"
        before, _, after = style.partition("N")
        if "C" in before:
            return before.replace("C", self.expand("<currency>")) + number
        if "C" in after:
            return number + after.replace("C", self.expand("<currency>"))
        return number

    def write_field(self, name: str) -> str:
        """Return a field's marked value: the same each time, unless the name ends in +."""
        field, _, rule = name.rstrip("+").partition("=")
        if name.endswith("+") or field not in self.remembered:
            value = self.expand(self.rules[rule] if rule else self.fields[field][0])
            self.remembered[field] = f"\x01{field}\x02{value}\x03"
        return self.remembered[field]

    def write_key(self, name: str) -> str:
        """Return one of the keys that a field is printed under."""
        key = self.expand(self.fields[name.rstrip("+")][1])
        case = self.expand("<=key_case>")
        return {"upper": key.upper(), "title": key.title()}.get(case, key)

    def write_values(self, name: str) -> str:
        """Return a field's value or, for a list field, a few of them."""
        count = self.rng.randint(1, 4) if name.endswith("+") else 1
        values = dict.fromkeys(self.write_field(name) for _ in range(count))
        return self.expand("<=list_separator>").join(values)

    def write_block(self, layout: str, entries: list[str]) -> str:
        """Return some of the fields in a layout. Those that end in ! are always there."""
        names = []
        for entry in entries:
            if entry.endswith("!") or self.rng.random() < float(self.expand("<=density>")):
                names.append(entry.rstrip("!"))
        if not names:
            return ""
        if layout in ("pairs", "bare") or self.rng.random() < 0.1:
            self.rng.shuffle(names)
        if layout == "bare":
            return self.expand("<=bare_separator>").join(map(self.write_values, names))
        if layout == "table":
            return self.write_table([f"{name}+" for name in names], self.rng.randint(1, 3))
        if layout == "pairs" and len(names) <= 4 and self.rng.random() < 0.12:
            return self.write_table(names, 1)
        return self.write_pairs(names)

    def write_table(self, names: list[str], row_count: int) -> str:
        """Return a header of keys over rows of values."""
        separator = self.expand("<=cell_separator>")
        lines = [separator.join(map(self.write_key, names))]
        for _ in range(row_count):
            lines.append(separator.join(map(self.write_field, names)))
        return "\n".join(lines)

    def write_pairs(self, names: list[str]) -> str:
        """Return keys with their values. Now and then a key is left unanswered."""
        text = ""
        for name in names:
            if text:
                text += self.expand(self.rules[self.expand("<=pair_layout>")])
            text += self.write_key(name) + self.expand("<=key_separator>")
            if name not in self.remembered and self.rng.random() < 0.03:
                text += self.expand("<blank>")
            else:
                text += self.write_values(name)
        return text


def ordinal_suffix(day: int) -> str:
    """Return the letters after a day of the month, as in 22nd."""
    if 11 <= day <= 13:
        return "th"
    return {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")


def remove_marks(marked: str, case: str) -> tuple[str, list[Span]]:
    """Return the plain text, in the given letter case, and the spans that were marked."""
    change_case = {"upper": str.upper, "lower": str.lower}.get(case, str)
    text = ""
    position = 0
    open_spans = []
    spans = []
    for mark in MARK.finditer(marked):
        text += change_case(marked[position : mark.start()])
        position = mark.end()
        if mark[1]:
            # A key in capitals can hold a mark, as in "VAT 20%".
            open_spans.append((len(text), mark[1].lower().replace("_", " ")))
        else:
            start, field = open_spans.pop()
            spans.append((start, len(text), field))
    return text + change_case(marked[position:]), sorted(spans)


def generate_document(kind_name: str, index: int, seed: int = 0) -> Table:
    """Return one row, which depends on the arguments alone."""
    rng = random.Random(f"{seed} {kind_name} {index}")
    document = Document(read_toml(f"kinds/{kind_name}"), rng)
    marked = document.expand("<document>").translate(LITERALS)
    lines = [line.strip() for line in marked.split("\n") if line.strip()]
    marked = document.expand("<line_break>").join(lines)
    text, spans = remove_marks(marked, document.expand("<text_case>"))
    return {"text": text, "spans": spans}


def describe_fields(kind_name: str, rows: list[Table]) -> Table:
    """Return the description, other wordings and `many` of each field in the rows."""
    many: dict[str, bool] = {}
    for row in rows:
        first_values: dict[str, str] = {}
        for start, end, field in row["spans"]:
            value = row["text"][start:end]
            differs = first_values.setdefault(field, value) != value
            many[field] = many.get(field, False) or differs
    common = read_toml("common")
    definitions = common["fields"] | read_toml(f"kinds/{kind_name}")["fields"]
    fields = {}
    for field in sorted(many):
        description, *wordings = definitions[field.replace(" ", "_")][2].split("|")
        names = [field] + [wording for wording in wordings if wording[0].islower()]
        rng = random.Random(f"{kind_name} {field}")
        for frame in rng.sample(common["wording_frames"], 3):
            wordings.append(frame.format(rng.choice(names)))
        wordings = list(dict.fromkeys([field, *wordings]))[:8]
        fields[field] = {"description": description, "many": many[field], "wordings": wordings}
    return fields


def list_kinds() -> list[str]:
    """Return the names of the kinds of document."""
    return sorted(path.stem for path in (HERE / "kinds").glob("*.toml"))


def write_kind(kind_name: str, folder: Path, *, count: int, seed: int) -> None:
    """Write NAME.jsonl, without repeated texts, and NAME.fields.json."""
    rows_by_text = {}
    for index in range(count):
        row = generate_document(kind_name, index, seed)
        if row["text"]:
            rows_by_text[row["text"]] = row
    rows = list(rows_by_text.values())
    lines = [json.dumps(row, ensure_ascii=False) + "\n" for row in rows]
    (folder / f"{kind_name}.jsonl").write_text("".join(lines), encoding="utf-8")
    fields = json.dumps(describe_fields(kind_name, rows), ensure_ascii=False, indent=1)
    (folder / f"{kind_name}.fields.json").write_text(fields, encoding="utf-8")


def main() -> None:
    """Write every kind of document to the folder on the command line."""
    parser = argparse.ArgumentParser(description="Generate made-up business documents.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=1500, help="documents of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=list_kinds(), default=list_kinds())
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for kind_name in options.kinds:
        write_kind(kind_name, options.folder, count=options.count, seed=options.seed)


if __name__ == "__main__":
    main()
