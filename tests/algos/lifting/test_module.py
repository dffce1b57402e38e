"""A lifted module against the same modules, built and called one at a time."""

import io
import random
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import distributions, nn
from torch.nn import functional

from algos.parts.lifting import global_rngs, lift
from algos.parts.streams import Streams
from algos.parts.weights import Target, call_with, flatten

SEEDS, BATCH, WIDTH = (1000, 1001, 1002), 5, 12


class Function(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


def with_linear(function):
    return lambda: Function(function, layer=nn.Linear(WIDTH, 4))


def sequence(kind, **options):
    def forward(self, x):
        outputs, state = self.rnn(x.view(BATCH, 4, 3))
        state = torch.cat([part.flatten() for part in (state if kind is nn.LSTM else [state])])
        return torch.cat([outputs.flatten(), state])

    return lambda: Function(forward, rnn=kind(3, 6, **options))


def residual(self, x):
    x = self.first(x)
    x += self.block(x)
    return x


def counting(self, x):
    self.calls += 1
    self.mean = 0.9 * self.mean + 0.1 * x.mean(0)
    self.history.append(x.sum())
    return self.layer(x - self.mean) * self.calls + sum(self.history)


def counting_then_reading(self, x):
    y = counting(self, x)
    self.total += 1
    return y * self.total if self.calls < 2 or y.sum() > 0 else -y


def stateful(function):
    return lambda: Function(
        function, layer=nn.Linear(WIDTH, 4), calls=0, mean=torch.zeros(WIDTH), history=[],
        total=torch.zeros(()),
    )  # fmt: skip


def written_in_place(self, x):
    out = torch.zeros(BATCH, 6)
    out[:, 1:5] = self.layer(x)
    return out


def aliased():
    module = with_linear(lambda self, x: x @ self.weights[0].T + self.weights[1])()
    module.weights = list(module.parameters())
    return module


def hooked():
    layer = nn.Linear(WIDTH, 4)
    layer.register_forward_hook(lambda _, inputs, y: 2 * y)
    return nn.Sequential(layer, nn.ReLU())


def closed_over():
    projection = torch.randn(WIDTH, WIDTH)
    return with_linear(lambda self, x: self.layer(x @ projection))()


def tied():
    layer = nn.Linear(WIDTH, WIDTH)
    return nn.Sequential(layer, nn.Tanh(), layer)


def penalised(self, x):
    return self.layer(x) + sum(p.square().sum() for p in self.parameters() if p.requires_grad)


BATCHED = {
    "mlp": lambda: nn.Sequential(nn.Linear(WIDTH, 17), nn.ReLU(), nn.Linear(17, 4), nn.Tanh()),
    "no bias": lambda: nn.Sequential(nn.Linear(WIDTH, 7, bias=False), nn.GELU(), nn.Linear(7, 4)),
    "residual": lambda: Function(
        residual,
        first=nn.Linear(WIDTH, 8),
        block=nn.Sequential(nn.Sigmoid(), nn.LayerNorm(8), nn.Linear(8, 8), nn.ReLU(inplace=True)),
    ),
    "batch norm": lambda: nn.Sequential(nn.Linear(WIDTH, 7), nn.ReLU(), nn.BatchNorm1d(7)),
    "embedding": lambda: Function(
        lambda self, x: self.table((x > 0).sum(1)), table=nn.Embedding(13, 4)
    ),
    "convolution": lambda: nn.Sequential(
        nn.Unflatten(1, (1, 3, 4)), nn.Conv2d(1, 2, 2, padding=1), nn.MaxPool2d(2), nn.Flatten()
    ),
    "gru": sequence(nn.GRU, batch_first=True),
    "deep gru": sequence(nn.GRU, num_layers=2),
    "two-way gru": sequence(nn.GRU, bidirectional=True),
    "lstm": sequence(nn.LSTM, num_layers=2, batch_first=True),
    "rnn": sequence(nn.RNN),
    "gru cell": lambda: Function(
        lambda self, x: self.cell(x, self.cell(x)), cell=nn.GRUCell(WIDTH, 4)
    ),
    "lstm cell": lambda: Function(
        lambda self, x: self.cell(x, self.cell(x))[0], cell=nn.LSTMCell(WIDTH, 4)
    ),
    "attention": lambda: nn.Sequential(
        nn.Unflatten(1, (3, 4)), nn.TransformerEncoderLayer(4, 2, 8, dropout=0.0, batch_first=True)
    ),
    "own weights": lambda: Function(
        lambda self, x: x @ self.w * self.scale + self.fixed,
        w=nn.Parameter(torch.randn(WIDTH, 4)),
        scale=nn.Parameter(torch.tensor(2.0)),
        fixed=torch.randn(4),
    ),
    "state": stateful(counting),
    "written in place": with_linear(written_in_place),
    "list of weights": aliased,
    "hook": hooked,
    "softmax": with_linear(
        lambda self, x: distributions.Categorical(logits=self.layer(x)).entropy()
    ),
    "tied": tied,
    "penalty": with_linear(penalised),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(WIDTH, 4)),
}
SEED_BY_SEED = {
    "branch": (
        with_linear(lambda self, x: self.layer(x if x.sum() > 0 else -x)),
        "value into Python",
    ),
    "item": (with_linear(lambda self, x: self.layer(x) * x.max().item()), "value into Python"),
    "numpy": (with_linear(lambda self, x: self.layer(torch.from_numpy(x.numpy()))), "into Python"),
    "mask": (with_linear(lambda self, x: self.layer(x) + x[x > 0].sum()), "dynamic shape"),
    "flat weights": (
        with_linear(lambda self, x: self.layer(x) * self.layer.weight.view(-1)[5]),
        "view",
    ),
    "late branch": (stateful(counting_then_reading), "test_module.py, line"),
    "closure": (closed_over, "`Function.function` differs between seeds"),
    "number": (
        lambda: Function(
            lambda self, x: self.layer(x) * self.k, layer=nn.Linear(WIDTH, 4), k=random.random()
        ),
        "`Function.k` differs between seeds",
    ),
}
FACTORIES = BATCHED | {name: factory for name, (factory, _) in SEED_BY_SEED.items()}


def inputs(seed=0):
    return torch.randn(len(SEEDS), BATCH, WIDTH, generator=torch.Generator().manual_seed(seed))


def one_at_a_time(factory):
    with global_rngs.restored():
        return [
            global_rngs.seed_all(s) or factory() for s in global_rngs.draw_seeds(Streams(SEEDS))
        ]


def descend(module, y):
    weights = list(module.parameters())
    grads = torch.autograd.grad(y.sin().sum(), weights)
    with torch.no_grad():
        for weight, grad in zip(weights, grads, strict=True):
            weight -= 0.01 * grad


@pytest.mark.parametrize("name", FACTORIES)
def test_it_computes_and_learns_as_each_seeds_own_module_does(name):
    lifted, plain = lift(FACTORIES[name], Streams(SEEDS)), one_at_a_time(FACTORIES[name])
    for step in range(4):
        for module in (lifted, *plain):
            module.train(step < 3)
        x = inputs(step)
        y, expected = lifted(x), [module(row) for module, row in zip(plain, x, strict=True)]
        torch.testing.assert_close(y, torch.stack(expected), rtol=1e-3, atol=1e-4)
        for module, output in zip((lifted, *plain), (y, *expected), strict=True):
            descend(module, output)
    assert lifted.note is None if name in BATCHED else SEED_BY_SEED[name][1] in lifted.note


@pytest.mark.parametrize("name", ["batch norm", "state", "late branch", "gru", "number"])
def test_a_saved_state_and_a_copy_go_on_alike(name):
    lifted, file = lift(FACTORIES[name], Streams(SEEDS)), io.BytesIO()
    for step in range(2):
        descend(lifted, lifted(inputs(step)))
    torch.save(lifted.state_dict(), file)
    loaded, copy = lift(FACTORIES[name], Streams(SEEDS)), deepcopy(lifted)
    loaded.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    expected = lifted.eval()(inputs(2))
    assert torch.equal(loaded.eval()(inputs(2)), expected)
    assert torch.equal(copy.eval()(inputs(2)), expected)


def in_place_noise(self, x):
    noise = torch.empty(4000)
    noise.normal_(1, 2)
    return noise


ONES, THIRDS = torch.ones(4000), torch.tensor([0.2, 0.3, 0.5])
DRAWS = {
    "rand": (lambda self, x: torch.rand(4000), 0.5, 12**-0.5),
    "randn_like": (lambda self, x: torch.randn_like(ONES), 0, 1),
    "randint": (lambda self, x: torch.randint(2, 5, (4000,)), 3, (2 / 3) ** 0.5),
    "in place": (in_place_noise, 1, 2),
    "dropout": (lambda self, x: functional.dropout(ONES, 0.2), 1, 0.5),
    "categorical": (lambda self, x: distributions.Categorical(THIRDS).sample([4000]), 1.3, 0.781),
    "categoricals": (
        lambda self, x: distributions.Categorical(THIRDS.expand(4000, 3)).sample(),
        1.3,
        0.781,
    ),
    "normal": (lambda self, x: distributions.Normal(ONES, 2.0).sample(), 1, 2),
    "rsample": (lambda self, x: distributions.Normal(ONES, 2.0).rsample(), 1, 2),
    "gamma": (lambda self, x: distributions.Gamma(ONES, ONES).sample(), 1, 1),
    "bernoulli": (lambda self, x: torch.bernoulli(ONES / 2), 0.5, 0.5),
    "no rule": (lambda self, x: ONES.clone().exponential_(), 1, 1),
    "numpy": (lambda self, x: torch.tensor(np.random.randn(4000)), 0, 1),
    "python": (lambda self, x: torch.tensor([random.gauss() for _ in ONES]), 0, 1),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_draw_has_its_distribution_and_depends_on_its_own_seed_alone(name):
    function, mean, deviation = DRAWS[name]
    before = torch.get_rng_state(), random.getstate(), np.random.get_state()[1].copy()
    lifted, others = (lift(with_linear(function), Streams(s)) for s in (SEEDS, (7, 8, SEEDS[0])))
    drawn = lifted(inputs()).float()
    assert torch.equal(drawn[0], others(inputs()).float()[2])
    assert not torch.equal(drawn[0], drawn[1])
    assert not torch.equal(drawn, lifted(inputs()).float())
    assert (drawn.mean(), drawn.std()) == pytest.approx((mean, deviation), abs=0.06)
    assert (lifted.note is not None) == (name in ("no rule", "numpy", "python"))
    assert torch.equal(torch.get_rng_state(), before[0])
    assert random.getstate() == before[1]
    assert np.array_equal(np.random.get_state()[1], before[2])


@pytest.mark.parametrize("is_batched", [True, False])
def test_a_diverged_seed_stops_no_other(is_batched):
    def sample(self, x):
        return distributions.Categorical(logits=self.layer(x)).sample()

    def factory():
        return Function(sample, layer=nn.Linear(WIDTH, 4), batched=is_batched)

    sound, diverged = (lift(factory, Streams(SEEDS)) for _ in range(2))
    next(diverged.parameters()).data[1] = torch.nan
    assert torch.equal(sound(inputs())[::2], diverged(inputs())[::2])


@pytest.mark.parametrize("is_batched", [True, False])
def test_methods_change_weights_and_attributes_can_be_set(is_batched):
    class Scaled(nn.Linear):
        batched = is_batched

        def __init__(self):
            super().__init__(WIDTH, 4)
            self.factor = 1.0

        def shrink(self):
            self.weight.data.mul_(self.factor)
            self.bias.data = self.bias.data * self.factor

    lifted = lift(Scaled, Streams(SEEDS))
    before, lifted.factor = lifted(inputs()), 0.5
    lifted.shrink()
    torch.testing.assert_close(lifted(inputs()), before / 2)


def test_weights_can_be_reset():
    lifted = lift(lambda: nn.Linear(WIDTH, 4), Streams(SEEDS))
    before = flatten(lifted.parameters())
    with torch.no_grad():
        lifted.reset_parameters()
    after = flatten(lifted.parameters())
    assert lifted.note is None
    assert len(torch.cat([before, after]).unique()) == 2 * before.numel()
    assert after.abs().max() <= WIDTH**-0.5


def test_a_target_takes_the_running_statistics():
    online = lift(BATCHED["batch norm"], Streams(SEEDS))
    target = Target(online)
    descend(online, online(inputs()))
    target.update()
    target.network.eval()
    torch.testing.assert_close(target(inputs(1)), online.eval()(inputs(1)))


def test_it_can_be_called_with_other_weights():
    one, other = (lift(BATCHED["residual"], Streams(seeds)) for seeds in (SEEDS, (1, 2, 3)))
    assert torch.equal(call_with(one, flatten(other.parameters()), inputs()), other(inputs()))


def test_a_frozen_module_may_be_shared_but_a_trained_one_not():
    shared = nn.Linear(WIDTH, WIDTH)
    with pytest.raises(ValueError, match="would share weights"):
        lift(lambda: nn.Sequential(shared, nn.Linear(WIDTH, 4)), Streams(SEEDS))
    shared.requires_grad_(False)
    lifted = lift(lambda: nn.Sequential(shared, nn.Linear(WIDTH, 4)), Streams(SEEDS))
    plain = one_at_a_time(lambda: nn.Linear(WIDTH, 4))
    torch.testing.assert_close(lifted(inputs())[1], plain[1](shared(inputs()[1])))


def holding_a_parameter():
    layer = nn.Linear(WIDTH, 4)
    weight = layer.weight
    return Function(lambda self, x: x @ weight.T, layer=layer)


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: nn.LazyLinear(4), "lazy layer"),
        (lambda: "text", "returns an nn.Module"),
        (lambda: nn.Linear(WIDTH, random.randint(1, 99)), "same shapes"),
        (holding_a_parameter, "holds on to a parameter"),
        (lambda: nn.Sequential(nn.Linear(3, 4), nn.GELU()), "cannot be multiplied"),
        (with_linear(lambda self, x: distributions.Normal(x, 1)), "must return tensors"),
    ],
)
def test_what_cannot_work_is_refused(factory, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        lift(factory, Streams(SEEDS))(inputs())
