"""Training a question generator: each pass over a few texts serves many questions."""

import random
from statistics import fmean
from typing import Any, final

import torch
from sklearn.metrics import f1_score
from torch import Tensor

from taskfit.errors import TaskfitError
from taskfit.generators.answer_loss import answer_losses, balanced_weights
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.from_question import QuestionGenerator, pad_states, phrases_of, token_states
from taskfit.generators.loading import generator_kind
from taskfit.generators.question_schema import QuestionGeneratorRecord
from taskfit.training.job import Entry, Job, Outcome
from taskfit.training.loop import Loop, Schedule, split_groups
from taskfit.training.questions.datasets import UNKNOWN, Batch
from taskfit.training.questions.recipe import QuestionRecipe
from taskfit.training.questions.run import SetsRun


def train(recipe: QuestionRecipe, job: Job) -> Outcome:
    """Train the recipe's generator, and save it in the job's output folder."""
    run = QuestionRun(recipe, job)
    schedule = Schedule(recipe.seed, recipe.optimisation, recipe.validation.every)
    loop = Loop(run, schedule, run.run, job)
    keys = {"settings": recipe.questions, "max_length": run.max_length, **run.origins}
    return loop.save(loop.train(), QuestionGeneratorRecord, **keys)


@final
class QuestionRun(SetsRun[QuestionRecipe, list[Batch]]):
    """The likelihood of each question's answers, under the pooling that it generates."""

    model: QuestionGenerator

    def __init__(self, recipe: QuestionRecipe, job: Job) -> None:
        super().__init__(recipe, job)
        self.max_length = min(recipe.batches.max_length, self.encoder.longest)
        self.model = QuestionGenerator(recipe.questions, self.encoder, recipe.seed)
        if recipe.start_from is not None:
            self._start_from(recipe.start_from)

    def groups(self) -> list[dict[str, Any]]:
        pace = self.recipe.optimisation
        return split_groups(self.model, {"peak": pace.adapter_rate, "weight_decay": 0.0}, pace)

    def tasks(self, step: int) -> list[list[Batch]]:
        """Return the step's batches, split among the processes.

        A process reads all its texts together, which halves the padding.
        """
        rng = random.Random(f"{self.recipe.seed} {step}")
        sets, settings = self.recipe.sets, self.recipe.batches
        batches = []
        for name in rng.choices(list(sets), list(sets.values()), k=settings.per_step):
            batches.append(self.training[name].draw_batch(settings, rng))
            if not batches[-1].questions:
                raise TaskfitError(
                    f"The questions of the set {name} give all its texts the same answer. Check "
                    "its labels, or take it out of the recipe."
                )
        count = min(self.job.processes.size, len(batches))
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
        names = list(self.held_out)
        generated, shared = zip(*self.job.processes.map(self._score, names), strict=True)
        return {
            "metric": "macro-F1",
            "accuracy": fmean(generated),
            "shared": fmean(shared),
            "sets": dict(zip(names, generated, strict=True)),
        }

    def _score(self, name: str) -> tuple[float, float]:
        batches = self.held_out[name].validation_batches(self.recipe.validation)
        answered = list(zip(batches, self._answer(batches), strict=True))
        generated, shared = (fmean(_macro_f1(pair[n], b) for b, pair in answered) for n in (0, 1))
        return generated, shared

    def _answer(self, batches: list[Batch]) -> list[tuple[list[Tensor], list[Tensor]]]:
        """Return for each batch its questions' logits [texts, answers]: generated, and shared."""
        texts = []
        for batch in batches:
            texts += batch.texts + phrases_of(batch.questions)
        texts = list(dict.fromkeys(texts))
        encoded = token_states(self.encoder, texts, self.model.shared_adapter(), self.max_length)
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
        is_own_kind = generator_kind(name) == "questions"
        kind = QuestionGenerator if is_own_kind else ExampleGenerator
        generator = kind.open(name, self.recipe.backbone, self.job.processes.device)
        if generator.settings.adapter != self.recipe.questions.adapter:
            raise TaskfitError(
                f"The generator {name} has another adapter than the recipe: "
                f"{generator.settings.adapter}. Give questions.adapter these values, or leave "
                "start_from out."
            )
        target, source = (g if is_own_kind else g.kernels for g in (self.model, generator))
        target.load_state_dict(source.state_dict())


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
