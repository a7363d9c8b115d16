"""A hypernetwork's whole run: stage 1, then stage 2, once or for each point of a grid.

Stage 1 keeps its log in `stage-1/` and its result in `main/`. A grid's points are in `grid/`.
"""

import json
import logging
import shutil
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, final

from torch import Tensor

from taskfit.backbones.loading import load_encoder, load_text_to_text, quiet
from taskfit.backbones.seq2seq import TextToText
from taskfit.generators.from_description import Hypernetwork
from taskfit.generators.loading import read_generator
from taskfit.generators.schema import GENERATORS, MAIN, HypernetworkRecord
from taskfit.generators.settings import View
from taskfit.storage.atomic import atomic_file, scratch_folder, writing
from taskfit.training.checkpoint import fingerprints
from taskfit.training.hypter.batches import PromptBatch, SubTaskPool, list_subtasks
from taskfit.training.hypter.recipe import FineTuning, HypterRecipe, Stage
from taskfit.training.hypter.stages import HypernetworkStage, MainStage
from taskfit.training.job import Entry, Job, Outcome
from taskfit.training.loop import Loop, Objective, Schedule, check_output, rank
from taskfit.training.recipe_file import change_recipe

log = logging.getLogger(__name__)

_STAGE_1 = "stage-1"
_GRID = "grid"

# The keys that cannot change a stage's result, so that it resumes after they have changed.
_IGNORED_BY_STAGE_1: dict[str, Any] = {
    "fine_tuning": {"checkpoint_every"},
    "hypernetwork": True,
    "adaptation": True,
    "grid": True,
}
_IGNORED_BY_STAGE_2: dict[str, Any] = {
    "fine_tuning": True,
    "hypernetwork": {"refinement"},
    "adaptation": {"checkpoint_every"},
    "grid": True,
}


def train(recipe: HypterRecipe, job: Job) -> Outcome:
    """Train the recipe's hypernetwork, and save it in the job's output folder."""
    run = _Run(recipe, job)
    return run.search_grid() if job.grid else run.train()


def list_stage_1_keys(recipe: HypterRecipe) -> dict[str, Any]:
    """Return the keys that decide stage 1's result, with their values."""
    return recipe.model_dump(mode="json", exclude=_IGNORED_BY_STAGE_1)


@final
class _Run:
    def __init__(self, recipe: HypterRecipe, job: Job) -> None:
        check_output(job.output, subfolders=(_STAGE_1, f"{_GRID}/1"))
        self._recipe = recipe
        self._job = job
        self._device = job.processes.device
        self._pool = SubTaskPool(recipe, job.data)
        # Loaded now, so that a wrong name does not fail after hours of stage 1.
        self._description_encoder = load_encoder(recipe.hypernetwork.encoder, self._device)

    def train(self) -> Outcome:
        best = self._run_stage_2(self._recipe, self._prepare_backbone(), self._job.output)
        return Outcome(best=best, steps=self._recipe.adaptation.steps)

    def search_grid(self) -> Outcome:
        """Run stage 2 for each point of the grid. The best becomes the generator."""
        job, grid = self._job, self._recipe.grid
        points = []
        for values in product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            points.append((point, change_recipe(self._recipe, point)))
        backbone = self._prepare_backbone()
        results: list[Entry] = []
        for number, (point, recipe) in enumerate(points, start=1):
            log.info("Grid point %d of %d: %s.", number, len(points), json.dumps(point))
            folder = f"{_GRID}/{number}"
            entry = self._run_stage_2(recipe, backbone, job.output / folder)
            results.append({"folder": folder, "point": point} | entry)
            job.processes.once(partial(_write_json, job.output / "grid.json", results))
        best = max(results, key=rank)
        _, record, tensors = read_generator(str(job.output / best["folder"]), HypernetworkRecord)
        job.processes.once(lambda: GENERATORS.save(job.output, record, tensors))
        return Outcome(best=best, steps=self._recipe.adaptation.steps, folder=best["folder"])

    def _prepare_backbone(self) -> TextToText:
        """Return the frozen backbone for stage 2, after stage 1 if the recipe has one."""
        if self._recipe.fine_tuning is None:
            return load_text_to_text(self._recipe.backbone, self._device)
        self._run_stage_1(self._recipe.fine_tuning)
        return load_text_to_text(str(self._job.output / MAIN), self._device)

    def _run_stage_1(self, settings: FineTuning) -> None:
        job, recipe = self._job, self._recipe
        backbone = load_text_to_text(recipe.backbone, self._device, private=True)
        stage = MainStage(
            recipe=recipe,
            settings=settings,
            pool=self._pool,
            backbone=backbone,
            processes=job.processes,
        )
        weights, _ = self._run_loop(
            "Stage 1",
            stage,
            settings,
            recipe_keys=list_stage_1_keys(recipe),
            backbone=backbone,
            output=job.output / _STAGE_1,
        )
        stage.model.load_state_dict(weights)
        job.processes.once(lambda: _save_backbone(backbone, job.output / MAIN))

    def _run_stage_2(self, recipe: HypterRecipe, backbone: TextToText, output: Path) -> Entry:
        """Save a hypernetwork in `output`, and return the validation of its weights."""
        job = self._job
        recipe = recipe.for_stage_2()
        reader, pool = self._description_encoder, self._pool
        if recipe is not self._recipe:  # A point of the grid, or another prompt, may change either.
            reader = load_encoder(recipe.hypernetwork.encoder, self._device)
            pool = SubTaskPool(recipe, job.data)
        network = Hypernetwork(recipe.hypernetwork, backbone, reader, seed=recipe.seed)
        stage = HypernetworkStage(
            recipe=recipe, model=network, pool=pool, backbone=backbone, processes=job.processes
        )
        weights, loop = self._run_loop(
            "Stage 2",
            stage,
            recipe.adaptation,
            recipe_keys=recipe.model_dump(mode="json", exclude=_IGNORED_BY_STAGE_2),
            backbone=backbone,
            output=output,
        )
        view_keys = set(View.model_fields)
        return loop.save(
            weights,
            HypernetworkRecord,
            backbone=backbone.identity,
            encoder=reader.identity,
            settings=recipe.hypernetwork,
            prompt=recipe.prompt,
            views=[View(**source.model_dump(include=view_keys)) for source in recipe.sources],
            trained_on=list_subtasks(pool.training),
            validated_on=list_subtasks(pool.validation),
        ).best

    def _run_loop(
        self,
        title: str,
        stage: Objective[PromptBatch],
        settings: Stage,
        *,
        recipe_keys: dict[str, Any],
        backbone: TextToText,
        output: Path,
    ) -> tuple[dict[str, Tensor], Loop[PromptBatch]]:
        """Run or resume a stage, and return the weights that are kept, with their loop."""
        schedule = Schedule(
            self._recipe.seed, settings, settings.validate_every, keep=settings.keep
        )
        data = []
        for _, subtask_set in (*self._pool.training, *self._pool.validation):
            data += [task.model_dump() for task in subtask_set.subtasks]
        run = fingerprints(recipe_keys, data, backbone.identity.fingerprint)
        loop = Loop(stage, schedule, run, replace(self._job, output=output))
        return loop.train(title), loop


def _save_backbone(backbone: TextToText, folder: Path) -> None:
    with writing(folder), quiet(), scratch_folder(folder) as scratch:
        backbone.model.save_pretrained(scratch)
        backbone.pieces([""])  # Else the file would keep the last call's truncation.
        backbone.tokenizer.save_pretrained(scratch)
        shutil.rmtree(folder, ignore_errors=True)
        scratch.rename(folder)


def _write_json(path: Path, value: object) -> None:
    with atomic_file(path) as file:
        file.write(json.dumps(value, indent=1).encode())
