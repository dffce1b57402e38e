from copy import deepcopy

import pytest
import torch

from algos.parts import kernels
from algos.parts.normalizers import Normalizer, RewardScaler
from algos.parts.replay import Replay
from algos.parts.rollout import Rollout, minibatches
from algos.parts.spec import Actions, Feature, Spec, Step
from algos.parts.streams import Streams


def spec(num_envs=1):
    return Spec(Feature((1,)), Actions((2,)), seeds=1, num_envs=num_envs, budget=1000)


def step(time, rewards, terminated=False, truncated=False, first=False):
    """One seed's step, whose observation is the time."""
    reward = torch.tensor([rewards], dtype=torch.float32)
    obs = torch.full((*reward.shape, 1), float(time))
    flags = (torch.full(reward.shape, flag) for flag in (terminated, truncated, first))
    return Step(obs, torch.zeros_like(obs, dtype=torch.long), reward, obs + 0.5, *flags)


@pytest.fixture(params=["fused", "plain"])
def either_path(request, monkeypatch):
    if request.param == "plain":
        monkeypatch.setattr(kernels, "handles", lambda tensor: False)


@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize(
    ("end", "restart", "discount"),
    [({"truncated": True}, True, 0.25), ({"terminated": True}, True, 0), ({}, True, 0.25)],
    ids=["truncated", "terminated", "broken off by a resume"],
)
def test_an_n_step_window_stops_at_the_episodes_end(end, restart, discount):
    replay = Replay(spec(), capacity=10, gamma=0.5, n_step=3)
    for each in (step(0, [1]), step(1, [2], **end), step(2, [100], first=restart)):
        replay.add(each)
    batch = replay.sample(4, Streams([0]))
    assert batch.reward.tolist() == [[2] * 4]
    assert batch.discount.tolist() == [[discount] * 4]
    assert batch.next_obs.unique().tolist() == [1.5]


@pytest.mark.usefixtures("either_path")
def test_windows_keep_to_their_environment_and_never_cross_the_write_head():
    replay = Replay(spec(num_envs=2), capacity=10, gamma=0.5, n_step=2)
    for time in range(13):
        replay.add(step(time, [1, 100]))
    batch = replay.sample(500, Streams([0]))
    assert batch.reward.unique().tolist() == [1.5, 150]
    assert batch.obs.unique().tolist() == [8, 9, 10, 11]
    assert torch.equal(batch.next_obs, batch.obs + 1.5)


def test_empty_slots_are_never_drawn_and_only_termination_stops_the_bootstrap():
    replay = Replay(spec(), capacity=100, gamma=0.5)
    for each in (step(1, [1]), step(2, [1], truncated=True), step(3, [1], terminated=True)):
        replay.add(each)
    batch = replay.sample(200, Streams([0]))
    pairs = zip(batch.obs.flatten().tolist(), batch.discount.flatten().tolist(), strict=True)
    assert set(pairs) == {(1, 0.5), (2, 0.5), (3, 0)}


def test_a_rollout_puts_time_after_the_environments_and_truncates_where_a_resume_broke_in():
    rollout = Rollout(3)
    for each in (step(0, [1, 2]), step(1, [3, 4]), step(2, [5, 6], first=True)):
        assert not rollout.full
        rollout.add(each)
    steps = rollout.take()
    assert steps.reward.tolist() == [[[1, 3, 5], [2, 4, 6]]]
    assert steps.truncated[0, 0].tolist() == [False, True, False]
    assert not rollout.full


def test_minibatches_hold_each_seeds_own_rows_once():
    rows = torch.arange(15).view(3, 5)
    parts = list(minibatches({"a": rows, "b": -rows}, 4, Streams([0, 1, 2])))
    assert [part["a"].shape[1] for part in parts] == [2, 1, 1, 1]
    assert all(torch.equal(part["a"], -part["b"]) for part in parts)
    dealt = torch.cat([part["a"] for part in parts], dim=1)
    assert torch.equal(dealt.sort().values, rows)
    assert len({tuple(order) for order in (dealt % 5).tolist()}) > 1


def test_the_reward_scaler_is_fed_the_discounted_return_of_each_episode():
    scaler, fed = RewardScaler(spec(), gamma=0.5), []
    for first in (True, False, True, False):
        scaled = scaler(torch.ones(1, 1), torch.tensor([[first]]))
        fed.append(scaler.returns.item())
    assert fed == [1, 1.5, 1, 1.5]
    assert scaled.item() == pytest.approx(1 / 0.25)


@pytest.mark.parametrize("compiled", [True, False])
def test_the_normaliser_is_exact_far_from_zero_and_keeps_seeds_apart(compiled, monkeypatch):
    monkeypatch.setattr(kernels, "handles", lambda tensor: compiled)
    noise = Streams([0, 1]).normal((2, 300, 3))
    values = noise * 0.1 + torch.tensor([10_000.0, -5.0]).view(2, 1, 1)
    normalizer = Normalizer(2, (3,))
    for part in values.split(7, dim=1):
        normalizer.update(part)
    variance, mean = torch.var_mean(values.double(), dim=1, correction=0, keepdim=True)
    torch.testing.assert_close((normalizer.mean, normalizer.variance), (mean, variance))
    torch.testing.assert_close(normalizer(values).std(1), torch.ones(2, 3), atol=0.01, rtol=0)


def restored(original, blank):
    blank.load_state_dict(original.state_dict())
    return blank


@pytest.mark.parametrize("copy", [lambda a, _: deepcopy(a), restored], ids=["copied", "restored"])
def test_a_copy_of_a_used_replay_buffer_writes_and_reads_its_own_memory(copy):
    original, other = (Replay(spec(), capacity=2, gamma=0.5) for _ in range(2))
    for replay, reward in ((original, 1), (other, 9)):
        replay.add(step(0, [reward]))
        replay.sample(1, Streams([0]))
    twin = copy(original, other)
    twin.add(step(1, [2]))
    assert twin.sample(50, Streams([0])).reward.unique().tolist() == [1, 2]
    assert twin.state_dict()["data"]["reward"].tolist() == [[1, 2]]
    assert original.state_dict()["data"]["reward"].tolist() == [[1, 0]]


@pytest.mark.parametrize("copy", [lambda a, _: deepcopy(a), restored], ids=["copied", "restored"])
def test_a_copy_of_used_streams_goes_on_with_the_same_draws(copy):
    original, other = Streams([0, 1]), Streams([2, 3])
    original.normal((2, 3))
    other.normal((2, 5))
    other.uniform((2, 5))
    twin = copy(original, other)
    for draw in (Streams.normal, Streams.uniform):
        assert torch.equal(draw(twin, (2, 4)), draw(original, (2, 4)))


@pytest.mark.parametrize("n_step", [1, 3])
def test_the_fast_sample_is_the_plain_one(n_step, monkeypatch):
    features = {"a": Feature((5,)), "b": Feature((1,))}
    replay = Replay(Spec(features, Actions((2,)), 2, 3, budget=1000), 21, 0.9, n_step)
    rng = Streams([0, 1])
    for _ in range(10):
        obs, then = ({k: rng.normal((2, 3, *f.shape)) for k, f in features.items()} for _ in "12")
        flags = (rng.uniform((2, 3)) < 0.2 for _ in range(3))
        replay.add(Step(obs, rng.integers(2, (2, 3, 1)), rng.normal((2, 3)), then, *flags))
    fast = replay.sample(40, Streams([0, 1]))
    monkeypatch.setattr(kernels, "handles", lambda tensor: False)
    torch.testing.assert_close(fast, replay.sample(40, Streams([0, 1])))
