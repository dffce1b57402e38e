from functools import partial

import numpy as np
import pytest
import torch

from algos.parts.demonstrations import Demonstrations
from algos.parts.spec import Actions, Feature, Spec, Step
from algos.parts.streams import Streams
from algos.parts.weights import flatten
from bench.checking.probe_tests import train_on
from bench.registry.algorithms import find_algorithm
from envs.probes import PROBES, ProbeEnv
from tests.helpers import same_bits, small_trial


def test_sequences_never_cross_the_write_head_and_know_their_episodes_outcome():
    store = Demonstrations(Spec(Feature((1,)), Actions((2,)), 2, 3, budget=999), 3 * 7, length=4)
    for time in range(11):
        at, flag = torch.full((2, 3), float(time)), partial(torch.full, (2, 3))
        ends = flag(time % 3 == 2)
        store.add(
            Step(at[..., None], at[..., None], at, None, ends, flag(False), flag(time % 3 == 0))
        )
    shown = store.sample(50, Streams([0, 1]))
    times = shown.obs[..., 0]
    assert (times.diff() == 1).all() and times[..., 0].unique().tolist() == [4, 5, 6, 7]
    outcomes = torch.tensor([3.0, 12, 21, torch.nan])[times.long() // 3]
    torch.testing.assert_close(shown.outcome, outcomes, equal_nan=True)
    assert torch.equal(shown.in_first_episode, times // 3 == times[..., :1] // 3)


def test_demonstrations_are_the_experts_steps_and_count_as_the_budget():
    trial = small_trial("bc", "empty", budget=240, outcome_coef=1.0, heads=3).finish()
    assert trial.steps == 4 * trial.agent.demonstrations.added == 240
    assert min(trial.points[-1]["train_return"]) > 0.8
    assert {"top_1_accuracy", "top_k_accuracy", "value_loss"} < trial.points[-1].keys()


def test_each_demonstrator_errs_as_often_as_said_and_in_their_own_way():
    trial = small_trial("bc", "empty", demonstrators=[1.0, 0.25], num_envs=2000)
    step = trial.env.step(torch.full((3, 2000, 1), 3))[0]
    labels = trial.agent.mislabelled(step).action[..., 0]
    assert (labels[:, ::2] == 3).all()
    shares = np.bincount(labels[:, 1::2].flatten(), minlength=4) / 3000
    assert shares == pytest.approx([0, 0.75, 0, 0.25], abs=0.03)


@pytest.mark.parametrize(("modelled", "is_right"), [(True, True), (False, False)])
def test_only_modelling_overrules_a_majority_that_is_wrong(modelled, is_right):
    # Two of the three mostly give the first action, whatever the cue.
    crowd = {"demonstrators": [0.1, 1.0, 0.1], "model_demonstrators": modelled}
    cued = [probe for probe in PROBES if probe.name == "reward by observation and action"]
    scores = train_on(find_algorithm("bc"), ProbeEnv, cued, **crowd).scores[-1]
    assert [score == 1 for score in scores] == [is_right] * 3


def test_the_prior_freezes_and_holds_the_policy_near_it():
    def drift(pull):
        trial = small_trial("bc", "empty", budget=400, prior_coef=pull, prior_fraction=0.0, lr=0.02)
        agent, before = trial.agent, flatten(trial.agent.network.mlp.parameters()).detach()
        obs = trial.finish().agent.normalize(trial.env.obs)
        assert torch.equal(flatten(agent.prior.network.mlp.parameters()), before)
        return (agent.network(obs)[0].softmax(-1) - agent.prior(obs)[0].softmax(-1)).abs().mean()

    assert drift(30.0) < drift(0.01) / 3


@pytest.fixture(scope="module")
def reader():
    agent = small_trial("bc-attention", "forage", own_actions=0.0).finish().agent
    shown = agent.demonstrations.sample(5, agent.rng)
    return agent, shown._replace(first=torch.zeros_like(shown.first))


def test_a_step_is_fed_the_action_before_it_and_never_its_own(reader):
    agent, shown = reader
    actions = shown.action.clone()
    actions[:, :, 2] ^= 1
    changed = agent.forced(shown._replace(action=actions)) != agent.forced(shown)
    assert changed.any(-1).any(1).any(0).tolist() == [False] * 3 + [True] * 3


def test_scheduled_sampling_ends_by_feeding_it_its_own_actions(reader):
    agent, shown = small_trial("bc-attention", "forage", own_actions=1.0).agent, reader[1]

    def depends_on_labels():
        logits = []
        for labels in (shown.action, shown.action ^ 1):
            agent.rng = Streams([0, 1, 2])
            logits.append(agent.forced(shown._replace(action=labels)))
        return not torch.equal(*logits)

    assert depends_on_labels()
    agent.steps = agent.spec.budget
    assert not depends_on_labels()


def test_the_order_of_a_set_and_its_empty_slots_do_not_matter(reader):
    agent, shown = reader
    present, rows = shown.obs["present"], shown.obs["entities"].unflatten(-1, (8, 3))
    rows = rows.masked_fill(present[..., None] == 0, torch.nan).flip(-2).flatten(-2)
    other = shown._replace(obs={"entities": rows, "present": present.flip(-1)})
    torch.testing.assert_close(agent.forced(other), agent.forced(shown))


@pytest.mark.parametrize("sentinel", [True, False])
def test_an_empty_set_gives_finite_gradients(reader, sentinel):
    agent, shown = small_trial("bc-attention", "forage", sentinel=sentinel).agent, reader[1]
    empty = shown._replace(obs=shown.obs | {"present": 0 * shown.obs["present"]})
    assert agent.optimizer.minimize(agent.loss(empty)[0]).isfinite().all()


@pytest.fixture(scope="module")
def planner():
    return small_trial("planner", "pointmaze", dropout=0.5, waypoints=4).finish()


def test_paths_are_drawn_from_the_density_that_is_fitted(planner):
    model, obs = planner.agent.model, planner.env.obs
    encoded = model.encode(obs[..., :4])
    paths, log_q = model.sample(encoded, obs[..., :2], Streams([0, 1, 2]))
    torch.testing.assert_close(model.log_prob(encoded, obs[..., :2], paths), log_q)


def test_planning_has_no_dropout_and_fitting_has(planner):
    agent, obs = planner.agent, planner.env.obs
    shown = agent.demonstrations.sample(5, agent.rng)
    assert not torch.equal(agent.loss(shown)[0], agent.loss(shown)[0])
    without = small_trial("planner", "pointmaze", dropout=0.0, waypoints=4).agent
    without.load_state_dict(agent.policy_state())
    with torch.no_grad():
        assert same_bits(*(each.plan(obs, Streams([0, 1, 2])) for each in (agent, without)))


@pytest.mark.parametrize("use_goal", [True, False])
def test_the_goal_reaches_the_plan_through_its_likelihood_alone(use_goal):
    trial = small_trial("planner", "pointmaze", use_goal=use_goal)
    obs, mirror = trial.env.obs, torch.tensor([1, 1, 1, 1, -1, -1])
    here, there = (trial.agent.policy()(each) for each in (obs, obs * mirror))
    assert torch.equal(here, there) != use_goal


def test_an_experts_path_stays_where_its_episode_ended(planner):
    shown = planner.agent.demonstrations.sample(1, planner.agent.rng)
    arrivals = torch.arange(8.0)[:, None].expand(3, 1, 8, 2)
    shown = shown._replace(
        first=(torch.arange(8) == 5).expand(3, 1, 8), extras={"arrival": arrivals}
    )
    assert planner.agent.expert_path(shown)[0, 0, :, 0].tolist() == [1, 3, 4, 4]


def test_any_learner_reads_a_set_whatever_its_order_and_its_empty_slots_hold():
    trial = small_trial("ppo", "forage").finish()
    obs = trial.env.obs
    rows = obs["entities"].unflatten(-1, (8, 3)).masked_fill(obs["present"][..., None] == 0, 9.0)
    other = {"entities": rows.flip(-2).flatten(-2), "present": obs["present"].flip(-1)}
    torch.testing.assert_close(trial.agent.value(other), trial.agent.value(obs))
    assert trial.agent.value(obs).std() > 0
