import math

import pytest
import torch

from algos.core import gaussian, information
from algos.parts.streams import Streams
from benchmarks.information import triple, y_given
from tests.algos.core.helpers import (
    DRAWS,
    assert_distributed,
    assert_frequencies,
    assert_near,
    gradient,
    ints,
    normal_cdf,
    randn,
    reals,
    repeated,
    rng,
)


def test_estimators_by_hand():
    joint, marginal = reals([1, 3]).log(), reals([1, 2, 6]).log()
    half = math.log(3) / 2
    assert_near(information.dv_bound(joint, marginal), half - math.log(3))
    assert_near(information.kld_bound(joint, marginal), half - 3 + 1)
    assert_near(information.jsd_loss(joint, marginal), math.log(8 / 3) / 2 + math.log(42) / 3)
    assert_near(information.jsd_estimate(joint), half)
    assert_near(information.ml_estimate(joint, reals([-1, -3])), half + 2)
    assert_near(information.dv_bound(joint + 1000, marginal + 1000), -half, 1e-3)


def test_the_dv_gradient_is_divided_by_the_moving_average():
    joint, marginal = reals([0, 0], grad=True), reals([1, 3]).log().requires_grad_()
    loss, log_average = information.dv_loss(joint, marginal, None)
    assert_near(
        gradient(loss, marginal), -gradient(information.dv_bound(joint, marginal), marginal)
    )
    assert not log_average.requires_grad
    loss, log_average = information.dv_loss(joint, marginal, reals(10).log(), rate=0.25)
    assert_near(log_average.exp(), 8)
    assert_near(gradient(loss, marginal), [1 / 16, 3 / 16])
    assert_near(gradient(loss, joint), [-0.5, -0.5])


@pytest.mark.parametrize(
    "negatives",
    [
        lambda x, y: (x, information.shuffled(y, rng())),
        lambda x, y: (x, information.shifted(y)),
        lambda x, y: (x, information.from_buffer(y, len(x), rng())),
        lambda x, y: information.from_buffers(x, y, DRAWS, rng()),
    ],
)
def test_the_best_critic_finds_the_information_of_a_gaussian_pair(negatives):
    def critic(x, y):
        given = gaussian.log_prob(y, 0.6 * x, reals([0.8]).log())
        return given - gaussian.log_prob(y, reals([0]), reals([0]))

    x, noise = randn(2, DRAWS, 1)
    y = 0.6 * x + 0.8 * noise
    joint, marginal = critic(x, y), critic(*negatives(x, y))
    for bound in (information.dv_bound, information.kld_bound):
        assert_near(bound(joint, marginal), -math.log(0.8), 0.02)
        assert bound(joint, joint) < 0  # True pairs are no negatives.


def test_negatives_are_drawn_evenly():
    rows = repeated(ints([[0], [1], [2]]))
    orders = information.shuffled(rows, rng()).squeeze(-1)
    assert (orders.sort().values == ints([0, 1, 2])).all()
    assert_frequencies(orders[:, :2] @ ints([3, 1]), 1 - torch.eye(3), wrong=torch.ones(9))
    xs, ys = information.from_buffers(rows[0], rows[0], DRAWS, rng())
    assert_frequencies(3 * xs + ys, torch.ones(9), wrong=torch.eye(3))
    assert information.shifted(rows[0]).tolist() == [[2], [0], [1]]
    ys = information.from_conditional(lambda z: (2 * z, z.log()), repeated(reals([3])), rng())
    assert_distributed(ys, normal_cdf(6, 3), wrong=normal_cdf(6, 3.5))


def test_the_true_densities_give_the_conditional_information():
    def log_densities(y):
        given_both = (z + x * z) * (z > 0), math.log(0.5) * (z > 0)
        return gaussian.log_prob(y, *given_both), gaussian.log_prob(y, *y_given(z))

    x, y, z, _ = (part[0] for part in triple(100_000, Streams([0])))
    assert_near(information.ml_estimate(*log_densities(y)), 0.581356, 0.01)
    negatives = information.from_conditional(y_given, z, rng())
    scores = (torch.sub(*log_densities(values)) for values in (y, negatives))
    assert_near(information.kld_bound(*scores), 0.581356, 0.03)
