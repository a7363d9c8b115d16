"""A few gradient steps on a generated adapter, on the user's examples (AMAL's inner loop)."""

import random
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Embedded, Evidence
from taskfit.generators.head import Head
from taskfit.generators.settings import Refinement

_ACTIVATIONS = 8_000_000
"""Tokens x width x adapted layers in one step: under 1 GB to keep for the backward pass."""
_FEWEST_SHOTS = 4
_MOST_ROUNDS = 3


def refine(
    adapter: Adapter,
    head: Head,
    cache: TrunkCache,
    evidence: Evidence,
    settings: Refinement,
    steps: int | None,
    rng: random.Random,
) -> Adapter:
    """Adam on U and V. With `steps` None, a task too large for one step gets more of them."""
    flat = evidence.flattened()
    rivals = sum(bool(members) or name is not None for name, members in _classes(flat))
    if steps == 0 or not evidence.texts or rivals < 2:
        return adapter
    lengths, budget = cache.lengths(evidence.texts), _budget(cache)
    steps, _ = plan(cache, evidence, settings, steps)
    kernels = {name: v.detach().clone().requires_grad_() for name, v in adapter.kernels.items()}
    optimiser = torch.optim.Adam(kernels.values(), lr=settings.rate_for(len(evidence.texts)))
    for _ in range(steps):
        batch = _batch(evidence, lengths, budget, rng)
        if not any(len(own) + (name is not None) > 1 for name, own in _classes(batch.flattened())):
            continue
        vectors = cache.embed(batch.all_texts, adapter.replace(kernels))
        optimiser.zero_grad()
        if head.scored(task := batch.embedded(vectors)).any():
            torch.autograd.backward(leave_one_out_loss(head, task))
            optimiser.step()
    return adapter.replace({name: value.detach() for name, value in kernels.items()})


def plan(
    cache: TrunkCache, evidence: Evidence, settings: Refinement, steps: int | None
) -> tuple[int, int]:
    """The number of steps, and the tokens that each reads."""
    budget, tokens = _budget(cache), sum(cache.lengths(evidence.texts))
    if steps is None:
        steps = round(settings.steps * min(max(tokens / budget, 1), _MOST_ROUNDS))
    return steps, min(sum(cache.lengths(evidence.all_texts)), budget)


def leave_one_out_loss(head: Head, task: Embedded) -> Tensor:
    """Cross-entropy, every class weighted alike. Fitting the examples themselves is too easy."""
    logits, targets = head.leave_one_out(task)
    if task.members is not None:
        return _loss_for_each_label(logits[:, :-1], targets[:, :-1])
    return cross_entropy(logits, targets, weight=1 / task.counts.clamp(min=1).to(logits.dtype))


def _loss_for_each_label(logits: Tensor, members: Tensor) -> Tensor:
    """Both are [examples, labels]. The line is halfway between the mean logits of each side."""
    sides = torch.stack([members, 1 - members])
    shares = sides / sides.sum((1, 2), keepdim=True).clamp(min=1) / 2
    margins = logits - (shares * logits).sum()
    return binary_cross_entropy_with_logits(margins, members, shares.sum(0), reduction="sum")


def _budget(cache: TrunkCache) -> int:
    """The most tokens in a step."""
    wired = cache.encoder.wired
    return int(_ACTIVATIONS // (wired.width * min(cache.top, wired.depth)))


def _classes(evidence: Evidence) -> list[tuple[str | None, list[int]]]:
    return list(zip(evidence.names, evidence.by_class(), strict=True))


def _batch(evidence: Evidence, lengths: Sequence[int], budget: int, rng: random.Random) -> Evidence:
    """The whole task if it fits in `budget` tokens; else fewer examples, then fewer classes."""
    classes = _classes(evidence)
    name_tokens = [len(name or "") // 4 + 2 for name, _ in classes]
    if sum(lengths) + sum(name_tokens) <= budget:
        return evidence
    shots = max(_FEWEST_SHOTS, int((budget - sum(name_tokens)) / len(classes) / fmean(lengths)))
    kept: list[int] = []
    positions: list[int] = []
    for target in rng.sample(range(len(classes)), len(classes)):
        members = classes[target][1]
        picked = rng.sample(members, min(shots, len(members)))
        budget -= name_tokens[target] + sum(lengths[i] for i in picked)
        if budget < 0 and len(kept) >= 2:
            break
        positions += picked
        kept.append(target)
    if evidence.label_sets is not None:  # The class of texts without a label stays the last.
        kept = sorted({*kept, len(classes) - 1})
    return evidence.subset(positions, kept)
