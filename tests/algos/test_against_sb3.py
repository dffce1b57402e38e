"""From the same weights and the same experience, our updates are Stable-Baselines3's."""

import numpy as np
import pytest
import torch

from algos.parts.replay import Transitions
from tests.helpers import first_rollout, small_trial

sb3 = pytest.importorskip("stable_baselines3")

PLAIN = {"hidden": [20, 20], "lr": 1e-2, "anneal_lr": False, "normalize_obs": False}


def sb3_model(kind, ours, theirs, **arguments):
    """A model with our weights, and a function that checks that it still has them."""
    model = kind("MlpPolicy", "CartPole-v1", learning_rate=1e-2, device="cpu", **arguments)
    model.set_logger(sb3.common.logger.Logger(None, []))
    mine = [weight.detach()[0].t() for weight in ours.parameters()]
    others = [weight.detach() for part in theirs(model.policy) for weight in part.parameters()]
    for weight, other in zip(mine, others, strict=True):
        other.copy_(weight)
    return model, lambda: torch.testing.assert_close(mine, others, atol=1e-5, rtol=0)


def test_ppo_learns_the_same_weights_from_a_rollout():
    settings = PLAIN | {"num_envs": 1, "rollout_steps": 60, "epochs": 8, "minibatches": 1}
    # It would standardise advantages by the std with n − 1, and we with n.
    settings |= {"normalize_advantage": False, "normalize_reward": False, "entropy_coef": 0.01}
    trial = small_trial("ppo", seeds=[0], **settings)
    agent, steps = trial.agent, first_rollout(trial)

    def layers(policy):
        hidden = policy.mlp_extractor
        return hidden.policy_net, policy.action_net, hidden.value_net, policy.value_net

    model, assert_alike = sb3_model(
        sb3.PPO, agent.network, layers, n_steps=60, batch_size=60, n_epochs=8, ent_coef=0.01,
        vf_coef=0.25, normalize_advantage=False, policy_kwargs={"net_arch": [20, 20]},
    )  # fmt: skip
    obs, action, reward, next_obs, terminated, truncated, first = (t[0, 0] for t in steps[:7])
    assert terminated.any() and truncated.any()
    with torch.no_grad():
        value, log_prob, _ = model.policy.evaluate_actions(obs, action[:, 0])
        next_value = model.policy.predict_values(next_obs)[:, 0]
    reward = reward + 0.99 * next_value * (truncated & ~terminated)
    for t in range(60):
        arrays = (each[t : t + 1].numpy() for each in (obs, action, reward, first))
        model.rollout_buffer.add(*arrays, value[t], log_prob[t])
    ended = (terminated | truncated)[-1:].numpy()
    model.rollout_buffer.compute_returns_and_advantage(next_value[-1:], ended)

    model.train()
    with pytest.raises(AssertionError):
        assert_alike()
    agent.learn_from(steps)
    assert_alike()


def test_dqn_learns_the_same_weights_from_a_transition():
    agent = small_trial("dqn", seeds=[0], huber_delta=1, max_grad_norm=10, **PLAIN).agent
    model, assert_alike = sb3_model(
        sb3.DQN, agent.network, lambda policy: [policy.q_net], policy_kwargs={"net_arch": [20, 20]}
    )
    model.q_net_target.load_state_dict(model.q_net.state_dict())
    obs, next_obs = pair = torch.randn(2, 1, 1, 4, generator=torch.Generator().manual_seed(0))
    one = torch.ones(1, 1)
    model.replay_buffer.add(*pair.numpy()[:, 0], np.array([1]), np.array([2.0]), [False], [{}])

    model.train(gradient_steps=20, batch_size=1)
    with pytest.raises(AssertionError):
        assert_alike()
    for _ in range(20):
        agent.update(Transitions(obs, one.long().unsqueeze(-1), 2 * one, 0.99 * one, next_obs))
    assert_alike()
