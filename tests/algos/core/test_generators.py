"""Priors, sequences and augmentation."""

import pytest
import torch
from torch.nn import functional

from algos.core import augmentation, noise, priors, sequences
from algos.parts.streams import Streams
from tests.algos.core.helpers import (
    DRAWS,
    assert_distributed,
    assert_frequencies,
    assert_near,
    flags,
    gradient,
    ints,
    normal_cdf,
    reals,
    repeated,
    rng,
)

CHAIN = reals([[0.1, 0.6, 0.3], [0.5, 0.1, 0.4], [0.2, 0.2, 0.6]])
HUMPS = {"means": reals([[-10], [10]]), "log_stds": reals([[0], [0.5]])}


def chain_step(token, state):
    return CHAIN[token].log(), state


def test_the_count_prior():
    assert_near(priors.count_log_probs(ints([1, 0, 3])).exp(), [0.25, 0, 0.75])
    assert_near(priors.count_log_probs(ints([1, 0, 4]), 1).exp(), [0.25, 0.125, 0.625])
    assert_near(priors.count_log_probs(ints([0, 0])).exp(), [0.5, 0.5])


def test_noise_carries_its_label():
    inputs, labels = priors.labelled_noise(repeated(CHAIN[0].log()), 2, rng())
    assert_frequencies(labels, CHAIN[0], wrong=[1, 1, 1])
    assert_near(inputs[:, 2:], functional.one_hot(labels))
    assert_distributed(inputs[:, :2], normal_cdf(), wrong=normal_cdf(0, 1.1))


def test_sets_have_their_sizes_and_may_be_empty():
    mask = priors.set_mask(ints([2, 0, 3]), 3)
    assert mask.tolist() == [[True, True, False], [False] * 3, [True] * 3]
    sets = priors.gaussian_set(repeated(mask), reals([1]), reals([2]).log(), rng())
    assert not sets[:, ~mask].any()
    assert_distributed(sets[:, mask], normal_cdf(1, 2), wrong=normal_cdf(1, 1.9))


@pytest.mark.parametrize("shared", [False, True])
def test_noise_is_shared_over_the_batch_and_never_over_seeds(shared):
    mask, streams = torch.ones(2, 3, 4, dtype=torch.bool), Streams([0, 1])
    for sets in (
        priors.gaussian_set(mask, reals([0]), reals([0]), streams, shared=shared),
        priors.mixture_set(mask, reals([0, 0]), **HUMPS, rng=streams, shared=shared),
    ):
        assert torch.equal(sets[:, 0], sets[:, 1]) == shared
        assert sets[:, 0].unique().numel() == 2 * 4


@pytest.mark.parametrize("temperature", [None, 0.5])
def test_a_mixture_of_elements_learns_its_weights_only_if_asked(temperature):
    logits = reals([0.25, 0.75]).log().requires_grad_()
    mask = repeated(flags([1, 1]))
    sets = priors.mixture_set(mask, logits, **HUMPS, rng=rng(), temperature=temperature)
    pattern = (sets.squeeze(-1) > 0).long() @ ints([2, 1])
    assert_frequencies(pattern, [1, 3, 3, 9], wrong=[1, 0, 0, 3])
    assert_distributed(sets[sets < 0], normal_cdf(-10, 1), wrong=normal_cdf(-10, 1.2))
    assert (gradient(sets, logits)[1] > 0) == (temperature is not None)


def test_each_token_is_drawn_given_the_one_before():
    drawn = sequences.sample(chain_step, None, repeated(ints(0)), rng(), length=2)
    joint = CHAIN[0, :, None] * CHAIN
    assert_frequencies(drawn.tokens @ ints([3, 1]), joint, wrong=CHAIN[0, :, None] * CHAIN[0])
    assert_near(drawn.log_prob.sum(-1).exp(), joint[*drawn.tokens.T])
    assert_near(drawn.entropy[0, 0], torch.special.entr(CHAIN[0]).sum())


def test_a_random_start_and_a_temperature():
    source = rng()
    start = noise.integers(3, (DRAWS,), source)
    drawn = sequences.sample(chain_step, None, start, source, length=1, temperature=0.5)
    tempered = CHAIN**2 / (CHAIN**2).sum(-1, keepdim=True)
    assert_frequencies(drawn.tokens, tempered.mean(0), wrong=CHAIN.mean(0))
    assert_near(drawn.log_prob[:, 0].exp(), tempered[start, drawn.tokens[:, 0]])
    greedy = sequences.sample(chain_step, None, ints(0), None, length=3, temperature=0)
    assert greedy.tokens.tolist() == [1, 0, 1]


def test_a_gru_is_scored_as_it_was_sampled_and_rests_after_its_end():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        embed, cell = torch.nn.Embedding(4, 5), torch.nn.GRUCell(5, 4)

    def step(token, state):
        state = cell(embed(token), state)
        return 3 * state, state

    begin = torch.zeros(30, 4), torch.zeros(30, dtype=torch.long)
    drawn = sequences.sample(step, *begin, rng(), length=6, end=0)
    assert_near(sequences.log_prob(step, *begin, drawn.tokens, end=0), drawn.log_prob)
    over = (drawn.tokens == 0).cumsum(-1)[:, :-1] > 0
    assert over.any()
    assert (drawn.log_prob[:, 0] < 0).all()
    assert not any(part[:, 1:][over].any() for part in drawn)


def test_the_forced_token_is_the_previous_one():
    logits = sequences.teacher_forced(chain_step, None, ints(2), ints([0, 1, 0]))
    assert_near(logits.exp(), CHAIN[[2, 0, 1]])


def test_scheduled_sampling_feeds_own_draws_at_its_rate():
    def always_two(token, state):
        return torch.stack([token, token, torch.full_like(token, 99)], dim=-1).float(), state

    tokens = repeated(ints([0, 1]))
    logits = sequences.teacher_forced(
        always_two, None, tokens[:, 1], tokens, own_rate=0.3, rng=rng()
    )
    assert_frequencies(logits[:, 1, 0].long(), [0.7, 0, 0.3], wrong=[0.65, 0, 0.35])
    with pytest.raises(ValueError, match="needs an rng"):
        sequences.teacher_forced(always_two, None, tokens[:, 1], tokens, own_rate=0.3)


def test_a_shift_is_a_uniform_crop_of_the_padded_image():
    image = torch.arange(24, dtype=torch.uint8).view(2, 3, 4)
    padded = functional.pad(image.float(), (1, 1, 1, 1), "replicate")
    crops = torch.stack([padded[:, y : y + 3, x : x + 4] for y in range(3) for x in range(3)])
    shifted = augmentation.random_shift(image.expand(5000, 2, 3, 4), 1, rng())
    matches = (shifted.unsqueeze(1) == crops).flatten(2).all(-1)
    assert shifted.dtype == torch.uint8
    assert matches.any(-1).all()
    assert_frequencies(matches.long().argmax(-1), [1] * 9, wrong=[1] * 8 + [2])
    assert torch.equal(augmentation.random_shift(image, 0, rng()), image)
