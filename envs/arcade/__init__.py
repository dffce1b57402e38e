"""Atari-style games of our own design, on small screens with one channel for each kind of thing."""

__all__: list[str] = []
