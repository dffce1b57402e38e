"""Metrics for `learn` to report."""

import torch
from torch import Tensor

from algos.core._host import is_ordinary
from algos.parts.spec import Metrics


def seed_means(**figures: Tensor) -> Metrics:
    """Each metric `[S, …]`, detached and averaged within its seed."""
    return {name: _seed_mean(figure) for name, figure in figures.items()}


def _seed_mean(figure: Tensor) -> Tensor:
    rows = figure.detach() if figure.requires_grad else figure
    rows = rows if rows.ndim == 2 else rows.reshape(rows.shape[0], -1)
    if rows.dtype is not torch.float32 or not is_ordinary(rows) or not (count := rows.shape[1]):
        return rows.mean(1)
    # The same bits as `mean`, most of whose time goes to dividing by a Python number.
    means = rows.sum(1)
    array = means.numpy()
    array /= count
    return means
