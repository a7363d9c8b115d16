"""Sets of sub-tasks, each a description with examples: in ZEST's, KILT's or our own format."""

import json
import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
)

from taskfit.errors import TaskfitError, listing, problems
from taskfit.generators.views import View
from taskfit.tables.io import read_text
from taskfit.text.fields import ABSENT
from taskfit.training.hypter.benchmark_files import KiltOutput
from taskfit.training.jsonl import Native, read_rows

_SEPARATOR = " [SEP] "
_ZEST_SEED = 5
_REMEDY = "Give a whole sub-task or row on each line, as docs/hypter.md shows."


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


Words = Annotated[str, AfterValidator(_filled)]


class Example(Native):
    """`outputs`: the acceptable answers. A test file may have none."""

    input: str
    outputs: list[str] = []
    id: str = ""


class SubTask(Native):
    name: Words
    description: Words
    paraphrases: list[Words] = []
    examples: Annotated[list[Example], Field(min_length=1)]


@dataclass(frozen=True)
class SubTaskSet:
    path: Path
    format: Literal["zest", "kilt", "subtasks"]
    subtasks: list[SubTask]

    @property
    def answered(self) -> bool:
        return all(example.outputs for task in self.subtasks for example in task.examples)

    def cut(self, most: int | None) -> Self:
        """With the first `most` examples of each sub-task."""
        kept = [
            task.model_copy(update={"examples": task.examples[:most]}) for task in self.subtasks
        ]
        return replace(self, subtasks=kept)


class _ZestExample(Native):
    context: str
    answer: str | list[str] = []


class _ZestTask(Native):
    id: str
    question: Words
    type: dict[str, Any] = {}
    examples: Annotated[list[_ZestExample], Field(min_length=1)]


class _KiltRow(Native):
    id: str
    input: Annotated[str, StringConstraints(pattern=r" \[SEP\] \s*\S")]
    output: list[KiltOutput] = []


class _Described(BaseModel):
    description: Words


def split_file(folder: Path, split: str) -> Path:
    """The file with the split's name in its own, such as `structured_zeroshot-dev-kilt.jsonl`."""
    found = sorted(folder.glob(f"{split}.jsonl*")) or sorted(folder.glob(f"*{split}*.jsonl*"))
    if not found:
        raise TaskfitError(
            f"{folder} has no {split} file, such as {split}.jsonl or {split}.jsonl.gz. "
            "Check --data and the set's name."
        )
    return found[0]


def read_subtasks(path: Path, descriptions: Path | None = None) -> SubTaskSet:
    """The first row tells the format. `descriptions` are for KILT's relations."""
    keys = _first_keys(path)
    if "question" in keys:
        rng = random.Random(_ZEST_SEED)
        return SubTaskSet(
            path, "zest", [_from_zest(t, rng) for t in read_rows(path, _ZestTask, _REMEDY)]
        )
    if "input" in keys:
        return SubTaskSet(
            path, "kilt", _from_kilt(read_rows(path, _KiltRow, _REMEDY), descriptions)
        )
    subtasks = read_rows(path, SubTask, _REMEDY)
    if repeated := [name for name, n in Counter(t.name for t in subtasks).items() if n > 1]:
        raise TaskfitError(f"{path} repeats the name {listing(repeated, 5)}. Give each its own.")
    return SubTaskSet(path, "subtasks", subtasks)


def read_view(view: View, folder: Path, split: str) -> SubTaskSet:
    described = None if view.descriptions is None else folder / ".." / view.descriptions
    return read_subtasks(split_file(folder, split), described)


def describe(view: View, task: SubTask) -> list[str]:
    clause = re.split(r"[;(]|\. ", task.description)[0].strip() or task.description
    known = {"description": [task.description], "first_clause": [clause], "name": [task.name]}
    texts = [text for key in view.wordings for text in known.get(key, task.paraphrases)]
    return texts or [task.description]


def _first_keys(path: Path) -> Sequence[str]:
    line = next((line for line in read_text(path).open() if line.strip()), "")
    try:
        return list(json.loads(line))
    except (ValueError, TypeError, RecursionError):
        return []  # Reading the rows names the fault.


def _from_zest(task: _ZestTask, rng: random.Random) -> SubTask:
    """One of an example's alternatives is drawn here, once, as the paper's authors do."""
    examples = []
    for example in task.examples:
        answers = [example.answer] if isinstance(example.answer, str) else example.answer
        answers = [rng.choice(answers)] if answers else []
        if task.type.get("generalization_type") == "structure":
            answers = [_one_value_a_key(answer, rng) for answer in answers]
        outputs = [answer.strip() or ABSENT for answer in answers]
        examples.append(Example(input=example.context.replace("\n", " "), outputs=outputs))
    return SubTask(name=task.id, description=task.question.replace("\n", " "), examples=examples)


def _one_value_a_key(answer: str, rng: random.Random) -> str:
    try:
        records = [
            {k: rng.choice(v) if v and isinstance(v, list) else v for k, v in record.items()}
            for record in json.loads(answer)
        ]
    except (ValueError, TypeError, AttributeError):
        return answer  # Such as n/a.
    return json.dumps(records, ensure_ascii=False)


def _from_kilt(rows: Sequence[_KiltRow], descriptions: Path | None) -> list[SubTask]:
    by_relation: dict[str, list[Example]] = {}
    for row in rows:
        subject, relation = row.input.rsplit(_SEPARATOR, 1)
        answers = [text for output in row.output if (text := output.answer.strip())]
        example = Example(input=subject, outputs=answers, id=row.id)
        by_relation.setdefault(relation.strip(), []).append(example)
    texts = {relation: relation for relation in by_relation}
    if descriptions is not None:
        known = _read_descriptions(descriptions)
        if missing := [relation for relation in by_relation if relation not in known]:
            raise TaskfitError(f"{descriptions} does not describe {listing(missing, 5)}. Add them.")
        texts = {r: f"{r}{_SEPARATOR}description: {known[r].description}" for r in by_relation}
    return [SubTask(name=r, description=texts[r], examples=e) for r, e in by_relation.items()]


def _read_descriptions(path: Path) -> Mapping[str, _Described]:
    try:
        return TypeAdapter(dict[str, _Described]).validate_json(read_text(path).open().read())
    except ValidationError as error:
        raise TaskfitError(
            f"{path}: {problems(error)[:200]}. Give a JSON object in which each relation has "
            'the value {"description": "..."}.'
        ) from None
