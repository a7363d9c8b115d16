"""Training a question generator: each pass over a few texts serves many questions."""

import random
from dataclasses import dataclass
from statistics import fmean
from typing import Any, final

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import Tensor

from taskfit.arrays import Array
from taskfit.errors import TaskfitError
from taskfit.generators.answer_loss import answer_losses
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.from_question import Phrases, QuestionGenerator
from taskfit.generators.loading import generator_kind
from taskfit.generators.question_schema import Question, QuestionGeneratorRecord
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


@dataclass(frozen=True)
class QuestionPass:
    """Some batches, whose texts are read together.

    Attributes:
        texts: Each one's row of ids.
        blocks: For each batch, its part of the questions and its part of the texts.
        targets: For each answer, by batch, question and text: the number of the true one.
        weights: Likewise. A batch's add up to one, shared evenly by questions and their answers.
        ordered: Likewise, whether the question is a scale.
    """

    phrases: Phrases
    texts: list[list[int]]
    blocks: list[tuple[slice, slice]]
    targets: Array
    weights: Array
    ordered: Array


@final
class QuestionRun(SetsRun[QuestionRecipe, QuestionPass]):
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

    def tasks(self, step: int) -> list[QuestionPass]:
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
        return [self._make_pass(batches[start::count]) for start in range(count)]

    def loss(self, task: QuestionPass) -> tuple[Tensor, Tensor]:
        """Return the batches' term of the objective, and their mean loss as generated."""
        self.model.train()
        targets, weights, ordered = (
            torch.from_numpy(array).to(self.encoder.device)
            for array in (task.targets, task.weights, task.ordered)
        )
        generated, shared = (
            answer_losses(logits, targets, ordered) @ weights for logits in self._answer(task)
        )
        total = generated + self.recipe.optimisation.shared_weight * shared
        return total / self.recipe.batches.per_step, generated / len(task.blocks)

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
        read = self._make_pass(batches)
        generated, shared = (
            _macro_f1(np.array(logits.argmax(1).tolist()), read) for logits in self._answer(read)
        )
        return generated, shared

    def _make_pass(self, batches: list[Batch]) -> QuestionPass:
        questions: list[Question] = []
        texts: list[str] = []
        blocks, targets, weights, ordered = [], [], [], []
        for batch in batches:
            first_question, first_text = len(questions), len(texts)
            questions += batch.questions
            texts += batch.texts
            blocks.append((slice(first_question, len(questions)), slice(first_text, len(texts))))
            for question, own in zip(batch.questions, map(np.array, batch.targets), strict=True):
                targets.append(own.clip(0))
                weights.append(_balance(own) / len(batch.questions))
                ordered += [question.ordered] * len(own)
        return QuestionPass(
            phrases=Phrases.of(questions, self.encoder, self.max_length),
            texts=self.encoder.token_ids(texts, self.max_length),
            blocks=blocks,
            targets=np.concatenate(targets),
            weights=np.concatenate(weights, dtype=np.float32),
            ordered=np.array(ordered),
        )

    def _answer(self, read: QuestionPass) -> tuple[Tensor, Tensor]:
        """Return the logits [answers, choices] under each question's pooling, and the shared."""
        adapter = self.model.shared_adapter()
        states, mask = self.encoder.states(read.texts, adapter)
        pooling, heads = self.model(read.phrases, adapter)
        shared_features, _ = self.model.shared_pooling()(states, mask)
        generated, shared = [], []
        for questions, texts in read.blocks:
            longest = max(map(len, read.texts[texts]))
            features, _ = pooling.select(questions)(states[texts, :longest], mask[texts, :longest])
            head = heads.select(questions)
            generated.append(head(features).flatten(0, 1))
            shared.append(head(shared_features[:, texts]).flatten(0, 1))
        return torch.cat(generated), torch.cat(shared)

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


def _balance(targets: Array) -> Array:
    """Return weights [texts] that sum to one, with an equal share for each known answer."""
    _, places, counts = np.unique(targets, return_inverse=True, return_counts=True)
    weights: Array = (targets != UNKNOWN) / counts[places]
    return weights / (weights.sum() or 1)


def _macro_f1(given: Array, read: QuestionPass) -> float:
    """Return the mean over batches of that over questions, as if answers were equally common."""
    by_batch, start = [], 0
    for questions, texts in read.blocks:
        scores = []
        for _ in range(questions.start, questions.stop):
            own = slice(start, start := start + texts.stop - texts.start)
            true, weights = read.targets[own], read.weights[own]
            present = np.unique(true[weights > 0])
            scores.append(
                f1_score(true, given[own], labels=present, average="macro", sample_weight=weights)
            )
        by_batch.append(fmean(scores))
    return fmean(by_batch)
