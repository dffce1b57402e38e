import numpy as np
import pytest

from envs.batch import EnvError
from envs.control import reacher
from envs.control.cartpole_swingup import CartPoleSwingUp
from envs.control.pointmaze import PointMaze
from envs.scripted import expert_returns
from tests.envs.playing import explore


def test_the_pole_starts_hanging_and_the_expert_ends_with_it_upright():
    env = CartPoleSwingUp(50)
    assert (env.reset(range(env.copies))[:, 2] < -0.97).all()
    last = [env.step(env.expert_actions()) for _ in range(env.max_episode_steps)][-1]
    assert last.truncated.all() and (last.reward > 0.99).all()


def test_the_end_of_the_track_ends_the_swing():
    env = CartPoleSwingUp()
    env.reset([0])
    outcome = next(o for o in (env.step([1.0]) for _ in range(30)) if o.terminated[0])
    assert outcome.next_obs[0, 0] > 2.4


def test_the_arms_power_is_what_its_motors_give_less_friction():
    """The kinetic energy comes from the masses' positions, and not from the equations tested."""

    def energy(pose, spins):
        def masses(shoulder, elbow):
            joint = reacher.LINK * np.array([np.cos(shoulder), np.sin(shoulder)])
            return np.array([*joint, *reacher.hand(shoulder, elbow)])

        speeds = (masses(*pose + 1e-5 * spins) - masses(*pose - 1e-5 * spins)) / 2e-5
        return (speeds @ speeds + reacher.MOTOR_INERTIA * spins @ spins) / 2

    s = reacher.Reacher().state.view(np.recarray)[0]
    for pose, spins, torques in np.random.default_rng(0).uniform(-3, 3, (20, 3, 2)):
        (s.shoulder, s.elbow), (s.shoulder_spin, s.elbow_spin) = pose, spins
        rates = np.array(reacher.accelerations(s, *torques))
        after, before = (energy(pose + dt * spins, spins + dt * rates) for dt in (1e-4, -1e-4))
        power = (torques - reacher.FRICTION * spins) @ spins
        assert (after - before) / 2e-4 == pytest.approx(power, abs=1e-3)


def test_the_reachers_expert_ends_on_the_target():
    env = reacher.Reacher(100)
    env.reset(range(env.copies))
    last = [env.step(env.expert_actions()) for _ in range(env.max_episode_steps)][-1]
    assert np.abs(last.next_obs[:, -2:]).max() < 0.01


def test_the_puck_never_enters_a_wall_or_slips_between_two_corners():
    env, rng = PointMaze(200, layout="GG#. GS#. G#.. ##.."), np.random.default_rng(0)
    env.reset(range(env.copies))
    for _ in range(60):
        obs = env.step(rng.uniform(-0.3, 1, (env.copies, 2))).next_obs
        columns, rows = ((obs[:, :2] + 1) * 2).astype(int).T
        assert set(env.tiles[rows, columns]) <= {"S", "G"}


def test_the_expert_reaches_every_goal_and_stops_where_the_observation_said():
    env = PointMaze(100)
    assert (expert_returns(env) > 0.5).all()
    history = explore(env, env.reset(range(env.copies)), 60)
    ends = np.concatenate([outcome.next_obs[outcome.terminated] for _, outcome in history])
    assert len(np.unique(ends[:, 4:], axis=0)) == env.goals > 2
    assert np.abs(ends[:, :2] - ends[:, 4:]).max() < 0.2


def test_requested_goals_hold_for_each_environments_later_episodes_and_are_saved():
    env, restored = PointMaze(2000, 1), PointMaze(2000, 1)
    env.reset(range(env.copies))
    env.request_goals(np.repeat([[0, 0, 1, 0], [0.25, 0, 0, 0.75]], 1000, axis=0))
    restored.load_state_dict(env.state_dict())
    restored.step(np.zeros((env.copies, 2)))
    first, second = restored.state["goal"].reshape(2, -1)
    assert set(first) == {2} and set(second) == {0, 3}
    assert (second == 3).mean() == pytest.approx(0.75, abs=0.05)
    assert env.reference() == PointMaze(1, 1).reference()


@pytest.mark.parametrize("layout", ["S..", "GS#G"])
def test_a_maze_whose_goals_cannot_all_be_reached_is_refused(layout):
    with pytest.raises(EnvError, match="every goal"):
        PointMaze(layout=layout)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_action_that_is_not_finite_is_refused(value):
    env = PointMaze()
    env.reset([0])
    with pytest.raises(ValueError, match="outside Box"):
        env.step([[0, value]])
