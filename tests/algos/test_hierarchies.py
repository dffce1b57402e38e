import pytest
import torch

from algos.parts.goals import primitives_of
from algos.sketch import POSITION
from envs.grid.crafting import RECIPES
from tests.helpers import first_rollout, reached_by, small_trial

SHEARS = list(RECIPES).index("shears")


def test_a_recipe_within_a_recipe_is_spelled_out():
    assert primitives_of("shears", RECIPES) == ["wood", "workbench", "iron", "workbench"]


def distribution(agent, goal, position=0):
    obs = {"goal": torch.eye(6)[goal].expand(3, 1, 6), POSITION: torch.full((3, 1), position)}
    h = agent.rng.fork("test").normal((3, 1, agent.network.size))
    return agent.network.actor(torch.cat([h, obs["goal"]], dim=-1), obs)


def test_stop_is_part_of_a_steps_probability():
    agent = small_trial("sketch", "crafting", stop_bias=0.0, module_hidden=[]).agent
    wood, toolshed = agent.actor.policies[:2]
    with torch.no_grad():
        for policy, weights in ((wood, [1, 1, 1, 1, 1, 5]), (toolshed, [4, 1, 1, 1, 1, 92])):
            policy.weight0.zero_()
            policy.bias0[:] = torch.tensor(weights).log()
    first, last = (distribution(agent, 0, at).log_probs[0].exp()[0, 0].tolist() for at in (0, 1))
    assert first == pytest.approx([0.1] * 5 + [0.5 * 0.5] + [0.5 * 0.125] * 4)
    assert last == pytest.approx([0.5] + [0.125] * 4 + [0] * 5)


def test_a_sketch_moves_on_with_each_stop_and_starts_again_with_each_episode():
    trial = small_trial("sketch", "crafting", stop_bias=0.0, rollout_steps=20)
    steps = first_rollout(trial)
    position, stopped = steps.obs[POSITION], steps.action[..., 0] >= 5
    expected = (position + stopped)[..., :-1].masked_fill(steps.first[..., 1:], 0)
    assert torch.equal(position[..., 1:], expected)
    assert stopped.any() and steps.first[..., 1:].any()


def test_a_goal_trains_the_tokens_of_its_recipe_and_no_others():
    agent = small_trial("grammar", "crafting").agent
    tokens = dict(zip(agent.network.actor.names, agent.network.actor.networks, strict=True))
    weights = [weight for token in tokens.values() for weight in token.parameters()]
    assert len({weight.data_ptr() for weight in weights}) == len(weights)
    reached = reached_by(distribution(agent, SHEARS).log_probs[0][..., 0], **tokens)
    assert reached == {"shears", "stick", "wood", "iron", "workbench"}


def test_each_goal_has_its_own_value_of_a_state_that_does_not_show_it():
    trial = small_trial("grammar", "crafting")
    network, obs = trial.agent.network, trial.env.obs
    features = [network.step(obs | {"goal": g.expand(3, 4, 6)}, None)[0] for g in torch.eye(6)]
    values = torch.stack([network.value(each) for each in features], dim=-1)
    torch.testing.assert_close(values, network.critic(features[0][..., : network.size]))


def test_the_curriculum_reaches_the_training_environments_of_each_seed_alone():
    trial = small_trial("sketch", "crafting", budget=24)
    trial.agent.success[1, :4] = torch.tensor([0.9, 0.9, 0.9, 0.9])
    trial.agent.success[2, :3] = 0.5
    requests = trial.finish().env.env.state["request"][::4].tolist()
    assert requests[0] == pytest.approx([0.25] * 4 + [0, 0], abs=0.01)
    assert requests[1] == pytest.approx([1 / 14] * 4 + [10 / 14, 0], abs=0.01)
    assert requests[2] == pytest.approx([0.2] * 3 + [0.4, 0, 0], abs=0.01)
    assert not trial.evaluator.env.env.state["has_request"].any()
    assert {f"won/{goal}" for goal in RECIPES} < trial.points[-1].keys()
