import pytest
import torch
from torch.nn.functional import one_hot

from taskfit.generators.answer_loss import answer_losses
from taskfit.generators.question_pooling import LinearHead
from taskfit.model.heads.refine import Refiner


def refine_on_blank_features(counts):
    """Return the probability of the first class, where the examples differ only in number."""
    head = LinearHead(torch.zeros(2, 6), torch.zeros(2))
    refiner = Refiner(generated=head, spreads=[1.0] * 6, steps=50, multi_label=False, ordered=False)
    members = one_hot(torch.repeat_interleave(torch.tensor(counts)), 2).float()
    return refiner(torch.zeros(len(members), 6), members).bias.softmax(0)[0].item()


def test_the_shares_of_a_few_examples_hardly_count():
    assert 0.5 < refine_on_blank_features([6, 2]) < 0.56


def test_the_shares_of_many_examples_do():
    assert refine_on_blank_features([3000, 1000]) == pytest.approx(0.75, abs=0.01)


def test_on_a_scale_a_near_miss_costs_less_than_a_far_one():
    logits = torch.tensor([[0.2, 0.7, 0.1], [0.2, 0.1, 0.7]]).log()
    targets = torch.tensor([0, 0])
    cross_entropy = -torch.tensor(0.2).log()
    distances = torch.tensor([0.8**2 + 0.1**2, 0.8**2 + 0.7**2])
    torch.testing.assert_close(answer_losses(logits, targets, False), cross_entropy.expand(2))
    torch.testing.assert_close(answer_losses(logits, targets, True), cross_entropy / 2 + distances)
