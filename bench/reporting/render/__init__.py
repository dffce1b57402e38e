"""Turns a report's blocks into pages, figures and tables."""
