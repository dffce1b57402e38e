"""The loop, tried with toy tasks and toy agents."""

from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

from algos.agent import Agent, AgentConfig
from algos.parts.clock import PHASES
from bench.registry.algorithms import Algorithm
from bench.training.evaluation import random_score
from bench.training.loop import Trial
from bench.training.torch_env import Purpose, env_seeds
from envs.adapter import GymnasiumBatch
from envs.batch import BatchEnv, Outcome
from envs.task import Measure, Task
from tests.helpers import small_trial


class Counter(BatchEnv):
    """Observes the steps since the reset, pays the action, and ends after three steps."""

    observation_space = spaces.Box(0, 3, (1,))
    action_space = spaces.Discrete(4)
    max_episode_steps = 3

    def __init__(self, copies):
        self.copies = copies

    def reset(self, seeds):
        self.time = np.zeros((self.copies, 1), np.float32)
        return self.time

    def step(self, actions):
        after = self.time + 1
        self.time = after % 3
        ended = after[:, 0] == 3
        return Outcome(after, actions.astype(float), ended, np.zeros_like(ended), self.time)


class Recorder(Agent):
    """Always chooses 1, and keeps all that it is shown."""

    def __init__(self, config, spec, rng):
        super().__init__(config, spec, rng)
        self.steps, self.begun = [], []

    def begin_episodes(self, first):
        self.begun.append(len(self.steps))

    def act(self, obs):
        shape = (obs["seat"] if isinstance(obs, dict) else obs).shape
        return torch.ones(shape[:2], dtype=torch.long)

    def observe(self, step):
        self.steps.append(step)

    def learn(self):
        return {"seen": torch.full((self.spec.seeds,), len(self.steps))}

    def policy(self):
        return self.act

    def seen(self, field):
        return [getattr(step, field)[0, 0].item() for step in self.steps]


def toy_trial(agent=Recorder, env=Counter, budget=20, evaluations=1, **task):
    task = Task("toy", **{"train": env, "evaluate": env} | task)
    return Trial(agent, AgentConfig(num_envs=4), task, [0, 1], budget, evaluations, 5)


def test_the_agent_sees_true_successors_and_where_episodes_begin():
    agent = toy_trial().finish().agent
    assert agent.seen("obs") == [0, 1, 2, 0, 1]
    assert agent.seen("next_obs") == [1, 2, 3, 1, 2]
    assert agent.seen("terminated") == [False, False, True, False, False]
    assert agent.seen("first") == [True, False, False, True, False]
    assert agent.begun == [0, 3]


def test_a_budget_rounds_down_and_the_grid_stays_nominal():
    trial = toy_trial(budget=30, evaluations=3).finish()
    assert trial.steps == trial.agent.spec.budget == 28
    assert trial.grid == [0, 10, 20, 30]
    assert [point.get("seen") for point in trial.points] == [None, [1.5] * 2, [4] * 2, [6.5] * 2]


def test_scores_and_training_returns_are_raw_returns_of_whole_episodes():
    trial = toy_trial(budget=16, evaluations=2).finish()
    assert trial.scores == [[3, 3]] * 3
    assert np.isnan(trial.points[1]["train_return"]).all()
    assert trial.points[2]["train_return"] == trial.points[2]["train_return_last_100"] == [3, 3]


def test_a_score_counts_one_episode_of_each_copy_however_short():
    class Lengths(gym.Env):
        observation_space, action_space, made = spaces.Box(0, 1, (1,)), spaces.Discrete(2), 0

        def __init__(self):
            self.length = 1 + Lengths.made % 5
            Lengths.made += 1

        def reset(self, *, seed=None, options=None):
            self.left = self.length
            return np.zeros(1, np.float32), {}

        def step(self, action):
            self.left -= 1
            return np.zeros(1, np.float32), 1.0, self.left == 0, False, {}

    trial = toy_trial(evaluate=lambda copies: GymnasiumBatch(Lengths, copies)).finish()
    assert trial.scores[-1] == [3, 3]


def test_evaluation_seeds_are_never_training_seeds_and_neighbours_share_none():
    training, evaluation = (env_seeds(range(20), 50, purpose) for purpose in Purpose)
    assert len({*training, *evaluation}) == 2000
    assert max(*training, *evaluation) < 2**31
    assert env_seeds([3], 50, Purpose.TRAINING).tolist() == training[150:200].tolist()


def test_the_random_score_is_measured():
    assert random_score(Task("toy", Counter, Counter)) == pytest.approx(3 * 1.5, abs=0.2)


def test_a_resume_that_cannot_restore_the_environment_tells_the_agent():
    before, after = toy_trial(), toy_trial()
    running = before.run()
    list(islice(running, 2))
    running.close()
    before.agent.steps.clear()
    after.load_state_dict(before.state_dict())
    after.finish()
    assert after.agent.seen("first") == [True, False, False]
    assert after.agent.begun == [0, 0]
    assert after.restarts == [8]
    assert after.points[-1]["train_return"] == [3, 3]


def test_a_game_says_whose_turn_it_is_and_pays_each_seat():
    class Game(Counter):
        seats = 2
        observation_space = spaces.Dict(time=Counter.observation_space, seat=spaces.Discrete(2))

        def seen(self, time):
            return {"time": time, "seat": time[:, 0].astype(int) % 2}

        def reset(self, seeds):
            return self.seen(super().reset(seeds))

        def step(self, actions):
            mover = np.eye(2)[self.seen(self.time)["seat"]]
            outcome = super().step(actions)
            return outcome._replace(
                next_obs=self.seen(outcome.next_obs),
                obs=self.seen(outcome.obs),
                seat_rewards=(2 * mover - 1) * outcome.reward[:, None],
            )

    agent = toy_trial(env=Game, budget=8).finish().agent
    assert agent.spec.seats == 2
    assert [step.obs["seat"][0, 0].item() for step in agent.steps] == [0, 1]
    assert [step.seat_rewards[0, 0].tolist() for step in agent.steps] == [[1, -1], [-1, 1]]


@pytest.mark.parametrize(("role", "taken"), [("advises", [1, 1, 1]), ("drives", [3, 2, 1])])
def test_an_expert_advises_or_drives(role, taken):
    class Tutored(Counter):
        def expert_actions(self):
            return 3 - self.time[:, 0].astype(int)

    class Pupil(Recorder):
        expert = role

    trial = toy_trial(Pupil, Tutored, budget=12).finish()
    assert trial.agent.seen("expert_action") == [3, 2, 1]
    assert trial.agent.seen("action") == trial.agent.seen("reward") == taken
    assert trial.scores[-1] == [3, 3]
    algorithm = Algorithm("pupil", "pupil", Pupil)
    assert algorithm.misfit(trial.agent.spec) is None
    assert "expert" in algorithm.misfit(toy_trial().agent.spec)


def test_an_agent_asks_its_training_copies_for_goals():
    class Goals(Counter):
        goals, requested = 2, None

        def request_goals(self, probabilities):
            self.requested = probabilities

    class Curriculum(Recorder):
        def goal_probabilities(self):
            return torch.eye(self.spec.goals)

    trial = toy_trial(Curriculum, Goals).finish()
    assert trial.env.env.requested.tolist() == [[1, 0]] * 4 + [[0, 1]] * 4
    assert trial.evaluator.env.env.requested is None


def test_a_task_may_be_scored_by_something_other_than_the_return():
    class Labelled(Recorder):
        def policy(self):
            def choose(obs):
                return self.act(obs)

            choose.labels = torch.tensor([[1] * 5, [100] * 5])
            return choose

    def score(episodes):
        assert episodes.obs.shape == (5, 3, 1)
        assert episodes.lengths.tolist() == episodes.returns.tolist() == [3] * 5
        return episodes.obs[0].sum() * episodes.labels[0]

    assert toy_trial(Labelled, measure=Measure("reach", score)).finish().scores[-1] == [6, 600]


def test_actions_of_the_wrong_shape_are_refused():
    class Flat(Recorder):
        def act(self, obs):
            return super().act(obs).flatten()

    with pytest.raises(TypeError, match=r"must be a tensor \[2, 5, 1\]: got \[10\]"):
        toy_trial(Flat).finish()


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_every_phase_is_timed_and_evaluation_is_no_training_time(algo):
    trial = small_trial(algo).finish()
    seconds = trial.clock.seconds
    assert all(seconds[phase] > 0 for phase in PHASES)
    assert trial.seconds == [0, pytest.approx(sum(seconds.values()) - seconds["evaluation"])]
