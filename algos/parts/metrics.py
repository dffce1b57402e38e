"""Metrics for `learn` to report."""

import torch
from torch import Tensor

from algos.parts.spec import Metrics


def seed_means(**figures: Tensor) -> Metrics:
    """Each metric `[S, …]`, detached and averaged within its seed."""
    rows = (f if f.ndim == 2 else f.reshape(len(f), -1) for f in figures.values())
    with torch.no_grad():
        return {name: row.mean(1) for name, row in zip(figures, rows, strict=True)}
