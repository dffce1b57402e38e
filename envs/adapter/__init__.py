"""Ordinary Gymnasium environments behind the batch interface."""

from envs.adapter.gymnasium_batch import GymnasiumBatch
from envs.adapter.maker import Maker

__all__ = ["GymnasiumBatch", "Maker"]
