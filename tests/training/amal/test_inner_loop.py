import pytest
import tiny
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import cross_entropy

from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.loading import load_encoder
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.settings import GeneratorSettings, InnerLoop
from taskfit.training.amal.inner_loop import adapt, descend

TEXTS, LABELS = tiny.sentences(4)
TARGETS = [list(tiny.TOPICS).index(label) for label in LABELS]
SUPPORT = Evidence([None] * 3, TEXTS[::2], TARGETS[::2])


def build(encoder, kind="bottleneck", gated=True, **inner):
    settings = GeneratorSettings(
        adapter=AdapterSpec(kind=kind, layers=2, rank=4, bottleneck=8),
        latent=8,
        reads="cls",
        gated=gated,
        inner=InnerLoop(**{"ways": 3, "hidden": 16, "steps": 3} | inner),
    )
    return ExampleGenerator(settings, encoder, 0).eval(), TrunkCache(encoder, 2, 16, 10)


def loss(generator, cache, part, **inner):
    task = adapt(generator, cache, SUPPORT, generator.settings.inner.model_copy(update=inner))
    return cross_entropy(task.logits(cache, TEXTS[part::2]), torch.tensor(TARGETS[part::2]))


@pytest.mark.parametrize("family", ["bert", "roberta", "albert", "bart", "deberta", "deberta-v2"])
def test_each_piece_does_its_work(tmp_path, family):
    encoder = load_encoder(str(tiny.build_backbone(tmp_path, family)), "cpu")
    before = {name: value.clone() for name, value in encoder.model.state_dict().items()}
    generator, cache = build(encoder)
    assert loss(generator, cache, 0, steps=15) < loss(generator, cache, 0, steps=0) / 2

    loss(generator, cache, 1).backward()
    reached = {n for n, v in generator.named_parameters() if v.grad is not None and v.grad.any()}
    unused = ("head.", "gates.name_encoder.")
    assert reached == {n for n, _ in generator.named_parameters() if not n.startswith(unused)}
    assert all(value.grad is None for value in encoder.model.parameters())
    assert all(torch.equal(before[n], v) for n, v in encoder.model.state_dict().items())


@pytest.mark.parametrize("kind", ["bottleneck", "low_rank", "bias"])
def test_the_inner_steps_move_the_gates_unless_they_are_fixed(encoder, kind):
    def gates(gated, steps):
        generator, cache = build(encoder, kind, gated, steps=steps)
        return adapt(generator, cache, SUPPORT, generator.settings.inner).adapter.gates

    assert (gates(True, 3) - gates(True, 0)).abs().max() > 0.01
    assert (gates(False, 3) == 1).all()


@pytest.mark.parametrize(
    ("gate_steps", "training", "passes"), [(None, False, 6), (2, False, 3), (2, True, 1)]
)
def test_the_examples_are_embedded_again_only_after_z_moves(
    encoder, monkeypatch, gate_steps, training, passes
):
    generator, cache = build(encoder, steps=6, gate_steps=gate_steps, training_gate_steps=0)
    embed, gates = cache.embed, []

    def record(texts, adapter=None, **options):
        if adapter is not None:
            gates.append(tuple(adapter.gates.tolist()))
        return embed(texts, adapter, **options)

    monkeypatch.setattr(cache, "embed", record)
    adapt(generator.train(training), cache, SUPPORT, generator.settings.inner)
    assert len(set(gates)) == len(gates) == passes


@pytest.mark.parametrize("gate_steps", [None, 1])
def test_both_orders_take_the_same_steps(encoder, gate_steps):
    generator, cache = build(encoder, gate_steps=gate_steps, classifier_rate=0.01)
    first, second = (loss(generator, cache, 1, order=order) for order in (1, 2))
    torch.testing.assert_close(first, second, rtol=1e-3, atol=0)


@pytest.mark.parametrize("order", [1, 2])
def test_the_inner_optimiser_is_torchs_adam(order):
    start = torch.tensor([1.0, -2.0, 0.5])
    value = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([value], lr=0.1)
    for _ in range(40):
        optimiser.zero_grad()
        (value**4).sum().backward()
        optimiser.step()
    (result,) = descend(lambda values: (values[0] ** 4).sum(), [start], InnerLoop(order=order))
    torch.testing.assert_close(result, value.detach())


@pytest.mark.parametrize(("order", "slope"), [(1, 1.0), (2, 0.8**3)])
def test_the_order_decides_the_derivative(order, slope):
    start, settings = (
        torch.ones(1, requires_grad=True),
        InnerLoop(steps=3, optimiser="sgd", order=order),
    )
    (result,) = descend(lambda values: (values[0] ** 2).sum(), [start], settings)
    assert result.item() == pytest.approx(0.8**3)
    assert torch.autograd.grad(result, start)[0].item() == pytest.approx(slope)


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_second_order_passes_through_the_backbone(encoder, optimiser):
    gradients = []
    for order in (1, 2):
        generator, cache = build(encoder, order=order, optimiser=optimiser)
        loss(generator, cache, 1).backward()
        gradients.append(torch.cat([v.grad.flatten() for v in generator.kernels.parameters()]))
    assert gradients[1].isfinite().all()
    assert not torch.allclose(*gradients, rtol=0.01, atol=1e-7)


def test_z_is_sampled_from_the_gaussian_that_the_divergence_is_of(encoder):
    generator, cache = build(encoder)
    task = SUPPORT.embedded(generator.read(cache, SUPPORT))
    with torch.no_grad(), torch.random.fork_rng():
        torch.manual_seed(0)
        mean, divergence = generator.gates.encode_gaussian(task, sample=False)
        draws = torch.stack(
            [generator.gates.encode_gaussian(task, sample=True)[0] for _ in range(400)]
        )
    expected = kl_divergence(Normal(mean, draws.std(0)), Normal(0, 1)).mean()
    assert divergence.item() == pytest.approx(expected.item(), rel=0.03)


def test_the_orthogonality_penalty(encoder):
    kernels = build(encoder)[0].kernels
    assert kernels.penalty() < 1e-4
    next(kernels.parameters()).data *= 2
    assert kernels.penalty().item() == pytest.approx(3 * 4**0.5, abs=1e-3)  # |4 I - I| at rank 4.


@pytest.mark.parametrize(("kernels", "is_neutral"), [("neutral", True), ("orthogonal", False)])
def test_the_kernels_can_start_as_no_change(encoder, kernels, is_neutral):
    settings = GeneratorSettings(inner=InnerLoop(kernels=kernels))
    generator = ExampleGenerator(settings, encoder, seed=0)
    adapter = generator.shared()
    assert (generator.gates.decode(torch.ones(2, settings.latent)) == 1).all() == is_neutral
    tokens = encoder.tokenize(["a pear"], 8)
    assert torch.allclose(encoder.embed(tokens, adapter), encoder.embed(tokens)) == is_neutral


@pytest.mark.parametrize("gated", [True, False])
def test_the_classifier_can_have_a_rate_of_its_own(encoder, gated):
    generator, cache = build(encoder, gated=gated, steps=1)
    inner, start = generator.settings.inner, generator.classifier.values[0]
    same = adapt(generator, cache, SUPPORT, inner)
    own = adapt(generator, cache, SUPPORT, inner.model_copy(update={"classifier_rate": 0.003}))
    # Adam's first step is the rate, whatever the gradient.
    moves = [(task.classifier[0] - start).abs().max().item() for task in (same, own)]
    assert moves == pytest.approx([0.1, 0.003], rel=1e-3)
    assert torch.equal(same.adapter.gates, own.adapter.gates)


@pytest.mark.parametrize("gated", [True, False])
def test_the_classifier_can_have_an_optimiser_of_its_own(encoder, gated):
    generator, cache = build(encoder, gated=gated, steps=1)
    inner = generator.settings.inner
    adam, own, plain = (
        adapt(generator, cache, SUPPORT, inner.model_copy(update=change))
        for change in ({}, {"classifier_optimiser": "sgd"}, {"optimiser": "sgd"})
    )
    assert torch.equal(own.classifier[0], plain.classifier[0])
    assert not torch.allclose(own.classifier[0], adam.classifier[0])
    assert torch.equal(own.adapter.gates, adam.adapter.gates)


@pytest.mark.parametrize("gated", [True, False])
@pytest.mark.parametrize("standardise", [True, False])
def test_standardised_answers_ignore_the_vectors_offset_and_scale(
    encoder, monkeypatch, gated, standardise
):
    generator, cache = build(encoder, gated=gated, optimiser="sgd", standardise=standardise)
    before = loss(generator, cache, 1)
    embed = cache.embed

    def distort(texts, adapter=None, **options):
        vectors = embed(texts, adapter, **options)
        return vectors if adapter is None else 3 * vectors + 1

    monkeypatch.setattr(cache, "embed", distort)
    assert torch.isclose(loss(generator, cache, 1), before, rtol=1e-3) == standardise
