import random

import pytest
import tiny

from taskfit.adapters.spec import AdapterSpec
from taskfit.backbones.trunk_cache import TrunkCache
from taskfit.generators.evidence import Evidence
from taskfit.generators.head import RidgeHead
from taskfit.generators.settings import Refinement
from taskfit.model.heads.pooled.refine import _draw_batch, leave_one_out_loss, refine


@pytest.mark.parametrize("kind", tiny.FACTORED_KINDS)
def test_refinement_lowers_the_loss_and_leaves_its_input_alone(encoder, kind):
    texts, labels = tiny.sentences(6)
    evidence = Evidence(list(tiny.TOPICS), texts, [list(tiny.TOPICS).index(c) for c in labels])
    head, cache = RidgeHead().requires_grad_(False), TrunkCache(encoder, 3, 32, 10)
    start = encoder.neutral_adapter(AdapterSpec(kind=kind), 0)

    def loss(adapter):
        return leave_one_out_loss(head, evidence.embedded(cache.embed(evidence.all_texts, adapter)))

    before = loss(start)
    refined, first_reading = refine(
        start,
        evidence,
        head=head,
        cache=cache,
        settings=Refinement(rate=0.02),
        steps=10,
        rng=random.Random(0),
    )
    assert loss(refined) < 0.95 * before
    assert loss(start) == before
    assert leave_one_out_loss(head, first_reading).item() == pytest.approx(before.item())


def test_the_rate_grows_with_the_evidence_up_to_a_limit():
    settings = Refinement(rate=0.4, full_rate_at=100, power=0.5)
    assert [settings.rate_for(count) for count in (25, 100, 9000)] == [0.2, 0.4, 0.4]


@pytest.mark.parametrize(("classes", "shots"), [(150, 10), (4, 10_000), (1000, 1)])
def test_a_step_on_a_large_task_stays_within_its_budget(classes, shots):
    targets = list(range(classes)) * shots
    evidence = Evidence([f"class {c}" for c in range(classes)], [str(t) for t in targets], targets)
    batch = _draw_batch(evidence, [20] * len(targets), budget=5000, rng=random.Random(0))
    assert 4000 < 20 * len(batch.texts) <= 5000
    assert [batch.names[target] for target in batch.targets] == [f"class {t}" for t in batch.texts]


@pytest.mark.parametrize(("steps", "taken"), [(None, 1), (4, 4)])
def test_chosen_steps_end_when_the_loss_has_settled(encoder, monkeypatch, steps, taken):
    texts, _ = tiny.sentences(1)
    evidence = Evidence([None] * len(texts), texts * 2, list(range(len(texts))) * 2)
    head = RidgeHead().requires_grad_(False)
    head.log_scale[0] = 8  # Each example has its twin, so a sharp head has no loss.
    updates = []
    monkeypatch.setattr("torch.optim.Adam.step", lambda *_: updates.append(1))
    refine(
        encoder.neutral_adapter(AdapterSpec(), 0),
        evidence,
        head=head,
        cache=TrunkCache(encoder, 3, 32, 10),
        settings=Refinement(steps=4),
        steps=steps,
        rng=random.Random(0),
    )
    assert len(updates) == taken
