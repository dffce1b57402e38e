"""Seeded random legal actions, without torch. Tasks' records depend on every draw."""

from collections.abc import Iterator

import numpy as np

from envs.batch import ACTION_MASK, Batch, BatchEnv, Outcome
from envs.space_codecs import ActionCodec

REPEAT_PROBABILITIES = (0.0, 0.9, 0.5, 0.97)
"""Of repeating the last action, for each parallel environment in turn. Runs of one go further."""
PHASE_STEPS = 100
"""After so many steps each environment moves on to the next of those probabilities."""


class RandomActor:
    """Draws from `RandomState`, whose stream NumPy never changes."""

    def __init__(self, env: BatchEnv, seed: int = 0, scale: float = 1.0) -> None:
        self._scale = scale
        self._codec, self._rng = ActionCodec(env.action_space), np.random.RandomState(seed)
        self._options = sum(self._codec.choices)
        self._draws = self._rng.random_sample(
            (env.copies, self._options + len(self._codec.bounded))
        )

    def act(self, obs: Batch, step: int) -> Batch:
        copies = len(self._draws)
        probs = np.take(REPEAT_PROBABILITIES, np.arange(copies) + step // PHASE_STEPS, mode="wrap")
        is_repeated = (self._rng.random_sample(copies) < probs)[:, np.newaxis]
        self._draws = np.where(is_repeated, self._draws, self._rng.random_sample(self._draws.shape))
        preferences, reals = np.split(self._draws, [self._options], axis=1)
        if isinstance(obs, dict) and ACTION_MASK in obs:
            preferences = preferences + np.reshape(obs[ACTION_MASK], (copies, -1))
        parts = np.split(preferences, np.cumsum(self._codec.choices, dtype=int), axis=1)[:-1]
        choices = [part.argmax(axis=1) for part in parts]
        return self._codec.decode(np.column_stack([*choices, self._scale * (2 * reals - 1)]))


def random_outcomes(env: BatchEnv, obs: Batch, seed: int) -> Iterator[Outcome]:
    """Steps on from `obs`. The same seed takes the same actions, as far as the masks agree."""
    actor = RandomActor(env, seed)
    while True:
        outcome = env.step(actor.act(obs, step=0))
        obs = outcome.obs
        yield outcome
