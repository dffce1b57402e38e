"""Turns a request into trials, and runs them under one budget, one evaluation and one clock."""

__all__: list[str] = []
