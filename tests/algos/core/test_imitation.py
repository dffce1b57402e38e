"""Record cloning, attention and planning."""

import math

import pytest
import torch
from scipy import stats

from algos.core import attention, imitation, planning
from tests.algos.core.helpers import (
    assert_distributed,
    assert_frequencies,
    assert_near,
    flags,
    gradient,
    ints,
    normal_cdf,
    randn,
    reals,
    repeated,
    rng,
)

CONFUSION = reals([[[1, 0], [0, 1]], [[0.9, 0.1], [0.4, 0.6]]])


def test_each_head_looks_ahead_within_its_episode():
    logits = reals([1, 3]).log().expand(4, 2, 2)
    loss = imitation.lookahead_loss(logits, ints([0, 1, 0, 0]), ended=flags([0, 1, 0, 0]))
    rare, common = math.log(4), math.log(4 / 3)
    assert_near(loss, [rare + common / 2, common, rare + rare / 2, rare])


def test_lookahead_agrees_with_a_plain_loop():
    log_probs, actions = randn(5, 7, 3).log_softmax(-1), ints([2, 0, 1, 1, 2])
    expected = [
        sum(-log_probs[t, i, actions[t + i]].item() / (i + 1) for i in range(stop - t))
        for t, stop in enumerate([3, 3, 3, 5, 5])
    ]
    assert_near(
        imitation.lookahead_loss(log_probs, actions, ended=flags([0, 0, 1, 0, 0])), expected
    )


@pytest.mark.parametrize("batch", [1, 5])
def test_the_pull_to_a_prior_heeds_the_mask_and_not_the_batch(batch):
    log_probs = reals([[0.5, 0.5], [0.25, 0.75], [1e-9, 1]]).log().expand(batch, 3, 2)
    prior = reals([[1, 0], [0.25, 0.75], [1, 0]], grad=True).log()
    actions, mask = ints([[0, 0, -1]] * batch), flags([[1, 1, 0]] * batch)
    loss = imitation.sequence_loss(
        log_probs, actions, prior_log_probs=prior, mask=mask, kl_coef=0.5
    )
    assert_near(loss, [(1 + 0.5 + 2) * math.log(2) / 2] * batch)
    assert not loss.requires_grad
    none = torch.zeros_like(mask)
    empty = imitation.sequence_loss(log_probs, actions, prior_log_probs=prior, mask=none, kl_coef=1)
    assert not empty.any()


def test_ties_and_nan_do_not_raise_the_accuracy():
    actions = ints([0, 1, 2])
    assert imitation.in_top_k(reals([[1, 3, 2]] * 3), actions, 2).tolist() == [False, True, True]
    assert imitation.in_top_k(torch.zeros(3, 3), actions, 1).tolist() == [True, False, False]
    assert not imitation.in_top_k(torch.full((3, 3), torch.nan), actions, 1).any()


def test_a_label_comes_from_its_demonstrator_and_the_true_action():
    ones = repeated(ints(1))
    assert_frequencies(imitation.noisy_labels(CONFUSION, ones, ones, rng()), [4, 6], wrong=[1, 6])
    assert imitation.noisy_labels(CONFUSION, 0 * ones, ones, rng()).all()
    log_probs = reals([[0.25, 0.75]] * 2).log()
    found = imitation.noisy_label_log_prob(log_probs, CONFUSION, ints([0, 1]), ints([0, 0]))
    assert_near(found.exp(), [0.25, 0.25 * 0.9 + 0.75 * 0.4])


def test_attention_by_hand():
    elements, mask = reals([[4, 0], [torch.nan, 50], [0, 8]]), flags([1, 0, 1])
    assert_near(attention.masked_mean(elements, mask), [2, 4])
    context, weights = attention.attend(elements, reals([1, 1e9, 3]).log(), mask)
    assert_near(weights, [0.25, 0, 0.75])
    assert_near(context, [1, 6])
    scores = attention.additive_scores(reals([[0, 1], [-1, 0]]), reals([1, 0]), reals([2, 3]))
    assert_near(scores, [5 * math.tanh(1), 0])


def test_an_empty_set_reads_zero_or_its_sentinel():
    elements, scores = torch.ones(2, 1, requires_grad=True), reals([1, 2, 3], grad=True)
    empty = flags([0, 0])
    for read in (
        attention.masked_mean(elements, empty),
        attention.attend(elements, scores[:2], empty)[0],
    ):
        assert_near(read, [0])
        assert not gradient(read, elements).any()
        assert not gradient(read, scores).any()
    elements, mask = attention.with_sentinel(elements, empty, gate=reals([0]), cell=reals([1]))
    assert_near(attention.attend(elements, scores, mask)[0], [0.5 * math.tanh(1)])


def two_lanes(steps):
    """Nearly all of the weight is on a lane at (0, 0), whose coordinates are correlated."""
    parts = reals([30, 0]), reals([[0, 0], [90, 90]]), torch.zeros(2, 2), reals([0.8, 0])
    return planning.PathMixture(*(part.expand(steps, *part.shape) for part in parts))


def test_means_advance_by_clipped_moves():
    means = planning.path_means(reals([10, 20]), reals([[[0.5, -9]], [[9, 0.25]]]), 1)
    assert_near(means, [[[10.5, 19]], [[11.5, 19.25]]])


def test_paths_keep_their_weights_and_their_correlation():
    model = planning.PathMixture(*map(repeated, two_lanes(1)))
    sums = planning.path_sample(model, rng()).sum(-1)
    assert_distributed(sums, normal_cdf(0, 3.6**0.5), wrong=normal_cdf(0, 2**0.5))
    path = reals([[1, 1], [1, -1]])
    expected = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]]).logpdf(path).sum()
    assert_near(planning.path_log_prob(path, two_lanes(2)), expected)


def test_the_goal_likelihood_reads_the_last_step():
    path = reals([[50, 50], [1, 2]])
    assert_near(planning.goal_log_likelihood(path, reals([[1, 2]]), 1), -1.837877)
    found = planning.goal_log_likelihood(path, reals([[1, 4], [50, 50]]), 2)
    assert_near(found, -1.837877 - 0.5 - math.log(4) - math.log(2))


def test_a_plan_weighs_the_expert_against_the_goal():
    weight = reals(1, grad=True)
    with torch.no_grad():
        path = planning.plan(
            lambda y: weight * planning.path_log_prob(y, two_lanes(2)),
            torch.ones(2, 2), reals([[2.8, 2.8]]), epsilon=1, iterations=60,
        )  # fmt: skip
    assert_near(path, [[0, 0], [1.8, 1.8]], 1e-3)
    assert weight.grad is None
