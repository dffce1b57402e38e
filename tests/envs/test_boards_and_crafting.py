import numpy as np
import pytest

from envs.batch import EnvError
from envs.board.connect4 import ConnectFour
from envs.board.tictactoe import TicTacToe
from envs.grid import crafting
from envs.grid.maze import Maze
from envs.grid.noisy_maze import PIXELS, NoisyMaze
from tests.envs.playing import random_actions


def after(kind, moves):
    env = kind(opponents=[])
    env.reset([0])
    outcomes = [env.step(np.array([move])) for move in moves]
    assert not any(outcome.terminated[0] for outcome in outcomes[:-1])
    return env, outcomes[-1]


@pytest.mark.parametrize(
    ("kind", "moves", "rewards"),
    [
        (TicTacToe, [0, 3, 1, 4, 2], [1, -1]),
        (TicTacToe, [0, 2, 1, 4, 8, 6], [-1, 1]),
        (TicTacToe, [0, 1, 2, 4, 3, 5, 7, 6, 8], [0, 0]),
        (TicTacToe, [4, 4], [1, -1]),
        (ConnectFour, [0, 1, 0, 1, 0, 1, 0], [1, -1]),
        (ConnectFour, [0, 3, 0, 4, 0, 6, 1, 5], [-1, 1]),
        (ConnectFour, [0, 1, 1, 2, 2, 3, 2, 3, 3, 6, 3], [1, -1]),
        (ConnectFour, [6, 5, 5, 4, 4, 3, 4, 3, 3, 0, 3], [1, -1]),
        (ConnectFour, [0] * 7, [-1, 1]),
    ],
)
def test_a_line_wins_a_full_board_draws_and_an_illegal_move_loses(kind, moves, rewards):
    outcome = after(kind, moves)[1]
    assert outcome.terminated[0] and outcome.seat_rewards[0].tolist() == rewards
    assert outcome.reward[0] == rewards[(len(moves) - 1) % 2]


def test_a_line_does_not_wrap_around_the_edge():
    assert not after(TicTacToe, [1, 6, 2, 7, 3])[1].terminated[0]


def test_the_board_is_seen_from_the_side_of_the_player_to_move():
    obs = after(ConnectFour, [3, 3, 0])[1].obs
    own, other, playable = (np.argwhere(plane).tolist() for plane in obs["board"][0])
    assert (own, other, obs["seat"][0]) == ([[4, 3]], [[5, 0], [5, 3]], 1)
    assert playable == [[3, 3], [4, 0], [5, 1], [5, 2], [5, 4], [5, 5], [5, 6]]


def test_the_search_wins_if_it_can_and_else_blocks():
    assert after(ConnectFour, [0, 6, 0, 6, 0])[0].expert_actions() == 0
    assert after(ConnectFour, [0, 6, 0, 6, 0, 6, 1])[0].expert_actions() == 6


def games(env, policy):
    obs = env.reset(range(env.copies))
    cases, returns, playing = env.current_cases(), np.zeros(env.copies), np.ones(env.copies, bool)
    while playing.any():
        outcome = env.step(policy(obs))
        returns, obs = returns + playing * outcome.reward, outcome.obs
        playing &= ~outcome.terminated
    return {case: returns[cases == number] for number, case in enumerate(env.cases)}


def test_random_play_has_the_known_odds_and_never_beats_perfect_play():
    env, rng = TicTacToe(12_000), np.random.default_rng(0)
    found = games(env, lambda obs: random_actions(env.action_space, obs, rng))
    # Of all random games, 58.5% go to the first player and 28.8% to the second.
    assert (found["first against random"] > 0).mean() == pytest.approx(0.585, abs=0.03)
    assert (found["second against random"] > 0).mean() == pytest.approx(0.288, abs=0.03)
    assert max(found["first against perfect"].max(), found["second against perfect"].max()) == 0


def test_perfect_play_draws_with_itself_and_picks_evenly_among_its_best_moves():
    env = TicTacToe(4000, opponents=["perfect"])
    assert not np.concatenate(list(games(env, lambda obs: env.expert_actions()).values())).any()
    openings = env.reset(range(4000))["board"][:, 1].sum(0).ravel()
    assert openings / openings.sum() == pytest.approx([1 / 9] * 9, abs=0.03)


def test_an_opponent_that_the_game_lacks_is_refused():
    with pytest.raises(EnvError, match="a list of random, search: got"):
        ConnectFour(opponents=["perfect"])


@pytest.mark.parametrize("goal", crafting.RECIPES)
def test_a_goal_needs_all_its_ingredients_and_its_own_workshop(goal):
    *ingredients, workshop = crafting.RECIPES[goal]

    def pays(held, place):
        env = crafting.Crafting()
        env.reset([0])
        s = env.state.view(np.recarray)[0]
        s.goal, s.things[s.row, s.column] = env.cases.index(goal), crafting.THINGS.index(place)
        s.inventory[[crafting.ITEMS.index(item) for item in held]] = 1
        return env.step(np.array([crafting.USE])).reward[0] == 1

    assert [place for place in crafting.WORKSHOPS if pays(ingredients, place)] == [workshop]
    assert pays([*ingredients, "iron"], workshop)
    assert not any(pays(set(ingredients) - {item}, workshop) for item in ingredients)


def test_the_window_is_the_five_by_five_around_the_agent():
    env = crafting.Crafting(20)
    windows = env.reset(range(20))["window"].reshape(20, -1, 5, 5)
    for s, window in zip(env.state, windows, strict=True):
        padded = np.pad(s["things"], 2, constant_values=crafting.WALL)
        seen = padded[s["row"] : s["row"] + 5, s["column"] : s["column"] + 5]
        assert (window == (seen == np.arange(len(crafting.THINGS))[:, None, None])).all()


def test_the_mazes_goal_is_as_far_as_it_says_and_only_the_screen_is_noisy():
    assert [Maze(1, steps).reference().score for steps in (40, 41)] == [0, 1]
    env = NoisyMaze()
    env.reset([0])
    screens = [env.step(np.array([action])).obs[0, -PIXELS:] for action in (2, 2, 2, 0)]
    assert [screen.any() for screen in screens] == [False, True, True, False]
    assert (screens[1] != screens[2]).any()
