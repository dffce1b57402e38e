"""Rules for torch's random functions: each seed draws from its own RNG."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from algos.parts.lifting.vmap import Rule, seed_by_seed
from algos.parts.streams import Streams


def _for_each_seed(factory: Callable[..., Tensor]) -> Rule:
    """A new tensor is each seed's own, so that it can be written to in place."""

    def rule(rng: Streams, *args: Any, **kwargs: Any) -> Any:
        if any(isinstance(value, Tensor) for value in (*args, *kwargs.values())):
            return NotImplemented
        made = factory(*args, **kwargs)
        return made.expand(len(rng), *made.shape).clone()

    return rule


def _filled(draw: Callable[[Streams, torch.Size], Tensor], like: bool) -> Rule:
    def rule(rng: Streams, *args: Any, **kwargs: Any) -> Tensor:
        out = torch.empty_like(*args, **kwargs) if like else _empty(rng, *args, **kwargs)
        return out.copy_(draw(rng, out.shape))

    return rule


_empty = _for_each_seed(torch.empty)


def _randint(rng: Streams, *args: Any, dtype: torch.dtype = torch.int64, **kwargs: Any) -> Tensor:
    given = [*args, *(kwargs.pop(name) for name in ("low", "high", "size") if name in kwargs)]
    low, high, size = given if len(given) == 3 else (0, *given)
    out: Tensor = _empty(rng, size, dtype=dtype, **kwargs)
    return out.copy_(low + rng.integers(high - low, out.shape))


def _multinomial(
    rng: Streams, input: Tensor, num_samples: int, replacement: bool = False
) -> Tensor:
    """By the Gumbel-max trick, which a diverged seed's NaN does not stop."""
    logits = input.detach().log()
    if replacement and num_samples > 1:
        logits = logits.unsqueeze(-2).expand(*logits.shape[:-1], num_samples, -1)
        return (logits + rng.gumbel(logits.shape)).argmax(-1)
    scores = logits + rng.gumbel(logits.shape)
    return scores.argmax(-1, keepdim=True) if num_samples == 1 else scores.topk(num_samples).indices


def _normal(rng: Streams, *args: Any, **kwargs: Any) -> Any:
    if kwargs or [getattr(arg, "shape", None) for arg in args[1:]] != [
        getattr(args[0], "shape", 0)
    ]:
        return seed_by_seed(torch.normal)(rng, *args, **kwargs)
    mean, std = args
    return torch.addcmul(mean.detach(), std.detach(), rng.normal(mean.shape).to(mean))


def _normal_(rng: Streams, tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    return tensor.copy_(mean + std * rng.normal(tensor.shape))


def _uniform_(rng: Streams, tensor: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    return tensor.copy_(low + (high - low) * rng.uniform(tensor.shape))


def _dropout(
    rng: Streams, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Any:
    if not training or p == 0:
        return NotImplemented
    kept = (rng.uniform(input.shape) >= p).to(input) / (1 - p or 1)
    return input.mul_(kept) if inplace else input * kept


def _in_place(rule: Rule) -> Rule:
    """Of a tensor that all seeds share, one seed's draw would overwrite another's."""

    def checked(rng: Streams, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
        is_shared = tensor.stride(0) == 0 and len(rng) > 1
        return NotImplemented if is_shared else rule(rng, tensor, *args, **kwargs)

    return checked


_RARER = (
    torch.randperm, torch.randint_like, torch.bernoulli, Tensor.bernoulli, torch.poisson,
    torch._standard_gamma, torch._sample_dirichlet, functional.gumbel_softmax,
    functional.dropout1d, functional.dropout2d, functional.dropout3d, functional.alpha_dropout,
    torch.nn.init.uniform_, torch.nn.init.normal_, torch.nn.init.kaiming_uniform_,
)  # fmt: skip

RULES: dict[Any, Rule] = {
    **{make: _for_each_seed(make) for make in (torch.empty, torch.zeros, torch.ones, torch.full)},
    torch.rand: _filled(Streams.uniform, like=False),
    torch.randn: _filled(Streams.normal, like=False),
    torch.rand_like: _filled(Streams.uniform, like=True),
    torch.randn_like: _filled(Streams.normal, like=True),
    torch.randint: _randint,
    torch.multinomial: _multinomial,
    Tensor.multinomial: _multinomial,
    torch.normal: _normal,
    Tensor.normal_: _in_place(_normal_),
    Tensor.uniform_: _in_place(_uniform_),
    functional.dropout: _dropout,
    **{function: seed_by_seed(function) for function in _RARER},
}
