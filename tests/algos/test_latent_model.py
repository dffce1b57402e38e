"""`tests/algos/core/test_latent.py` has each loss on a hand-worked case. These are the agent's."""

import pytest
import torch

from algos.a2c_latent import LOSSES
from bench.errors import UsageError
from bench.planning.plan import make_plan
from bench.planning.request import Request
from tests.helpers import first_rollout, reached_by, same_bits, small_trial


def prepared(**settings):
    trial = small_trial("a2c-latent", latent_size=6, **settings)
    return trial.agent, trial.agent.prepare(first_rollout(trial))


@pytest.mark.parametrize(
    ("loss", "settings", "expected"),
    [
        ("forward", {}, {"F"}),
        ("smoothness", {}, {"F"}),
        ("forward", {"train_source": True}, {"F", "encoder"}),
        ("smoothness", {"train_source": True}, {"F", "encoder"}),
        ("contrastive", {}, {"critic"}),
        ("policy_match", {}, {"F", "encoder"}),
        ("action_match", {}, {"F", "encoder"}),
        ("action_match", {"fixed_policy": True}, {"F"}),
        ("vae", {}, {"encoder", "posterior", "decoder"}),
        ("vae", {"learned_prior": True}, {"encoder", "posterior", "decoder", "prior", "F"}),
    ],
)
def test_exactly_these_parameters_get_a_losss_gradient(loss, settings, expected):
    agent, batch = prepared(**{loss: 1.0}, **settings)
    network, model = agent.network, agent.model
    with torch.no_grad():
        for weight in network.actor.parameters():  # A new policy is too flat to pass much back.
            weight += agent.rng.normal(weight.shape)
    reached = reached_by(
        agent.auxiliary_losses(batch)[loss],
        encoder=network.encoder, actor=network.actor, critic=network.critic,
        F=model.transition, posterior=model.posterior, prior=model.prior, decoder=model.decoder,
    )  # fmt: skip
    assert reached == expected


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("changed", [slice(0, 3), slice(3, 6)])
def test_nothing_crosses_an_episodes_end(loss, changed):
    def terms(disturb, has_end):
        agent, batch = prepared(**{loss: 1.0}, learned_prior=True)
        batch.first[:] = False
        batch.first[..., 3] = has_end
        if disturb:
            batch.obs[:, :, changed] += 1
            batch.value_target[:, :, changed] += 1
            batch.action[:, :, changed] ^= 1
        return agent.auxiliary_losses(batch)[loss]

    kept = slice(3, 6) if changed.start == 0 else slice(0, 3)
    assert torch.equal(terms(False, True)[..., kept], terms(True, True)[..., kept])
    looks_ahead = loss == "contrastive"
    if looks_ahead == (kept.start == 0):  # The control: within an episode, it does cross.
        assert not torch.equal(terms(False, False)[..., kept], terms(True, False)[..., kept])


def test_the_vae_loss_by_hand():
    agent, batch = prepared(vae=1.0, code_size=1)
    model = agent.model
    with torch.no_grad():
        for weight in model.parameters():
            weight.zero_()
        model.posterior.bias0[:, 0] = 2.0
    loss = agent.auxiliary_losses(batch._replace(obs=torch.full_like(batch.obs, 3.0)))["vae"]
    torch.testing.assert_close(loss, torch.full_like(loss, 4 * 3**2 / 2 + 2**2 / 2))


def network_after(**settings):
    return small_trial("a2c-latent", latent_size=6, **settings).finish().agent.network.state_dict()


def test_a_loss_that_trains_the_transition_alone_changes_no_bit_of_the_agent():
    control = network_after()
    assert same_bits(network_after(forward=100.0, smoothness=100.0), control)
    assert not same_bits(network_after(smoothness=1.0, train_source=True), control)


def test_a_fixed_policy_stays_fixed_while_the_model_learns():
    settings = {"fixed_policy": True, "action_match": 1.0, "vae": 1.0, "latent_size": 6}
    new, old = (small_trial("a2c-latent", **settings) for _ in range(2))
    assert same_bits(new.agent.network.state_dict(), old.finish().agent.network.state_dict())
    assert not same_bits(new.agent.model.state_dict(), old.agent.model.state_dict())


def test_a_loss_about_choices_is_refused_on_continuous_actions():
    assert make_plan(Request(algos=["a2c-latent[vae=1]"], envs=["pendulum"])).jobs
    with pytest.raises(UsageError, match="one discrete choice"):
        make_plan(Request(algos=["a2c-latent[contrastive=1]"], envs=["pendulum"]))
