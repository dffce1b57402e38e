"""Learning algorithms, one file each, built from `algos.core` and `algos.parts`."""

__all__ = ["agent", "core", "parts", "plain"]
