"""Training a cloze generator: each text is read once, and several questions branch off it."""

import random
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any, final

import torch
from sklearn.metrics import f1_score
from torch import Tensor

from taskfit.generators.answer_loss import answer_losses
from taskfit.generators.cloze import ClozeGenerator
from taskfit.generators.cloze_schema import ClozeGeneratorRecord
from taskfit.generators.loading import load_weights, read_generator
from taskfit.training.cloze.recipe import ClozeRecipe
from taskfit.training.cloze.rows import (
    ClozePass,
    Lesson,
    all_lessons,
    choose_lessons,
    fill_rows,
    make_pass,
)
from taskfit.training.compiled import compile_for_training
from taskfit.training.job import Entry, Job, Outcome
from taskfit.training.loop import Loop, Schedule
from taskfit.training.questions.datasets import Batch
from taskfit.training.questions.run import SetsRun

_SCORED_FOR_A_ROW = 3
"""Validation reads about as many tokens at once as training does."""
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
class ClozeRun(SetsRun[ClozeRecipe, ClozePass]):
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
        if recipe.optimisation.compile and job.processes.mixed:
            adapter = self.model.kernels.adapter()
            self._compiled = compile_for_training(self.encoder, adapter, one_shape=True)

    def groups(self) -> list[dict[str, Any]]:
        """Return AdamW's one group."""
        settings = self.recipe.optimisation
        group = {"peak": settings.rate, "weight_decay": settings.weight_decay, "betas": (0.9, 0.98)}
        return [{"params": list(self.model.parameters()), **group}]

    def tasks(self, step: int) -> list[ClozePass]:
        """Return the step's rows, in passes."""
        settings = self.recipe.rows
        rows = fill_rows(self._draw(random.Random(f"{self.recipe.seed} {step}")), settings)
        starts = range(0, len(rows), settings.per_pass)
        return [self._lay_out(rows[at : at + settings.per_pass]) for at in starts]

    def loss(self, task: ClozePass) -> tuple[Tensor, Tensor]:
        """Return the pass's term of the objective, and its answers' mean loss."""
        _, losses = self._answer(task)
        tokens = self.recipe.rows.per_step * self.recipe.rows.length
        return losses.sum() * _TOKENS_PER_ANSWER / tokens, losses.mean()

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

    def _lay_out(self, groups: list[list[Lesson]]) -> ClozePass:
        return make_pass(groups, self.recipe.rows.length, self._blank_id)

    def _answer(self, read: ClozePass) -> tuple[Tensor, Tensor]:
        """Return the logits [questions, answers], and the losses [questions]."""
        model = self.model
        # Validation reads as users will.
        if self._compiled is None or not torch.is_grad_enabled():
            blanks = model.forward(read.rows)
        else:
            hidden = self._compiled.read_blanks(read.rows, model.dense)
            blanks = hidden @ model.direction + model.bias
        logits = read.choose(blanks)
        targets = torch.from_numpy(read.targets).to(logits.device)
        ordered = torch.from_numpy(read.ordered).to(logits.device)
        return logits, answer_losses(logits, targets, ordered)

    def _score(self, name: str) -> tuple[float, float]:
        """Return the set's mean macro-F1 over questions, and its mean loss."""
        scores, losses = [], []
        size = _SCORED_FOR_A_ROW * self.recipe.rows.per_pass
        for batch in self.held_out[name].validation_batches(self.recipe.validation):
            pairs = defaultdict(list)
            lessons = self._lessons(batch)
            for start in range(0, len(lessons), size):
                part = lessons[start : start + size]
                logits, own_losses = self._answer(self._lay_out([part]))
                losses += own_losses.tolist()
                asked = (entry for lesson in part for entry in lesson.asked)
                for entry, answer in zip(asked, logits.argmax(1).tolist(), strict=True):
                    pairs[entry.question].append((entry.target, answer))
            for true, given in (zip(*found, strict=True) for found in pairs.values()):
                scores.append(f1_score(true, given, labels=list(set(true)), average="macro"))
        return fmean(scores), fmean(losses)
