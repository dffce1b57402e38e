"""Averages, curiosity and skills."""

import math

import numpy as np
import pytest
import torch

from algos.core import averages, intrinsic, skills
from tests.algos.core.helpers import assert_near, flags, gradient, ints, randn, reals

BATCHES = [randn(2, size, seed=size) + size for size in (3, 1, 6, 4)]


def last_two(state, values):
    return averages.window(state[1] if state else (), values, 2)


@pytest.mark.parametrize(
    ("update", "weights"),
    [
        (averages.cumulative, [3, 1, 6, 4]),
        (last_two, [0, 0, 6, 4]),
        (lambda a, x: averages.exponential(a, x, 0.5), [1, 2, 4, 8]),
        (averages.adaptive, [1, 8, 36, 120]),  # The rates are 1, 8/9, 8/10 and 8/11.
    ],
)
def test_an_average_is_the_weighted_moments_of_its_batches(update, weights):
    state = None
    for batch in BATCHES:
        state = update(state, batch)
    average = state[0] if update is last_two else state
    values = torch.cat(BATCHES, dim=-1).numpy()
    each = np.repeat(np.divide(weights, [3, 1, 6, 4]), [3, 1, 6, 4])
    mean = np.average(values, axis=-1, weights=each)
    assert_near(average.mean, mean)
    assert_near(average.variance, np.average((values - mean[:, None]) ** 2, -1, each))
    assert_near(average.minimum, BATCHES[-1].amin(-1))
    assert_near(average.maximum, BATCHES[-1].amax(-1))


def test_a_large_mean_does_not_cancel_the_variance():
    values, average = reals([1e6 - 0.5, 1e6 + 0.5]), None
    for value in values.repeat(50):
        average = averages.cumulative(average, value.view(1))
    assert_near(average.variance, 0.25)
    assert_near(averages.normalize(values, average), [-1, 1])


def test_normalizing_by_hand():
    average, values = averages.summarize(reals([-1, 7])), reals([7, 100])
    assert_near(averages.normalize(values, average, clip=5), [1, 5])
    assert_near(averages.normalize(values, average, centre=False), [1.4, 20])
    assert averages.normalize(values, average).dtype == torch.float32
    assert_near(averages.normalize(reals([3]), averages.summarize(reals([3]))), [0])


def test_the_forward_loss_trains_its_model_alone_and_spans_no_reset():
    features, following = reals([[1, 2], [0, 0]], grad=True), reals([[0, 0], [50, 50]], grad=True)
    weight = reals(1, grad=True)
    loss = intrinsic.forward_loss(
        lambda x, a: weight * x + a, features, reals([[1], [1]]), following, ended=flags([0, 1])
    )
    assert_near(loss, [(4 + 9) / 4, 0])
    assert_near(gradient(loss, weight), (2 + 6) / 2)
    assert not gradient(loss, features).any()
    assert not gradient(loss, following).any()


def test_the_inverse_loss_suits_the_action():
    prediction = reals([[1, 3], [1, 3]])
    loss = intrinsic.inverse_loss(prediction.log(), ints([0, 0]), ended=flags([0, 1]))
    assert_near(loss, [math.log(4), 0])
    assert_near(intrinsic.inverse_loss(prediction, reals([[0, 0], [1, 1]])), [2.5, 1])


def test_distillation_sums_and_leaves_its_target_alone():
    loss = intrinsic.distillation_loss(reals([1, 3]), reals([0, 1], grad=True))
    assert_near(loss, 5)
    assert not loss.requires_grad


def test_the_return_filter_runs_over_time_and_not_over_environments():
    rewards = reals([[1, 1, 1], [0, 0, 0]])
    first = intrinsic.return_filter(rewards, 0.5)
    assert_near(first, [[1, 1.5, 1.75], [0, 0, 0]])
    assert_near(
        intrinsic.return_filter(rewards[:, :2], 0.5, first[:, -1]), [[1.875, 1.9375], [0, 0]]
    )
    assert_near(intrinsic.return_filter(reals([4, 0, 1]), 0.5), [4, 2, 2])


def test_a_first_state_earns_no_skill_reward():
    log_q = reals([0.5, 0.5]).log().requires_grad_()
    reward = skills.skill_reward(log_q, math.log(0.25), first=flags([1, 0]))
    assert_near(reward, [0, math.log(2)])
    assert not reward.requires_grad


def test_infogan_penalties_by_hand_and_with_their_gradients():
    logits = reals([[0.5, 0.5], [0.75, 0.25]], grad=True)
    mean = reals([[1.3, 4.6, 7.1], [0.2, 11.4, 1.0]], grad=True)
    log_std = reals([[1, 0.5, 3.1], [0.2, 3.5, 4.9]]).log()
    continuous = skills.continuous_penalty(mean, log_std, reals([[1.4, 4, 5], [-1, 7, 2]]))
    discrete = skills.discrete_penalty(logits, ints([[0, 1], [1, 0]]))
    assert_near(
        skills.infogan_penalty(skills.discrete_penalty(logits, ints([1, 0])), None), 0.583612
    )
    for reduction, expected in {
        "none": [0.708612, 4.491654],
        "sum": 5.200266,
        "mean": 2.600133,
    }.items():
        penalty = skills.infogan_penalty(discrete, continuous, reduction)
        assert_near(penalty, expected)
        assert gradient(penalty, logits).any()
        assert gradient(penalty, mean).all()
    with pytest.raises(ValueError, match="none, sum or mean"):
        skills.infogan_penalty(discrete, continuous, "max")


def test_the_inception_score_runs_from_one_to_the_number_of_classes():
    assert_near(skills.inception_score(randn(4).expand(6, 4)), 1)
    assert_near(skills.inception_score(torch.eye(4).repeat(2, 1).log()), 4)
    unused = torch.eye(4)[:3].log().requires_grad_()
    assert_near(skills.inception_score(unused), 3)
    assert gradient(skills.inception_score(unused), unused).isfinite().all()
    probs = randn(5, 3).softmax(-1)
    expected = (probs * (probs / probs.mean(0)).log()).sum(-1).mean().exp()
    assert_near(skills.inception_score(probs.log()), expected)
