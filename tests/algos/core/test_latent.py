import math
from functools import partial

import pytest
import torch
from torch.nn.functional import smooth_l1_loss

from algos.core import latent
from tests.algos.core.helpers import (
    DRAWS,
    assert_frequencies,
    assert_near,
    flags,
    gradient,
    ints,
    randn,
    reals,
    rng,
)

ACTIONS = ints([1, 0, 2, 1, 1, 0, 2])
ENDED = flags([0, 0, 0, 1, 0, 0, 0])
STARTS = [0, 0, 0, 0, 4, 4, 4]


class Model:
    def __init__(self):
        self.hidden, self.moves = randn(7, 4, grad=True), randn(3, 4, seed=1, grad=True)
        self.head = randn(4, 3, seed=2, grad=True)

    def transition(self, hidden, action):
        return 0.7 * hidden + self.moves[action]

    def policy(self, hidden):
        return hidden @ self.head

    def rolled(self, source, target):
        state = self.hidden[source]
        for action in ACTIONS[source:target]:
            state = self.transition(state, action)
        return state


def test_forward_prediction_by_hand_with_real_actions():
    hidden, actions, ended = reals([[0], [1], [5], [50]]), reals([[3], [1], [0], [0]]), ENDED[1:5]
    loss = latent.forward_prediction_loss(torch.add, hidden, actions, ended=ended)
    assert_near(loss, [0, 1.5, 0.5 + 2.5, 0])
    assert_near(latent.smoothness_loss(torch.add, hidden, actions, ended=ended), [0, 1.5, 2.5, 0])


@pytest.mark.parametrize("horizon", [None, 2])
def test_forward_prediction_agrees_with_a_plain_loop(horizon):
    m, expected = Model(), torch.zeros(7)
    for t in range(7):
        for source in range(max(STARTS[t], t - (horizon or 7)), t):
            expected[t] += smooth_l1_loss(m.rolled(source, t), m.hidden[t])
    loss = latent.forward_prediction_loss(
        m.transition, m.hidden, ACTIONS, ended=ENDED, horizon=horizon
    )
    assert_near(loss, expected)


@pytest.mark.parametrize("function", [latent.forward_prediction_loss, latent.smoothness_loss])
@pytest.mark.parametrize("train_source", [False, True])
def test_a_source_learns_only_if_asked_and_a_target_never(function, train_source):
    m = Model()
    loss = function(m.transition, m.hidden, ACTIONS, ended=ENDED, train_source=train_source)
    sources = flags([1, 1, 1, 0, 1, 1, 0])
    assert torch.equal(gradient(loss, m.hidden).any(-1), sources & train_source)
    assert gradient(loss, m.moves).any()


@pytest.mark.parametrize(("count", "expected"), [(2, [2 + 0.5, 1.5, 0]), (1, [0.5, 0.5, 0])])
def test_contrastive_value_by_hand_and_with_a_single_action(count, expected):
    hidden, weight = torch.zeros(3, 1, requires_grad=True), reals([2], grad=True)
    loss = latent.contrastive_value_loss(
        lambda h, a: h + a[..., None], lambda h: h @ weight, hidden, ints([0, 1, 0]) % count,
        next_returns=reals([1, count * 3 - 2, 50]), ended=flags([0, 0, 1]),
        action_count=count, rng=rng(),
    )  # fmt: skip
    assert_near(loss, expected)
    assert not gradient(loss, hidden).any()


def test_the_contrasted_action_is_uniform_over_the_others():
    zeros, values = torch.zeros(DRAWS), reals([1, 0, 2, 3])
    loss = latent.contrastive_value_loss(
        lambda h, a: values[a], lambda h: h, zeros, zeros.long() + 1,
        next_returns=zeros, ended=zeros.bool(), action_count=4, rng=rng(),
    )  # fmt: skip
    assert_frequencies(loss.long(), [0, 1, 1, 1], wrong=[1, 1, 1, 1])


@pytest.mark.parametrize("function", [latent.policy_match_loss, latent.action_match_loss])
def test_matching_agrees_with_a_plain_loop_and_its_head_is_frozen_but_current(function):
    m = Model()
    for _ in range(2):
        expected = [torch.zeros(())] * 7
        for t in set(range(7)) - set(STARTS):
            probs = (m.rolled(STARTS[t], t) @ m.head.detach()).softmax(-1)
            match = smooth_l1_loss(probs, m.policy(m.hidden[t]).softmax(-1).detach())
            expected[t] = (
                match if function is latent.policy_match_loss else -probs[ACTIONS[t]].log()
            )
        expected = torch.stack(expected)
        loss = function(m.transition, m.policy, m.hidden, ACTIONS, ended=ENDED)
        assert_near(loss, expected)
        assert_near(gradient(loss, m.moves), gradient(expected, m.moves))
        assert_near(gradient(loss, m.hidden), gradient(expected, m.hidden))
        assert not gradient(loss, m.head).any()
        m.head.data += randn(4, 3, seed=3)


def test_matching_by_hand():
    hidden, stay = reals([[1, 3], [1, 1]]).log(), (lambda h, a: h)
    arguments = stay, partial(torch.mul, 1), hidden, ints([1, 0])
    assert_near(latent.policy_match_loss(*arguments, ended=flags([0, 0])), [0, 0.25**2 / 2])
    assert_near(latent.action_match_loss(*arguments, ended=flags([0, 0])), [0, math.log(4)])
