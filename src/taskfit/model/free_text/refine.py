"""A few gradient steps on a text-to-text adapter, on the user's labelled rows."""

import math
import random
from collections.abc import Sequence

import torch

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.seq2seq import TextToText
from taskfit.generators.settings import Refinement

_BATCH_SIZE = 8
_MOST_ROUNDS = 10
"""The most by which the usual number of steps is multiplied for many rows."""


@torch.inference_mode(False)
@torch.enable_grad()  # Whatever mode the caller is in.
def refine_on_answers(
    adapter: Adapter,
    pairs: Sequence[tuple[str, str]],
    *,
    backbone: TextToText,
    max_answer: int,
    settings: Refinement,
    steps: int | None,
    rng: random.Random,
) -> Adapter:
    """Return the adapter after Adam steps on every U, or on all of a dense adapter.

    `pairs` are prompts with their answers. With `steps` None, more rows get more steps: twice as
    many for four times the rows.
    """
    if steps == 0 or not pairs:
        return adapter
    if steps is None:
        rounds = math.sqrt(max(len(pairs) / _BATCH_SIZE, 1))
        steps = round(settings.steps * min(rounds, _MOST_ROUNDS))
    trained = {}
    for name, tensor in adapter.tensors.items():
        if not name.endswith((".e", ".v")):
            trained[name] = tensor.detach().clone().requires_grad_()
    optimiser = torch.optim.Adam(trained.values(), lr=settings.rate_for(len(pairs)))

    waiting: list[tuple[str, str]] = []
    for _ in range(steps):
        if not waiting:
            waiting = rng.sample(sorted(pairs), len(pairs))
        prompts, answers = zip(*waiting[:_BATCH_SIZE], strict=True)
        del waiting[:_BATCH_SIZE]
        tokens = backbone.tokenize(prompts, backbone.longest)
        optimiser.zero_grad()
        loss = backbone.loss(tokens, answers, adapter.replace(trained), max_answer)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(trained.values(), len(tokens))
        optimiser.step()
    return adapter.replace({name: tensor.detach() for name, tensor in trained.items()})
