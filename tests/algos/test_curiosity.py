import pytest
import torch

from algos.core import averages
from algos.parts.normalizers import BatchNormalizer
from algos.parts.spec import Actions, Feature, Spec
from algos.parts.streams import Streams
from algos.ppo_rnd import Config, Distillation
from tests.helpers import ROOT, first_rollout, reached_by, same_bits, small_trial


def transitions(trial):
    steps = first_rollout(trial)
    return [part.flatten(1, 2) for part in (steps.obs, steps.action, steps.next_obs)]


@pytest.mark.parametrize("task", ["cartpole", "pendulum"])
def test_the_forward_loss_never_trains_the_features_and_the_inverse_loss_does(task):
    trial = small_trial("ppo-icm", task)
    icm, shown = trial.agent.bonus, transitions(trial)
    modules = {"φ": icm.embed, "forward": icm.forward_model, "inverse": icm.inverse_model}
    assert reached_by(icm.reward(*shown), **modules) == {"forward"}
    assert reached_by(icm.loss(*shown), **modules) == set(modules)


@pytest.mark.parametrize(
    ("algo", "settings", "fixed", "trained"),
    [
        ("a2c-icm", {"features": "random"}, "embed", "forward_model"),
        ("ppo-rnd", {}, "target", "predictor"),
        ("ppo-rnd", {"frozen_encoder": True}, "encoder", "predictor"),
    ],
)
def test_random_networks_stay_as_they_were_drawn(algo, settings, fixed, trained):
    new, old = (small_trial(algo, "catch", **settings) for _ in range(2))
    states = new.agent.bonus.state_dict(), old.finish().agent.bonus.state_dict()
    assert same_bits(*(state[fixed] for state in states))
    assert not same_bits(*(state[trained] for state in states))


def test_a_bonus_is_shown_no_pair_that_spans_a_reset():
    trial, shown = small_trial("ppo-icm", "tmaze", budget=24 * 4), []
    reward = trial.agent.bonus.reward
    trial.agent.bonus.reward = lambda *parts: shown.append(parts) or reward(*parts)
    trial.finish()
    obs, _, next_obs = (torch.cat(parts, 1) for parts in zip(*shown, strict=True))
    assert obs[..., 3].any()  # Some episodes ended at the junction,
    assert not next_obs[..., :2].any()  # and none was followed by a sign, which begins the next.


@pytest.mark.parametrize(
    ("episodic", "expected"), [(True, [1.5, 1, 101]), (False, [26.75, 51.5, 101])]
)
def test_the_bonus_runs_on_over_an_episodes_end_unless_it_is_episodic(episodic, expected):
    settings = {"episodic_bonus": episodic, "bonus_gamma": 0.5, "gae_lambda": 1, "rollout_steps": 3}
    trial = small_trial("ppo-rnd", **settings)
    steps, agent = first_rollout(trial), trial.agent
    steps.terminated[:], steps.truncated[:] = torch.tensor([False, True, False]), False
    agent.bonus_critic = lambda obs: torch.full(obs.shape[:-1], 2.0)
    _, returns = agent.bonus_targets(steps, torch.tensor([1.0, 1, 100]).expand_as(steps.reward))
    torch.testing.assert_close(returns, torch.tensor(expected).float().expand_as(returns))


def test_the_return_filter_runs_over_time_and_on_into_the_next_rollout():
    agent = small_trial("ppo-rnd", seeds=[0], num_envs=2, bonus_gamma=0.5).agent
    bonus = torch.tensor([[[1.0, 1, 1], [0, 0, 0]]])
    deviation = torch.tensor([1, 1.5, 1.75, 0, 0, 0]).std(correction=0)
    torch.testing.assert_close(agent.scaled(bonus), bonus / deviation)
    agent.scaled(bonus)
    assert agent.filtered.tolist() == [[1.96875, 0]]


def test_without_the_task_reward_no_trace_of_it_is_learned():
    plain, paid = (small_trial("a2c-icm", "catch", task_reward=False) for _ in range(2))
    observe = paid.agent.observe
    paid.agent.observe = lambda step: observe(
        step._replace(reward=step.reward + step.action[..., 0])
    )
    assert same_bits(*(trial.finish().agent.policy_state() for trial in (plain, paid)))


def test_distillation_can_look_at_the_newest_channels_alone():
    spec = Spec(Feature((4, 5, 6), torch.uint8), Actions((2,)), seeds=2)
    rnd = Distillation(Config(newest_channels=1), spec, Streams([0, 1]))
    image = Streams([2, 3]).integers(2, (2, 7, 4, 5, 6)).byte()
    older, newest = image.clone(), image.clone()
    older[:, :, :3], newest[:, :, 3] = 0, 0
    plain, *changed = (rnd.loss(None, None, each) for each in (image, older, newest))
    assert [torch.equal(plain, each) for each in changed] == [True, False]


@pytest.mark.parametrize(
    ("averager", "mean"),
    [("cumulative", 3), ("window", 4.5), ("exponential", 30 / 7), ("adaptive", 16 / 3)],
)
def test_each_averager_forgets_in_its_own_way(averager, mean):
    normalizer = BatchNormalizer(averager, span=2)
    for level in (0.0, 3.0, 6.0):
        normalizer.update(torch.tensor([[level - 1, level + 1], [0, 0]]))
    found = {name: values.tolist() for name, values in normalizer.statistics("x").items()}
    assert found["x_mean"] == pytest.approx([mean, 0])
    assert (found["x_minimum"], found["x_maximum"]) == ([5, 0], [7, 0])
    assert isinstance(normalizer.average, averages.Average) and found["x_variance"][0] > 1


def test_a_bonus_of_your_own_is_one_class_and_its_statistics_are_reported():
    trial = small_trial(str(ROOT / "examples" / "intrinsic_reward.py"), "maze").finish()
    assert trial.agent.state_dict()["bonus"]["counts"].sum(1).tolist() == [144] * 3
    assert {"bonus_mean", "bonus_variance", "bonus_minimum"} < trial.points[-1].keys()
    assert 0 < trial.points[-1]["bonus_maximum"][0] <= 1
