"""Scores, their aggregates, confidence intervals and tests."""

__all__ = ["aggregates", "bootstrap", "contrasts"]
