"""A few gradient steps on a text-to-text adapter, on the user's labelled rows."""

import random
from collections.abc import Sequence

import torch

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.seq2seq import TextToText
from taskfit.generators.settings import Prompt, Refinement

_BATCH = 8
_MOST_ROUNDS = 10


@torch.inference_mode(False)
@torch.enable_grad()  # Whatever mode the caller is in.
def refine_on_answers(
    adapter: Adapter,
    backbone: TextToText,
    prompt: Prompt,
    pairs: Sequence[tuple[str, str]],
    settings: Refinement,
    steps: int | None,
    rng: random.Random,
) -> Adapter:
    """Adam on every U, or on all of a dense adapter. `pairs` are prompts with their answers.

    With `steps` None, more rows get more steps: twice as many for four times the rows.
    """
    if steps == 0 or not pairs:
        return adapter
    if steps is None:
        steps = round(settings.steps * min(max(len(pairs) / _BATCH, 1) ** 0.5, _MOST_ROUNDS))
    trained = {
        name: value.detach().clone().requires_grad_()
        for name, value in adapter.tensors.items()
        if not name.endswith((".e", ".v"))
    }
    optimiser = torch.optim.Adam(trained.values(), lr=settings.rate_for(len(pairs)))
    waiting: list[tuple[str, str]] = []
    for _ in range(steps):
        waiting = waiting or rng.sample(sorted(pairs), len(pairs))
        prompts, answers = zip(*waiting[:_BATCH], strict=True)
        del waiting[:_BATCH]
        tokens = backbone.tokenize(prompts, backbone.longest)
        optimiser.zero_grad()
        loss = backbone.loss(tokens, answers, adapter.replace(trained), prompt.max_answer)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(trained.values(), len(tokens))
        optimiser.step()
    return adapter.replace({name: value.detach() for name, value in trained.items()})
