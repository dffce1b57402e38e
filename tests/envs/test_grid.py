import itertools

import numpy as np
import pytest

from bench.errors import UsageError
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.registry.tasks import find_task
from envs.batch import EnvError
from envs.grid.courier import Courier
from envs.grid.deepsea import DeepSea
from envs.grid.empty import Empty
from envs.grid.tmaze import TMaze
from tests.envs.playing import mean_return

UP, RIGHT, DOWN, LEFT = range(4)


def walk(env, actions):
    env.reset([0])
    return [env.step([action]) for action in actions]


@pytest.mark.parametrize(
    ("layout", "limit", "optimum"),
    [
        ("S..G", 100, 0.98),
        ("S..G", 2, -0.02),
        ("S.SG", 100, (0.98 + 1) / 2),
        ("SLG ...", 100, 0.97),
        ("S#G ...", 100, 0.97),
        ("K.SDG", 100, 0.95),
    ],
)
def test_optima_worked_by_hand(layout, limit, optimum):
    assert Empty(1, limit, layout).reference() == (pytest.approx(optimum), "exact optimum")


def test_the_optimum_on_ice_is_a_geometric_series():
    # V = 0.8·1 + 0.2·(−0.01 + V), since a slip hits the wall.
    assert Empty(layout="SG", slip=0.2).reference().score == pytest.approx(0.798 / 0.8)


def test_a_slip_goes_to_either_side_and_never_back():
    env = Empty(4000, layout="... .S. ...", slip=0.2)
    env.reset(range(env.copies))
    env.step(np.full(env.copies, UP))
    cells = [env.places[index][:2] for index in env.state["index"]]
    shares = [cells.count(cell) / env.copies for cell in [(0, 1), (1, 0), (1, 2), (2, 1)]]
    assert shares == pytest.approx([0.8, 0.1, 0.1, 0], abs=0.02)


def test_a_door_opens_only_to_the_key_which_the_agent_sees():
    outcomes = walk(Empty(layout="KSDG"), [RIGHT, LEFT, RIGHT, RIGHT, RIGHT])
    assert outcomes[0].obs.tolist() == [[1, 0, 1, 0, 0, 0]]
    assert outcomes[3].obs.tolist() == [[1, 0, 0, 1, 0, 1]]
    assert [outcome.reward[0] for outcome in outcomes] == [-0.01] * 4 + [1]


def test_lava_ends_the_episode_and_nothing_beyond_it_is_a_place():
    env = Empty(layout="GSL.")
    (outcome,) = walk(env, [RIGHT])
    assert (outcome.reward[0], outcome.terminated[0]) == (-1, True)
    assert {place.column for place in env.places} == {0, 1, 2}


def test_a_map_without_a_goal_has_no_reference():
    assert Empty(layout="S..").reference() is None


@pytest.mark.parametrize(
    ("kind", "kwargs", "message"),
    [
        (Empty, {"layout": "S. G"}, "equal length"),
        (Empty, {"layout": "S?G"}, "not of '?'"),
        (Empty, {"layout": "..G"}, "needs a start"),
        (Empty, {"layout": ""}, "needs a start"),
        (Empty, {"layout": ["S.", ".G"]}, "one text"),
        (Empty, {"layout": "SDG"}, "no way"),
        (Empty, {"layout": "SLG"}, "no way"),
        (Empty, {"slip": 2}, "probability"),
        (Courier, {"layout": "SKG"}, "no key"),
        (DeepSea, {"size": 2.5}, "whole number"),
        (TMaze, {"length": 1}, "at least 2"),
    ],
)
def test_bad_arguments_are_refused(kind, kwargs, message):
    with pytest.raises(EnvError) as refusal:
        kind(**kwargs)
    assert message in str(refusal.value)


def test_a_new_map_needs_only_a_suite_file(tmp_path):
    suite = tmp_path / "maps.toml"
    text = 'algos = ["random"]\n[env.bend]\nsource = "empty"\nkwargs.layout = """\nS#G\n{}\n"""'
    suite.write_text(text.format("..."))
    (job,) = make_plan(Request(suite)).jobs
    assert find_task(job.task).task.reference().score == pytest.approx(0.97)
    suite.write_text(text.format("..#"))
    with pytest.raises(UsageError, match=r"bend.*no way"):
        make_plan(Request(suite))


@pytest.mark.parametrize("length", [2, 10])
def test_no_policy_without_memory_beats_chance_in_the_tmaze(length):
    env = TMaze(length=length)
    table = env.rules
    assert env.reference().score == 1
    for action_by_flag in itertools.product(range(2), repeat=4):
        states, total = np.arange(table.starts), 0.0
        for _ in range(length):
            branch = states, np.take(action_by_flag, table.obs[states].argmax(axis=1)), 0
            states, total = table.successor[branch], total + table.reward[branch].sum()
        assert table.terminal[branch].all()
        assert total == 0


@pytest.mark.parametrize(("size", "mapping_seed"), [(2, 0), (2, 1), (2, 2), (3, 0), (7, 0)])
def test_one_sequence_of_actions_finds_the_treasure_and_it_is_not_constant(size, mapping_seed):
    plans = np.array(list(itertools.product(range(2), repeat=size)))
    env = DeepSea(len(plans), size=size, mapping_seed=mapping_seed)
    env.reset(range(env.copies))
    returns = sum(env.step(actions).reward for actions in plans.T)
    (winner,) = plans[returns > 0]
    assert set(winner) == {0, 1}
    assert returns.max() == pytest.approx(0.99) == env.reference().score


def test_a_sea_may_be_deeper_than_a_gridworlds_time_limit():
    env = DeepSea(size=120)
    assert mean_return(env, lambda obs: env.expert_actions()) == pytest.approx(0.99)


def test_the_courier_needs_both_parts_of_its_observation():
    env = Courier(40, layout="GSG#### " + "#.##### " * 4 + "#G#####")
    obs = env.reset(range(env.copies))
    assert (obs["image"] == [env.tiles == letter for letter in "S#G"]).all()
    rewards = env.step(np.full(env.copies, LEFT)).reward
    assert set(rewards) == {-1, 1}
    assert (rewards == obs["address"] @ [1, -1, -1]).all()
