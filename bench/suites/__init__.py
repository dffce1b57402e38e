"""Suites: tasks, algorithms, budgets and tuned hyperparameters, as TOML files."""

__all__: list[str] = []
