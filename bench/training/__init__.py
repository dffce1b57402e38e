"""Trains and evaluates one cohort: the loop, its environments and its checkpoints."""
