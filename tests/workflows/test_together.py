import pytest
import tiny
import torch

from taskfit import Classifier
from taskfit.adapters.spec import AdapterSpec
from taskfit.model.task import predict_pairs

TEXTS, LABELS = tiny.sentences(3)


def test_tasks_in_one_batch_get_their_own_answers(backbone):
    options = [{"steps": 0}, {"steps": 9}, {"steps": 5, "max_length": 4}, {"control": "frozen"}]
    tasks = [Classifier(backbone=backbone, **o).fit(TEXTS, LABELS).task_ for o in options]
    pairs = [(task, text) for text in [*TEXTS, " ", TEXTS[0]] for task in tasks]
    alone = [task.predict([text])[0][0] for task, text in pairs]
    for (together,), expected in zip(predict_pairs(pairs), alone, strict=True):
        assert together.value == expected.value
        assert together.confidence == pytest.approx(expected.confidence, abs=1e-5)
        assert together.warnings == expected.warnings
    assert abs(alone[0].confidence - alone[1].confidence) > 1e-4
    assert any(prediction.warnings for prediction in alone)


def test_a_task_with_only_empty_texts_can_share_a_batch(backbone):
    first, second = (tiny.adapted_task(backbone, seed=seed) for seed in (0, 1))
    rows = predict_pairs([(first, " "), (second, "")])
    assert [(row[0].value, row[0].confidence) for row in rows] == [(None, 0), (None, 0)]


@pytest.mark.parametrize("kind", ["low_rank", "bottleneck", "bias"])
def test_each_row_can_have_its_own_adapter(encoder, kind):
    neutral = encoder.neutral_adapter(AdapterSpec(kind=kind, rank=3, bottleneck=5), 0)
    adapters = [tiny.randomised(neutral, scale) for scale in (0.1, 0.4, 0.2)]
    tokens = encoder.tokenize(TEXTS[:3], 16)
    alone = [encoder.embed([row], adapter) for row, adapter in zip(tokens, adapters, strict=True)]
    torch.testing.assert_close(encoder.embed(tokens, adapters), torch.cat(alone))
