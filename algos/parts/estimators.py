"""Learned estimates of the mutual information I(x; y), or of I(x; y | z), for each seed alone."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias, get_args

import torch
from torch import Tensor

from algos.core import gaussian, information
from algos.parts.layers import MLP
from algos.parts.optimizer import Adam
from algos.parts.state import Stateful
from algos.parts.streams import Streams

Method: TypeAlias = Literal["dv", "kld", "jsd", "ml"]
Negatives: TypeAlias = Literal["shuffle", "shift", "buffer", "buffers", "prior"]
Prior: TypeAlias = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From z `[S, B, Z]`, which may have no features, the mean and log-std of p(y|z)."""


class MutualInformation(Stateful):
    """Call `fit` on batches x, y and perhaps z, each `[S, B, size]`, and then `estimate`.

    `dv`, `kld` and `jsd` train a critic T(x, y, z) against negatives. `ml` fits a Gaussian
    q(y|x, z), and needs the `prior` for log p(y|z). So does any estimate that is conditional.
    """

    not_state = ("prior",)

    def __init__(
        self,
        method: Method,
        rng: Streams,
        x_size: int,
        y_size: int,
        z_size: int = 0,
        *,
        negatives: Negatives | None = None,
        prior: Prior | None = None,
        hidden: Sequence[int] = (64, 64),
        lr: float = 3e-3,
        buffer_size: int = 10_000,
    ) -> None:
        negatives = negatives or ("shuffle" if prior is None else "prior")
        if method not in get_args(Method) or negatives not in get_args(Negatives):
            raise ValueError(f"there is no estimator {method!r} with the negatives {negatives!r}")
        if prior is None and (z_size or method == "ml" or negatives == "prior"):
            raise ValueError("this estimate needs a prior, p(y|z)")
        if z_size and (method == "dv" or negatives != "prior"):
            raise ValueError("a conditional estimate draws negatives from the prior, and is not dv")
        self.method, self.negatives, self.prior, self.rng = method, negatives, prior, rng
        sizes = (x_size + z_size, 2 * y_size) if method == "ml" else (x_size + y_size + z_size, 1)
        self.network = MLP(sizes[0], hidden, sizes[1], rng)
        self.optimizer = Adam(self.network.parameters(), lr, max_grad_norm=10.0)
        self.past = [torch.zeros(len(rng), 0, n, device=rng.device) for n in (x_size, y_size)]
        self.buffer_size = buffer_size
        self.log_average: Tensor | None = None

    def fit(self, x: Tensor, y: Tensor, z: Tensor | None = None) -> None:
        """One gradient step."""
        if self.negatives in ("buffer", "buffers"):
            pairs = zip(self.past, (x, y), strict=True)
            self.past = [torch.cat(pair, dim=1)[:, -self.buffer_size :].detach() for pair in pairs]
        z = x[..., :0] if z is None else z
        if self.method == "dv":
            scores = self._critic(x, y, z), self._of_negatives(x, y, z)
            loss, self.log_average = information.dv_loss(*scores, self.log_average)
        elif self.method == "jsd":
            loss = information.jsd_loss(self._critic(x, y, z), self._of_negatives(x, y, z))
        else:
            loss = -self.estimate(x, y, z)
        self.optimizer.minimize(loss)

    def estimate(self, x: Tensor, y: Tensor, z: Tensor | None = None) -> Tensor:
        """`[S]`, in nats. Give it samples that it was not fitted on."""
        z = x[..., :0] if z is None else z
        if self.method == "ml":
            return information.ml_estimate(*self._log_densities(x, y, z))
        if self.method == "jsd":
            return information.jsd_estimate(self._critic(x, y, z))
        bound = information.dv_bound if self.method == "dv" else information.kld_bound
        return bound(self._critic(x, y, z), self._of_negatives(x, y, z))

    def pointwise(self, x: Tensor, y: Tensor, z: Tensor | None = None) -> Tensor:
        """Its estimate `[S, B]` of log p(y|x, z) − log p(y|z)."""
        z = x[..., :0] if z is None else z
        if self.method == "ml":
            return torch.sub(*self._log_densities(x, y, z))
        scores = self._critic(x, y, z)
        if self.method == "dv":  # Its critic is right only up to a constant.
            return scores + (self.estimate(x, y, z) - scores.mean(-1)).unsqueeze(-1)
        return scores

    def _critic(self, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        return self.network.forward(torch.cat([x, y, z], dim=-1)).squeeze(-1)

    def _log_densities(self, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        assert self.prior is not None
        mean, log_std = self.network(torch.cat([x, z], dim=-1)).chunk(2, dim=-1)
        return gaussian.log_prob(y, mean, log_std), gaussian.log_prob(y, *self.prior(z))

    def _of_negatives(self, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        xs, ys = self.past if self.past[0].shape[1] else (x, y)
        match self.negatives:
            case "shuffle":
                y = information.shuffled(y, self.rng)
            case "shift":
                y = information.shifted(y)
            case "buffer":
                y = information.from_buffer(ys, y.shape[1], self.rng)
            case "buffers":
                x, y = information.from_buffers(xs, ys, y.shape[1], self.rng)
            case "prior":
                assert self.prior is not None
                y = information.from_conditional(self.prior, z, self.rng)
        return self._critic(x, y, z)
