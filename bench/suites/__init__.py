"""Suites: tasks, algorithms, budgets and tuned settings, as TOML files."""

__all__: list[str] = []
