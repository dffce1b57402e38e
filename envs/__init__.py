"""Batched environments, and the adapter that puts any Gymnasium environment behind them.

Importing this registers each built-in environment with Gymnasium, as `Cohort/<ClassName>-v0`.
"""

from envs.registration import register_built_ins

__all__ = ["batch", "chance", "compiled", "jit", "scripted", "task"]

register_built_ins()
