from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from taskfit.generators.evidence import Embedded
from taskfit.generators.head import RidgeHead
from taskfit.model.heads.pooled.refine import leave_one_out_loss


def random_task(targets, named=(True, False, True), features=6):
    source = torch.Generator().manual_seed(0)
    vectors = normalize(torch.randn(len(targets) + 3, features, generator=source).double())
    named = torch.tensor(named)
    return Embedded(vectors[3:], torch.tensor(targets).long(), vectors[:3] * named[:, None], named)


def assert_proportional(first, second):
    assert_close(first / first.norm(), second / second.norm())


def compute_directions(x, members, names):
    """M m / sqrt(m^T M m) and M, for the untrained k = 2 and lambda = 2."""
    sums = members.T @ x + 2 * names
    metric = np.linalg.inv(np.eye(x.shape[1]) + x.T @ x / 2)
    return np.stack([metric @ m / np.sqrt(m @ metric @ m) for m in sums]), metric


def compute_scale(x, members, names):
    """The untrained s, over the root mean square length of a left-out example under M."""
    classes = members.shape[1]
    learned = 12 * classes**0.15 * (1 + len(x) / classes) ** 0.1
    squared_lengths = []
    for n in range(len(x)):
        _, metric = compute_directions(np.delete(x, n, 0), np.delete(members, n, 0), names)
        squared_lengths.append(x[n] @ metric @ x[n])
    return learned / np.sqrt(np.mean(squared_lengths))


@pytest.mark.parametrize("features", [4, 30], ids=["more examples", "more features"])
def test_the_weights_follow_the_formula(features):
    task = random_task([0, 0, 1, 1, 1, 0], features=features)
    arrays = task.examples.numpy(), np.eye(3)[task.targets], task.names.numpy()
    expected = compute_scale(*arrays) * compute_directions(*arrays)[0]
    assert_close(RidgeHead().double()(task), torch.tensor(expected), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("multi_label", [False, True])
def test_leave_one_out_equals_fitting_without_each_example(multi_label):
    task = random_task([0, 0, 1, 1, 1, 2])
    x, members, names = task.examples.numpy(), np.eye(3)[task.targets], task.names.numpy()
    if multi_label:
        members[[1, 3, 5], [1, 2, 0]] = 1
        task = replace(task, members=torch.tensor(members))
        named = names[task.named]
        names = np.zeros_like(names)
        names[task.named] = 1.3 * np.linalg.inv(named @ named.T + 0.3 * np.eye(2)) @ named
    expected = []
    for n in range(len(x)):
        directions, _ = compute_directions(np.delete(x, n, 0), np.delete(members, n, 0), names)
        expected.append(compute_scale(x, members, names) * directions @ x[n])
    logits, _ = RidgeHead().double().leave_one_out(task)
    assert_close(logits, torch.tensor(np.stack(expected)), rtol=1e-5, atol=1e-5)


def test_the_only_evidence_for_a_class_is_not_left_out():
    assert RidgeHead().double().leave_one_out(random_task([0, 1, 2]))[1].tolist() == [0, 2]


def test_the_loss_has_the_gradient_that_finite_differences_give():
    head, task = RidgeHead().double(), random_task([0, 0, 1, 1, 1, 2])
    assert torch.autograd.gradcheck(
        lambda x, names: leave_one_out_loss(head, replace(task, examples=x, names=names)),
        (task.examples.clone().requires_grad_(), task.names.clone().requires_grad_()),
    )


def test_sharpening_follows_how_well_the_examples_predict_each_other():
    noise = random_task([0, 1, 2] * 20, named=(False,) * 3, features=30)
    clear = replace(noise, examples=normalize(noise.examples + 0.8 * torch.eye(30)[noise.targets]))
    head = RidgeHead().double()
    assert head.sharpening(noise) < 0.6
    assert head.sharpening(clear) > 0.9


def test_with_many_classes_the_fitted_head_follows_its_formula():
    x = normalize(torch.randn(36, 8, generator=torch.Generator().manual_seed(0)).double())
    task = Embedded(x, torch.arange(12).repeat(3), 0 * x[:12], torch.zeros(12, dtype=torch.bool))
    sums = x.numpy().reshape(3, 12, 8).sum(0)
    spread = x.numpy() - np.tile(sums / 3, (3, 1)) / 2
    metric = np.linalg.inv(np.eye(8) + spread.T @ spread)
    expected = np.stack([metric @ m / np.sqrt(m @ metric @ m) for m in sums])
    assert_proportional(RidgeHead().double().discriminant(task), torch.tensor(expected))
