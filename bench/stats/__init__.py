"""Scores, their aggregates, confidence intervals and tests."""

__all__ = ["aggregates", "all_pairs", "bootstrap", "contrasts"]
