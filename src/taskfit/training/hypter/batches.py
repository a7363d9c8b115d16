"""The sub-tasks that a hypernetwork is trained on, and the batches drawn from them."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import final

from taskfit.errors import TaskfitError, listing
from taskfit.text.fields import ABSENT
from taskfit.training.hypter.datasets import Example, SubTask, SubTaskSet, describe, read_view
from taskfit.training.hypter.recipe import HypterRecipe, SubTaskSource

_PLAIN = (
    (re.compile(r"``\s*|\s*''"), '"'),
    (re.compile(r"(?<=\d)--(?=\d)"), "-"),
    (re.compile(r"\s+(?=[,.;:!?)](\s|$)|'s\b)|(?<=\()\s+"), ""),
)


@dataclass(frozen=True)
class Batch:
    """`description` is what the hypernetwork reads; None where no adapter is generated."""

    description: str | None
    prompts: list[str]
    answers: list[str]


@final
class SubTaskPool:
    """Every draw is a function of the seed and the step."""

    def __init__(self, recipe: HypterRecipe, data: Path) -> None:
        if not data.is_dir():
            raise TaskfitError(f"{data} is not a folder. Give --data the folder that has the sets.")
        self._recipe = recipe
        self.training = [
            (s, _answered(read_view(s, data / s.set, "train"))) for s in recipe.sources
        ]
        self.held_out = [
            (source, _answered(read_view(source, data / source.set, "dev")))
            for source in recipe.sources
            if source.validated
        ]
        if not self.held_out:
            raise TaskfitError("No source of the recipe is validated. Validate at least one.")
        trained = names_used(self.training)
        for name, subtasks in names_used(self.held_out).items():
            if shared := sorted(set(subtasks) & set(trained[name])):
                raise TaskfitError(
                    f"The sub-tasks {listing(shared, 5)} of {name} are in its train file and in "
                    "its dev file. Keep each in one."
                )
        self._subtasks = [(s, task) for s, found in self.training for task in found.subtasks]
        self._examples = [(s, task, e) for s, task in self._subtasks for e in task.examples]

    def mixed(self, step: int, size: int) -> list[tuple[str, str]]:
        """Stage 1: prompts and answers of any sub-tasks. An epoch shows each example once."""
        rng, pairs = random.Random(f"{self._recipe.seed} examples {step}"), []
        for position in self._in_epochs(len(self._examples), step, size):
            source, task, example = self._examples[position]
            pairs.append(self._pair(source, rng.choice(describe(source, task)), example, rng))
        return pairs

    def by_subtask(self, step: int) -> list[Batch]:
        """Stage 2: b sub-tasks, with b' examples of each."""
        settings, rng = self._recipe.adaptation, random.Random(f"{self._recipe.seed} tasks {step}")
        if any(source.weight for source, _ in self.training):
            weights = [source.weight or 1.0 for source, _ in self.training]
            sets = rng.choices(self.training, weights, k=settings.tasks)
            chosen = [(source, rng.choice(found.subtasks)) for source, found in sets]
        else:
            positions = self._in_epochs(len(self._subtasks), step, settings.tasks)
            chosen = [self._subtasks[position] for position in positions]
        return [self._batch(source, task, rng) for source, task in chosen]

    def _batch(self, source: SubTaskSource, task: SubTask, rng: random.Random) -> Batch:
        settings, description = self._recipe.adaptation, rng.choice(describe(source, task))
        draw = rng.sample if len(task.examples) >= settings.examples else rng.choices
        examples = draw(task.examples, k=settings.examples)
        if settings.even_lengths:
            source = source.model_copy(update={"layouts": (rng.choice(source.layouts),)})
            length, drawn = len(examples[0].input), rng.sample(task.examples, len(task.examples))
            near = sorted(drawn[: 4 * settings.examples], key=lambda e: abs(len(e.input) - length))
            examples = near[: settings.examples]
        pairs = [self._pair(source, description, example, rng) for example in examples]
        prompts, answers = map(list, zip(*pairs, strict=True))
        return Batch(None if rng.random() < settings.ungated else description, prompts, answers)

    def _pair(
        self, source: SubTaskSource, description: str, example: Example, rng: random.Random
    ) -> tuple[str, str]:
        prompt, variation = self._recipe.prompt, self._recipe.variation
        description, text = source.lay_out(description, example.input, rng.choice(source.layouts))
        answer = _target(source, text, example.outputs, rng)
        if rng.random() < variation.unrelated:
            other, _, borrowed = rng.choice(self._examples)
            # Sets with the same markers may be about the same things.
            if other.markers != source.markers:
                text, answer = (
                    other.lay_out("", borrowed.input, rng.choice(other.layouts))[1],
                    ABSENT,
                )
        if rng.random() < variation.plain_punctuation:
            text, answer = _plain(text), _plain(answer)
        if rng.random() < variation.lower_case:
            text, answer = text.lower(), answer.lower()
        return prompt.of(description, text), prompt.absent if answer == ABSENT else answer

    def _in_epochs(self, count: int, step: int, size: int) -> list[int]:
        places = (divmod(place, count) for place in range(step * size, (step + 1) * size))
        return [_shuffled(count, f"{self._recipe.seed} {epoch}")[i] for epoch, i in places]


def names_used(sets: Sequence[tuple[SubTaskSource, SubTaskSet]]) -> dict[str, list[str]]:
    return {source.set: sorted(task.name for task in found.subtasks) for source, found in sets}


def _answered(found: SubTaskSet) -> SubTaskSet:
    for task in found.subtasks:
        if not all(example.outputs for example in task.examples):
            raise TaskfitError(
                f"{found.path}: an example of {task.name!r} has no answer. Give it one, or n/a."
            )
    return found


def _target(source: SubTaskSource, text: str, outputs: Sequence[str], rng: random.Random) -> str:
    if source.target == "span":
        found = (re.search(re.escape(output), text, re.IGNORECASE) for output in outputs)
        outputs = [match[0] for match in found if match and ABSENT not in outputs] or outputs
    return outputs[0] if source.target == "first" else rng.choice(outputs)


def _plain(text: str) -> str:
    for pattern, replacement in _PLAIN:
        text = pattern.sub(replacement, text)
    return text


@lru_cache(maxsize=4)
def _shuffled(count: int, seed: str) -> list[int]:
    return random.Random(seed).sample(range(count), count)
