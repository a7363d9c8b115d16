"""A few gradient steps on a generated adapter, on the user's examples (AMAL's inner loop)."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from taskfit.adapters.adapter import Adapter
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Embedded, Evidence
from taskfit.generators.head import RidgeHead
from taskfit.generators.settings import Refinement

_ACTIVATIONS = 4_000_000
"""Tokens x width x adapted layers in one step: about 250 MB to keep for the backward pass."""
_FEWEST_SHOTS = 4
_MOST_ROUNDS = 6
"""The most by which the usual number of steps is multiplied for a large task."""
_SETTLED_LOSS = 0.1
"""Once the leave-one-out loss is below this, the examples have nothing more to teach."""


class RefinementPlan(NamedTuple):
    """The number of steps, and the tokens that each step reads."""

    steps: int
    tokens: int


class Refined(NamedTuple):
    """The refined adapter, and the evidence under the first one, if a step has read all of it."""

    adapter: Adapter
    start: Embedded | None = None


def refine(
    adapter: Adapter,
    evidence: Evidence,
    *,
    head: RidgeHead,
    cache: TrunkCache,
    settings: Refinement,
    steps: int | None,
    rng: random.Random,
    on_step: Callable[[], object] = lambda: None,
) -> Refined:
    """Return the adapter after Adam steps on its U and V, or itself if there is nothing to learn.

    With `steps` None, a task that is too large for one step gets more of them, and the steps end
    when the loss has settled.
    """
    known_classes = [size for size in _class_sizes(evidence) if size > 0]
    if steps == 0 or not evidence.texts or len(known_classes) < 2:
        return Refined(adapter)
    lengths = cache.lengths(evidence.texts)
    kernels = {}
    for name, tensor in adapter.kernels.items():
        kernels[name] = tensor.detach().clone().requires_grad_()
    optimiser = torch.optim.Adam(kernels.values(), lr=settings.rate_for(len(evidence.texts)))
    budget = _token_budget(cache)
    steps_per_round = math.ceil(sum(lengths) / budget)
    losses: list[float] = []
    start = None

    for _ in range(plan_refinement(evidence, cache, settings, steps=steps).steps):
        batch = _draw_batch(evidence, lengths, budget=budget, rng=rng)
        if max(_class_sizes(batch)) < 2:
            continue  # Leaving an example out would leave nothing of its class.
        embedded = batch.embedded(cache.embed(batch.all_texts, adapter.replace(kernels)))
        if batch is evidence and not losses and max(lengths) < cache.max_length:
            start = replace(
                embedded, examples=embedded.examples.detach(), names=embedded.names.detach()
            )
        if not head.scored(embedded).any():
            continue
        loss = leave_one_out_loss(head, embedded)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        on_step()
        losses.append(loss.item())
        if steps is None and _has_settled(losses, steps_per_round):
            break
    refined = adapter.replace({name: tensor.detach() for name, tensor in kernels.items()})
    return Refined(refined, start)


def plan_refinement(
    evidence: Evidence, cache: TrunkCache, settings: Refinement, *, steps: int | None
) -> RefinementPlan:
    """Return the steps that `refine` takes on the evidence, and the cost of each."""
    budget = _token_budget(cache)
    if steps is None:
        rounds = sum(cache.lengths(evidence.texts)) / budget
        steps = round(settings.steps * min(max(rounds, 1), _MOST_ROUNDS))
    return RefinementPlan(steps, min(sum(cache.lengths(evidence.all_texts)), budget))


def leave_one_out_loss(head: RidgeHead, embedded: Embedded) -> Tensor:
    """Return the cross-entropy of each example under a head fitted without it.

    Fitting the examples themselves would be too easy. Every class is weighted alike.
    """
    logits, targets = head.leave_one_out(embedded)
    if embedded.members is not None:
        # The last class is that of the texts without a label.
        return _multi_label_loss(logits[:, :-1], targets[:, :-1])
    weight = 1 / embedded.counts.clamp(min=1).to(logits.dtype)
    return cross_entropy(logits, targets, weight=weight)


def _multi_label_loss(logits: Tensor, members: Tensor) -> Tensor:
    """Return a balanced binary cross-entropy. Both arguments are [examples, labels].

    The line between "applies" and "does not" is halfway between the mean logits of each side.
    """
    sides = torch.stack([members, 1 - members])
    shares = sides / sides.sum((1, 2), keepdim=True).clamp(min=1) / 2
    margins = logits - (shares * logits).sum()
    return binary_cross_entropy_with_logits(margins, members, shares.sum(0), reduction="sum")


def _has_settled(losses: Sequence[float], steps_per_round: int) -> bool:
    """Return whether the loss was low through a whole round of the examples."""
    return len(losses) >= steps_per_round and fmean(losses[-steps_per_round:]) < _SETTLED_LOSS


def _token_budget(cache: TrunkCache) -> int:
    """Return the most tokens in a step."""
    encoder = cache.encoder
    return int(_ACTIVATIONS // (encoder.width * min(cache.top, encoder.depth)))


def _class_sizes(evidence: Evidence) -> list[int]:
    """Return the number of texts that stand for each class: its examples, and its name."""
    sizes = []
    for name, members in zip(evidence.names, evidence.flattened().by_class(), strict=True):
        sizes.append(len(members) if name is None else len(members) + 1)
    return sizes


def _draw_batch(
    evidence: Evidence, lengths: Sequence[int], *, budget: int, rng: random.Random
) -> Evidence:
    """Return the whole task if it fits in `budget` tokens; else fewer examples, then classes."""
    name_tokens = [len(name or "") // 4 + 2 for name in evidence.names]
    if sum(lengths) + sum(name_tokens) <= budget:
        return evidence
    members_by_class = evidence.by_class()
    class_count = len(members_by_class)
    shots = max(_FEWEST_SHOTS, int((budget - sum(name_tokens)) / class_count / fmean(lengths)))
    classes: list[int] = []
    positions: list[int] = []
    for target in rng.sample(range(class_count), class_count):
        members = members_by_class[target]
        picked = rng.sample(members, min(shots, len(members)))
        budget -= name_tokens[target] + sum(lengths[position] for position in picked)
        if budget < 0 and len(classes) >= 2:
            break
        positions.extend(picked)
        classes.append(target)
    if evidence.label_sets is not None:  # The class of texts without a label stays the last.
        classes = sorted({*classes, class_count - 1})
    return evidence.subset(positions, classes)
