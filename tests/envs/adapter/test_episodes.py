"""Episode ends, in single and vector environments."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import Autoreset, TimeLimit

from bench.errors import UsageError
from envs.adapter import GymnasiumBatch, gymnasium_batch
from tests.envs.adapter.toys import Counter, counter, probed, rollout, task_of
from tests.helpers import small_trial


def bare(mode, count):
    return SyncVectorEnv([Counter] * count, autoreset_mode=mode)


def wrapped(mode, count):
    return gym.vector.VectorWrapper(bare(mode, count))


class Reuser(Counter):
    def __init__(self):
        super().__init__()
        self.buffer = np.zeros(1, np.float32)

    def observe(self):
        self.buffer[0] = self.count
        return self.buffer


MAKERS = {
    "plain": Counter,
    "reused buffer": Reuser,
    "Autoreset": lambda: Autoreset(Counter()),
    "async": lambda: AsyncVectorEnv([Counter]),
} | {
    f"{kind.__name__} {mode.value} of {count}": partial(kind, mode, count)
    for kind in (bare, wrapped)
    for mode in AutoresetMode
    for count in (1, 3)
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_only_true_transitions_are_stored(make):
    trial = small_trial("dqn", task_of(make), [0, 1], budget=18, num_envs=2, n_step=1).finish()
    data = trial.agent.replay.data
    pairs = zip(data["obs"][1, ::2, 0].tolist(), data["next_obs"][1, ::2, 0].tolist(), strict=True)
    assert list(pairs) == [(0, 1), (1, 2), (2, 3)] * 3
    assert data["terminated"][1, ::2].tolist() == [False, False, True] * 3
    assert trial.scores == [[3, 3], [3, 3]]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("wrap", [lambda vector: vector, gym.vector.VectorWrapper])
def test_every_kind_of_sub_environment_is_played_whole(mode, wrap):
    makers = [partial(Counter, 2), partial(Counter, 5)]
    batch = GymnasiumBatch(lambda: wrap(SyncVectorEnv(makers, autoreset_mode=mode)), 8)
    seen = {tuple(row) for row in rollout(batch, range(0, 16, 2), 9)[..., 0].T.tolist()}
    assert seen == {(0, 1) * 5, (0, 1, 2, 3, 4) * 2}


def test_a_natively_batched_environment_keeps_its_sub_environments_apart():
    make = partial(gym.make_vec, "CartPole-v1", 4)
    together = rollout(GymnasiumBatch(make, 3), [5, 6, 7], 30)
    assert np.array_equal(together[:, 2:], rollout(GymnasiumBatch(make, 1), [7], 30))
    assert GymnasiumBatch(make, 1).max_episode_steps == 500


def test_a_wrapped_async_environment_is_refused():
    with pytest.raises(UsageError, match="toy cannot be used: it is a wrapped AsyncVectorEnv"):
        probed(lambda: gym.vector.VectorWrapper(AsyncVectorEnv([Counter])))


def test_an_endless_episode_is_cut_off_and_the_user_is_told(monkeypatch, caplog):
    monkeypatch.setattr(gymnasium_batch, "FALLBACK_EPISODE_STEPS", 12)
    gymnasium_batch._warn_of_cap.cache_clear()
    trial = small_trial("random", task_of(partial(Counter, np.inf)), [0], budget=4).finish()
    assert trial.scores == [[12], [12]]
    assert caplog.text.count("toy states no step limit") == 1


def test_a_given_limit_truncates_and_does_not_terminate(caplog):
    batch = GymnasiumBatch(partial(Counter, np.inf), 1, max_episode_steps=1)
    batch.reset([0])
    next_obs, _, terminated, truncated, obs, _ = batch.step(np.array([0]))
    assert (next_obs.item(), obs.item(), terminated.item(), truncated.item()) == (1, 0, False, True)
    assert not caplog.text


def test_a_time_limit_above_the_fallback_is_kept():
    assert GymnasiumBatch(lambda: TimeLimit(Counter(), 50_000), 1).max_episode_steps == 50_000


def test_retired_environments_are_not_stepped():
    batch = GymnasiumBatch(partial(Counter, 9), 2)
    batch.reset([0, 1])
    batch.retire(np.array([True, False]))
    assert batch.step(np.array([0, 0])).obs.tolist() == [[0], [1]]


@pytest.mark.parametrize("reward", [2, np.float32(2), np.array(2), np.array([2.0]), [2]])
def test_a_reward_may_be_any_one_number(reward):
    batch = GymnasiumBatch(counter(pay=lambda *_: reward), 1)
    batch.reset([0])
    assert batch.step(np.array([0])).reward.tolist() == [2.0]


class Rounds(gym.Wrapper):
    """Plays four inner episodes as one."""

    def reset(self, **arguments):
        self.played = 0
        return super().reset(**arguments)

    def step(self, action):
        obs, reward, *ends, info = super().step(action)
        self.played += any(ends)
        return self.env.reset()[0] if any(ends) else obs, reward, self.is_over(), False, info

    def is_over(self):
        return self.played == 4


class Rematch(Rounds):
    """Ends with its first round only if that was very short, so its limit can seem to hold."""

    def reset(self, **arguments):
        self.steps = 0
        return super().reset(**arguments)

    def is_over(self):
        self.steps += 1
        return super().is_over() or self.played == self.steps == 1


class Doubled(gym.Wrapper):
    def step(self, action):
        obs, reward, *rest = super().step(action)
        return obs, 2 * reward, *rest


def two_steps():
    return TimeLimit(Counter(np.inf), 2)


@pytest.mark.parametrize(
    ("make", "given", "score", "limit"),
    [
        (lambda: Rounds(two_steps()), None, 8, gymnasium_batch.FALLBACK_EPISODE_STEPS),
        (lambda: Rounds(two_steps()), 5, 5, 5),
        (lambda: TimeLimit(Rounds(two_steps()), 7), None, 7, 7),
        (lambda: Rounds(gym.make("MountainCar-v0", max_episode_steps=3)), None, -12, 10_000),
        (lambda: Rematch(two_steps()), None, 8, 2),
        (lambda: Doubled(two_steps()), None, 4, 2),
        (lambda: Doubled(two_steps()), 5, 4, 2),
    ],
)
def test_an_inner_time_limit_ends_only_what_it_really_ends(make, given, score, limit, caplog):
    task = task_of(make, given)
    assert small_trial("random", task, [0], budget=4).finish().scores[-1] == [score]
    assert task.evaluate(1).max_episode_steps == limit
    assert not caplog.text


def test_one_sub_environments_time_limit_does_not_cap_another():
    makers = [two_steps, lambda: TimeLimit(Counter(np.inf), 5)]
    for order in (makers, makers[::-1]):
        batch = GymnasiumBatch(partial(SyncVectorEnv, order), 8)
        assert set(rollout(batch, range(0, 16, 2), 9).max(axis=0).ravel()) == {1, 4}
