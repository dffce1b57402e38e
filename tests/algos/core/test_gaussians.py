import math

import numpy as np
import pytest
import torch
from scipy import stats
from torch import distributions

from algos.core import gaussian, mixture, multivariate, noise, vae
from tests.algos.core.helpers import (
    DRAWS,
    assert_distributed,
    assert_frequencies,
    assert_near,
    gradient,
    normal_cdf,
    randn,
    reals,
    repeated,
    rng,
)

LOG_2PI = math.log(2 * math.pi)
SCALE = reals([[2, 0], [1.5, 0.5]])
LOGITS, MEANS, LOG_STDS = reals([0.25, 0.75]).log(), reals([[-2], [1]]), reals([[0.5], [1]]).log()


def two_humps(weight):
    return lambda x: weight * normal_cdf(-2, 0.5)(x) + (1 - weight) * normal_cdf(1, 1)(x)


def test_raw_noise_has_its_distribution():
    shape = (DRAWS,)
    assert_distributed(noise.uniform(shape, rng()), stats.uniform.cdf, stats.uniform(0, 1.05).cdf)
    assert_distributed(noise.normal(shape, rng()), normal_cdf(), normal_cdf(0, 1.15))
    assert_distributed(noise.gumbel(shape, rng()), stats.gumbel_r.cdf, stats.gumbel_l.cdf)
    assert_frequencies(noise.integers(3, shape, rng()), [1, 1, 1], wrong=[1, 1, 0.8])


def test_the_ends_of_the_unit_interval_are_safe():
    class Ends:
        def uniform(self, shape):
            return reals([0, 1 - 2**-24])

    assert noise.gumbel((2,), Ends()).isfinite().all()
    assert all(noise.integers(n, (2,), Ends()).tolist() == [0, n - 1] for n in range(1, 300))


def test_the_diagonal_gaussian_sums_over_dimensions():
    mean, log_std = reals([1, 0]), reals([2, 1]).log()
    assert_near(gaussian.log_prob(reals([3, 0]), mean, log_std), -0.5 - math.log(2) - LOG_2PI)
    assert_near(gaussian.entropy(log_std), math.log(2) + 1 + LOG_2PI)
    assert_near(gaussian.kl(mean, log_std, reals([0, 0]), reals([0, 0])), 2 - math.log(2))
    draws = gaussian.sample(repeated(mean), log_std, rng())
    assert_distributed(draws[:, 0], normal_cdf(1, 2), wrong=normal_cdf(1, math.sqrt(2)))


def test_a_saturated_tanh_keeps_its_density():
    assert_near(gaussian.squashed_log_prob(reals([10]), reals([10]), reals([0])), 17.6948)
    mean, log_std = reals([1e4, -1e4], grad=True), reals([-20, -20], grad=True)
    action, log_prob = gaussian.squashed_sample(mean, log_std, rng())
    assert action.tolist() == [1, -1]
    assert_near(gradient(log_prob, mean), [2, -2])
    assert_near(gradient(log_prob, log_std), [-1, -1])


def test_squashed_draws_come_with_their_own_density():
    mean, log_std = repeated(reals([0.3])).double(), reals([0.5]).log().double()
    action, log_prob = gaussian.squashed_sample(mean, log_std, rng())
    assert_distributed(action.atanh(), normal_cdf(0.3, 0.5), wrong=normal_cdf(0.3, 0.6))
    base = distributions.Normal(mean, log_std.exp())
    theirs = distributions.TransformedDistribution(base, distributions.TanhTransform())
    assert_near(log_prob, theirs.log_prob(action).sum(-1))


def test_ornstein_uhlenbeck_noise_reverts_to_zero():
    after = gaussian.ornstein_uhlenbeck(repeated(reals([2])), rng(), theta=0.25, sigma=0.5)
    assert_distributed(after, normal_cdf(1.5, 0.5), wrong=normal_cdf(2, 0.5))


def test_smoothing_differs_between_equal_rows_and_is_clipped_twice():
    action = repeated(reals([0, 0.9]))
    smoothed = gaussian.smoothed_action(action, rng(), sigma=0.2, clip=0.3)
    assert (smoothed[0] != smoothed[1]).any()
    assert_near(torch.stack(smoothed.aminmax(dim=0)), [[-0.3, 0.6], [0.3, 1]])
    inside = smoothed[:, 0][smoothed[:, 0].abs() < 0.2999]
    right, wrong = stats.truncnorm(-1.5, 1.5, scale=0.2), stats.truncnorm(-1, 1, scale=0.3)
    assert_distributed(inside, right.cdf, wrong.cdf)


def test_full_covariance_by_hand():
    assert_near(multivariate.log_prob(reals([3, 2]), reals([1, 0]), SCALE), -1 - LOG_2PI)
    assert_near(multivariate.entropy(SCALE), 1 + LOG_2PI)
    draws = multivariate.sample(repeated(reals([1, 0])), SCALE, rng())
    assert_distributed(draws.sum(-1), normal_cdf(1, 12.5**0.5), wrong=normal_cdf(1, 6.5**0.5))


def test_one_scale_serves_a_batch_as_long_as_it_is_wide():
    x = randn(2, 2).float()
    theirs = distributions.MultivariateNormal(torch.zeros(2), scale_tril=SCALE)
    assert_near(multivariate.log_prob(x, torch.zeros(2), SCALE), theirs.log_prob(x))


def test_a_bivariate_scale_keeps_its_correlation():
    scale = multivariate.bivariate_scale(reals([2, 3]).log(), reals(-0.5))
    assert_near(scale @ scale.mT, [[4, -3], [-3, 9]])
    saturated = reals(1.0, grad=True)
    scale = multivariate.bivariate_scale(reals([0, 0]), saturated)
    assert gradient(
        multivariate.log_prob(reals([1, 0]), reals([0, 0]), scale), saturated
    ).isfinite()


@pytest.mark.parametrize("kind", ["diagonal", "full", "squashed"])
def test_mixtures_draw_components_by_their_weights(kind):
    logits = repeated(LOGITS)
    if kind == "diagonal":
        draws = mixture.sample(LOGITS, repeated(MEANS), LOG_STDS, rng())
    elif kind == "full":
        draws = mixture.full_sample(logits, MEANS, LOG_STDS.exp().unsqueeze(-1), rng())
    else:
        action, log_prob = mixture.squashed_sample(logits, MEANS.double(), LOG_STDS, rng())
        draws = action.atanh()
        assert_near(log_prob, mixture.squashed_log_prob(draws, LOGITS, MEANS, LOG_STDS))
    assert_distributed(draws, two_humps(0.25), wrong=two_humps(0.3))


def test_mixture_densities_by_hand():
    x = reals([1])
    density = math.log(0.25 * stats.norm(-2, 0.5).pdf(1) + 0.75 * stats.norm.pdf(0))
    assert_near(mixture.log_prob(x, LOGITS + 7, MEANS, LOG_STDS), density)
    assert_near(mixture.full_log_prob(x, LOGITS, MEANS, LOG_STDS.exp()[..., None]), density)
    squashed = density - math.log(1 - math.tanh(1) ** 2)
    assert_near(mixture.squashed_log_prob(x, LOGITS, MEANS, LOG_STDS), squashed)
    assert mixture.log_prob(reals([1e4]), reals([1e4, -math.inf]), MEANS, LOG_STDS).isfinite()


def test_the_posterior_agrees_with_a_plain_loop():
    x, logits, means, roots = randn(3, seed=1), randn(2, seed=2), randn(2, 3), randn(3, 3, 3)
    *covariances, blur = roots @ roots.mT
    found = mixture.posterior(
        x, logits, means, covariances=torch.stack(covariances), noise_covariance=blur
    )
    weights = []
    for k, (m, v) in enumerate(zip(means, covariances, strict=True)):
        inverse = torch.linalg.inv(v + blur)
        weights.append(math.exp(logits[k]) * stats.multivariate_normal(m, v + blur).pdf(x))
        assert_near(found.means[k], m + v @ inverse @ (x - m))
        assert_near(found.covariances[k], v - v @ inverse @ v)
    assert_near(found.log_weights.exp(), np.array(weights) / sum(weights))


@pytest.mark.parametrize(("blur", "mean", "variance"), [(1, 3, 0.75), (1e-8, 4, 1e-8)])
def test_the_posterior_by_hand_and_under_faint_noise(blur, mean, variance):
    prior = reals([0]), reals([[0]])
    found = mixture.posterior(
        reals([4]), *prior, covariances=reals([[[3]]]), noise_covariance=reals([[blur]])
    )
    assert_near(found.means, [[mean]])
    assert_near(found.covariances / variance, [[[1]]])


def test_the_encoder_draws_its_latent_given_its_label():
    logits = LOGITS.clone().requires_grad_()
    found = mixture.encode(
        lambda x: x + logits, lambda x, y: (y @ MEANS, y @ LOG_STDS), torch.zeros(DRAWS, 1), rng()
    )
    label = found.label.argmax(-1)
    assert_frequencies(label, [0.25, 0.75], wrong=[0.3, 0.7])
    assert_distributed(found.latent[label == 0], normal_cdf(-2, 0.5), wrong=two_humps(0.25))
    given = distributions.Normal(MEANS[label], LOG_STDS[label].exp()).log_prob(found.latent)
    assert_near(found.log_prob, LOGITS[label] + given.squeeze(-1))
    assert gradient(found.latent, logits)[1] > 0  # The second component lies higher.


def test_the_vae_works_with_log_variances():
    mean, log_var = reals([1, 0]), reals([4, 1]).log()
    assert_near(vae.kl(mean, log_var), 2 - math.log(2))
    assert_near(vae.residual_kl(3 * mean, log_var, reals([9, 5]).log()), 2 - math.log(2))
    draws = vae.sample(repeated(mean), log_var, rng())
    assert_distributed(draws[:, 0], normal_cdf(1, 2), wrong=normal_cdf(1, 4))
