"""Training a span generator: many fields over each text, from many sets (HYPTER's stage 2)."""

import random
from collections.abc import Sequence
from statistics import fmean
from typing import Any, final

import torch
from torch import Tensor

from taskfit.backbones.encoder import Encoder
from taskfit.backbones.loading import load_encoder
from taskfit.generators.loading import load_weights, read_generator
from taskfit.generators.span_schema import SpanGeneratorRecord
from taskfit.model.heads.tagging.generator import SpanGenerator
from taskfit.model.heads.tagging.model import SpanModel
from taskfit.model.heads.tagging.tagger import make_batch
from taskfit.model.heads.tagging.targets import tagging_loss
from taskfit.training.checkpoint import fingerprints
from taskfit.training.compiled import compile_for_training
from taskfit.training.job import Entry, Job, Outcome
from taskfit.training.loop import Loop, Schedule, check_output, split_groups
from taskfit.training.spans.batches import BatchSampler
from taskfit.training.spans.datasets import read_span_set
from taskfit.training.spans.passes import SpanPass, make_passes
from taskfit.training.spans.recipe import SpanRecipe
from taskfit.training.spans.sets import SpanSet
from taskfit.training.spans.validation import Tally, describe_set, score_model, split_by_fields

_FREE_KEYS = {"optimisation": {"checkpoint_every"}, "spans": {"refinement", "described", "refined"}}
"""These change neither the batches nor the updates, so a resumed run may alter them."""
_MOST_LISTED_FIELDS = 100
"""A set with more has a question for each row, and those are its data and not its classes."""


def train(recipe: SpanRecipe, job: Job) -> Outcome:
    """Train into `job.output`: the generator, `metrics.jsonl` and `checkpoint/`."""
    check_output(job.output)
    training_sets = [read_span_set(job.data, name) for name in recipe.sources]
    validation_sets = [read_span_set(job.data, name) for name in recipe.validation.sets]
    encoder = load_encoder(recipe.backbone, job.processes.device)
    objective = SpanObjective(recipe, encoder, training_sets, validation_sets)
    pace = recipe.optimisation
    if pace.compile and job.processes.mixed:
        objective.compile()
    schedule = Schedule(
        recipe.seed, pace, recipe.validation.every, keep="last", cool_down=pace.cool_down
    )
    run = fingerprints(
        recipe.model_dump(mode="json", exclude=_FREE_KEYS),
        [span_set.digest() for span_set in (*training_sets, *validation_sets)],
        encoder.identity.fingerprint,
    )
    loop = Loop(objective, schedule, run, job)
    return loop.save(
        loop.train(),
        SpanGeneratorRecord,
        backbone=encoder.identity,
        settings=recipe.spans,
        trained_on=_list_fields(training_sets),
        validated_on=_list_fields(validation_sets),
    )


@final
class SpanObjective:
    """The likelihood of each field's spans, under the adapter that its wording generates."""

    def __init__(
        self,
        recipe: SpanRecipe,
        encoder: Encoder,
        training_sets: Sequence[SpanSet],
        validation_sets: Sequence[SpanSet],
    ) -> None:
        self._recipe = recipe
        self._encoder = encoder
        self._validation_sets = validation_sets
        self.model = SpanGenerator(recipe.spans, encoder, recipe.seed)
        if recipe.start_from is not None:
            folder, _, tensors = read_generator(recipe.start_from, SpanGeneratorRecord)
            # Parts that the earlier generator lacks start as they would in a new one.
            load_weights(folder, self.model, self.model.state_dict() | dict(tensors))
            self.model.requires_grad_(True)
        self._compiled: Encoder | None = None
        pace = recipe.optimisation
        self._samplers = [
            BatchSampler(span_set, encoder, recipe.spans, tokens=pace.tokens, fields=pace.fields)
            for span_set in training_sets
        ]

    def compile(self) -> None:
        """Train through compiled layers. Validation still reads as users will."""
        adapter = self.model.kernels.adapter()
        self._compiled = compile_for_training(self._encoder, adapter, one_shape=False)

    def groups(self) -> list[dict[str, Any]]:
        pace = self._recipe.optimisation
        return split_groups(self.model, {"peak": pace.kernel_rate}, pace)

    def tasks(self, step: int) -> list[SpanPass]:
        rng = random.Random(f"{self._recipe.seed} {step}")
        weights = list(self._recipe.sources.values())
        samplers = rng.choices(self._samplers, weights, k=self._recipe.optimisation.batches)
        return make_passes(self._encoder, [sampler.draw(rng) for sampler in samplers])

    def loss(self, task: SpanPass) -> tuple[Tensor, Tensor]:
        generator, encoder = self.model.train(), self._compiled or self._encoder
        # Moved before any work is queued on a GPU, since each move waits for that.
        batch = make_batch(encoder, task.windows)
        asked, marked = (torch.from_numpy(a).to(encoder.device) for a in (task.asked, task.marked))
        model = SpanModel(
            layers=generator.settings.adapter.layers,
            adapter=None if self._compiled else generator.kernels.adapter(),
            tagger=generator.tagger,
            fields=generator(task.descriptions, task.many, self._compiled),
        )
        loss = tagging_loss(model.tag_batch(encoder, batch, asked), marked)
        return loss / self._recipe.optimisation.batches, loss / task.batches

    def validate(self) -> Entry:
        scores = {}
        settings = self._recipe.spans
        for span_set in self._validation_sets:
            tally = Tally()
            for part in split_by_fields(span_set, self._encoder, self._recipe.validation):
                tally += score_model(
                    describe_set(self.model.eval(), part),
                    part,
                    part.rows,
                    encoder=self._encoder,
                    window=settings.window,
                    calibration=settings.described,
                )
            if tally.wanted:
                scores[span_set.name] = tally.f1
            if tally.cells.wanted:
                scores[f"{span_set.name} rows"] = tally.cells.f1
        return {"metric": "F1", "accuracy": fmean(scores.values()), "sets": scores}


def _list_fields(sets: Sequence[SpanSet]) -> dict[str, list[str]]:
    listed = {}
    for span_set in sets:
        is_short = len(span_set.fields) <= _MOST_LISTED_FIELDS
        listed[span_set.name] = sorted(span_set.fields) if is_short else []
    return listed
