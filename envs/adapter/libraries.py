"""The libraries behind the extras: which ids are theirs, and how their environments are made."""

import importlib
import logging
import re
from functools import cache
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv

from envs.adapter.layers import Env
from envs.adapter.vector import SubEnv
from envs.batch import EnvError

_ROBOTS = (
    "Ant|HalfCheetah|Hopper|Humanoid|HumanoidStandup|InvertedDoublePendulum|InvertedPendulum|"
    "Pusher|Reacher|Swimmer|Walker2d"
)
_EXTRAS = {
    "atari": ("ale_py", r"ALE/.+|\w+NoFrameskip-v\d"),
    "minatar": ("minatar.gym", r"MinAtar/.+"),
    "minigrid": ("minigrid", r"MiniGrid-.+"),
    "mujoco": ("mujoco", rf"({_ROBOTS})(-v\d+)?"),
}
"""Each extra, with its module and its ids. The built-in suite of the same name configures them."""


def extra_of(env_id: str) -> str | None:
    """The extra that an id needs."""
    return next((name for name, (_, ids) in _EXTRAS.items() if re.fullmatch(ids, env_id)), None)


def register_library(env_id: str) -> None:
    """Import the library that an id belongs to, if it is one of the extras."""
    if (extra := extra_of(env_id)) is None:
        return
    try:
        module = importlib.import_module(_EXTRAS[extra][0])
    except ModuleNotFoundError as error:
        raise EnvError(
            f"it needs the {extra} extra ({error}). "
            f'In Cohort\'s folder, run: pip install ".[{extra}]"'
        ) from None
    if extra == "minatar" and not any(known.startswith("MinAtar/") for known in gym.registry):
        module.register_envs()
    if extra == "mujoco" and module.get_mju_user_warning() is None:
        # MuJoCo would repeat a warning for every instance, and write a log into the working folder.
        module.set_mju_user_warning(_warn_once)


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(f"MuJoCo: {message}")


def is_atari(env_id: str) -> bool:
    return env_id.startswith("ALE/")


def make_atari(env_id: str, scored: bool, /, **kwargs: Any) -> Env:
    """A game in ale-py's vector environment, which does the standard preprocessing.

    Training clips rewards unless `kwargs` say otherwise. A score is always of a whole, raw game.
    """
    from ale_py import ALEInterface, LoggerMode

    ALEInterface.setLoggerMode(LoggerMode.Error)
    if scored:
        kwargs |= {"reward_clipping": False, "episodic_life": False}
    fixed: dict[str, Any] = {"num_threads": 1, "autoreset_mode": AutoresetMode.SAME_STEP}
    shared = dict(VectorEnv.metadata)
    # Not the constructor, whose default is to have no sticky actions.
    vector = gym.make_vec(env_id, 1, **kwargs | fixed)
    # ale-py has written its mode into the dict that all vector environments inherit.
    vector.metadata, VectorEnv.metadata = dict(vector.metadata), shared
    settings = gym.spec(env_id).kwargs | kwargs
    steps = -(-settings["max_num_frames_per_episode"] // settings["frameskip"])
    return gym.wrappers.TimeLimit(SubEnv(vector), steps)
