"""Aggregates and their intervals."""

__all__ = ["aggregates", "bootstrap", "contrasts"]
