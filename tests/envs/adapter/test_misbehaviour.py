"""Environments that break the rules give the right result, or are named with the cause."""

import random
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces, wrappers

from bench.errors import UsageError
from envs.adapter import GymnasiumBatch
from envs.adapter.generators import WATCHED_CALLS
from envs.batch import EnvError
from tests.envs.adapter.toys import Counter, counter, probed, rollout, task_of
from tests.helpers import same_bits, small_trial

DRAWS = {
    "numpy": lambda env: np.random.randn(1),
    "python": lambda env: [random.random()],
    "torch": lambda env: torch.rand(1).numpy(),
    "its space": lambda env: env.observation_space.sample(),
}


def global_states():
    return [np.random.get_state()[1:3], random.getstate(), torch.get_rng_state()]


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_an_environment_that_uses_a_global_rng_depends_on_its_seed_alone(draw):
    make, before, steps = counter(observe=draw), global_states(), WATCHED_CALLS + 8
    together = rollout(GymnasiumBatch(make, 3), [2, 4, 6], steps)
    assert same_bits(before, global_states())
    assert len(np.unique(together)) == together.size
    assert np.array_equal(together[:, 1:2], rollout(GymnasiumBatch(make, 1), [4], steps))


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_evaluation_does_not_change_training(draw):
    task = task_of(counter(observe=draw))
    rarely, often = (small_trial("a2c", task, [0], 48, count).finish() for count in (1, 4))
    assert same_bits(rarely.agent.state_dict(), often.agent.state_dict())


def test_an_rng_that_is_first_used_late_is_still_kept_from_the_agent():
    late = counter(observe=lambda env: [random.random() if env.count > 2 * WATCHED_CALLS else 0])
    before = global_states()
    seen = rollout(GymnasiumBatch(partial(late, 999), 2), [0, 2], 3 * WATCHED_CALLS)
    assert same_bits(before, global_states())
    assert len(np.unique(seen[-20:])) == 40


def test_a_reset_that_ignores_its_seed_is_seeded_all_the_same():
    make = counter(reset=lambda env, seed=None: (env.np_random.random(1), {}))
    starts = GymnasiumBatch(make, 3).reset([2, 4, 2])
    assert starts[0] == starts[2] != starts[1]


class Leaky(Counter):
    ever = 0

    def pay(self, action):
        self.ever += 1
        return self.ever

    def observe(self):
        return np.array([self.ever], np.float32)


def test_state_that_survives_a_reset_does_not_reach_the_next_evaluation(caplog):
    trial = small_trial("random", task_of(Leaky), [0], budget=8, evaluations=2).finish()
    assert trial.scores == [[1 + 2 + 3]] * 3
    probed(Leaky)
    assert "toy: Leaky keeps state over a seeded reset" in caplog.text


def test_an_rng_that_cannot_be_seeded_is_reported(caplog):
    probed(counter(observe=lambda env: np.random.default_rng().random(1)))
    assert "toy: the same seed and actions gave it different episodes" in caplog.text


def test_a_sound_environment_gets_no_warning(caplog):
    spec, limit = probed(partial(gym.make, "Pendulum-v1"))
    assert (spec.actions.bounded, limit, caplog.text) == ((True,), 200, "")


class Centred(gym.ObservationWrapper):
    mean = 0.0

    def observation(self, obs):
        self.mean += 0.1 * (obs - self.mean)
        return obs - self.mean


def late(value):
    """An environment whose third observation is `value`."""
    return lambda env: value if env.count == 2 else env.observation_space.sample()


def observing(space, value):
    return counter(observation_space=space, observe=late(value))


old_step = counter(step=lambda env, action: (env.observe(), 1.0, False, {}))
the_only_one = Counter()
BOX, BYTES = spaces.Box(0, 1, (3,)), spaces.Box(0, 255, (1,), np.uint8)
REFUSED = [
    (counter(reset=lambda env: env.observe()), "reset takes no seed. That is the old Gym API"),
    (counter(reset=lambda env, seed=None: np.zeros(2)), r"not return \(obs, info\).*old Gym"),
    (old_step, "4 values, not 5. That is the old Gym API"),
    (lambda: wrappers.TimeLimit(old_step(), 5), "4 values, not 5"),
    (type("Old", (), {"step": None}), "gives a Old, which is no gymnasium.Env.*old Gym"),
    (lambda: None, "gives a NoneType"),
    (lambda: the_only_one, "same object every time"),
    (counter(action_space=None), "action_space is not set"),
    (counter(pay=lambda *_: np.nan), "reward is not finite: got nan"),
    (counter(pay=lambda *_: -np.inf), "reward is not finite: got -inf"),
    (counter(pay=lambda *_: None), "reward must be one number: got None"),
    (counter(pay=lambda *_: [1, 2]), "reward must be one number"),
    (counter(pay=lambda *_: 1 / 0), r"ZeroDivisionError.*test_misbehaviour.py, line"),
    (observing(BOX, [0, np.nan, 0]), "observation is not finite: it holds nan"),
    (observing(spaces.Box(0, 1, (1,), float), [1e300]), "observation is not finite"),
    (observing(BOX, [0.5]), r"has shape \(1,\), but its space is Box"),
    (observing(BOX, None), "observation is a NoneType"),
    (observing(BYTES, [0.5]), "holds 0.5, but its space"),
    (observing(BYTES, [300]), "holds 300, but its space"),
    (observing(spaces.Discrete(3, start=1), 0), "holds 0, but its space is Discrete"),
    (observing(spaces.MultiDiscrete([2, 5]), [2, 0]), "holds 2, but its space"),
    (observing(spaces.Dict(x=BOX), {}), "observation at 'x' is missing"),
    (observing(spaces.Dict(x=BOX, say=spaces.Text(4)), {}), "at 'say' is a Text space"),
    (observing(spaces.Dict(x=BOX, seat=BOX), {}), "'seat' is kept for board games"),
    (observing(spaces.Discrete(10**9), 0), "over 100,000 categories"),
    (counter(action_space=spaces.Sequence(BOX)), "action is a Sequence space"),
    (counter(action_space=spaces.Box(0, 2**62, (1,), np.int64)), "over 10,000 values"),
    (lambda: wrappers.NormalizeObservation(Counter()), "NormalizeObservation keeps running stat"),
    (lambda: Centred(Counter()), "Centred keeps state.*normalize_obs"),
    (lambda: wrappers.NormalizeReward(Counter()), "NormalizeReward rescales.*`wrappers`"),
    (
        lambda: wrappers.vector.NormalizeObservation(gym.make_vec("CartPole-v1", 2)),
        "NormalizeObservation keeps running stat",
    ),
]


@pytest.mark.parametrize(("make", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_what_cannot_work_is_refused_before_training(make, cause):
    with pytest.raises(UsageError, match=f"^toy cannot be used: .*{cause}") as refusal:
        probed(make)
    assert "\n" not in str(refusal.value)


def test_nan_that_comes_too_late_for_the_probe_stops_training():
    make = partial(counter(observe=lambda env: [np.nan if env.count == 300 else 0]), 400)
    probed(make)
    with pytest.raises(EnvError, match="observation is not finite"):
        rollout(GymnasiumBatch(make, 1), [0], 300)


def test_values_beyond_the_bounds_of_a_box_pass_unchanged():
    make = counter(observation_space=spaces.Box(0, 1, (1,)))
    assert rollout(GymnasiumBatch(make, 1), [0], 2).ravel().tolist() == [0, 1, 2]
