"""What HYPTER's two stages optimise (section 3, "Model Training")."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, final

from torch import Tensor, nn

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.seq2seq import TextToText
from taskfit.generators.from_description import Hypernetwork
from taskfit.training.distributed import Processes
from taskfit.training.hypter.batches import PromptBatch, SubTaskPool
from taskfit.training.hypter.benchmark import AdapterFor, answer_subtask, score_set
from taskfit.training.hypter.recipe import FineTuning, HypterRecipe, Stage
from taskfit.training.job import Entry

_ZEST_RANKING = ("90", "75", "mean")


@dataclass(kw_only=True)
class _StageObjective:
    """The loss and the validation that both stages share."""

    recipe: HypterRecipe
    pool: SubTaskPool
    backbone: TextToText
    processes: Processes

    def _compute_loss(
        self, batch: PromptBatch, adapter: Adapter | None, settings: Stage
    ) -> tuple[Tensor, Tensor]:
        """Return the loss summed over the batch, and its mean for the log."""
        prompt = self.recipe.prompt
        tokens = self.backbone.tokenize(batch.prompts, prompt.max_length)
        loss = self.backbone.loss(
            tokens, batch.answers, adapter, prompt.max_answer, smoothing=settings.smoothing
        )
        return loss, loss.detach() / len(tokens)

    def _validate_with(self, adapter_for: AdapterFor) -> Entry:
        """Return the mean score over the sets. ZEST is ranked by C@90, C@75, then mean F1."""
        settings = self.recipe.validation
        by_set = {}
        rankings = []
        for source, whole_set in self.pool.validation:
            data = whole_set.truncate(settings.examples)
            answer = partial(
                answer_subtask,
                backbone=self.backbone,
                prompt=self.recipe.prompt,
                view=source,
                adapter_for=adapter_for,
            )
            scores = score_set(data, self.processes.map(answer, data.subtasks))
            by_set[source.set] = scores
            keys = _ZEST_RANKING if data.format == "zest" else (settings.metric,)
            rankings.append([scores[key] for key in keys])
        accuracy = fmean(ranking[0] for ranking in rankings)
        if all(data.format == "zest" for _, data in self.pool.validation):
            rank = [fmean(column) for column in zip(*rankings, strict=True)]
            return {"accuracy": accuracy, "metric": "C@90", "sets": by_set, "rank": rank}
        return {"accuracy": accuracy, "metric": settings.metric, "sets": by_set}


@final
@dataclass(kw_only=True)
class MainStage(_StageObjective):
    """Stage 1: the backbone itself learns to answer Concat(x, d). It must be a private copy."""

    settings: FineTuning

    def __post_init__(self) -> None:
        network = self.backbone.model.requires_grad_()
        if self.settings.freeze_embeddings:
            for module in network.modules():
                if isinstance(module, nn.Embedding):
                    module.requires_grad_(False)
        # Each tensor once: the embeddings are tied, which a state dictionary would repeat.
        self.model = nn.ParameterList(p for p in network.parameters() if p.requires_grad)

    def groups(self) -> list[dict[str, Any]]:
        return _make_groups(self.model.parameters(), self.settings.rate, self.settings)

    def tasks(self, step: int) -> list[PromptBatch]:
        """Return the update's examples, split into batches of like length."""
        pairs = self.pool.draw_examples(step, self.settings.examples)
        prompts, answers = zip(*pairs, strict=True)
        tokens = self.backbone.tokenize(prompts, self.recipe.prompt.max_length)
        by_length = []
        for rows in self.backbone.group(tokens):
            by_length.append(
                PromptBatch(None, [prompts[n] for n in rows], [answers[n] for n in rows])
            )
        return by_length

    def loss(self, task: PromptBatch) -> tuple[Tensor, Tensor]:
        self.backbone.model.train()
        return self._compute_loss(task, None, self.settings)

    def validate(self) -> Entry:
        self.backbone.model.eval()
        return self._validate_with(lambda description: None)


@final
@dataclass(kw_only=True)
class HypernetworkStage(_StageObjective):
    """Stage 2: the backbone is frozen, and the same loss trains the hypernetwork."""

    model: Hypernetwork

    def groups(self) -> list[dict[str, Any]]:
        settings = self.recipe.adaptation
        others = []
        for name, value in self.model.named_parameters():
            if not name.startswith("kernels."):
                others.append(value)
        return [
            *_make_groups(others, settings.rate, settings),
            *_make_groups(self.model.kernels.parameters(), settings.kernel_rate, settings),
        ]

    def tasks(self, step: int) -> list[PromptBatch]:
        return self.pool.draw_batches(step)

    def loss(self, task: PromptBatch) -> tuple[Tensor, Tensor]:
        adapter = self.model.shared() if task.description is None else self.model(task.description)
        return self._compute_loss(task, adapter, self.recipe.adaptation)

    def validate(self) -> Entry:
        return self._validate_with(self.model)


def _make_groups(
    parameters: Iterable[nn.Parameter], rate: float, settings: Stage
) -> list[dict[str, Any]]:
    """Return AdamW's groups, in which biases and the gains of norms are not decayed."""
    parameters = list(parameters)
    matrices = [parameter for parameter in parameters if parameter.dim() > 1]
    vectors = [parameter for parameter in parameters if parameter.dim() <= 1]
    return [
        {"params": group, "peak": rate, "weight_decay": decay}
        for group, decay in ((matrices, settings.weight_decay), (vectors, 0.0))
        if group
    ]
