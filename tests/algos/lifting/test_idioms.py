"""Code as researchers write it: it works as for one seed, or is refused by name."""

from copy import deepcopy

import pytest
import torch
from torch import nn, optim

from algos.parts.lifting import lift
from algos.parts.lifting.hooks import OneSeedNetwork
from algos.parts.spec import Feature
from algos.parts.streams import Streams
from algos.plain.optimizers import cohort_optimizers
from tests.algos.lifting.test_module import SEEDS, WIDTH, Function, descend, inputs, one_at_a_time


class RunningMean:
    def __init__(self):
        self.mean, self.count = torch.zeros(WIDTH), 0

    def __call__(self, x):
        self.count += 1
        self.mean = self.mean + (x.mean(0) - self.mean) / self.count
        return x - self.mean


class SavedMean(RunningMean):
    def state_dict(self):
        return dict(vars(self))

    def load_state_dict(self, state):
        vars(self).update(state)


def module_of(function, is_batched=True, mean=RunningMean):
    return lambda: Function(
        function,
        q=nn.Sequential(nn.Linear(WIDTH, 4), nn.ReLU(), nn.Linear(4, 4), nn.BatchNorm1d(4)),
        centred=mean(),
        batched=is_batched,
    )


def centred_then_reading(self, x):
    y = self.q(self.centred(x))
    return y * x.max().item() if self.centred.count > 1 else y


def watching_activations(self, x):
    seen = []
    with self.q[1].register_forward_hook(lambda layer, given, y: seen.append(y)):
        return self.q(x) + sum(seen)


def fixing_statistics(self, x):
    y = self.q(x)
    self.q.eval()
    return y


IDIOMS = {
    "helper": module_of(lambda self, x: self.q(self.centred(x))),
    "helper with a state_dict": module_of(lambda self, x: self.q(self.centred(x)), mean=SavedMean),
    "helper, then seed by seed": module_of(centred_then_reading),
    "late hook": module_of(watching_activations),
    "late eval": module_of(fixing_statistics),
    "padding": lambda: Function(
        lambda self, x: self.table((x > 0).long()), table=nn.Embedding(2, 4, padding_idx=1)
    ),
}


@pytest.mark.parametrize("name", IDIOMS)
def test_it_learns_and_resumes_as_each_seeds_own_module(name):
    lifted, plain = lift(IDIOMS[name], Streams(SEEDS)), one_at_a_time(IDIOMS[name])
    for step in range(4):
        lifted, x = deepcopy(lifted) if step == 2 else lifted, inputs(step)
        y, expected = lifted(x), [module(row) for module, row in zip(plain, x, strict=True)]
        torch.testing.assert_close(y, torch.stack(expected), rtol=1e-3, atol=1e-3)
        for module, output in zip((lifted, *plain), (y, *expected), strict=True):
            descend(module, output)


def freezing(self, x):
    for parameter in self.q.parameters():
        parameter.requires_grad = False


@pytest.mark.parametrize("is_batched", [True, False])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (freezing, "cannot change a parameter's `requires_grad`"),
        (lambda self, x: deepcopy(self.q)(x), "cannot make, copy or replace"),
        (lambda self, x: setattr(self.q, "0", nn.Linear(WIDTH, 4)), "cannot make, copy or replace"),
        (lambda self, x: setattr(self.q[0], "bias", nn.Parameter(x[0, :4])), "copy or replace"),
        (lambda self, x: None if x.sum() > 0 else x, "or None for all"),
    ],
)
def test_what_would_be_lost_is_refused(function, message, is_batched):
    lifted, x = lift(module_of(function, is_batched), Streams(SEEDS)), -inputs().abs()
    x[0] *= -1
    with pytest.raises((RuntimeError, ValueError), match=message), torch.no_grad():
        lifted(x), lifted.state_dict()


def test_unfreezing_is_refused():
    factory = module_of(lambda self, x: self.q.requires_grad_(True)(x))
    with pytest.raises(RuntimeError, match="cannot change a parameter's `requires_grad`"):
        lift(lambda: factory().requires_grad_(False), Streams(SEEDS))(inputs())


def test_changing_a_parameter_that_is_then_used_seed_by_seed_is_explained():
    def factory():
        table = nn.Embedding(2, 4, max_norm=0.1)
        return Function(lambda self, x: self.table(x), table=table, batched=False)

    with pytest.raises(RuntimeError, match=r"Change its `\.data`"):
        lift(factory, Streams(SEEDS))((inputs() > 0).long())


def test_a_hook_on_a_parameter_is_refused():
    def factory():
        layer = nn.Linear(WIDTH, 4)
        layer.weight.register_hook(torch.sign)
        return layer

    with pytest.raises(ValueError, match="a hook on a parameter"):
        lift(factory, Streams(SEEDS))


def test_measuring_an_encoder_leaves_a_layer_in_evaluation_mode():
    lifted = lift(lambda: nn.Sequential(nn.Linear(WIDTH, 4), nn.Dropout().eval()), Streams(SEEDS))
    assert OneSeedNetwork(lifted, Feature((WIDTH,)), None, "build_encoder").size == 4
    assert lifted.training
    assert torch.equal(lifted(inputs()), lifted(inputs()))


class TwoLosses(nn.Linear):
    def __init__(self):
        super().__init__(WIDTH, 4)

    def optimizers(self):
        optimizer = optim.Adagrad(self.parameters(), 0.1, initial_accumulator_value=1.0)
        return {self.one: optimizer, self.other: optimizer}

    def one(self, x):
        return self(x).square()

    def other(self, x):
        return self(x).sin()


def test_two_losses_share_an_optimiser_and_its_initial_state():
    lifted, plain, x = lift(TwoLosses, Streams(SEEDS)), one_at_a_time(TwoLosses)[1], inputs()
    for name, optimizer in cohort_optimizers(lifted, 1e9).items():
        optimizer.minimize(lifted.call(name, x), 1.0)
    for loss, optimizer in plain.optimizers().items():
        optimizer.zero_grad()
        loss(x[1]).mean().backward()
        optimizer.step()
    torch.testing.assert_close(lifted(x)[1], plain(x[1]))


def test_an_optimiser_that_the_module_keeps_is_refused():
    class Keeping(TwoLosses):
        def optimizers(self):
            self.optimizer = optim.SGD(self.parameters())
            return {self.one: self.optimizer}

    with pytest.raises(ValueError, match="keeps an optimiser"):
        cohort_optimizers(lift(Keeping, Streams(SEEDS)), 1.0)
