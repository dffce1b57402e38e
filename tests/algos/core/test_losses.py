"""Losses of policies and values, priorities, trust regions and norms."""

import math

import pytest
import torch

from algos.core import norms, policy_losses, priorities, trust_region, value_losses
from tests.algos.core.helpers import assert_near, gradient, randn, reals


def test_the_policy_gradient_leaves_the_advantage_alone():
    log_prob, advantage = reals([-1, -2], grad=True), reals([3, -1], grad=True)
    loss = policy_losses.policy_gradient_loss(log_prob, advantage)
    assert_near(loss, [3, -2])
    assert not gradient(loss, advantage).any()


def test_the_surrogate_is_pessimistic_for_either_sign_of_advantage():
    log_ratio = reals([2, 2, 0.5, 0.5, 1]).log().requires_grad_()
    loss = policy_losses.clipped_surrogate_loss(log_ratio, reals([1, -1, 1, -1, 1]), 0.2)
    assert_near(loss, [-1.2, 2, -0.5, 0.8, -1])
    assert_near(gradient(loss, log_ratio), [0, 2, -0.5, 0, -1])


def test_a_clipped_sample_has_no_gradient_however_extreme():
    log_ratio = reals([200, -200], grad=True)
    loss = policy_losses.clipped_surrogate_loss(log_ratio, reals([1, -1]), 0.2)
    assert_near(gradient(loss, log_ratio), [0, 0])


@pytest.mark.parametrize(
    "loss",
    [
        policy_losses.policy_gradient_loss,
        lambda a, b: policy_losses.clipped_surrogate_loss(a, b, 0.2),
        lambda a, b: value_losses.clipped_value_loss(a, a, b, 0.2),
        value_losses.squared_loss,
        value_losses.huber_loss,
        value_losses.cross_entropy,
    ],
)
def test_a_column_does_not_broadcast_against_a_row(loss):
    with pytest.raises(ValueError, match=r"\[3\] and \[3, 1\]"):
        loss(torch.zeros(3), torch.zeros(3, 1))


def test_ratios_by_hand():
    log_ratio = reals([0, math.log(2), 500], grad=True)
    weight = policy_losses.importance_weight(log_ratio, 10)
    assert_near(weight, [1, 2, 10])
    assert not weight.requires_grad
    assert_near(policy_losses.approximate_kl(log_ratio[:2]), [0, 1 - math.log(2)])


def test_standardizing_is_by_row_and_a_last_minibatch_of_one_is_finite():
    assert_near(policy_losses.standardize(reals([[1, 3], [70, 10]])), [[-1, 1], [1, -1]])
    assert_near(policy_losses.standardize(reals([[5]])), [[0]])
    assert not policy_losses.standardize(torch.full((2, 333), 1234.567)).any()


def test_value_losses_by_hand_and_with_constant_targets():
    value, target = reals([1, 4]), reals([0, 0], grad=True)
    for loss, expected in (
        (value_losses.squared_loss(value, target), [0.5, 8]),
        (value_losses.huber_loss(value, target, delta=2), [0.5, 6]),
        (value_losses.clipped_value_loss(value, reals([3, 0]), target, 1), [2, 8]),
    ):
        assert_near(loss, expected)
        assert not loss.requires_grad


def test_the_quantile_loss_by_hand():
    quantiles, taus = reals([0, 0], grad=True), value_losses.quantile_midpoints(2)
    loss = value_losses.quantile_huber_loss(quantiles, taus, reals([2, 2, 2]))
    assert_near(loss, 1.5)
    assert_near(gradient(loss, quantiles), [-0.25, -0.75])


@pytest.mark.parametrize("kappa", [0, 0.5, 2])
def test_each_row_can_have_levels_of_its_own(kappa):
    quantiles, taus, targets = randn(2, 3), randn(2, 3, seed=1).sigmoid(), randn(2, 3, seed=2)
    expected = [0.0, 0.0]
    for row in range(2):
        for theta, tau in zip(quantiles[row].tolist(), taus[row].tolist(), strict=True):
            for u in (targets[row] - theta).tolist():
                huber = u * u / 2 / kappa if abs(u) < kappa else abs(u) - kappa / 2
                expected[row] += abs(tau - (u < 0)) * huber / 3
    assert_near(value_losses.quantile_huber_loss(quantiles, taus, targets, kappa), expected)


def test_fitted_quantiles_are_those_of_their_levels():
    quantiles, taus = torch.zeros(4, requires_grad=True), value_losses.quantile_midpoints(4)
    uniform = torch.linspace(0, 1, 401)
    for _ in range(30):
        loss = value_losses.quantile_huber_loss(quantiles, taus, uniform, kappa=0.001)
        quantiles.data -= 0.5 * gradient(loss, quantiles)
    assert_near(quantiles, [0.125, 0.375, 0.625, 0.875], 0.003)


def test_cosine_features():
    assert_near(value_losses.cosine_features(reals([0.5, 1]), 3), [[1, 0, -1], [1, -1, 1]])


@pytest.mark.parametrize(
    ("atoms", "expected"),
    [([-5, 0.25, 7], [0.2, 0.225, 0.575]), ([-1, 0, 1], [0.2, 0.3, 0.5]), ([0, 0, 0], [0, 1, 0])],
)
def test_the_projection_loses_no_mass_on_an_atom_or_beyond_the_ends(atoms, expected):
    probs = reals([0.2, 0.3, 0.5])
    assert_near(value_losses.categorical_projection(probs, reals(atoms), -1, 1), expected)


def test_cross_entropy_with_an_impossible_atom():
    logits, target = reals([0, 0, -math.inf], grad=True), reals([0.25, 0.75, 0], grad=True)
    loss = value_losses.cross_entropy(logits, target)
    assert_near(loss, math.log(2))
    assert_near(gradient(loss, logits), [0.25, -0.25, 0])
    assert not gradient(loss, target).any()


def test_priorities_by_hand():
    priority = priorities.priority(reals([[1, -4], [100, 400]], grad=True), 0.5)
    probabilities = priority / priority.sum(-1, keepdim=True)
    weights = priorities.importance_weights(probabilities, 1)
    assert_near(probabilities[0], [1 / 3, 2 / 3])
    assert_near(weights, [[1, 0.5], [1, 0.5]])
    assert_near((weights[0] * reals([2, 4])).mean(), 2)
    assert_near(priorities.importance_weights(reals([1, 4]), 0.5), [1, 0.5])
    assert priorities.priority(reals(0), 0.5) > 0
    assert not priority.requires_grad


def test_conjugate_gradient_solves_each_row_at_its_own_scale():
    roots, b = randn(3, 5, 5), randn(3, 5, seed=1) * reals([[1e-9], [1e6], [0]])
    matrices = roots @ roots.mT + 0.1 * torch.eye(5)
    x = trust_region.conjugate_gradient(lambda v: (matrices @ v[..., None])[..., 0], b, 8)
    torch.testing.assert_close(x, torch.linalg.solve(matrices, b), rtol=1e-6, atol=0)


def test_conjugate_gradient_rests_once_it_is_exact():
    x = trust_region.conjugate_gradient(lambda v: v * reals([2, 3, 7]), reals([2, 1, 7]), 200)
    assert_near(x, [1, 1 / 3, 1])


def test_a_step_reaches_the_edge_of_the_trust_region():
    x = reals([[3, 4], [0, 0]])
    assert_near(trust_region.trust_region_step(x, 2 * x, 0.01), [[0.06, 0.08], [0, 0]])


def test_the_global_norm_skips_none_and_can_keep_seeds_apart():
    nest = {"a": reals([3, 0]), "b": [None, (reals([[4, 0], [0, 12]]),)]}
    assert_near(norms.global_norm(nest), 13)
    assert_near(norms.global_norm(nest, leading=1), [5, 12])
    assert norms.global_norm([None]) == 0
    assert norms.global_norm(x for x in [reals(-2)]) == 2
