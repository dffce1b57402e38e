"""Mistakes that public implementations have made, each on a case small enough to work by hand."""

import math
from contextlib import closing
from itertools import islice, pairwise

import pytest
import torch

from algos.parts.distribution import ActionDistribution
from algos.parts.exploration import StickyExploration
from algos.parts.prioritized import PrioritizedReplay
from algos.parts.replay import Transitions
from algos.parts.spec import Actions, Feature, Spec
from algos.parts.streams import Streams
from algos.parts.weights import flatten
from bench.registry.algorithms import find_algorithm
from tests.algos.test_buffers import spec, step
from tests.helpers import same_bits, small_trial

OBS = torch.zeros(1, 4000, 1)


def agent_of(name, actions=Actions((2,)), num_envs=1, **settings):  # noqa: B008
    algorithm = find_algorithm(name)
    config = algorithm.configure({"num_envs": num_envs, "normalize_obs": False} | settings)
    about = Spec(Feature((1,)), actions, num_envs=num_envs, budget=1000)
    return algorithm.agent(config, about, Streams([0]))


def set_outputs(mlp, values):
    """Make a network give these values, whatever it is shown."""
    *_, weight, bias = mlp.parameters()
    weight.data.zero_()
    bias.data.copy_(torch.tensor([values]))


def test_a_warm_up_action_is_held_and_then_drawn_again():
    with closing(small_trial("td3", "pendulum", warm_up_hold=3, learning_starts=100).run()) as run:
        actions = [step.action.clone() for step, _ in islice(run, 7)]
    changed = [bool((now != before).all()) for before, now in pairwise(actions)]
    assert changed == [False, False, True, False, False, True]


def two_priorities():
    replay = PrioritizedReplay(spec(), capacity=100, gamma=0.5, alpha=0.5)
    replay.add(step(0, [0]))
    replay.add(step(1, [0]))
    assert replay.sample(2, Streams([0])).obs.flatten().tolist() == [0, 1]
    replay.weigh(torch.zeros(1, 2), torch.tensor([[1.0, -4.0]]), beta=1)
    return replay


def test_priorities_set_the_probabilities_and_the_weights():
    replay = two_priorities()
    drawn = replay.sample(3000, Streams([0])).obs.flatten()
    assert drawn.unique().tolist() == [0, 1]
    assert drawn.mean() == pytest.approx(2 / 3, abs=0.001)
    losses = (2 + 2 * drawn).view(1, -1)
    assert replay.weigh(losses, losses, beta=1).flatten().tolist() == pytest.approx([2] * 3000)


def test_a_new_step_gets_the_highest_priority_so_far():
    replay = two_priorities()
    replay.add(step(2, [0]))
    drawn = replay.sample(1000, Streams([0])).obs.flatten().long()
    assert drawn.bincount().tolist() == pytest.approx([200, 400, 400], abs=1)


def test_prioritised_windows_never_cross_the_write_head():
    replay = PrioritizedReplay(spec(num_envs=2), capacity=10, gamma=0.5, n_step=2)
    for time in range(13):
        replay.add(step(time, [1, 100]))
    batch = replay.sample(500, Streams([0]))
    assert batch.reward.unique().tolist() == [1.5, 150]
    assert batch.obs.unique().tolist() == [8, 9, 10, 11]


@pytest.mark.parametrize(("algo", "task"), [("qrdqn", "cartpole"), ("ddpg-per", "pendulum")])
def test_the_replay_weights_are_applied(algo, task):
    # One budget ends just after the second update, where only β tells the two runs apart.
    first, second = (
        small_trial(algo, task, budget=36, prioritized=True, priority_beta=beta).finish()
        for beta in (0.0, 1.0)
    )
    assert not same_bits(first.agent.policy_state(), second.agent.policy_state())


def test_updates_and_target_updates_fall_due_on_their_own_schedules():
    agent = agent_of("dqn", train_every=4, target_every=10, learning_starts=0, n_step=1)
    blends = []
    agent.target.update = blends.append
    for time in range(40):
        agent.observe(step(time, [1]))
        agent.learn()
    assert (len(blends), agent.optimizer.steps.item()) == (4, 10)


@pytest.mark.parametrize(("double", "expected"), [(False, 5), (True, 3)])
def test_double_q_learning_chooses_with_one_network_and_values_with_the_other(double, expected):
    agent = agent_of("dqn", double=double)
    set_outputs(agent.network.mlp, [1.0, 0.0])
    set_outputs(agent.target.network.mlp, [3.0, 5.0])
    assert agent.next_value(OBS[:, :1]).item() == expected


def test_a_batch_of_terminal_steps_has_the_reward_as_its_target():
    agent = agent_of("dqn")
    set_outputs(agent.network.mlp, [1.0, 0.0])
    obs, action = OBS[:, :2], torch.tensor([[[0], [1]]])
    fit = agent.fit(Transitions(obs, action, torch.full((1, 2), 3.0), torch.zeros(1, 2), obs))
    assert fit.loss.tolist() == [[2, 4.5]]


@pytest.mark.parametrize("algo", ["dqn", "softq", "qrdqn", "iqn", "c51"])
@pytest.mark.parametrize("double", [False, True])
def test_a_target_heeds_which_actions_are_legal_next(algo, double):
    def loss(legal):
        agent = small_trial(algo, "tictactoe", double=double).agent
        obs = small_trial("random", "tictactoe").env.obs
        only = (torch.arange(9) == legal).expand_as(obs["action_mask"])
        one, next_obs = torch.ones(only.shape[:2]), obs | {"action_mask": only}
        return agent.fit(Transitions(obs, one.long()[..., None], 0 * one, one, next_obs)).loss

    assert torch.equal(loss(0), loss(0)) and not torch.equal(loss(0), loss(1))


@pytest.mark.parametrize("double", [False, True])
def test_soft_q_acts_and_bootstraps_by_the_softmax_of_its_values(double):
    agent = agent_of("softq", alpha=0.5, epsilon_start=0.0, double=double)
    for network in (agent.network, agent.target.network):
        set_outputs(network.mlp, [0.0, 0.5 * math.log(9)])
    # Probabilities passed as logits would cap this at 0.731.
    assert agent.act(OBS).float().mean() == pytest.approx(0.9, abs=0.02)
    assert agent.next_value(OBS[:, :1]).item() == pytest.approx(0.5 * math.log(10))


def test_sticky_exploration_repeats_its_random_actions():
    explore, rng = StickyExploration(spec(num_envs=4000), math.log(9)), Streams([0])
    first, second = (explore(torch.zeros(1, 4000, 2), 1.0, rng, None) for _ in range(2))
    assert first.float().mean() == pytest.approx(0.5, abs=0.03)
    assert (first == second).float().mean() == pytest.approx(0.9, abs=0.02)


def test_a_mixed_action_sums_its_parts_and_keeps_its_reals_unclipped():
    outputs = torch.tensor([0.0, math.log(3), 0, 0, 0, 0.5, -0.5]).expand(1, 4000, 7)
    mask = torch.tensor([True, True, True, False, True]).expand(1, 4000, 5)
    policy = ActionDistribution(Actions((2, 3), (True, True)), outputs, torch.zeros(1, 2), mask)
    drawn = policy.sample(Streams([0]))
    assert drawn[..., 1].unique().tolist() == [0, 2]
    assert drawn[..., 2].max() > 1
    action = torch.tensor([1.0, 2, 2.5, -0.5]).expand(1, 4000, 4)
    expected = math.log(0.75 * 0.5) - 2 - math.log(2 * math.pi)
    assert policy.log_prob(action)[0, 0].item() == pytest.approx(expected)


def reinforce_on(rewards, ends, **settings):
    """The agent after rollouts of two steps, and the losses of its updates."""
    settings |= {"baseline": False, "normalize_reward": False, "gamma": 0.5, "lr": 1e-12}
    agent, losses = agent_of("reinforce", rollout_steps=2, horizon=4, **settings), []
    set_outputs(agent.network.actor.mlp, [math.log(0.8), math.log(0.2)])
    for time, reward in enumerate(rewards):
        agent.observe(step(0, [reward], terminated=time in ends))
        if metrics := agent.learn():
            losses.append(metrics["policy_loss"].item() / -math.log(0.8))
    return agent, losses


def test_reinforce_waits_for_the_end_of_an_episode_and_uses_each_step_once():
    _, losses = reinforce_on([1, 2, 4, 100, 0, 0], ends={2})
    # The returns are 3, 4 and 4, and a loss is a sum over the length of a rollout.
    assert losses == pytest.approx([0, (3 + 4 + 4) / 2, 0])


def test_reinforce_draws_from_the_flipped_mixture_and_weighs_for_it():
    agent, losses = reinforce_on([1, 1], ends={0, 1}, flip=0.25)
    behaviour = 0.75 * 0.8 + 0.25 * 0.2
    assert 1 - agent.act(OBS).float().mean() == pytest.approx(behaviour, abs=0.02)
    assert losses == pytest.approx([0.8 / behaviour])


@pytest.mark.parametrize("task", ["cartpole", "pendulum"])
def test_trpo_keeps_each_seeds_kl_within_its_bound(task):
    def kls(**settings):
        trial = small_trial("trpo", task, budget=1440, max_kl=0.05, **settings)
        return torch.stack([metrics["kl"] for _, metrics in trial.run() if metrics])

    searched = kls()
    assert searched.max() <= 0.05
    assert (searched > 0.01).float().mean() > 0.5
    # With one attempt some steps are refused, so the search above had work to do.
    assert (kls(backtracks=1, damping=1e-3) == 0).any()


def test_td3_moves_its_actor_at_every_other_update():
    trial = small_trial("td3", "pendulum").finish()
    critic, actor = trial.agent.critic_optimizer.steps, trial.agent.actor_optimizer.steps
    assert actor.tolist() == (critic // 2).tolist() != [0] * 3


@pytest.mark.parametrize(("coef", "moves"), [(0.01, True), (0.0, False)])
def test_a_saturated_actor_comes_back(coef, moves):
    agent = agent_of("ddpg", Actions((), (True,)), saturation_coef=coef)
    set_outputs(agent.actor[0][-1], [-30.0])
    agent.update_actor(OBS[:, :8])
    assert bool(agent.actor[0](OBS[:, :1]) > -30) == moves


def test_the_actors_step_leaves_the_critic_alone():
    agent = agent_of("ddpg", Actions(bounded=(True,)))
    critic, actor = (flatten(part.parameters()).detach() for part in (agent.critics, agent.actor))
    agent.update_actor(OBS[:, :8] + 1)
    assert torch.equal(flatten(agent.critics.parameters()), critic)
    assert not torch.equal(flatten(agent.actor.parameters()), actor)


@pytest.mark.parametrize(("target", "rises"), [(5.0, True), (-5.0, False)])
def test_sacs_temperature_rises_only_while_the_entropy_is_short(target, rises):
    agent = small_trial("sac", "pendulum", target_entropy=target).finish().agent
    assert ((agent.log_alpha.exp() > agent.config.alpha) == rises).all()
