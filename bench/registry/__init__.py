"""Finds algorithms and tasks by name, and says which pairs fit."""

__all__: list[str] = []
