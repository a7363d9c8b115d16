"""Sets of sub-tasks, each a description with examples: in ZEST's, KILT's or our own format."""

import json
import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from taskfit.errors import TaskfitError, listing, problems
from taskfit.generators.settings import LAYOUT_SLOT, Layout, View
from taskfit.tables.io import read_text
from taskfit.text.fields import ABSENT
from taskfit.training.hypter.formats import KILT_SEPARATOR, FilledText, KiltQuestion, ZestQuestion
from taskfit.training.jsonl import Native, read_rows

_ZEST_SEED = 5
_REMEDY = (
    "Give a whole task of ZEST, a row of KILT, or a sub-task with name, description and examples "
    "on each line."
)


class SubTaskExample(Native):
    """An input with its acceptable answers. In a test file it may have none."""

    input: str
    outputs: list[str] = []
    id: str = ""


class SubTask(Native):
    """A described task with its examples. This is a line of our own format."""

    name: FilledText
    description: FilledText
    paraphrases: list[FilledText] = []
    examples: Annotated[list[SubTaskExample], Field(min_length=1)]


@dataclass(frozen=True)
class SubTaskSet:
    """The sub-tasks of one file."""

    path: Path
    format: Literal["zest", "kilt", "subtasks"]
    subtasks: list[SubTask]

    def find_unanswered(self) -> SubTask | None:
        """Return the first sub-task that has an example without an answer."""
        for task in self.subtasks:
            if not all(example.outputs for example in task.examples):
                return task
        return None

    def truncate(self, most: int | None) -> Self:
        """Return the set with the first `most` examples of each sub-task."""
        subtasks = []
        for task in self.subtasks:
            subtasks.append(task.model_copy(update={"examples": task.examples[:most]}))
        return replace(self, subtasks=subtasks)


class _Relation(BaseModel):
    description: FilledText


def read_split(view: View, folder: Path, split: str) -> SubTaskSet:
    """Return the sub-tasks of a set's `train`, `dev` or `test` file."""
    descriptions = None if view.descriptions is None else folder / ".." / view.descriptions
    return read_subtasks(find_split_file(folder, split), descriptions)


def find_split_file(folder: Path, split: str) -> Path:
    """Return the file with the split's name in its own, such as `zeroshot-dev-kilt.jsonl`."""
    files = sorted(folder.glob(f"{split}.jsonl*")) or sorted(folder.glob(f"*{split}*.jsonl*"))
    if not files:
        raise TaskfitError(
            f"{folder} has no {split} file, such as {split}.jsonl or {split}.jsonl.gz. "
            "Check --data and the set's name."
        )
    return files[0]


def read_subtasks(path: Path, descriptions: Path | None = None) -> SubTaskSet:
    """Return a file's sub-tasks. Its first row tells the format.

    Args:
        descriptions: A JSON file that describes KILT's relations.
    """
    keys = _read_first_keys(path)
    if "question" in keys:
        rng = random.Random(_ZEST_SEED)
        tasks = read_rows(path, ZestQuestion, _REMEDY)
        return SubTaskSet(path, "zest", [_convert_zest_task(task, rng) for task in tasks])
    if "input" in keys:
        rows = read_rows(path, KiltQuestion, _REMEDY)
        return SubTaskSet(path, "kilt", _group_kilt_rows(rows, descriptions))
    subtasks = read_rows(path, SubTask, _REMEDY)
    counts = Counter(task.name for task in subtasks)
    repeated = [name for name, count in counts.items() if count > 1]
    if repeated:
        raise TaskfitError(f"{path} repeats the name {listing(repeated, 5)}. Give each its own.")
    return SubTaskSet(path, "subtasks", subtasks)


def list_descriptions(view: View, task: SubTask) -> list[str]:
    """Return the sub-task's description in each of the view's wordings."""
    first_clause = re.split(r"[;(]|\. ", task.description)[0].strip()
    by_wording = {
        "description": [task.description],
        "first_clause": [first_clause or task.description],
        "name": [task.name],
        "paraphrases": task.paraphrases,
    }
    descriptions = []
    for wording in view.wordings:
        descriptions += by_wording[wording]
    return descriptions or [task.description]


def lay_out(view: View, layout: Layout, *, description: str, text: str) -> tuple[str, str]:
    """Return the description and the input that the prompt gets, rearranged by the layout.

    An input that lacks some of the view's markers stays as it is.
    """
    slots = {"input": text, "description": description}
    if view.markers:
        any_marker = "|".join(map(re.escape, view.markers))
        _, *parts = re.split(any_marker, text, maxsplit=len(view.markers))
        if len(parts) < len(view.markers):
            return description, text
        for number, part in enumerate(parts):
            slots[str(number)] = part.strip()

    def fill(template: str) -> str:
        return LAYOUT_SLOT.sub(lambda match: slots[match[1]], template)

    return fill(layout.description), fill(layout.input)


def _read_first_keys(path: Path) -> Sequence[str]:
    first_line = next(filter(str.strip, read_text(path).open()), "")
    try:
        return list(json.loads(first_line))
    except (ValueError, TypeError, RecursionError):
        return []  # Reading the rows names the fault.


def _convert_zest_task(task: ZestQuestion, rng: random.Random) -> SubTask:
    """Return the task with one alternative of each example, drawn once as the authors do."""
    examples = []
    for example in task.examples:
        outputs = []
        if example.alternatives:
            answer = rng.choice(example.alternatives)
            if task.type.generalization_type == "structure":
                answer = _draw_structured_answer(answer, rng)
            outputs.append(answer.strip() or ABSENT)
        examples.append(SubTaskExample(input=example.context.replace("\n", " "), outputs=outputs))
    return SubTask(name=task.id, description=task.question.replace("\n", " "), examples=examples)


def _draw_structured_answer(answer: str, rng: random.Random) -> str:
    """Return a JSON list of records, with one value drawn for each key that lists several."""
    try:
        records = list(json.loads(answer))
        for record in records:
            for key, value in record.items():
                if isinstance(value, list) and value:
                    record[key] = rng.choice(value)
    except (ValueError, TypeError, AttributeError):
        return answer  # Such as n/a.
    return json.dumps(records, ensure_ascii=False)


def _group_kilt_rows(rows: Sequence[KiltQuestion], descriptions: Path | None) -> list[SubTask]:
    """Return a sub-task for each relation."""
    by_relation: dict[str, list[SubTaskExample]] = {}
    for row in rows:
        subject, relation = row.input.rsplit(KILT_SEPARATOR, 1)
        answers = [output.answer.strip() for output in row.output if output.answer.strip()]
        example = SubTaskExample(input=subject, outputs=answers, id=row.id)
        by_relation.setdefault(relation.strip(), []).append(example)
    described = {} if descriptions is None else _read_relations(descriptions, list(by_relation))
    subtasks = []
    for relation, examples in by_relation.items():
        description = relation
        if relation in described:
            description += f"{KILT_SEPARATOR}description: {described[relation].description}"
        subtasks.append(SubTask(name=relation, description=description, examples=examples))
    return subtasks


def _read_relations(path: Path, needed: Sequence[str]) -> Mapping[str, _Relation]:
    try:
        relations = TypeAdapter(dict[str, _Relation]).validate_json(read_text(path).open().read())
    except ValidationError as error:
        raise TaskfitError(
            f"{path}: {problems(error)[:200]}. Give a JSON object in which each relation has "
            'the value {"description": "..."}.'
        ) from None
    missing = [relation for relation in needed if relation not in relations]
    if missing:
        raise TaskfitError(f"{path} does not describe {listing(missing, 5)}. Add them.")
    return relations
