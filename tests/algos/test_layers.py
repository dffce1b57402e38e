from itertools import pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from algos.core import categorical
from algos.parts.convolution import Conv2d, ScreenConv, plain_screen
from algos.parts.dense import dense, plain_dense
from algos.parts.distribution import ActionDistribution
from algos.parts.encoders import Encoder
from algos.parts.exploration import epsilon_greedy
from algos.parts.gru import gru, plain_gru
from algos.parts.layers import MLP, LayerNorm, Linear
from algos.parts.recurrent import GRU, LSTM
from algos.parts.spec import Actions, Feature
from algos.parts.streams import Streams
from algos.parts.weights import Target, call_with, flatten

SEEDS = [4, 9, 2]


def randn(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def assert_agrees_with_stock(stacked, make_stock, *inputs, run_stock=nn.Module.__call__):
    """Outputs and gradients of each seed equal those of a stock module with its weights."""
    output = stacked(*inputs)
    weights = randn(*output.shape)
    grads = torch.autograd.grad((output * weights).sum(), list(stacked.parameters()))
    for seed in range(len(SEEDS)):
        stock = make_stock()
        by_name = dict(stock.named_parameters())
        order = (
            ["weight_ih", "bias_ih", "weight_hh", "bias_hh"] if "bias_hh" in by_name else by_name
        )
        theirs = [by_name[name] for name in order]
        for own, ours in zip(theirs, stacked.parameters(), strict=True):
            own.data.copy_(ours[seed].movedim(-1, 0))
        expected = run_stock(stock, *(x[seed] for x in inputs))
        torch.testing.assert_close(output[seed], expected, atol=1e-5, rtol=1e-5)
        expected_grads = torch.autograd.grad((expected * weights[seed]).sum(), theirs)
        torch.testing.assert_close(
            [g[seed].movedim(-1, 0) for g in grads], expected_grads, atol=1e-4, rtol=1e-4
        )


@pytest.mark.parametrize(("name", "activation"), [("tanh", nn.Tanh), ("relu", nn.ReLU)])
@pytest.mark.parametrize("outputs", [1, 2, 21])
def test_mlp_agrees_with_stock_torch(name, activation, outputs):
    def stock():
        return nn.Sequential(
            nn.Linear(4, 19), activation(), nn.Linear(19, 8), activation(), nn.Linear(8, outputs)
        )

    stacked = MLP(4, [19, 8], outputs, Streams(SEEDS), name)
    assert_agrees_with_stock(stacked, stock, 3 * randn(3, 5, 7, 4))


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (4, 2)])
def test_convolution_agrees_with_stock_torch(kernel, stride):
    stacked = Conv2d(2, 6, kernel, Streams(SEEDS), stride)
    assert_agrees_with_stock(
        stacked, lambda: nn.Conv2d(2, 6, kernel, stride), randn(3, 5, 2, 9, 11)
    )


def test_gru_agrees_with_stock_torch():
    stacked = GRU(4, 6, Streams(SEEDS))
    assert_agrees_with_stock(stacked, lambda: nn.GRUCell(4, 6), randn(3, 5, 4), randn(3, 5, 6))


def test_lstm_agrees_with_stock_torch():
    def run(cell, x, memory):
        return torch.cat(cell(x, memory.chunk(2, dim=-1)), dim=-1)

    stacked, inputs = LSTM(4, 6, Streams(SEEDS)), (randn(3, 5, 4), randn(3, 5, 12))
    assert_agrees_with_stock(stacked, lambda: nn.LSTMCell(4, 6), *inputs, run_stock=run)


def test_unrolling_wipes_the_memory_where_an_episode_begins():
    cell, x = GRU(4, 6, Streams(SEEDS)), randn(3, 2, 5, 4)
    first = torch.zeros(3, 2, 5, dtype=torch.bool)
    first[:, 0, 3] = True
    memories = cell.unroll(x, randn(3, 2, 6), first)
    blank = cell(x[:, :, 3], torch.zeros(3, 2, 6))
    torch.testing.assert_close(memories[:, 0, 3], blank[:, 0])
    torch.testing.assert_close(memories[:, 1, 3], cell(x[:, :, 3], memories[:, :, 2])[:, 1])


@pytest.mark.parametrize("activation", ["tanh", "relu", None])
def test_the_fast_layer_has_the_plain_layers_first_and_second_derivatives(activation):
    def derivatives(layer):
        inputs = [randn(3, 20, 4), randn(3, 4, 7), randn(3, 7), randn(3, 7, 2) / 4, randn(3, 2)]
        x, *weights = (tensor.requires_grad_() for tensor in inputs)
        loss = layer(x, weights, [activation, None]).pow(3).mean()
        first = torch.autograd.grad(loss, inputs, create_graph=True)
        return first, torch.autograd.grad(sum(g.square().sum() for g in first), inputs)

    torch.testing.assert_close(derivatives(dense), derivatives(plain_dense), atol=1e-4, rtol=1e-4)


@settings(deadline=None)
@given(*[st.integers(1, 40)] * 3, st.sampled_from(["tanh", "relu", None]), st.booleans())
def test_the_fast_layer_is_the_plain_one_at_any_size(batch, inputs, outputs, activation, frozen):
    def values_and_gradients(layer):
        x = randn(2, inputs, batch).mT.requires_grad_()
        weights = [randn(2, inputs, outputs).requires_grad_(not frozen), randn(2, outputs)]
        y = layer(x, weights, [activation])
        return y, torch.autograd.grad(y, [x] if frozen else [x, weights[0]], randn(*y.shape))

    fast, plain = map(values_and_gradients, (dense, plain_dense))
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
@pytest.mark.parametrize("batch", [0, 1, 6, 13])
@pytest.mark.parametrize("widths", [(3, 16, 33, 2), (17, 5, 47, 16), (2, 130, 129, 20)])
def test_a_chain_is_the_plain_one_however_its_layers_are_tiled(widths, batch, activation):
    def values_and_gradients(layer):
        inputs = [randn(2, batch, widths[0])]
        for before, after in pairwise(widths):
            inputs += [randn(2, before, after) / before**0.5, randn(2, after)]
        x, *weights = (tensor.requires_grad_() for tensor in inputs)
        y = layer(x, weights, [activation] * 3)
        return y, torch.autograd.grad(y, inputs, randn(*y.shape))

    fast, plain = map(values_and_gradients, (dense, plain_dense))
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)


def test_a_chain_refuses_layers_that_do_not_meet():
    weights = [randn(2, 4, 16), randn(2, 16), randn(2, 32, 16), randn(2, 16)]
    with pytest.raises(ValueError, match="does not fit the layer before"):
        dense(randn(2, 5, 4), weights, [None, None])


def test_a_layer_used_twice_has_the_right_gradient_when_a_second_derivative_is_coming():
    def gradient(layer):
        weights = [randn(3, 4, 4).requires_grad_(), randn(3, 4).requires_grad_()]
        y = layer(layer(randn(3, 5, 4), weights, ["tanh"]), weights, ["tanh"])
        return torch.autograd.grad(y.sum(), weights, create_graph=True)

    torch.testing.assert_close(gradient(dense), gradient(plain_dense), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("offset", [0.0, 1e7])
def test_the_fast_draw_is_the_cores_draw(offset):
    actions, logits, mask = Actions((3, 4)), randn(3, 500, 7) + offset, randn(3, 7, 500).mT > -1
    drawn = ActionDistribution(actions, logits, None, mask).sample(Streams(SEEDS))
    rng, parts = Streams(SEEDS), zip(logits.split([3, 4], -1), mask.split([3, 4], -1), strict=True)
    expected = [categorical.sample(part, rng, legal) for part, legal in parts]
    assert torch.equal(drawn, torch.stack(expected, dim=-1))


def test_layer_norm_agrees_with_stock_torch():
    stacked = LayerNorm(4, Streams(SEEDS))
    stacked.gain.data, stacked.bias.data = randn(3, 4), randn(4, 3).T
    assert_agrees_with_stock(stacked, lambda: nn.LayerNorm(4), randn(3, 5, 7, 4))


def test_a_layer_refuses_an_input_of_the_wrong_width():
    with pytest.raises(ValueError, match=r"takes \[3, …, 4\]: got \[3, 5, 6\]"):
        Linear(4, 2, Streams(SEEDS))(randn(3, 5, 6))


@pytest.mark.parametrize("second_derivative", [False, True])
def test_the_screen_convolution_is_the_plain_one(second_derivative):
    layer = ScreenConv(2, 3, Streams(SEEDS))
    image = (2 * randn(3, 5, 2, 6, 9)).clamp(min=0).to(torch.uint8)

    def values_and_gradients(y):
        weights = list(layer.parameters())
        loss = (y - 1).pow(3).mean()  # Its slope is not 0 where the ReLU is.
        grads = torch.autograd.grad(loss, weights, create_graph=second_derivative)
        if second_derivative:
            grads = torch.autograd.grad(sum(grad.square().sum() for grad in grads), weights)
        return y, grads

    fast, plain = layer(image), plain_screen(image, layer.weight, layer.bias)
    torch.testing.assert_close(values_and_gradients(fast), values_and_gradients(plain))


@pytest.mark.parametrize("width", [1, 16])
def test_the_fast_tanh_is_close_and_bounded_everywhere(width):
    x = torch.cat([torch.linspace(-12, 12, 20_001), torch.tensor([1e30, -1e30, 0.0, 1e-30])])
    y = dense(x.view(1, -1, 1), [torch.ones(1, 1, width), torch.zeros(1, width)], ["tanh"])[0].T
    assert (y - x.double().tanh()).abs().max() < 1e-6
    assert y.abs().max() <= 1


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_the_fast_layer_does_not_hide_nan(activation):
    x = torch.full((1, 3, 1), torch.nan)
    assert dense(x, [torch.ones(1, 1, 32), torch.zeros(1, 32)], [activation]).isnan().all()


@pytest.mark.parametrize(("inputs", "outputs"), [(4, 7), (7, 4)])
def test_each_seeds_weights_are_orthogonal_on_their_own(inputs, outputs):
    weight = Linear(inputs, outputs, Streams(SEEDS), gain=2.0).weight0
    gram = weight.mT @ weight if outputs < inputs else weight @ weight.mT
    torch.testing.assert_close(gram, 4 * torch.eye(4).expand(3, 4, 4), atol=1e-5, rtol=0)


def test_supplied_weights_replace_the_networks_own_and_take_the_gradient():
    network, other = (MLP(4, [5], 2, Streams(seeds), "tanh") for seeds in (SEEDS, [7, 8, 1]))
    x, flat = randn(3, 6, 4), flatten(other.parameters()).detach().requires_grad_()
    assert flat.shape == (3, 4 * 5 + 5 + 5 * 2 + 2)
    output = call_with(network, flat, x)
    torch.testing.assert_close(output, other(x))
    expected = flatten(torch.autograd.grad(other(x).sum(), list(other.parameters())))
    torch.testing.assert_close(torch.autograd.grad(output.sum(), flat)[0], expected)


def test_a_target_network_follows_by_polyak_averaging():
    online = Linear(2, 3, Streams(SEEDS))
    target, before = Target(online), online.weight0.detach().clone()
    online.weight0.data += 1
    torch.testing.assert_close(target.network.weight0, before)
    target.update(0.25)
    torch.testing.assert_close(target.network.weight0, before + 0.25)
    target.update()
    assert torch.equal(target.network.weight0, online.weight0)


def test_the_encoder_follows_the_observation():
    features = {
        "small": Feature((2, 10, 10), torch.uint8),
        "screen": Feature((4, 84, 84), torch.uint8, 1 / 255),
        "vector": Feature((5,)),
        "action_mask": Feature((3,), torch.bool),
    }
    encoder = Encoder(features, Streams(SEEDS))
    obs = {key: torch.ones(3, 2, *f.shape, dtype=f.dtype) for key, f in features.items()}
    assert encoder(obs).shape == (3, 2, 16 * 8 * 8 + 512 + 5) == (3, 2, encoder.size)


def test_the_compiled_gru_is_the_plain_one_to_the_second_derivative():
    rng = Streams([0, 1])
    shapes = (2, 3, 5, 21), (2, 7, 21), (2, 21), (2, 3, 7)
    inputs = [rng.normal(shape).clone().requires_grad_() for shape in shapes]
    first, outer = rng.uniform((2, 3, 5)) < 0.3, rng.normal((2, 3, 5, 7))

    def derivatives(function):
        memories = function(*inputs, first)
        grads = torch.autograd.grad(memories, inputs, outer, retain_graph=True)
        again = torch.autograd.grad(memories, inputs, outer, create_graph=True)
        return memories, grads, torch.autograd.grad(sum(g.square().sum() for g in again), inputs)

    assert first.any() and type(gru(*inputs, first).grad_fn).__name__ == "_GRUBackward"
    torch.testing.assert_close(derivatives(gru), derivatives(plain_gru), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("batch", [1, 16, 17, 20])
def test_a_wide_layer_with_few_outputs_has_the_plain_gradients(batch):
    def gradients(layer):
        inputs = [randn(2, batch, 300), randn(2, 300, 60) / 17, randn(2, 60)]
        x, *weights = (tensor.requires_grad_() for tensor in inputs)
        return torch.autograd.grad(layer(x, weights, ["relu"]), inputs, randn(2, batch, 60))

    torch.testing.assert_close(gradients(dense), gradients(plain_dense), atol=1e-4, rtol=1e-4)


def test_weights_that_are_not_contiguous_give_the_same_bits():
    def value_and_gradient(weight):
        y = dense(randn(2, 5, 20), [weight.requires_grad_(), randn(2, 20)], ["tanh"])
        return y, *torch.autograd.grad(y, weight, randn(2, 5, 20))

    weight = randn(2, 20, 20).mT
    assert all(map(torch.equal, *map(value_and_gradient, (weight.contiguous(), weight))))


@pytest.mark.parametrize(
    ("bias", "error"),
    [(torch.zeros(1, 16), ValueError), (torch.zeros(2, 16, dtype=torch.float16), TypeError),
     (torch.zeros(2, 16, device="meta"), TypeError)],
    ids=["too few seeds", "another dtype", "another device"],
)  # fmt: skip
def test_a_bias_that_the_kernel_cannot_read_is_refused(bias, error):
    with pytest.raises(error, match="weight"):
        dense(randn(2, 5, 4), [randn(2, 4, 16), bias], [None])


def test_a_weight_that_is_resized_between_the_passes_is_refused():
    weight = randn(2, 4, 16).requires_grad_()
    y = dense(randn(2, 5, 4), [weight, randn(2, 16)], [None])
    weight.data = randn(2, 4, 1)
    with pytest.raises(RuntimeError, match="since the forward pass"):
        y.sum().backward()


@pytest.mark.parametrize("epsilon", [0, 0.3, 1.0])
def test_the_fast_epsilon_greedy_is_the_cores_with_ties_and_nan(epsilon):
    q = randn(3, 200, 4).round()
    q[0, ::3, 1:3] = torch.nan
    fast, plain = (
        choose(q, epsilon, Streams([0, 1, 2]), None)
        for choose in (epsilon_greedy, categorical.epsilon_greedy)
    )
    assert torch.equal(fast, plain)
