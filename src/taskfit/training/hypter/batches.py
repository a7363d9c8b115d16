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
from taskfit.training.hypter.datasets import (
    SubTask,
    SubTaskExample,
    SubTaskSet,
    lay_out,
    list_descriptions,
    read_split,
)
from taskfit.training.hypter.recipe import HypterRecipe, SubTaskSource

SourceSet = tuple[SubTaskSource, SubTaskSet]

_UNTOKENISE = (
    (re.compile(r"``\s*|\s*''"), '"'),
    (re.compile(r"(?<=\d)--(?=\d)"), "-"),
    (re.compile(r"\s+(?=[,.;:!?)](\s|$)|'s\b)|(?<=\()\s+"), ""),
)
_CANDIDATES_PER_EXAMPLE = 4
"""With `even_lengths`, a batch is chosen from this many times as many examples as it holds."""


@dataclass(frozen=True)
class PromptBatch:
    """Prompts with their answers.

    Attributes:
        description: What the hypernetwork reads, or None where no adapter is generated.
    """

    description: str | None
    prompts: list[str]
    answers: list[str]


@final
class SubTaskPool:
    """A recipe's sets, read. Every draw from them is a function of the seed and the step."""

    def __init__(self, recipe: HypterRecipe, data: Path) -> None:
        if not data.is_dir():
            raise TaskfitError(f"{data} is not a folder. Give --data the folder that has the sets.")
        self._recipe = recipe
        validated = [source for source in recipe.sources if source.validated]
        self.training = _read_sets(recipe.sources, data, "train")
        self.validation = _read_sets(validated, data, "dev")
        if not self.validation:
            raise TaskfitError("No source of the recipe is validated. Validate at least one.")
        _check_apart(self.training, self.validation)
        self._subtasks: list[tuple[SubTaskSource, SubTask]] = []
        self._examples: list[tuple[SubTaskSource, SubTask, SubTaskExample]] = []
        for source, subtask_set in self.training:
            for task in subtask_set.subtasks:
                self._subtasks.append((source, task))
                for example in task.examples:
                    self._examples.append((source, task, example))

    def draw_examples(self, step: int, size: int) -> list[tuple[str, str]]:
        """Return stage 1's prompts and answers, of any sub-tasks. An epoch shows each once."""
        rng = random.Random(f"{self._recipe.seed} examples {step}")
        pairs = []
        for position in self._take_from_epochs(len(self._examples), step, size):
            source, task, example = self._examples[position]
            description = rng.choice(list_descriptions(source, task))
            pairs.append(self._write_pair(source, description, example, rng=rng))
        return pairs

    def draw_batches(self, step: int) -> list[PromptBatch]:
        """Return stage 2's batches: b sub-tasks, with b' examples of each."""
        count = self._recipe.adaptation.tasks
        rng = random.Random(f"{self._recipe.seed} tasks {step}")
        chosen = []
        if any(source.weight for source in self._recipe.sources):
            weights = [source.weight or 1.0 for source in self._recipe.sources]
            for source, subtask_set in rng.choices(self.training, weights, k=count):
                chosen.append((source, rng.choice(subtask_set.subtasks)))
        else:
            for position in self._take_from_epochs(len(self._subtasks), step, count):
                chosen.append(self._subtasks[position])
        return [self._draw_batch(source, task, rng) for source, task in chosen]

    def _draw_batch(self, source: SubTaskSource, task: SubTask, rng: random.Random) -> PromptBatch:
        settings = self._recipe.adaptation
        description = rng.choice(list_descriptions(source, task))
        if len(task.examples) >= settings.examples:
            examples = rng.sample(task.examples, settings.examples)
        else:
            examples = rng.choices(task.examples, k=settings.examples)
        if settings.even_lengths:
            source = source.model_copy(update={"layouts": (rng.choice(source.layouts),)})
            length = len(examples[0].input)
            shuffled = rng.sample(task.examples, len(task.examples))
            candidates = shuffled[: _CANDIDATES_PER_EXAMPLE * settings.examples]
            candidates.sort(key=lambda example: abs(len(example.input) - length))
            examples = candidates[: settings.examples]
        prompts, answers = [], []
        for example in examples:
            prompt, answer = self._write_pair(source, description, example, rng=rng)
            prompts.append(prompt)
            answers.append(answer)
        ungated = rng.random() < settings.ungated
        return PromptBatch(None if ungated else description, prompts, answers)

    def _write_pair(
        self,
        source: SubTaskSource,
        description: str,
        example: SubTaskExample,
        *,
        rng: random.Random,
    ) -> tuple[str, str]:
        """Return an example's prompt and answer, in a random layout and with the variations."""
        prompt, variation = self._recipe.prompt, self._recipe.variation
        layout = rng.choice(source.layouts)
        description, text = lay_out(source, layout, description=description, text=example.input)
        answer = _choose_answer(source, example.outputs, text=text, rng=rng)
        if rng.random() < variation.unrelated:
            other_source, _, borrowed = rng.choice(self._examples)
            # Sets with the same markers may be about the same things.
            if other_source.markers != source.markers:
                layout = rng.choice(other_source.layouts)
                _, text = lay_out(other_source, layout, description="", text=borrowed.input)
                answer = ABSENT
        if rng.random() < variation.plain_punctuation:
            text, answer = _untokenise(text), _untokenise(answer)
        if rng.random() < variation.lower_case:
            text, answer = text.lower(), answer.lower()
        if answer == ABSENT:
            answer = prompt.absent
        return prompt.of(description, text), answer

    def _take_from_epochs(self, count: int, step: int, size: int) -> list[int]:
        """Return a step's `size` positions, from an endless series of shuffles of `count`."""
        positions = []
        for place in range(step * size, (step + 1) * size):
            epoch, place_in_epoch = divmod(place, count)
            positions.append(_shuffle_range(count, f"{self._recipe.seed} {epoch}")[place_in_epoch])
        return positions


def list_subtasks(sets: Sequence[SourceSet]) -> dict[str, list[str]]:
    """Return the names of each set's sub-tasks."""
    names = {}
    for source, subtask_set in sets:
        names[source.set] = sorted(task.name for task in subtask_set.subtasks)
    return names


def _read_sets(sources: Sequence[SubTaskSource], data: Path, split: str) -> list[SourceSet]:
    sets = []
    for source in sources:
        subtask_set = read_split(source, data / source.set, split)
        unanswered = subtask_set.find_unanswered()
        if unanswered is not None:
            raise TaskfitError(
                f"{subtask_set.path}: an example of {unanswered.name!r} has no answer. "
                "Give it one, or n/a."
            )
        sets.append((source, subtask_set))
    return sets


def _check_apart(training: Sequence[SourceSet], validation: Sequence[SourceSet]) -> None:
    trained = list_subtasks(training)
    for name, subtasks in list_subtasks(validation).items():
        in_both = set(subtasks) & set(trained[name])
        if in_both:
            raise TaskfitError(
                f"The sub-tasks {listing(sorted(in_both), 5)} of {name} are in its train file and "
                "in its dev file. Keep each in one."
            )


def _choose_answer(
    source: SubTaskSource, outputs: Sequence[str], *, text: str, rng: random.Random
) -> str:
    """Return the one of an example's acceptable answers that is taught."""
    if source.target == "first":
        return outputs[0]
    spans = []
    if source.target == "span" and ABSENT not in outputs:
        for output in outputs:
            match = re.search(re.escape(output), text, re.IGNORECASE)
            if match:
                spans.append(match[0])
    return rng.choice(spans or outputs)


def _untokenise(text: str) -> str:
    for pattern, replacement in _UNTOKENISE:
        text = pattern.sub(replacement, text)
    return text


@lru_cache(maxsize=4)
def _shuffle_range(count: int, seed: str) -> list[int]:
    return random.Random(seed).sample(range(count), count)
