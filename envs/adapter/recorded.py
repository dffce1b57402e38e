"""A local Minari dataset, played back as an environment whose expert takes the recorded actions."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from envs.adapter import minigrid
from envs.adapter.masks import OBSERVATION, masked_space
from envs.batch import ACTION_MASK, Array, Batch, BatchEnv, EnvError, Outcome, Seeds, stacked
from envs.space_codecs import assembled, leaf_arrays, leaves


class FlatDataset(NamedTuple):
    """All episodes in a row. An episode has one observation more than it has steps."""

    observation_space: Space[Any]
    action_space: Space[Any]
    obs: dict[Any, Array]
    actions: dict[Any, Array]
    reward: Array
    terminated: Array
    starts: Array
    """The first step of each episode, and then the number of steps."""


class _Adaptation(NamedTuple):
    """What the adapter does to the task's observations, and so must be done to recorded ones."""

    has_mission: bool
    image_shape: tuple[int, ...] | None
    mask_size: int

    @classmethod
    def of(cls, space: Space[Any]) -> "_Adaptation":
        parts: dict[str, Any] = dict(space) if isinstance(space, spaces.Dict) else {}
        return cls(
            isinstance(parts.get("mission"), spaces.MultiDiscrete),
            parts["image"].shape if "image" in parts else None,
            parts[ACTION_MASK].shape[0] if ACTION_MASK in parts else 0,
        )

    def applied(self, space: Any, episodes: list[Any]) -> tuple[Space[Any], list[Batch]]:
        """The space and each episode's observations, as the task would show them."""
        batches = [episode.observations for episode in episodes]
        keys = space.keys() if isinstance(space, spaces.Dict) else set()
        is_minigrid = self.has_mission and {"mission", "image"} <= keys
        if is_minigrid and space["mission"].shape is None:
            space = minigrid.preprocessed_space(space, space["image"].shape != self.image_shape)
            batches = [_translated(batch, space) for batch in batches]
        if self.mask_size:
            space = masked_space(space, self.mask_size)
            batches = [self._masked(*pair) for pair in zip(batches, episodes, strict=True)]
        return space, batches

    def _masked(self, obs: Batch, episode: Any) -> Batch:
        parts = obs if isinstance(obs, dict) else {OBSERVATION: obs}
        shape = len(episode) + 1, self.mask_size
        mask = parts.get(ACTION_MASK, (episode.infos or {}).get(ACTION_MASK, np.ones(shape)))
        mask = np.hstack(mask) if isinstance(mask, tuple) else np.reshape(mask, (len(mask), -1))
        if mask.shape != shape:
            raise EnvError(f"an episode of its dataset has action masks {mask.shape}, not {shape}")
        return parts | {ACTION_MASK: (mask != 0).view(np.int8)}


class Recorded(BatchEnv):
    """Each environment cycles through the episodes, from one that its seed picks."""

    def __init__(self, folder: str, like: BatchEnv, copies: int) -> None:
        adaptation = _Adaptation.of(like.observation_space)
        self._data = data = _read(_data_folder(folder), digest(folder), adaptation)
        for role in ("observation", "action"):
            recorded, needed = (getattr(each, f"{role}_space") for each in (data, like))
            if _outline(recorded, role) != _outline(needed, role):
                difference = f"the dataset's {role}s are {recorded}, but the task's are {needed}"
                raise EnvError(" ".join(difference.split()))
        self.observation_space, self.action_space = like.observation_space, like.action_space
        self.copies, self.hints, self.goals = copies, like.hints, like.goals
        self.max_episode_steps = int(np.diff(data.starts).max())
        self._episode, self._step, self._stride = np.zeros((3, copies), np.int64)

    def reset(self, seeds: Seeds) -> Batch:
        count = len(self._data.starts) - 1
        # A stride that shares no factor with the count meets every episode before any twice.
        strides = np.flatnonzero(np.gcd(np.arange(count), count) == 1)
        rngs = [np.random.default_rng(seed) for seed in seeds]
        self._episode = np.array([rng.integers(count) for rng in rngs])
        self._stride = np.array([rng.choice(strides) for rng in rngs])
        self._step = self._data.starts[self._episode]
        return self._obs()

    def expert_actions(self) -> Batch:
        actions = {path: array[self._step] for path, array in self._data.actions.items()}
        for path, leaf in leaves(self.action_space, "action"):
            if isinstance(leaf, spaces.Box):  # A recording may hold them from before the clip.
                actions[path] = actions[path].clip(leaf.low, leaf.high)
        return assembled(self.action_space, actions)

    def step(self, actions: Batch) -> Outcome:
        data = self._data
        reward, terminated = data.reward[self._step], data.terminated[self._step]
        self._step = self._step + 1
        next_obs, ended = self._obs(), self._step == data.starts[self._episode + 1]
        self._episode = (self._episode + ended * self._stride) % (len(data.starts) - 1)
        self._step = np.where(ended, data.starts[self._episode], self._step)
        return Outcome(next_obs, reward, terminated & ended, ~terminated & ended, self._obs())

    def state_dict(self) -> dict[str, Array]:
        return {"episode": self._episode, "step": self._step, "stride": self._stride}

    def load_state_dict(self, state: dict[str, Array]) -> None:
        self._episode, self._step, self._stride = state["episode"], state["step"], state["stride"]

    def _obs(self) -> Batch:
        return _rows(self.observation_space, self._data.obs, self._step + self._episode)


def digest(folder: str) -> str:
    """Of a dataset's contents, wherever it lies."""
    whole = hashlib.sha256()
    for path in sorted(_data_folder(folder).rglob("*")):
        if path.is_file():
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:12]


def _data_folder(folder: str) -> Path:
    for place in (Path(folder, "data"), Path(folder)):
        if (place / "metadata.json").is_file():
            return place
    raise EnvError(f"{folder} is no Minari dataset: it has no data/metadata.json")


@lru_cache(maxsize=1)
def _read(folder: Path, contents: str, adaptation: _Adaptation) -> FlatDataset:
    try:
        from minari import MinariDataset
    except ModuleNotFoundError as error:
        raise EnvError(
            f"its demonstrations need the minari extra ({error}). "
            'In Cohort\'s folder, run: pip install ".[minari]"'
        ) from None
    dataset = MinariDataset(folder)
    episodes = [episode for episode in dataset.iterate_episodes() if len(episode)]
    if not episodes:
        raise EnvError("its dataset has no steps")
    space, observations = adaptation.applied(dataset.observation_space, episodes)
    parts = [leaf_arrays(space, batch).values() for batch in observations]
    if any(len(a) != len(e) + 1 for e, arrays in zip(episodes, parts, strict=True) for a in arrays):
        raise EnvError("an episode of its dataset lacks an observation for each step and its end")
    return FlatDataset(
        space,
        dataset.action_space,
        _joined(space, observations),
        _joined(dataset.action_space, [episode.actions for episode in episodes]),
        np.concatenate([episode.rewards for episode in episodes]).astype(float),
        np.concatenate([episode.terminations for episode in episodes]).astype(bool),
        np.cumsum([0, *map(len, episodes)]),
    )


def _translated(batch: Batch, space: spaces.Dict) -> Batch:
    steps = (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))
    return stacked(space, [minigrid.translated(obs, space) for obs in steps])


def _joined(space: Space[Any], batches: list[Batch]) -> dict[Any, Array]:
    parts = [leaf_arrays(space, batch) for batch in batches]
    return {path: np.concatenate([part[path] for part in parts]) for path in parts[0]}


def _rows(space: Space[Any], arrays: dict[Any, Array], rows: Array) -> Batch:
    return assembled(space, {path: array[rows] for path, array in arrays.items()})


def _outline(space: Space[Any], role: str) -> dict[Any, Any]:
    """What must agree. A Box's bounds and precision need not: they vary between versions."""
    return {
        path: leaf.shape if np.issubdtype(leaf.dtype, np.floating) else leaf
        for path, leaf in leaves(space, role)
    }
