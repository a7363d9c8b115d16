"""Training a question generator: each pass over a few texts serves many questions."""

import hashlib
import random
from statistics import fmean
from typing import Any, final

import torch
from sklearn.metrics import f1_score
from torch import Tensor

from taskfit.backbones.loading import load_encoder
from taskfit.errors import TaskfitError, listing
from taskfit.generators.answer_loss import answer_losses, balanced_weights
from taskfit.generators.from_question import QuestionGenerator, pad_states, phrases_of, token_states
from taskfit.generators.loading import open_generator
from taskfit.generators.question_schema import QuestionGeneratorRecord
from taskfit.generators.schema import GENERATORS
from taskfit.training.checkpoint import fingerprints
from taskfit.training.job import Job, Outcome
from taskfit.training.loop import Entry, Loop, Schedule, check_output
from taskfit.training.questions.datasets import UNKNOWN, Batch, read_question_set, set_files
from taskfit.training.questions.recipe import QuestionRecipe


def train(recipe: QuestionRecipe, job: Job) -> Outcome:
    """Train the recipe's generator, and save it in the job's output folder."""
    run = QuestionRun(recipe, job)
    run.train()
    return Outcome(best=run.loop.best, steps=run.loop.state.step)


@final
class QuestionRun:
    """A run of a recipe, and its loop's `Objective`."""

    def __init__(self, recipe: QuestionRecipe, job: Job) -> None:
        self.recipe = recipe
        self._job = job
        data = job.data
        check_output(job.output)
        both = sorted(recipe.sets.keys() & set(recipe.validation.sets))
        if both:
            raise TaskfitError(
                f"The recipe both trains and validates on {listing(both)}. Keep each set in one."
            )
        self._training = {name: read_question_set(data, name) for name in recipe.sets}
        self._held_out = {name: read_question_set(data, name) for name in recipe.validation.sets}
        self._encoder = load_encoder(recipe.backbone, job.processes.device)
        self._max_length = min(recipe.batches.max_length, self._encoder.longest)
        self.model = QuestionGenerator(recipe.questions, self._encoder, recipe.seed)
        if recipe.start_from is not None:
            self._start_from(recipe.start_from)
        schedule = Schedule(
            seed=recipe.seed,
            steps=recipe.optimisation.steps,
            warm_up=recipe.optimisation.warm_up,
            clip=recipe.optimisation.clip,
            checkpoint_every=recipe.optimisation.checkpoint_every,
            validate_every=recipe.validation.every,
            patience=None,
        )
        digests = []
        for name in (*self._training, *self._held_out):
            digests += [hashlib.sha256(f.read_bytes()).hexdigest() for f in set_files(data, name)]
        settings = recipe.model_dump(mode="json", exclude={"optimisation": {"checkpoint_every"}})
        run = fingerprints(settings, digests, self._encoder.identity.fingerprint)
        self.loop = Loop(self, schedule, run, job.output, job.processes, job.restart)

    def train(self) -> None:
        """Run the remaining steps, and save the weights that validated best."""
        steps = self.recipe.optimisation.steps
        with self._job.progress("Training", steps, self.loop.state.step) as on_step:
            weights = self.loop.train(on_step)
        record = QuestionGeneratorRecord(
            backbone=self._encoder.identity,
            settings=self.recipe.questions,
            max_length=self._max_length,
            trained_on={name: list(s.annotations) for name, s in self._training.items()},
            validated_on={name: list(s.annotations) for name, s in self._held_out.items()},
            step=self.loop.best["step"],
        )
        self._job.processes.once(lambda: GENERATORS.save(self._job.output, record, weights))

    def groups(self) -> list[dict[str, Any]]:
        """Return AdamW's groups: the shared adapter, and the rest."""
        settings = self.recipe.optimisation
        adapter = []
        rest = []
        for name, parameter in self.model.named_parameters():
            if name.startswith("kernels."):
                adapter.append(parameter)
            else:
                rest.append(parameter)
        return [
            {"params": adapter, "peak": settings.adapter_rate, "weight_decay": 0.0},
            {"params": rest, "peak": settings.rate, "weight_decay": settings.weight_decay},
        ]

    def tasks(self, step: int) -> list[list[Batch]]:
        """Return the step's batches, split among the processes.

        A process reads all its texts together, which halves the padding.
        """
        rng = random.Random(f"{self.recipe.seed} {step}")
        sets, settings = self.recipe.sets, self.recipe.batches
        batches = []
        for name in rng.choices(list(sets), list(sets.values()), k=settings.per_step):
            batches.append(self._training[name].draw_batch(settings, rng))
            if not batches[-1].questions:
                raise TaskfitError(
                    f"The questions of the set {name} give all its texts the same answer. Check "
                    "its labels, or take it out of the recipe."
                )
        count = min(self._job.processes.size, len(batches))
        return [batches[start::count] for start in range(count)]

    def loss(self, task: list[Batch]) -> tuple[Tensor, float]:
        """Return the batches' term of the objective, and their mean loss as generated."""
        self.model.train()
        generated_losses, shared_losses = [], []
        for batch, (generated, shared) in zip(task, self._answer(task), strict=True):
            generated_losses.append(_mean_loss(generated, batch))
            shared_losses.append(_mean_loss(shared, batch))
        losses = torch.stack(generated_losses)
        total = losses + self.recipe.optimisation.shared_weight * torch.stack(shared_losses)
        return total.sum() / self.recipe.batches.per_step, losses.mean().item()

    def validate(self) -> Entry:
        """Return macro-F1 on the held-out sets, with and without the generated adapter."""
        self.model.eval()
        names = list(self._held_out)
        generated, shared = zip(*self._job.processes.map(self._score, names), strict=True)
        return {
            "metric": "macro-F1",
            "accuracy": fmean(generated),
            "shared": fmean(shared),
            "sets": dict(zip(names, generated, strict=True)),
        }

    def _score(self, name: str) -> tuple[float, float]:
        batch = self._held_out[name].validation_batch(self.recipe.validation)
        [(generated, shared)] = self._answer([batch])
        return _macro_f1(generated, batch), _macro_f1(shared, batch)

    def _answer(self, batches: list[Batch]) -> list[tuple[list[Tensor], list[Tensor]]]:
        """Return for each batch its questions' logits [texts, answers]: generated, and shared."""
        texts = []
        for batch in batches:
            texts += batch.texts + phrases_of(batch.questions)
        texts = list(dict.fromkeys(texts))
        encoded = token_states(self._encoder, texts, self.model.shared_adapter(), self._max_length)
        states = dict(zip(texts, encoded, strict=True))
        results = []
        for batch in batches:
            padded = pad_states([states[text] for text in batch.texts])
            pooling, heads = self.model(batch.questions, states)
            features, _ = pooling(*padded)
            shared_features, _ = self.model.shared_pooling()(*padded)
            generated = [head(rows) for head, rows in zip(heads, features, strict=True)]
            results.append((generated, [head(shared_features[0]) for head in heads]))
        return results

    def _start_from(self, name: str) -> None:
        generator, _ = open_generator(
            name, self.recipe.backbone, self._job.processes.device, seed=0
        )
        if generator.settings.adapter != self.recipe.questions.adapter:
            raise TaskfitError(
                f"The generator {name} has another adapter than the recipe: "
                f"{generator.settings.adapter}. Give questions.adapter these values, or leave "
                "start_from out."
            )
        self.model.kernels.load_state_dict(generator.kernels.state_dict())


def _known(logits: Tensor, targets: list[int]) -> tuple[Tensor, Tensor]:
    numbers = torch.tensor(targets, device=logits.device)
    return logits[numbers != UNKNOWN], numbers[numbers != UNKNOWN]


def _mean_loss(logits: list[Tensor], batch: Batch) -> Tensor:
    losses = []
    for question, rows, targets in zip(batch.questions, logits, batch.targets, strict=True):
        rows, numbers = _known(rows, targets)
        losses.append(answer_losses(rows, numbers, question.ordered) @ balanced_weights(numbers))
    return torch.stack(losses).mean()


def _macro_f1(logits: list[Tensor], batch: Batch) -> float:
    """Return the mean over questions, with the texts weighted as if answers were equally common."""
    scores = []
    for rows, targets in zip(logits, batch.targets, strict=True):
        rows, numbers = _known(rows.cpu(), targets)
        weights = balanced_weights(numbers)
        present = numbers.unique()
        scores.append(
            f1_score(
                numbers, rows.argmax(1), labels=present, average="macro", sample_weight=weights
            )
        )
    return fmean(scores)
