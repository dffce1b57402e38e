"""Short ways to write small tensors, and to judge values and samples."""

import numpy as np
import torch
from scipy import stats

DRAWS = 20_000
LEVEL = 1e-3


def reals(values, grad=False):
    return torch.tensor(values, dtype=torch.float32, requires_grad=grad)


def flags(values):
    return torch.tensor(values, dtype=torch.bool)


def ints(values):
    return torch.tensor(values, dtype=torch.long)


def rng(seed=0):
    return torch.Generator().manual_seed(seed)


def randn(*shape, seed=0, grad=False):
    return torch.randn(shape, generator=rng(seed), dtype=torch.float64, requires_grad=grad)


def repeated(tensor):
    """One copy for each draw."""
    return tensor.expand(DRAWS, *tensor.shape)


def assert_near(actual, expected, tolerance=1e-5):
    expected = torch.as_tensor(expected, dtype=torch.float64)
    torch.testing.assert_close(actual.double(), expected, rtol=tolerance, atol=tolerance)


def gradient(output, leaf):
    """That of the sum, and zeros if `output` does not depend on `leaf`."""
    if not output.requires_grad:
        return torch.zeros_like(leaf)
    return torch.autograd.grad(output.sum(), leaf, retain_graph=True, materialize_grads=True)[0]


def assert_frequencies(choices, right, wrong):
    """A chi-squared test accepts the probabilities `right`, and has the power to reject `wrong`."""
    assert _chi_squared(choices, right) > LEVEL
    assert _chi_squared(choices, wrong) < LEVEL**2


def assert_distributed(values, right, wrong):
    """The same by Kolmogorov and Smirnov's test, for two cumulative distribution functions."""
    values = values.detach().flatten().double().numpy()
    assert stats.kstest(values, right).pvalue > LEVEL
    assert stats.kstest(values, wrong).pvalue < LEVEL**2


def normal_cdf(mean=0.0, std=1.0):
    return stats.norm(mean, std).cdf


def _chi_squared(choices, probs):
    probs = np.asarray(torch.as_tensor(probs, dtype=torch.float64).flatten())
    counts = np.bincount(choices.flatten().numpy(), minlength=len(probs))
    if counts[probs == 0].any():
        return 0.0
    expected = probs[probs > 0] / probs.sum() * counts.sum()
    return stats.chisquare(counts[probs > 0], expected).pvalue
