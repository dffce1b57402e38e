"""Turns a request into jobs, and refuses what cannot work before any training."""
