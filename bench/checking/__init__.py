"""Finds out whether an algorithm is right, on tasks whose answers are known."""

__all__: list[str] = []
