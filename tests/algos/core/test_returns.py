"""Returns, and the targets and losses of self-play."""

import math
from itertools import product

import pytest
import torch

from algos.core import categorical, returns, selfplay
from tests.algos.core.helpers import assert_near, flags, gradient, ints, randn, reals

NEVER = flags([0, 0, 0])
SECOND = flags([0, 1, 0])


@pytest.mark.parametrize(
    ("terminated", "ended", "expected"),
    [(NEVER, SECOND, [2.5, 3]), (SECOND, SECOND, [1.5, 1]), (SECOND, NEVER, [1.5, 1])],
)
def test_a_truncation_bootstraps_and_a_termination_keeps_its_reward(terminated, ended, expected):
    rewards, values, next_values = reals([1, 1, 100]), reals([0, 0, 0]), reals([0, 4, 0])
    ends = {"terminated": terminated, "ended": ended, "gamma": 0.5}
    for found in (
        returns.gae(rewards, values, next_values, **ends, gae_lambda=1),
        returns.lambda_returns(rewards, next_values, **ends, lam=1),
        returns.upgo_returns(rewards, next_values, **ends, lam=1),
        *returns.vtrace(rewards, values, next_values, log_ratio=values, **ends, lam=1),
    ):
        assert_near(found, [*expected, 100])


def test_a_late_reward_reaches_the_first_step():
    zeros, never = reals([0, 0]), flags([0, 0])
    found = returns.gae(
        reals([0, 1]), zeros, zeros, terminated=never, ended=never, gamma=1, gae_lambda=1
    )
    assert_near(found, [1, 1])


@pytest.mark.parametrize(("terminated", "value"), [(False, 2), (True, 1)])
def test_the_value_of_a_constant_state_is_a_fixed_point(terminated, value):
    ends = {"terminated": flags([terminated] * 3), "ended": ~NEVER, "gamma": 0.5}
    found = returns.lambda_returns(torch.ones(3), torch.full([3], float(value)), **ends, lam=0.9)
    assert_near(found, [value] * 3)


def test_sums_by_hand():
    assert_near(returns.discounted_sum(reals([1, 2, 4]), reals([0.5, 0.25, 9])), [2.5, 3, 4])
    found = returns.monte_carlo_returns(reals([1, 2, 100]), ended=SECOND, gamma=0.5)
    assert_near(found, [2, 2, 100])


@pytest.mark.parametrize(
    ("terminated", "ended", "expected"),
    [
        (NEVER, SECOND, (2, 0.25, 1)),
        (SECOND, SECOND, (2, 0, 1)),
        (NEVER, NEVER, (27, 0.125, 2)),
        (flags([0, 0, 1]), flags([0, 1, 1]), (2, 0.25, 1)),
    ],
)
def test_an_n_step_window_stops_at_its_first_end(terminated, ended, expected):
    found = returns.n_step_return(reals([1, 2, 100]), terminated=terminated, ended=ended, gamma=0.5)
    assert tuple(part.item() for part in found) == expected


def test_upgo_ignores_a_future_worse_than_its_value():
    found = returns.upgo_returns(
        reals([0, -9, 8]), reals([2, 4, 0]), terminated=NEVER, ended=NEVER, gamma=0.5, lam=0.5
    )
    assert_near(found, [1, -6, 8])


def test_vtrace_clips_its_ratios_at_one():
    zeros, log_ratio = reals([0, 0, 0]), reals([9, 0.5, 0.25]).log()
    found = returns.vtrace(
        reals([1, 2, 4]),
        zeros,
        zeros,
        log_ratio=log_ratio,
        terminated=NEVER,
        ended=NEVER,
        gamma=1,
        lam=1,
    )
    assert_near(found.value, [2.5, 1.5, 1])
    assert_near(found.advantage, [2.5, 3, 4])


def plain_targets(method, steps, gamma, lam):
    """One sequence, from the definitions. Each step is a dict of Python numbers."""
    found, later, later_seen = [], None, True
    for step in reversed(steps):
        r, v, next_v = step["r"], step["v"], 0.0 if step["terminated"] else step["next_v"]
        later = next_v if later is None or step["ended"] else later
        weight = lam if later_seen and method != "mc" else 1.0
        blend = (1 - weight) * next_v + weight * later
        target = r + gamma * (max(next_v, blend) if method == "upgo" else blend)
        advantage = target - v
        if method == "vtrace":
            rho = min(math.exp(step["log_ratio"]), 1)
            target = v + rho * (r + gamma * next_v - v) + gamma * weight * rho * (later - next_v)
            advantage = r + gamma * later - v
        found.append((target, advantage))
        later, later_seen = target, step["observed"]
    return found[::-1]


@pytest.mark.parametrize("method", ["mc", "td", "upgo", "vtrace"])
def test_targets_agree_with_a_plain_loop(method):
    rewards, log_ratio, final, *draws = randn(6, 2, 3, 11)
    ended, observed, values = draws[0] > 0.8, draws[1] > -0.3, randn(2, 3, 12, seed=1)
    values, next_values = values[..., :-1], torch.where(ended, final, values[..., 1:])
    named = {"log_ratio": log_ratio, "observed": observed, "ended": ended}
    named["terminated"] = ended & (draws[2] > 0)
    found = selfplay.targets(method, rewards, values, next_values, **named, gamma=0.9, lam=0.7)
    named |= {"r": rewards, "v": values, "next_v": next_values}
    for i, j in product(range(2), range(3)):
        steps = [{name: x[i, j, t].item() for name, x in named.items()} for t in range(11)]
        assert_near(torch.stack(found, dim=-1)[i, j], plain_targets(method, steps, 0.9, 0.7))


def test_an_unknown_method_is_refused():
    named = dict.fromkeys(["log_ratio", "observed", "terminated", "ended", "gamma", "lam"])
    with pytest.raises(ValueError, match="mc, td, upgo, vtrace"):
        selfplay.targets("TD", None, None, None, **named)


def test_zero_sum_values_weigh_those_who_observed():
    values, observed = reals([[1, 1, 50, 50], [-3, 50, 2, 50]]), flags([[1, 1, 0, 0], [1, 0, 1, 0]])
    assert_near(selfplay.zero_sum_values(values, observed), [[2, 1, -2, 0], [-2, -1, 2, 0]])


def test_a_state_advances_only_on_an_observation():
    found = selfplay.advance_state(torch.zeros(2, 3), torch.ones(2, 3), flags([0, 1]))
    assert found.tolist() == [[0, 0, 0], [1, 1, 1]]


def test_each_player_learns_from_its_own_advantage_on_its_own_turns():
    logits = torch.zeros(3, 3, requires_grad=True)
    played = categorical.log_softmax(logits, flags([1, 0, 1])), ints([0, 0, 1])
    named = {
        "advantage": reals([1, -1, 50]),
        "log_ratio": reals([3, 0.5, 1]).log(),
        "turn": flags([1, 1, 0]),
        "progress": reals([0, 1, 0]),
        "entropy_coef": 0.1,
        "entropy_decay": 0.2,
    }
    loss = selfplay.policy_loss(*played, **named)
    assert_near(loss / math.log(2), [1 - 0.1, -0.5 - 0.02, 0])
    assert_near(gradient(loss, logits), [[-0.5, 0, 0.5], [0.25, 0, -0.25], [0, 0, 0]])
    with pytest.raises(ValueError, match="must be equal"):
        selfplay.policy_loss(*played, **named | {"advantage": named["advantage"].sum(0, True)})


def test_the_two_value_heads():
    heads, zeros = (reals([2, 50]), reals([3, 50])), reals([0, 0])
    loss = selfplay.value_loss(
        *heads, outcome_target=zeros, return_target=zeros, observed=flags([1, 0])
    )
    assert_near(loss, [2 + 2.5, 0])
