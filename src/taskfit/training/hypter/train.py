"""A hypernetwork's whole run: stage 1, then stage 2, once or for each point of a grid."""

import json
import logging
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from pathlib import Path
from typing import Any, final

from taskfit.backbones.loading import load_encoder, load_text_to_text, quiet
from taskfit.backbones.seq2seq import TextToText
from taskfit.generators.from_description import Hypernetwork
from taskfit.generators.schema import GENERATORS, MAIN, HypernetworkRecord
from taskfit.generators.views import View
from taskfit.storage.atomic import atomic_file, scratch_beside, writing
from taskfit.training.checkpoint import fingerprints
from taskfit.training.distributed import Processes
from taskfit.training.hypter.batches import Batch, SubTaskPool, names_used
from taskfit.training.hypter.recipe import FineTuning, HypterRecipe, Stage
from taskfit.training.hypter.stages import HypernetworkStage, MainStage
from taskfit.training.loop import Entry, Loop, Objective, Schedule, check_output, rank
from taskfit.training.recipe_file import changed

log = logging.getLogger(__name__)

Progress = Callable[[str, int, int], AbstractContextManager[Callable[[int], object]]]
"""(title, steps, steps done) -> a context that gives the function to call after each step."""
_FREE = {"checkpoint_every"}


def silent(title: str, steps: int, done: int) -> AbstractContextManager[Callable[[int], object]]:
    return nullcontext(lambda step: None)


@final
class HypterRun:
    """Trains into `output`. Stage 1 keeps its log in `stage-1/` and its result in `main/`."""

    def __init__(
        self,
        recipe: HypterRecipe,
        data: Path,
        output: Path,
        team: Processes,
        restart: bool,
        progress: Progress = silent,
    ) -> None:
        check_output(output)
        self._recipe, self._data, self._output = recipe, data, output
        self._team, self._restart, self._progress = team, restart, progress
        self._pool = SubTaskPool(recipe, data)
        load_encoder(recipe.hypernetwork.encoder, team.device)  # Not to fail after stage 1.

    def train(self) -> Entry:
        """Returns the validation of the weights that are kept."""
        return self._adapt(self._recipe, self._backbone(), self._output)

    def search(self) -> Entry:
        """Stage 2 for each point of the grid, in `grid/`. The best becomes the generator."""
        grid = self._recipe.grid
        points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        recipes = [changed(self._recipe, point) for point in points]
        backbone = self._backbone()
        results: list[Entry] = []
        for number, (point, recipe) in enumerate(zip(points, recipes, strict=True)):
            log.info("Grid point %d of %d: %s.", number + 1, len(points), json.dumps(point))
            folder = Path("grid", str(number + 1))
            entry = self._adapt(recipe, backbone, self._output / folder)
            results.append({"folder": folder.as_posix(), "point": point} | entry)
            self._team.once(lambda: _write_json(self._output / "grid.json", results))
        best = max(results, key=rank)
        winner = self._output / best["folder"]
        self._team.once(lambda: GENERATORS.save(self._output, *GENERATORS.load(winner)))
        return best

    def _backbone(self) -> TextToText:
        if self._recipe.fine_tuning is None:
            return load_text_to_text(self._recipe.backbone, self._team.device)
        self._fine_tune(self._recipe.fine_tuning, self._output / MAIN)
        return load_text_to_text(str(self._output / MAIN), self._team.device)

    def _fine_tune(self, settings: FineTuning, folder: Path) -> None:
        backbone = load_text_to_text(self._recipe.backbone, self._team.device, private=True)
        stage = MainStage(self._recipe, settings, self._pool, backbone, self._team)
        others: Any = {"hypernetwork": True, "adaptation": True, "grid": True, "fine_tuning": _FREE}
        decisive = self._recipe.model_dump(mode="json", exclude=others)
        loop = self._loop(stage, settings, decisive, backbone, self._output / "stage-1")
        with self._progress("Stage 1", settings.steps, loop.state.step) as advance:
            stage.model.load_state_dict(loop.train(advance))
        self._team.once(lambda: _save_backbone(backbone, folder))

    def _adapt(self, recipe: HypterRecipe, backbone: TextToText, output: Path) -> Entry:
        reader = load_encoder(recipe.hypernetwork.encoder, self._team.device)
        pool = self._pool if recipe is self._recipe else SubTaskPool(recipe, self._data)
        network = Hypernetwork(recipe.hypernetwork, backbone, reader, recipe.seed)
        stage = HypernetworkStage(recipe, pool, backbone, network, self._team)
        others: Any = {"fine_tuning": True, "grid": True, "hypernetwork": {"refinement"}}
        decisive = recipe.model_dump(mode="json", exclude=others | {"adaptation": _FREE})
        loop = self._loop(stage, recipe.adaptation, decisive, backbone, output)
        with self._progress("Stage 2", recipe.adaptation.steps, loop.state.step) as advance:
            weights = loop.train(advance)
        record = HypernetworkRecord(
            backbone=backbone.identity,
            encoder=reader.identity,
            settings=recipe.hypernetwork,
            prompt=recipe.prompt,
            views=[View(**s.model_dump(include=set(View.model_fields))) for s in recipe.sources],
            trained_on=names_used(pool.training),
            validated_on=names_used(pool.held_out),
            step=loop.best["step"],
        )
        self._team.once(lambda: GENERATORS.save(output, record, weights))
        return loop.best

    def _loop(
        self,
        stage: Objective[Batch],
        settings: Stage,
        decisive: dict[str, Any],
        backbone: TextToText,
        output: Path,
    ) -> Loop[Batch]:
        schedule = Schedule(
            self._recipe.seed,
            settings.steps,
            settings.warm_up,
            settings.clip,
            settings.checkpoint_every,
            settings.validate_every,
            patience=None,
            keep=settings.keep,
        )
        sets = (*self._pool.training, *self._pool.held_out)
        data = [task.model_dump() for _, found in sets for task in found.subtasks]
        run = fingerprints(decisive, data, backbone.identity.fingerprint)
        return Loop(stage, schedule, run, output, self._team, self._restart)


def _save_backbone(backbone: TextToText, folder: Path) -> None:
    scratch = scratch_beside(folder)
    try:
        with writing(folder), quiet():
            backbone.model.save_pretrained(scratch)
            backbone.pieces([""])  # Else the file would keep the last call's truncation.
            backbone.tokenizer.save_pretrained(scratch)
            shutil.rmtree(folder, ignore_errors=True)
            scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _write_json(path: Path, value: object) -> None:
    with atomic_file(path) as file:
        file.write(json.dumps(value, indent=1).encode())
