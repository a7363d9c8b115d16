import tiny
import torch
from torch.testing import assert_close

from taskfit.backbones.batching import MAX_TOKENS, batches
from taskfit.backbones.trunk_cache import TrunkCache

TEXTS = tiny.sentences(10)[0]


def test_the_trunk_runs_once_for_a_text(encoder):
    rows = []
    lowest = encoder.model.encoder.layer[0].intermediate
    cache = TrunkCache(encoder, 2, 32, megabytes=10)
    with lowest.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0]))):
        first, second = cache.embed(TEXTS + TEXTS[:3]), cache.embed(TEXTS[::-1])
    assert sum(rows) == len(TEXTS)
    assert_close(first[:-3], second.flip(0))


def test_the_cap_holds_and_an_exact_cache_gives_the_same_bits(encoder):
    small, large = (TrunkCache(encoder, 2, 32, size, exact=True) for size in (0.002, 10))
    large.embed(TEXTS[::3])
    assert torch.equal(small.embed(TEXTS), large.embed(TEXTS))
    assert 0 < small.bytes <= 2000 < large.bytes


def test_batches_hold_each_text_once_within_the_budget():
    lengths = [3, 500, 7, 7, 120, *[30] * 200, 512]
    groups = batches(lengths)
    assert sorted(i for group in groups for i in group) == list(range(len(lengths)))
    padded = [len(group) * max(lengths[i] for i in group) for group in groups]
    assert max(padded) <= MAX_TOKENS
    assert sum(padded) < 1.05 * sum(lengths)
