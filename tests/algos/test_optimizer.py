import pytest
import torch

from algos.parts.optimizer import Adam, gradients

EVERYONE = torch.ones(3, dtype=torch.bool)


def problem():
    generator = torch.Generator().manual_seed(0)
    weight, bias, x = (torch.randn(s, generator=generator) for s in [(3, 4, 2), (3, 2), (3, 5, 4)])
    # One seed's gradient is far below the clipping norm, and another's far above.
    scale = torch.tensor([0.01, 1.0, 100.0]).view(3, 1, 1)
    return weight.requires_grad_(), bias.requires_grad_(), x, scale


def loss_of(weight, bias, x, scale):
    return scale * (x @ weight + bias.unsqueeze(-2)).square()


@pytest.mark.parametrize("active", [None, EVERYONE], ids=["fused", "plain"])
def test_each_seed_moves_as_under_stock_adam_with_clipping(active):
    weight, bias, x, scale = problem()
    alone = [
        [t[seed].detach().clone().requires_grad_() for t in (weight, bias)] for seed in range(3)
    ]
    stock = [torch.optim.Adam(parameters, lr=0.05, eps=1e-3) for parameters in alone]
    ours = Adam([weight, bias], lr=0.05, max_grad_norm=1.0, eps=1e-3)
    for _ in range(20):
        norms = ours.minimize(loss_of(weight, bias, x, scale), active)
        for seed, parameters in enumerate(alone):
            stock[seed].zero_grad()
            loss_of(*parameters, x[seed], scale[seed]).mean().backward()
            norm = torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            stock[seed].step()
            torch.testing.assert_close(norms[seed], norm, rtol=1e-4, atol=1e-6)
            torch.testing.assert_close([weight[seed], bias[seed]], parameters)


def test_a_skipped_seed_keeps_its_weights_and_its_moments():
    weight, bias, x, scale = problem()
    optimizer = Adam([weight, bias], lr=0.05)
    optimizer.minimize(loss_of(weight, bias, x, scale))
    before = [t.detach().clone() for t in (weight, optimizer.mean, optimizer.square)]
    optimizer.minimize(loss_of(weight, bias, x, scale), torch.tensor([True, False, True]))
    for old, new in zip(before, (weight, optimizer.mean, optimizer.square), strict=True):
        assert torch.equal(old[1], new[1])
        assert not torch.equal(old[2], new[2])
    assert optimizer.steps.tolist() == [2, 1, 2]


def test_a_loss_that_was_averaged_over_seeds_is_refused():
    weight, bias, x, scale = problem()
    with pytest.raises(ValueError, match="seeds as its first axis"):
        Adam([weight, bias], lr=0.1).minimize(loss_of(weight, bias, x, scale).mean())


def test_a_stock_layer_is_refused():
    with pytest.raises(ValueError, match="seeds as its first axis"):
        Adam([*problem()[:2], *torch.nn.Linear(4, 2).parameters()], lr=0.1)


@pytest.mark.parametrize(
    "given",
    [torch.clone, torch.Tensor.double, lambda grad: grad.mT.contiguous().mT],
    ids=["as it is", "float64", "not contiguous"],
)
def test_a_step_has_the_same_bits_however_the_gradient_is_stored(given):
    def trained(convert):
        weight, bias, x, scale = problem()
        optimizer = Adam([weight, bias], lr=0.05, max_grad_norm=1.0)
        for _ in range(3):
            grads = gradients(loss_of(weight, bias, x, scale), [weight, bias])
            norms = optimizer.apply([convert(grad) for grad in grads])
        return weight, bias, norms, optimizer.mean, optimizer.square

    assert all(map(torch.equal, trained(given), trained(torch.Tensor.double)))


def test_a_step_follows_a_parameter_to_new_memory():
    weight, bias, x, scale = problem()
    optimizer = Adam([weight, bias], lr=0.05)
    optimizer.minimize(loss_of(weight, bias, x, scale))
    old, before = weight.data, weight.data.clone()
    weight.data = before.clone()
    optimizer.minimize(loss_of(weight, bias, x, scale))
    assert torch.equal(old, before) and not torch.equal(weight, before)


def test_a_loss_from_before_a_step_is_refused():
    weight, bias, *_ = problem()
    optimizer, stale = Adam([weight, bias], lr=0.05), weight.square()
    optimizer.minimize(weight.square())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        optimizer.minimize(stale)


def test_gradients_are_torchs_own_with_zeros_for_an_unused_parameter():
    weight, bias, *_ = problem()
    loss = weight.pow(3)
    (expected,) = torch.autograd.grad(loss.mean((1, 2)).sum(), weight, retain_graph=True)
    found = gradients(loss, [weight, bias])
    torch.testing.assert_close(found, (expected, torch.zeros_like(bias)))
    assert weight.grad is None
