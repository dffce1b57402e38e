import math

import pytest
import torch
from torch.distributions import Categorical, kl_divergence

from algos.core import categorical
from tests.algos.core.helpers import (
    DRAWS,
    assert_frequencies,
    assert_near,
    flags,
    gradient,
    ints,
    randn,
    reals,
    repeated,
    rng,
)

PROBS = reals([0.1, 0.2, 0.7])
LOGITS = PROBS.log()
GAP = flags([1, 0, 1])


def test_densities_agree_with_torch():
    p, q, choice = randn(2, 3, 5), randn(2, 3, 5, seed=1), ints([[0, 4, 2], [1, 1, 3]])
    log_p, log_q = categorical.log_softmax(p), categorical.log_softmax(q)
    p, q = Categorical(logits=p), Categorical(logits=q)
    assert_near(categorical.pick(log_p, choice), p.log_prob(choice))
    assert_near(categorical.entropy(log_p), p.entropy())
    assert_near(categorical.kl(log_p, log_q), kl_divergence(p, q))


@pytest.mark.parametrize("scale", [1, 1000])
def test_masked_entropy_and_kl_have_finite_gradients(scale):
    logits = reals([0, 0, 0], grad=True)
    log_p, log_q = categorical.log_softmax(logits, GAP), categorical.log_softmax(LOGITS)
    assert_near(categorical.entropy(log_p), math.log(2))
    assert_near(gradient(scale * categorical.entropy(log_p), logits) / scale, [0, 0, 0])
    slope = math.log(7) / 4
    assert_near(gradient(scale * categorical.kl(log_p, log_q), logits) / scale, [slope, 0, -slope])


@pytest.mark.parametrize("extreme", [[1e30, 0, -1e30], [0, -math.inf, -math.inf], [1e4, 0, -1e4]])
def test_extreme_logits_are_a_certainty(extreme):
    logits = reals(extreme, grad=True)
    entropy = categorical.entropy(categorical.log_softmax(logits))
    assert entropy == 0
    assert_near(gradient(10 * entropy, logits), [0, 0, 0])
    assert (categorical.sample(repeated(logits), rng()) == 0).all()
    assert_near(categorical.straight_through(logits, rng(), temperature=0.1), [1, 0, 0])


def test_huge_equal_logits_are_still_drawn_evenly():
    choices = categorical.sample(repeated(reals([1e9, 1e9])), rng())
    assert_frequencies(choices, [0.5, 0.5], wrong=[0.55, 0.45])


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, PROBS),
        ({"temperature": 0.5}, PROBS**2),
        ({"mask": GAP}, PROBS * GAP),
        ({"mask": flags([0, 0, 0])}, PROBS),
    ],
)
def test_draws_follow_the_tempered_and_masked_softmax(options, weights):
    choices = categorical.sample(repeated(LOGITS), rng(), **options)
    assert_frequencies(choices, weights, wrong=weights * reals([1.5, 1, 1]))


def test_temperature_zero_is_greedy_and_draws_nothing():
    assert categorical.sample(reals([1, 9, 2]), None, GAP, temperature=0) == 2
    with pytest.raises(ValueError, match="negative"):
        categorical.sample(LOGITS, rng(), temperature=-1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_sampled_in_float32(dtype):
    logits = repeated(reals([100, 100, 101]))
    half = categorical.sample(logits.to(dtype), rng(), GAP)
    assert torch.equal(half, categorical.sample(logits, rng(), GAP))
    assert categorical.log_softmax(logits.to(dtype), GAP).dtype == torch.float32


def test_probabilities_are_not_taken_for_logits():
    probs = reals([0.05, 0, 0.95], grad=True)
    logits = categorical.from_probs(probs)
    choices = categorical.sample(repeated(logits), rng())
    assert_frequencies(choices, probs.detach(), wrong=probs.detach().softmax(-1))
    assert gradient(categorical.entropy(categorical.log_softmax(logits)), probs).isfinite().all()


def test_finished_rows_are_forced_and_count_for_nothing():
    logits = reals([[5, -50, 0], [0, 9, 0]], grad=True)
    mask = categorical.forcing_mask(flags([1, 0]), 1, 3, GAP)
    assert mask.tolist() == [[False, True, False], [True, False, True]]
    choice, log_probs = (
        categorical.sample(logits, rng(), mask),
        categorical.log_softmax(logits, mask),
    )
    assert choice[0] == 1
    assert_near(categorical.pick(log_probs, choice), [0, math.log(0.5)])
    assert_near(gradient(categorical.pick(log_probs, choice), logits)[0], [0, 0, 0])


@pytest.mark.parametrize(("mask", "probs"), [(None, [0.1, 0.8, 0.1]), (GAP, [0.15, 0, 0.85])])
def test_epsilon_greedy_explores_among_legal_choices(mask, probs):
    values = reals([1, 9, 2])
    assert_near(categorical.epsilon_greedy_log_probs(values, 0.3, mask).exp(), probs)
    choices = categorical.epsilon_greedy(repeated(values), 0.3, rng(), mask)
    wrong = categorical.epsilon_greedy_log_probs(values, 0.35, mask).exp()
    assert_frequencies(choices, probs, wrong)


def test_straight_through_is_one_hot_with_the_relaxed_gradient():
    draws = categorical.straight_through(repeated(LOGITS), rng(), temperature=3.0)
    assert ((draws == 0) | (draws == 1)).all()
    assert_frequencies(draws.argmax(-1), PROBS, wrong=PROBS ** (1 / 3))
    logits, weights = reals([0.3, -1, 2], grad=True), reals([1, 2, 4])
    gumbel = -(-torch.rand(3, generator=rng()).log()).log()
    hard = categorical.straight_through(logits, rng(), temperature=0.5)
    soft = ((logits + gumbel) / 0.5).softmax(-1)
    assert_near(gradient(hard * weights, logits), gradient(soft * weights, logits))


@pytest.mark.parametrize(("previous", "weights"), [(0, [0.5, 0.2, 0.7]), (-1, PROBS)])
def test_a_markov_chain_reads_the_row_of_its_previous_choice(previous, weights):
    chain = reals([[5, 1, 1], [9, 1, 1], [1, 1, 3]]).log()
    choices = categorical.markov_sample(repeated(LOGITS), chain, repeated(ints(previous)), rng())
    assert_frequencies(choices, weights, wrong=PROBS * chain[:, 0].exp())


def test_each_seed_can_have_a_chain_of_its_own():
    chains = 99 * torch.stack([torch.eye(3), torch.eye(3).roll(1, 1)]).unsqueeze(1)
    choices = categorical.markov_sample(
        torch.zeros(2, 4, 3), chains, ints([[0, 1, 2, 0]] * 2), rng()
    )
    assert choices.tolist() == [[0, 1, 2, 0], [1, 2, 0, 1]]


def test_a_row_comes_from_its_own_table():
    tables = torch.arange(12).view(2, 1, 3, 2)
    rows = categorical.pick_row(tables, ints([[2, 0], [1, 1]]))
    assert rows.tolist() == [[[4, 5], [0, 1]], [[8, 9], [8, 9]]]
    with pytest.raises(RuntimeError, match="out of bounds"):
        categorical.pick_row(tables, ints([[3], [0]]))


def test_soft_value_lies_between_the_maximum_and_its_entropy_bonus():
    q = reals([1, 50, 1], grad=True)
    assert_near(categorical.soft_value(q, 0.5, GAP), 1 + 0.5 * math.log(2))
    assert_near(gradient(categorical.soft_value(q, 1e-3, GAP), q), [0.5, 0, 0.5], 1e-3)
    assert_near(categorical.soft_value(q, 1e-3), 50)
    assert categorical.soft_value(q, 0, GAP) == 1


def test_a_soft_policy_can_prefer_an_action_beyond_0_731():
    choices = categorical.sample(repeated(reals([0, 1])), rng(), temperature=0.2)
    assert (choices == 1).sum() > 0.99 * DRAWS


@pytest.mark.parametrize(
    ("epsilon", "probs"), [(0, [0.1, 0.2, 0.7]), (0.25, [0.25, 0.2, 0.55]), (1, [0.7, 0.2, 0.1])]
)
@pytest.mark.parametrize("mask", [None, flags([1, 1, 1]), flags([0, 0, 0])])
def test_the_reversed_mixture(epsilon, probs, mask):
    assert_near(categorical.reversed_mixture(LOGITS, epsilon, mask).exp(), probs)


def test_the_reversed_mixture_stays_legal_and_its_weights_are_unbiased():
    mask = flags([1, 1, 0, 1, 0])
    log_probs = categorical.log_softmax(reals([1, 2, 50, 7, 50]).log(), mask)
    behaviour = categorical.reversed_mixture(log_probs, 0.25, mask)
    assert_near(behaviour.exp(), [0.25, 0.2, 0, 0.55, 0])
    choices = categorical.sample(repeated(behaviour), rng())
    weighted = (log_probs - behaviour)[choices].exp() * choices
    assert_near(weighted.mean(), 0.2 * 1 + 0.7 * 3, 0.02)
