"""Rules for torch's layers, which give them the fused kernels of Cohort's own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from algos.parts.dense import Activations, dense
from algos.parts.gru import gru
from algos.parts.lifting.vmap import Rule, on_stacked, seed_by_seed
from algos.parts.settings import Activation
from algos.parts.streams import Streams

_ACTIVATIONS: dict[type, Activation] = {nn.ReLU: "relu", nn.Tanh: "tanh"}
_HOOKING = ("register_forward_hook", "register_forward_pre_hook", "register_full_backward_hook")


def transposed(weight: Tensor) -> Tensor:
    """Between `[S, O, I]`, as torch's layers have a matrix, and `[S, I, O]`, as the kernels do."""
    if weight.ndim != 3:
        return weight
    # Going back gives the tensor itself, and so adds nothing to the backward pass.
    source: Tensor | None = getattr(weight, "transpose_of", None)
    if source is not None:
        return source
    view = weight.mT
    view.transpose_of = weight  # type: ignore[attr-defined]
    return view


def linears(x: Tensor, weights: Sequence[Tensor], activations: Activations) -> Tensor:
    """`dense`, for weights as `nn.Linear` has them."""
    return dense_rows(x, list(map(transposed, weights)), activations)


def dense_rows(x: Tensor, weights: Sequence[Tensor], activations: Activations) -> Tensor:
    """`dense`, for x `[S, …, I]`."""
    if x.ndim == 3:
        return dense(x, weights, activations)
    rows = dense(x.reshape(len(x), -1, x.shape[-1]), weights, activations)
    return rows.view(*x.shape[:-1], rows.shape[-1])


class Chain(NamedTuple):
    """Linear layers in a row, each with the activation after it, for one call of the kernel."""

    layers: list[nn.Module]
    """With the activations' modules."""
    activations: list[Activation | None]

    @property
    def weights(self) -> list[Any]:
        return [tensor for layer in self.layers for tensor in layer._parameters.values()]

    def __call__(self, x: Tensor) -> Any:
        y = on_stacked(partial(linears, activations=self.activations), x, self.weights)
        return _in_turn(self.layers, x) if y is NotImplemented else y


def chains(sequence: nn.Module) -> list[Callable[[Any], Any]]:
    """The layers of an `nn.Sequential`, with those that the kernel knows joined into chains."""
    steps: list[Any] = []
    for layer in sequence._modules.values():
        kind: Any = type(layer) if layer is not None and is_unchanged(layer) else object
        chain = steps[-1] if steps and isinstance(steps[-1], Chain) else None
        if kind is nn.Linear and getattr(layer, "bias", None) is not None:
            if chain is None:
                steps.append(chain := Chain([], []))
            chain.layers.append(layer)  # type: ignore[arg-type]
            chain.activations.append(None)
        elif kind in _ACTIVATIONS and chain is not None and chain.activations[-1] is None:
            chain.layers.append(layer)  # type: ignore[arg-type]
            chain.activations[-1] = _ACTIVATIONS[kind]
        else:
            steps.append(layer)
    return steps


def is_unchanged(module: nn.Module) -> bool:
    """Whether calling it runs its class's `forward` and nothing else."""
    hooks = (value for name, value in vars(module).items() if name.endswith("_hooks"))
    return "forward" not in vars(module) and not any(hooks)


def fuse(module: nn.Module) -> None:
    """Prepare a module that will only ever be called under vmap."""
    if type(module) is nn.Sequential and is_unchanged(module):
        vars(module)["forward"] = partial(_in_turn, steps := chains(module))
        for layer in (layer for step in steps if isinstance(step, Chain) for layer in step.layers):
            vars(layer).update(dict.fromkeys(_HOOKING, _unbatchable("it adds a hook to a layer")))
    elif isinstance(module, nn.RNNBase):  # cuDNN's layout is of no use here.
        vars(module)["flatten_parameters"] = lambda: None


def _unbatchable(cause: str) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(cause)

    return function


def _in_turn(steps: Sequence[Callable[[Any], Any]], input: Any) -> Any:
    for step in steps:
        input = step(input)
    return input


def _linear(rng: Streams, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    fits = bias is not None and weight.ndim == 3 and bias.shape == weight.shape[:2]
    return linears(input, [weight, bias], [None]) if fits else NotImplemented  # type: ignore[list-item]


def _gru_layer(x: Tensor, state: list[Tensor], weights: list[Tensor]) -> tuple[Tensor, ...]:
    """The outputs `[S, B, T, W]` and the last state. `weights` are in the order of `nn.GRU`."""
    drives = linears(x, weights[::2], [None])
    never = torch.zeros(x.shape[:3], dtype=torch.bool, device=x.device)
    outputs = gru(drives, transposed(weights[1]), weights[3], state[0], never)
    return outputs, outputs[:, :, -1]


def _lstm_layer(x: Tensor, state: list[Tensor], weights: list[Tensor]) -> tuple[Tensor, ...]:
    (output, cell), outputs = state, []
    for drive in linears(x, weights[::2], [None]).unbind(2):
        write, keep, new, show = (drive + linears(output, weights[1::2], [None])).chunk(4, dim=-1)
        cell = keep.sigmoid() * cell + write.sigmoid() * new.tanh()
        outputs.append(output := show.sigmoid() * cell.tanh())
    return torch.stack(outputs, dim=2), output, cell


def _recurrent(function: Callable[..., Any], layer: Callable[..., tuple[Tensor, ...]]) -> Rule:
    def rule(rng: Streams, *args: Any) -> Any:
        x, state, weights, _, depth, dropout, training, _, batch_first = args
        if isinstance(weights, Tensor) or len(weights) != 4 * depth or not args[3] or args[7]:
            return seed_by_seed(function)(rng, *args)  # Packed, projected or bidirectional.
        x, lasts = x if batch_first else x.transpose(1, 2), []
        for i in range(depth):
            if i and dropout and training:
                x = x * (rng.uniform(x.shape) >= dropout) / (1 - dropout or 1)
            own = [part[:, i] for part in ([state] if isinstance(state, Tensor) else state)]
            x, *last = layer(x, own, weights[4 * i : 4 * i + 4])
            lasts.append(last)
        states = (torch.stack(parts, dim=1) for parts in zip(*lasts, strict=True))
        return x if batch_first else x.transpose(1, 2), *states

    return rule


def _cell(function: Callable[..., Any], layer: Callable[..., tuple[Tensor, ...]]) -> Rule:
    def rule(rng: Streams, x: Tensor, state: Any, *weights: Any) -> Any:
        if weights[-1] is None:
            return seed_by_seed(function)(rng, x, state, *weights)
        is_one = isinstance(state, Tensor)
        _, *last = layer(x.unsqueeze(2), [state] if is_one else state, list(weights))
        return last[0] if is_one else tuple(last)

    return rule


def _embedding(rng: Streams, *args: Any, **options: Any) -> Any:
    """vmap joins the seeds' tables, and then keeps only the first seed's padding row fixed."""
    if options.get("padding_idx") is None:
        return NotImplemented
    return seed_by_seed(functional.embedding)(rng, *args, **options)


def _set_data(rng: Streams, tensor: Tensor, value: Tensor) -> None:
    tensor.detach().copy_(value.detach())


def _along_few(function: Callable[..., Tensor]) -> Rule:
    """torch vectorises along the last axis, which a few actions do not fill. So it is moved."""

    def rule(rng: Streams, input: Tensor, dim: Any = None, *rest: Any, **options: Any) -> Any:
        if dim != -1 or input.ndim < 3 or input.shape[-1] >= 8 or not input.is_cpu:
            return NotImplemented
        y = function(input.mT.contiguous(), -2, *rest, **options)
        return y.mT.contiguous() if y.ndim == input.ndim else y

    return rule


_OVER_ACTIONS = (
    functional.softmax, functional.log_softmax, Tensor.softmax, Tensor.log_softmax,
    Tensor.logsumexp,
)  # fmt: skip


def _lerp_(rng: Streams, tensor: Tensor, end: Tensor, weight: Any) -> Any:
    """Polyak averaging, for which vmap would loop."""
    fits = tensor.shape == end.shape and not isinstance(weight, Tensor)
    return tensor.lerp_(end, weight) if fits else NotImplemented


_FASTER_IN_A_LOOP = (
    functional.conv1d, functional.conv2d, functional.conv3d, torch.rnn_tanh, torch.rnn_relu,
    functional.multi_head_attention_forward, functional.scaled_dot_product_attention,
    torch._weight_norm,
)  # fmt: skip
_TENSOR: Any = Tensor

RULES: dict[Any, Rule] = {
    functional.linear: _linear,
    functional.embedding: _embedding,
    Tensor.lerp_: _lerp_,
    **{function: _along_few(function) for function in _OVER_ACTIONS},
    torch.gru: _recurrent(torch.gru, _gru_layer),
    torch.lstm: _recurrent(torch.lstm, _lstm_layer),
    torch.gru_cell: _cell(torch.gru_cell, _gru_layer),
    torch.lstm_cell: _cell(torch.lstm_cell, _lstm_layer),
    **{function: seed_by_seed(function) for function in _FASTER_IN_A_LOOP},
    # vmap refuses the first two, and answers the third for its wrapper, not for the weight.
    _TENSOR.data.__get__: lambda rng, tensor: tensor.detach(),
    _TENSOR.data.__set__: _set_data,
    _TENSOR.requires_grad.__get__: lambda rng, tensor: tensor.requires_grad,
    _TENSOR.requires_grad.__set__: _unbatchable("it sets `requires_grad`"),
    Tensor.requires_grad_: _unbatchable("it sets `requires_grad`"),
}
