"""Reads the written batches, and names each line of the given files that breaks their format.

python recipes/written/batches.py FILE...
"""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Line:
    """A task over a batch's texts.

    Attributes:
        kind: Y, C, S, T or F. A field's question is `name: description`.
        texts_by_label: The numbers of each label's texts. A description follows its label after
            a colon. A yes/no question has the one label `yes`. So has a field, for its texts.
        doubtful: The texts whose answer is not known.
        quotes: By text, words from the sentence that decides; for a field, its values.
    """

    kind: str
    question: str
    texts_by_label: dict[str, list[int]] = field(default_factory=dict)
    doubtful: list[int] = field(default_factory=list)
    quotes: dict[int, str] = field(default_factory=dict)


@dataclass
class Written:
    """One setting's texts by number, and the tasks over them."""

    title: str
    texts: dict[int, str] = field(default_factory=dict)
    lines: list[Line] = field(default_factory=list)
    fields: list[Line] = field(default_factory=list)


def read_line(kind: str, rest: str, texts: dict[int, str]) -> Line:
    """Return a task, or raise a ValueError that says what is wrong with it."""
    question, *parts = (part.strip() for part in rest.split("|"))
    line = Line(kind, question.strip("- "), {"yes": []} if kind == "Y" else {})
    for part in filter(None, parts):
        if part.startswith("@"):
            for number, quote in re.findall(r"@(\d+)=(.*?)(?= @\d+=|$)", part):
                if quote.replace("\\n", "\n") not in texts.get(int(number), ""):
                    raise ValueError(f"{quote!r} is not in text {number}")
                line.quotes[int(number)] = quote.replace("\\n", "\n")
            continue
        label, _, listed = part.rpartition(":")
        numbers = [int(number) for number in listed.lstrip("?").split()]
        if not set(numbers) <= texts.keys():
            raise ValueError(f"{part!r} names a text that is not there")
        if part.startswith("?"):
            line.doubtful += numbers
        elif bool(label) == (kind == "Y"):
            raise ValueError(f"{part!r} lacks a label, or has one too many")
        else:
            line.texts_by_label[label.strip().replace("=", ": ", 1) or "yes"] = numbers
    answered = [number for numbers in line.texts_by_label.values() for number in numbers]
    if kind in "CS" and (len(set(answered)) < len(answered) or len(line.texts_by_label) < 2):
        raise ValueError("a text has two answers, or there is only one")
    return line


def read_field(rest: str) -> Line:
    """Return a field, with its value in each text that has one."""
    question, *parts = (part.strip() for part in rest.split("|"))
    found = filter(None, (re.match(r"(\d+)=(.*)", part) for part in parts))
    values = {int(match[1]): match[2] for match in found}
    return Line("F", question, {"yes": list(values)}, quotes=values)


def read_batches(path: Path) -> tuple[list[Written], list[str]]:
    """Return a file's batches, and a message for each line left out."""
    batches: list[Written] = []
    problems = []
    for number, text in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        mark, _, rest = text.partition(" ")
        try:
            if mark == "##":
                batches.append(Written(rest))
            elif mark.isdigit():
                batches[-1].texts[int(mark)] = rest.replace("\\n", "\n").replace("\\t", "\t")
            elif mark in ("Y", "C", "S", "T"):
                batches[-1].lines.append(read_line(mark, rest, batches[-1].texts))
            elif mark == "F":
                batches[-1].fields.append(read_field(rest))
            elif mark:
                raise ValueError("a line of no known kind")
        except ValueError as error:
            problems.append(f"{path}:{number}: {error}")
    return batches, problems


if __name__ == "__main__":
    messages = [message for name in sys.argv[1:] for message in read_batches(Path(name))[1]]
    sys.exit("\n".join(messages) or None)
