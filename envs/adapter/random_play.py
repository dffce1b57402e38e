"""Random legal actions for a batch of one copy."""

from collections.abc import Iterator

import numpy as np

from envs.batch import ACTION_MASK, Array, Batch, BatchEnv, Outcome
from envs.tidy import ActionCodec


def random_outcomes(batch: BatchEnv, obs: Batch, seed: int) -> Iterator[Outcome]:
    """Steps on from `obs`. The same seed takes the same actions, as far as the masks agree."""
    codec, rng = ActionCodec(batch.action_space), np.random.default_rng(seed)
    while True:
        outcome = batch.step(codec.decode(_legal_action(codec, obs, rng)))
        obs = outcome.obs
        yield outcome


def _legal_action(codec: ActionCodec, obs: Batch, rng: np.random.Generator) -> Array:
    draws = rng.random(sum(codec.choices))
    if isinstance(obs, dict) and ACTION_MASK in obs:
        draws += obs[ACTION_MASK][0]
    choices = [part.argmax() for part in np.split(draws, np.cumsum(codec.choices, dtype=int))[:-1]]
    return np.array([[*choices, *rng.uniform(-1, 1, len(codec.bounded))]])
