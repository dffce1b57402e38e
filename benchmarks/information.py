"""How near the estimators of mutual information come to answers that are known.

python -m benchmarks.information [--seeds 3] [--updates 3000]
"""

import argparse
import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from algos.core import gaussian
from algos.parts.estimators import Method, MutualInformation, Prior
from algos.parts.streams import Streams

SIZE, BATCH, HELD_OUT, LR = 2, 256, 100_000, 5e-3
CORRELATION = 0.6


class Sample(NamedTuple):
    x: Tensor
    y: Tensor
    z: Tensor
    pointwise: Tensor
    """The truth, log p(y|x, z) − log p(y|z). It is the same with x and y swapped."""


class Problem(NamedTuple):
    draw: Callable[[int, Streams], Sample]
    prior: Prior
    truth: float
    methods: tuple[Method, ...]


def standard(z: Tensor) -> tuple[Tensor, Tensor]:
    return z.new_zeros(*z.shape[:2], SIZE), z.new_zeros(())


def pair(count: int, rng: Streams) -> Sample:
    """Two standard normals with a correlation."""
    x = rng.normal((len(rng), count, SIZE))
    given = CORRELATION * x, x.new_tensor(0.5 * math.log(1 - CORRELATION**2))
    y = gaussian.sample(*given, rng)
    return Sample(
        x, y, x[..., :0], gaussian.log_prob(y, *given) - gaussian.log_prob(y, *standard(x))
    )


def x_given(z: Tensor) -> tuple[Tensor, Tensor]:
    return z, z.new_zeros(())


def y_given(z: Tensor) -> tuple[Tensor, Tensor]:
    return (z + z * z) * (z > 0), 0.5 * (z * z + 0.25).log() * (z > 0)


def triple(count: int, rng: Streams) -> Sample:
    """z ~ N(0, 1) and x ~ N(z, 1). y ~ N(z + xz, ¼) where z > 0, and elsewhere N(0, 1)."""
    z = rng.normal((len(rng), count, SIZE))
    x = gaussian.sample(*x_given(z), rng)
    given = (z + x * z) * (z > 0), math.log(0.5) * (z > 0)
    y = gaussian.sample(*given, rng)
    return Sample(x, y, z, gaussian.log_prob(y, *given) - gaussian.log_prob(y, *y_given(z)))


def swapped(count: int, rng: Streams) -> Sample:
    x, y, *rest = triple(count, rng)
    return Sample(y, x, *rest)


def conditional_truth() -> float:
    """E ½·log(1 + 4z²) over z > 0 in each dimension, by quadrature."""
    z = torch.linspace(0, 10, 100_001, dtype=torch.float64)
    density = (-z.square() / 2).exp() / math.sqrt(2 * math.pi)
    return SIZE * torch.trapezoid(density * 0.5 * (4 * z.square()).log1p(), z).item()


PROBLEMS = {
    "I(x; y)": Problem(
        pair, standard, -SIZE / 2 * math.log(1 - CORRELATION**2), ("dv", "kld", "jsd", "ml")
    ),
    "I(x; y | z)": Problem(triple, y_given, conditional_truth(), ("kld", "jsd", "ml")),
    "I(y; x | z)": Problem(swapped, x_given, conditional_truth(), ("kld", "jsd", "ml")),
}


def measure(problem: Problem, method: Method, seeds: int, updates: int) -> tuple[Tensor, Tensor]:
    """Each seed's estimate, and the root mean square of its pointwise error, on fresh samples."""
    rng = Streams(range(seeds))
    z_size = problem.draw(1, rng).z.shape[-1]
    prior = problem.prior if z_size or method == "ml" else None
    estimator = MutualInformation(method, rng, SIZE, SIZE, z_size, prior=prior)
    for update in range(updates):
        estimator.optimizer.lr = LR * (1 - update / updates)
        estimator.fit(*problem.draw(BATCH, rng)[:3])
    with torch.no_grad():
        x, y, z, truth = problem.draw(HELD_OUT, rng)
        errors = estimator.pointwise(x, y, z) - truth
        return estimator.estimate(x, y, z), errors.square().mean(-1).sqrt()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--updates", type=int, default=3000)
    options = parser.parse_args()
    torch.set_num_threads(1)
    print(f"{'':12} method   truth  estimate (lowest to highest)  pointwise error")
    for name, problem in PROBLEMS.items():
        for method in problem.methods:
            found, error = measure(problem, method, options.seeds, options.updates)
            spread = f"{found.median():.3f} ({found.min():.3f} to {found.max():.3f})"
            print(f"{name:12} {method:6} {problem.truth:7.3f}  {spread:29} {error.median():.3f}")


if __name__ == "__main__":
    main()
