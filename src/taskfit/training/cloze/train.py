"""Training a cloze generator: each text is read once, and several questions branch off it."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, final

import torch
from sklearn.metrics import f1_score
from torch import Tensor

from taskfit.backbones.loading import load_encoder
from taskfit.backbones.trees import pack
from taskfit.generators.answer_loss import answer_losses
from taskfit.generators.cloze import ClozeGenerator
from taskfit.generators.cloze_schema import ClozeGeneratorRecord, is_yes_no
from taskfit.generators.loading import load_weights, read_generator
from taskfit.generators.schema import GENERATORS
from taskfit.training.checkpoint import fingerprints
from taskfit.training.cloze.recipe import ClozeRecipe
from taskfit.training.cloze.rows import Asked, Lesson, all_lessons, choose_lessons, fill_rows
from taskfit.training.job import Job, Outcome
from taskfit.training.loop import Entry, Loop, Schedule, check_output
from taskfit.training.questions.datasets import Batch, digest_sets, read_question_set

_TOKENS_PER_ANSWER = 32
"""About what an answer takes. It scales a step's summed loss to near its mean."""


def train(recipe: ClozeRecipe, job: Job) -> Outcome:
    """Train the recipe's generator, and save it in the job's output folder."""
    run = ClozeRun(recipe, job)
    run.train()
    return Outcome(best=run.loop.best, steps=run.loop.state.step)


@final
class ClozeRun:
    """A run of a recipe, and its loop's `Objective`."""

    def __init__(self, recipe: ClozeRecipe, job: Job) -> None:
        self.recipe = recipe
        self._job = job
        check_output(job.output)
        self._training = {name: read_question_set(job.data, name) for name in recipe.sets}
        self._held_out = {n: read_question_set(job.data, n) for n in recipe.validation.sets}
        self._encoder = load_encoder(recipe.backbone, job.processes.device)
        self._mask_id: int = self._encoder.tokenizer.mask_token_id
        self.model = ClozeGenerator(recipe.cloze, self._encoder, recipe.seed)
        if recipe.start_from is not None:
            folder, _, tensors = read_generator(recipe.start_from, ClozeGeneratorRecord)
            load_weights(folder, self.model, tensors)
            self.model.requires_grad_(True)
        optimisation = recipe.optimisation
        schedule = Schedule(
            seed=recipe.seed,
            steps=optimisation.steps,
            warm_up=optimisation.warm_up,
            clip=optimisation.clip,
            checkpoint_every=optimisation.checkpoint_every,
            validate_every=recipe.validation.every,
            patience=None,
            keep="last",
            cool_down=optimisation.cool_down,
        )
        digests = digest_sets(job.data, [*self._training, *self._held_out])
        settings = recipe.model_dump(mode="json", exclude={"optimisation": {"checkpoint_every"}})
        run = fingerprints(settings, digests, self._encoder.identity.fingerprint)
        self.loop = Loop(self, schedule, run, job.output, job.processes, job.restart)

    def train(self) -> None:
        """Run the remaining steps, and save the last weights."""
        steps = self.recipe.optimisation.steps
        with self._job.progress("Training", steps, self.loop.state.step) as on_step:
            weights = self.loop.train(on_step)
        record = ClozeGeneratorRecord(
            backbone=self._encoder.identity,
            settings=self.recipe.cloze,
            max_length=self.recipe.rows.max_length,
            mask_id=self._mask_id,
            trained_on={name: list(s.annotations) for name, s in self._training.items()},
            validated_on={name: list(s.annotations) for name, s in self._held_out.items()},
            step=self.loop.best["step"],
        )
        self._job.processes.once(lambda: GENERATORS.save(self._job.output, record, weights))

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
        return losses.sum() * _TOKENS_PER_ANSWER / (rows.per_step * rows.length), losses.mean().item()

    def validate(self) -> Entry:
        """Return the macro-F1 and the loss on the held-out sets."""
        names = list(self._held_out)
        scores, losses = zip(*self._job.processes.map(self._score, names), strict=True)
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
            batch = self._training[name].draw_batch(self.recipe.batches, rng)
            yield from choose_lessons(self._lessons(batch), self.recipe.rows, rng)

    def _lessons(self, batch: Batch) -> list[Lesson]:
        return all_lessons(batch, self._encoder, self._mask_id, self.recipe.rows.max_length)

    def _answer(self, lessons: Sequence[Lesson]) -> list[tuple[Asked, Tensor]]:
        """Return each question that is asked, with its logits [answers]."""
        tips = self.model(pack([lesson.tree for lesson in lessons], self.recipe.rows.length))
        asked = [entry for lesson in lessons for entry in lesson.asked]
        answered = []
        for entry, logits in zip(asked, tips.split([len(a.branch.leaves) for a in asked]), strict=True):
            if is_yes_no(entry.question):
                logits = logits * logits.new_tensor([a == "yes" for a in entry.question.answers])
            answered.append((entry, logits))
        return answered

    def _score(self, name: str) -> tuple[float, float]:
        """Return the set's mean macro-F1 over questions, and its mean loss."""
        scores, losses = [], []
        for batch in self._held_out[name].validation_batches(self.recipe.validation):
            pairs = defaultdict(list)
            lessons = self._lessons(batch)
            for start in range(0, len(lessons), 4):
                answered = self._answer(lessons[start : start + 4])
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
