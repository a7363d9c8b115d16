"""What HYPTER's two stages optimise (section 3, "Model Training")."""

from collections.abc import Callable, Iterable
from functools import partial
from statistics import fmean
from typing import Any, final

from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.batching import batches
from taskfit.backbones.seq2seq import TRAINING_PADDING, TextToText
from taskfit.generators.from_description import Hypernetwork
from taskfit.training.distributed import Processes
from taskfit.training.hypter.batches import Batch, SubTaskPool
from taskfit.training.hypter.recipe import FineTuning, HypterRecipe, Stage
from taskfit.training.hypter.scoring import answer, overall_scores
from taskfit.training.loop import Entry


@final
class MainStage:
    """Stage 1: the backbone itself learns to answer Concat(x, d). It must be a private one."""

    def __init__(
        self,
        recipe: HypterRecipe,
        settings: FineTuning,
        pool: SubTaskPool,
        backbone: TextToText,
        team: Processes,
    ) -> None:
        self._recipe, self._settings, self._pool, self._backbone = recipe, settings, pool, backbone
        self._team = team
        whole = backbone.model.requires_grad_()
        for module in whole.modules():
            if settings.freeze_embeddings and isinstance(module, nn.Embedding):
                module.requires_grad_(False)
        # Each tensor once: the embeddings are tied, which a state dictionary would repeat.
        self.model = nn.ParameterList(p for p in whole.parameters() if p.requires_grad)

    def groups(self) -> list[dict[str, Any]]:
        return _groups(self.model.parameters(), self._settings.rate, self._settings)

    def tasks(self, step: int) -> list[Batch]:
        pairs = self._pool.mixed(step, self._settings.examples)
        tokens = self._backbone.tokenize([p for p, _ in pairs], self._recipe.prompt.max_length)
        return [
            Batch(None, [pairs[i][0] for i in batch], [pairs[i][1] for i in batch])
            for batch in batches([len(row) for row in tokens], TRAINING_PADDING)
        ]

    def loss(self, task: Batch) -> tuple[Tensor, float]:
        self._backbone.model.train()
        return _loss(self._recipe, self._settings, self._backbone, task, None)

    def validate(self) -> Entry:
        self._backbone.model.eval()
        return _validate(
            self._recipe, self._pool, self._backbone, self._team, lambda description: None
        )


@final
class HypernetworkStage:
    """Stage 2: the backbone is frozen, and the same loss trains the hypernetwork."""

    def __init__(
        self,
        recipe: HypterRecipe,
        pool: SubTaskPool,
        backbone: TextToText,
        model: Hypernetwork,
        team: Processes,
    ) -> None:
        self._recipe, self._pool, self._backbone, self.model = recipe, pool, backbone, model
        self._team = team

    def groups(self) -> list[dict[str, Any]]:
        settings, named = self._recipe.adaptation, self.model.named_parameters()
        rest = [value for name, value in named if not name.startswith("kernels.")]
        kernels = _groups(self.model.kernels.parameters(), settings.kernel_rate, settings)
        return _groups(rest, settings.rate, settings) + kernels

    def tasks(self, step: int) -> list[Batch]:
        return self._pool.by_subtask(step)

    def loss(self, task: Batch) -> tuple[Tensor, float]:
        adapter = self.model.shared() if task.description is None else self.model(task.description)
        return _loss(self._recipe, self._recipe.adaptation, self._backbone, task, adapter)

    def validate(self) -> Entry:
        return _validate(self._recipe, self._pool, self._backbone, self._team, self.model)


def _groups(values: Iterable[nn.Parameter], rate: float, settings: Stage) -> list[dict[str, Any]]:
    """Biases and the gains of norms are not decayed."""
    values = list(values)
    return [
        {"params": chosen, "peak": rate, "weight_decay": settings.weight_decay * decayed}
        for decayed in (True, False)
        if (chosen := [value for value in values if (value.dim() > 1) == decayed])
    ]


def _loss(
    recipe: HypterRecipe, stage: Stage, backbone: TextToText, batch: Batch, adapter: Adapter | None
) -> tuple[Tensor, float]:
    prompts = backbone.tokenize(batch.prompts, recipe.prompt.max_length)
    loss = backbone.loss(prompts, batch.answers, adapter, recipe.prompt.max_answer, stage.smoothing)
    return loss, loss.item() / len(prompts)


def _validate(
    recipe: HypterRecipe,
    pool: SubTaskPool,
    backbone: TextToText,
    team: Processes,
    adapter_for: Callable[[str], Adapter | None],
) -> Entry:
    """The mean over the sets. ZEST's checkpoints are ranked by C@90, C@75, then mean F1."""
    sets, ranks = {}, []
    for source, whole in pool.held_out:
        data = whole.cut(recipe.validation.examples)
        work = partial(answer, backbone, recipe.prompt, source, adapter_for=adapter_for)
        answers = team.map(work, data.subtasks)
        sets[source.set] = scores = overall_scores(data, answers)
        keys = ("90", "75", "mean") if data.format == "zest" else (recipe.validation.metric,) * 3
        ranks.append([scores[key] for key in keys])
    first, *rest = map(fmean, zip(*ranks, strict=True))
    zest = all(data.format == "zest" for _, data in pool.held_out)
    entry: Entry = {"accuracy": first, "metric": "C@90" if zest else recipe.validation.metric}
    return entry | {"sets": sets} | ({"rank": [first, *rest]} if zest else {})
