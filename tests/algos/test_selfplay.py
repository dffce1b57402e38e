from contextlib import closing

import pytest
import torch

from algos.parts.recurrent import GRU
from algos.parts.seats import SeatedCell
from algos.parts.streams import Streams
from algos.random import Random
from bench.registry.tasks import find_task
from bench.suites.model import TaskSpec
from bench.training.loop import Trial
from tests.helpers import first_rollout, small_trial

METHODS = ["mc", "td", "upgo", "vtrace"]


def games_of(**settings):
    trial = small_trial("selfplay", "tictactoe", rollout_steps=12, **settings)
    return trial.agent, trial.agent.prepare(first_rollout(trial))


def test_only_an_agent_that_trains_by_self_play_moves_for_both_players():
    seats = [small_trial(algo, "tictactoe").agent.spec.seats for algo in ("selfplay", "ppo")]
    assert seats == [2, 1]


def test_every_move_of_a_game_is_credited_with_its_movers_outcome():
    agent, games = games_of()
    steps, zeros = games.steps, torch.zeros_like(games.rewards)
    outcome, ret = agent.targets("mc", games, zeros, zeros[:, :, 0])
    for env in range(4):
        end = int(steps.terminated[0, env].nonzero()[0])
        for_first = steps.seat_rewards[0, env, end, 0].item()
        assert outcome.value[0, env, :, : end + 1].tolist() == [
            [sign * for_first] * (end + 1) for sign in (1, -1)
        ]
        assert not ret.value[0, env, :, : end + 1].any()
    assert steps.seat_rewards.any()


@pytest.mark.parametrize("method", METHODS)
def test_advantages_are_not_summed_over_the_players(method):
    # In a zero-sum game that sum is 0, and the policy would get no gradient at all.
    agent, games = games_of(policy_target=method, value_target=method, entropy_coef=0)
    steps, loss = games.steps, agent.loss(games)[1]["policy_loss"]
    winning = steps.terminated & (steps.reward > 0)
    value = agent.heads(agent.network.unroll(steps.obs, None, None)[0]).sum(-1)
    assert winning.any()
    torch.testing.assert_close(loss[winning], (-(1 - value) * games.log_prob)[winning])


def test_a_players_memory_moves_on_only_at_its_own_turns():
    rng = Streams([0, 1])
    cell, seats = SeatedCell(GRU(5, 3, rng), 2), torch.tensor([0, 1, 1, 0, 1, 0])
    x = torch.cat([rng.normal((2, 4, 6, 3)), torch.eye(2)[seats].expand(2, 4, 6, 2)], dim=-1)
    never = torch.zeros(2, 4, 6, dtype=torch.bool)
    outputs = cell.output(cell.unroll(x, torch.zeros(2, 4, cell.size), never))
    for seat in (0, 1):
        alone = cell.cell.unroll(x[:, :, seats == seat], torch.zeros(2, 4, 3), never[..., :3])
        torch.testing.assert_close(outputs[:, :, seats == seat], alone)


@pytest.mark.parametrize("game", ["tictactoe", "connect4"])
def test_it_never_makes_an_illegal_move_however_much_it_prefers_one(game):
    trial = small_trial("selfplay", find_task(TaskSpec(source=game)).task, budget=240)
    trial.agent.network.actor.mlp.bias1.data[0, 0] = 1e4  # It would always take the first move.
    with closing(trial.run()) as steps:
        assert not any(trial.env.was_illegal(step).any() for step, _ in steps)
    assert trial.points[-1]["illegal_moves"] == [0, 0, 0]


def test_illegal_moves_are_counted_and_lose():
    class Stubborn(Random):
        def policy(self):
            return lambda obs: 0 * obs["seat"]

    task, config = find_task(TaskSpec(source="tictactoe")).task, small_trial("random").agent.config
    trial = Trial(Stubborn, config, task, [0], 4, 1, 20).finish()
    assert trial.points[-1]["illegal_moves"] == [20] and trial.scores[-1] == [-1]
    assert trial.points[-1]["lost/first against random"] == [1]


def test_a_move_is_seen_as_the_cells_around_the_one_that_it_fills():
    encoder = small_trial("selfplay", "connect4", seeds=[0]).agent.network.encoder.encoder
    encoder.mlp.forward = lambda patches: patches
    board = torch.zeros(1, 1, 3, 6, 7, dtype=torch.uint8)
    board[..., 0, 5, 0] = board[..., 1, 4, 0] = board[..., 2, 3, 0] = board[..., 2, 5, 1:] = 1
    own, other, empty = encoder({"board": board}).view(7, 3, 7, 7).unbind(1)
    assert own.nonzero().tolist() == [[0, 5, 3], [1, 3, 2], [2, 3, 1], [3, 3, 0]]
    assert other.nonzero().tolist() == [[0, 4, 3], [1, 2, 2], [2, 2, 1], [3, 2, 0]]
    assert empty[:, 3, 3].all() and not empty[0, :, :3].any() and not empty[6, 4:].any()
