"""What the generators that learn from sets of questions share in training."""

from abc import ABC
from typing import Generic, TypeVar

from taskfit.backbones.loading import load_encoder
from taskfit.errors import TaskfitError, listing
from taskfit.training.checkpoint import fingerprints
from taskfit.training.job import Job
from taskfit.training.loop import Objective, T, check_output
from taskfit.training.questions.datasets import digest_sets, read_question_set
from taskfit.training.questions.recipe import SetsRecipe

R = TypeVar("R", bound=SetsRecipe)


class SetsRun(Objective[T], ABC, Generic[R, T]):
    """A recipe's sets and backbone.

    Attributes:
        run: The digests by which a checkpoint is known to be of this run.
        origins: The keys of the generator's record that say what it was made from.
    """

    def __init__(self, recipe: R, job: Job) -> None:
        self.recipe = recipe
        self.job = job
        check_output(job.output)
        both = sorted(recipe.sets.keys() & set(recipe.validation.sets))
        if both:
            raise TaskfitError(
                f"The recipe both trains and validates on {listing(both)}. Keep each set in one."
            )
        self.training = {name: read_question_set(job.data, name) for name in recipe.sets}
        self.held_out = {name: read_question_set(job.data, name) for name in recipe.validation.sets}
        self.encoder = load_encoder(recipe.backbone, job.processes.device)
        self.run = fingerprints(
            recipe.model_dump(mode="json", exclude={"optimisation": {"checkpoint_every"}}),
            digest_sets(job.data, [*self.training, *self.held_out]),
            self.encoder.identity.fingerprint,
        )
        self.origins = {
            "backbone": self.encoder.identity,
            "trained_on": {name: list(s.annotations) for name, s in self.training.items()},
            "validated_on": {name: list(s.annotations) for name, s in self.held_out.items()},
        }
