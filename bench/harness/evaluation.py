"""Scores a policy: one episode in each copy, on seeds that training never sees."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from algos.agent import Obs, Policy
from algos.parts.exploration import random_actions
from algos.parts.nest import map_nest
from algos.parts.spec import action_mask
from algos.parts.streams import Streams
from bench.harness.cohort_env import CohortEnv, Purpose, env_seeds, spec_of
from bench.harness.curves import Point
from bench.harness.diversity import DIVERSITY, skill_paths
from bench.store.result import ILLEGAL_MOVES, LOST, WON, SkillPath
from envs.batch import Array
from envs.task import Episodes, Judgement, Measure, Task

RANDOM_ROUNDS = 10
RANDOM_STEPS_PER_EPISODE = 1000
"""Measuring the random policy stops early if its episodes are longer than this on average."""
FIRST_RANDOM_SEED = 2**32


class Played(NamedTuple):
    """One episode of each copy."""

    returns: Array
    lengths: Array
    cases: Array | None
    illegal_moves: Array
    obs: list[Obs]
    """After each step, like `positions` before it. Both are kept only for a task's own measure."""
    positions: list[Array | None]


class Evaluator:
    """Every evaluation of a seed starts from the same states, whatever the algorithm."""

    def __init__(self, task: Task, seeds: int, episodes: int, device: torch.device) -> None:
        self.measure, self.episodes = task.measure, episodes
        self.env = CohortEnv(task.evaluate(seeds * episodes), seeds, device)
        self.steps_taken = 0
        self.figures: Point = {}
        """What the latest evaluation found beside the scores, like `paths`."""
        self.paths: list[list[SkillPath]] = []

    @torch.no_grad()
    def scores(self, policy: Policy, seeds: Sequence[int]) -> Array:
        """`[S]`: the mean raw return, or the task's own measure."""
        self.env.reset(env_seeds(seeds, self.episodes, Purpose.EVALUATION))
        played = self._play(policy)
        self.steps_taken += int(played.lengths.sum())
        self.figures = self._by_case(played)
        if action_mask(self.env.obs) is not None:
            illegal = played.illegal_moves.reshape(self.env.shape).sum(axis=1)
            self.figures[ILLEGAL_MOVES] = illegal.tolist()
        if self.measure is None:
            return np.asarray(played.returns.reshape(self.env.shape).mean(axis=1))
        return self._measured(self.measure, played, getattr(policy, "labels", None))

    def _play(self, policy: Policy) -> Played:
        env, batch = self.env, self.env.env
        returns, (lengths, illegal) = np.zeros(batch.copies), np.zeros((2, batch.copies), np.int64)
        cases = batch.current_cases() if batch.cases else None
        played, playing = Played(returns, lengths, cases, illegal, [], []), lengths == 0
        while playing.any():
            position = batch.positions() if self.measure else None
            step, outcome = env.step(policy(env.obs))
            returns[playing] += outcome.reward[playing]
            lengths += playing
            if action_mask(step.obs) is not None:
                illegal += playing & env.was_illegal(step)
            playing &= ~env.first
            batch.retire(~playing)
            if self.measure:
                played.obs.append(step.next_obs)
                played.positions.append(position)
        return played

    def _by_case(self, played: Played) -> Point:
        """The shares of each case's episodes whose return was above 0, and below it."""
        figures, returns = {}, played.returns.reshape(self.env.shape)
        for number, case in enumerate(self.env.env.cases):
            chosen = np.reshape(played.cases == number, self.env.shape)
            for outcome, happened in ((WON, returns > 0), (LOST, returns < 0)):
                with np.errstate(invalid="ignore"):  # A seed may not have met this case.
                    shares = (happened & chosen).sum(axis=1) / chosen.sum(axis=1)
                figures[f"{outcome}/{case}"] = shares.tolist()
        return figures

    def _measured(self, measure: Measure, played: Played, labels: Any) -> Array:
        env, rows = self.env, range(self.env.shape[0])
        obs = map_nest(lambda *steps: torch.stack(steps, dim=2), *played.obs)
        cohort = Episodes(env.tensor(played.returns), env.tensor(played.lengths), obs, labels)  # type: ignore[arg-type]
        seeds = [_of_seed(cohort, row) for row in rows]
        found = [measure.score(episodes) for episodes in seeds]
        judged = [each if isinstance(each, Judgement) else Judgement(each, {}) for each in found]
        self.figures |= {key: [each.figures[key] for each in judged] for key in judged[0].figures}
        if measure is DIVERSITY and labels is not None:
            known = [position for position in played.positions if position is not None]
            tracks = np.split(np.stack(known, axis=1), len(rows)) if known else [None] * len(rows)
            self.paths = list(map(skill_paths, seeds, tracks))
        return np.array([each.score for each in judged])

    def close(self) -> None:
        self.env.env.close()


def random_score(task: Task) -> float:
    """The score of uniformly random actions. It is the same for every cohort of a task."""
    episodes, scores = max(task.random_episodes // RANDOM_ROUNDS, 1), []
    with closing(Evaluator(task, 1, episodes, torch.device("cpu"))) as evaluator:
        spec = spec_of(evaluator.env.env)
        for seed in range(FIRST_RANDOM_SEED, FIRST_RANDOM_SEED + RANDOM_ROUNDS):
            policy = partial(random_actions, spec=spec, rng=Streams([seed]))
            scores.append(evaluator.scores(policy, [seed]))
            if evaluator.steps_taken > RANDOM_STEPS_PER_EPISODE * task.random_episodes:
                break
    return float(np.mean(scores))


def _of_seed(nest: Any, row: int) -> Any:
    return map_nest(lambda tensor: tensor[row].numpy(force=True), nest)
