"""Training a cloze generator: each text is read once, and several questions branch off it."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, final

import torch
from sklearn.metrics import f1_score
from torch import Tensor

from taskfit.backbones.trees import TreeRows, pack
from taskfit.generators.answer_loss import answer_losses
from taskfit.generators.cloze import ClozeGenerator
from taskfit.generators.cloze_schema import ClozeGeneratorRecord, is_yes_no
from taskfit.generators.loading import load_weights, read_generator
from taskfit.training.cloze.compiled import compile_for_training
from taskfit.training.cloze.recipe import ClozeRecipe
from taskfit.training.cloze.rows import Asked, Lesson, all_lessons, choose_lessons, fill_rows
from taskfit.training.job import Entry, Job, Outcome
from taskfit.training.loop import Loop, Schedule
from taskfit.training.questions.datasets import Batch
from taskfit.training.questions.run import SetsRun

_SCORED_AT_ONCE = 8
_TOKENS_PER_ANSWER = 40
"""About what an answer takes. It scales a step's summed loss to near its mean."""


def train(recipe: ClozeRecipe, job: Job) -> Outcome:
    """Train the recipe's generator, and save it in the job's output folder."""
    run = ClozeRun(recipe, job)
    pace = recipe.optimisation
    schedule = Schedule(
        recipe.seed, pace, recipe.validation.every, keep="last", cool_down=pace.cool_down
    )
    loop = Loop(run, schedule, run.run, job)
    keys = {"settings": recipe.cloze, "max_length": recipe.rows.max_length, **run.origins}
    return loop.save(loop.train(), ClozeGeneratorRecord, **keys)


@final
class ClozeRun(SetsRun[ClozeRecipe, list[list[Lesson]]]):
    """The likelihood of each question's answers, as the backbone fills in their blanks."""

    model: ClozeGenerator

    def __init__(self, recipe: ClozeRecipe, job: Job) -> None:
        super().__init__(recipe, job)
        self._blank_id: int = self.encoder.tokenizer.mask_token_id
        self.model = ClozeGenerator(recipe.cloze, self.encoder, recipe.seed)
        if recipe.start_from is not None:
            folder, _, tensors = read_generator(recipe.start_from, ClozeGeneratorRecord)
            load_weights(folder, self.model, tensors)
            self.model.requires_grad_(True)
        self._compiled = None
        if recipe.optimisation.int8 and job.processes.mixed and self.encoder.device.type == "cpu":
            self._compiled = compile_for_training(self.encoder, self.model.kernels.adapter())

    def groups(self) -> list[dict[str, Any]]:
        """Return AdamW's one group."""
        settings = self.recipe.optimisation
        group = {"peak": settings.rate, "weight_decay": settings.weight_decay, "betas": (0.9, 0.98)}
        return [{"params": list(self.model.parameters()), **group}]

    def tasks(self, step: int) -> list[list[list[Lesson]]]:
        """Return the step's rows, in passes."""
        settings = self.recipe.rows
        rows = fill_rows(self._draw(random.Random(f"{self.recipe.seed} {step}")), settings)
        return [rows[at : at + settings.per_pass] for at in range(0, len(rows), settings.per_pass)]

    def loss(self, task: list[list[Lesson]]) -> tuple[Tensor, float]:
        """Return the pass's term of the objective, and its answers' mean loss."""
        losses = _losses(self._answer([lesson for row in task for lesson in row]))
        rows = self.recipe.rows
        return losses.sum() * _TOKENS_PER_ANSWER / (
            rows.per_step * rows.length
        ), losses.mean().item()

    def validate(self) -> Entry:
        """Return the macro-F1 and the loss on the held-out sets."""
        names = list(self.held_out)
        scores, losses = zip(*self.job.processes.map(self._score, names), strict=True)
        return {
            "metric": "macro-F1",
            "accuracy": fmean(scores),
            "validation_loss": fmean(losses),
            "sets": dict(zip(names, scores, strict=True)),
        }

    def _draw(self, rng: random.Random) -> Iterator[Lesson]:
        sets = self.recipe.sets
        while True:
            [name] = rng.choices(list(sets), list(sets.values()))
            batch = self.training[name].draw_batch(self.recipe.batches, rng)
            yield from choose_lessons(self._lessons(batch), self.recipe.rows, rng)

    def _lessons(self, batch: Batch) -> list[Lesson]:
        return all_lessons(batch, self.encoder, self._blank_id)

    def _answer(self, lessons: Sequence[Lesson]) -> list[tuple[Asked, Tensor]]:
        """Return each question that is asked, with its logits [answers]."""
        trees = [lesson.tree for lesson in lessons]
        blanks = self._fill_blanks(pack(trees, self.recipe.rows.length, self._blank_id))
        asked = [entry for lesson in lessons for entry in lesson.asked]
        answered = []
        sizes = [entry.branch.blanks for entry in asked]
        for entry, logits in zip(asked, blanks.split(sizes), strict=True):
            if is_yes_no(entry.question):
                logits = logits * logits.new_tensor([a == "yes" for a in entry.question.answers])
            answered.append((entry, logits))
        return answered

    def _fill_blanks(self, rows: TreeRows) -> Tensor:
        """Return the logit of yes at each blank, [blanks]. Validation reads as users will."""
        model = self.model
        if self._compiled is None or not torch.is_grad_enabled():
            return model.forward(rows)
        return self._compiled.read_blanks(rows, model.dense) @ model.direction + model.bias

    def _score(self, name: str) -> tuple[float, float]:
        """Return the set's mean macro-F1 over questions, and its mean loss."""
        scores, losses = [], []
        for batch in self.held_out[name].validation_batches(self.recipe.validation):
            pairs = defaultdict(list)
            lessons = self._lessons(batch)
            for start in range(0, len(lessons), _SCORED_AT_ONCE):
                answered = self._answer(lessons[start : start + _SCORED_AT_ONCE])
                losses += _losses(answered).tolist()
                for asked, logits in answered:
                    pairs[asked.question].append((asked.target, int(logits.argmax())))
            for true, given in (zip(*found, strict=True) for found in pairs.values()):
                scores.append(f1_score(true, given, labels=list(set(true)), average="macro"))
        return fmean(scores), fmean(losses)


def _losses(answered: Sequence[tuple[Asked, Tensor]]) -> Tensor:
    """Return each answer's loss, [answers]."""
    losses = []
    for asked, logits in answered:
        target = torch.tensor([asked.target], device=logits.device)
        losses.append(answer_losses(logits[None], target, asked.question.ordered))
    return torch.cat(losses)
