import itertools

import pytest
import tiny
import torch
from torch.testing import assert_close

from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.from_examples import ExampleGenerator, GateNetwork
from taskfit.generators.settings import GeneratorSettings
from taskfit.training.amal.learners import ClosedFormLearner
from taskfit.training.amal.recipe import Optimisation


@pytest.fixture
def network():
    torch.manual_seed(0)
    return GateNetwork(features=4, latent=3, hidden=5, gates=7)


def embedded(names, targets):
    evidence = Evidence(names, ["text"] * len(targets), targets)
    source = torch.Generator().manual_seed(0)
    return evidence.embedded(torch.randn(len(evidence.all_texts), 4, generator=source))


def test_z_is_the_mean_over_pairs_of_equation_2(network):
    task = embedded(["a", None, "c"], [0, 0, 1])
    codes = [
        *network.example_encoder(2 * task.examples),
        *network.name_encoder(2 * task.names)[::2],
    ]
    first = torch.cat([network.relation_member.weight, network.relation_partner.weight], dim=1)

    def relation(i, j):
        hidden = first @ torch.cat([codes[i], codes[j]]) + network.relation_member.bias
        return network.relation_output(hidden.relu())

    expected = [
        torch.stack([relation(i, j) for i, j in itertools.product(members, range(5))]).mean(0)
        for members in ([0, 1, 3], [2], [4])
    ]
    assert_close(network.encode(task), torch.stack(expected))


@pytest.mark.parametrize(
    ("names", "targets"),
    [(["a", "b"], []), ([None, None], [0, 1]), (["a", None, None], [1] * 400), (["a"] * 150, [7])],
)
def test_any_number_of_classes_and_shots(network, names, targets):
    gates = network(embedded(names, targets))
    assert gates.shape == (7,)
    assert gates.isfinite().all()


def test_the_order_of_classes_does_not_matter(network):
    assert_close(
        network(embedded([None] * 3, [0, 0, 1, 2])), network(embedded([None] * 3, [2, 2, 0, 1]))
    )


@pytest.mark.parametrize("reads", ["pooled", "cls"])
def test_the_outer_gradient_reaches_every_parameter(encoder, reads):
    generator = ExampleGenerator(GeneratorSettings(reads=reads), encoder, seed=0)
    torch.manual_seed(0)
    for value in generator.parameters():
        value.data += 0.05 * torch.randn_like(value)
    texts, _ = tiny.sentences(2)
    learner = ClosedFormLearner(generator, TrunkCache(encoder, 3, 32, 10), Optimisation())
    logits = learner(Evidence(list(tiny.TOPICS), texts[::2], [0, 1, 2]), texts[1::2]).logits
    torch.nn.functional.cross_entropy(logits, torch.arange(3)).backward()
    assert [name for name, value in generator.named_parameters() if not value.grad.any()] == []
    assert all(value.grad is None for value in encoder.model.parameters())
