import math

import numpy as np
import pytest
import torch

import bench
from algos.diayn import SKILL
from bench.execution.run_job import build_trial
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.training.skill_score import judge
from envs.task import Episodes
from tests.helpers import first_rollout, reached_by, small_trial


def walks(drift, skills=4, episodes=128, labelled=True):
    """Random walks, whose states are strongly correlated, each with a drift that its skill sets."""
    labels = np.arange(episodes) % skills
    angles = 2 * np.pi * labels / skills
    moves = np.random.default_rng(0).normal(size=(episodes, 30, 2))
    moves += drift * np.stack([np.cos(angles), np.sin(angles)], axis=-1)[:, None]
    lengths = np.full(episodes, 30)
    return Episodes(np.zeros(episodes), lengths, moves.cumsum(1), labels if labelled else None)


def test_the_skill_classifier_counts_skills_that_differ_and_is_not_fooled_by_noise():
    with torch.no_grad():
        apart, alike, unlabelled = judge(walks(5)), judge(walks(0)), judge(walks(5, labelled=False))
    assert 3.8 < apart.score <= 4 and apart.figures["mutual_information"] > 0.9 * math.log(4)
    assert alike.score < 1.15 and alike.figures["mutual_information"] < 0.05
    assert 3 < unlabelled.score < 4.2  # It is assigned eight skills, and here these pair up.


def test_every_one_of_many_skills_is_scored_or_more_episodes_are_asked_for():
    def corners(episodes):
        labels = np.arange(episodes) % 32
        return Episodes(0 * labels, 0 * labels + 1, np.eye(32)[labels, None], labels)

    with torch.no_grad():
        assert judge(corners(128)).score > 31
    with pytest.raises(ValueError, match="eval_episodes to 128"):
        judge(corners(64))


def test_untrained_skills_score_little_and_greedy_ones_are_refused():
    (job,) = make_plan(Request(algos=["diayn"], envs=["plane"], seeds=1, steps=32)).jobs
    assert build_trial(job).finish().scores[0][0] < 1.2
    with pytest.raises(bench.UsageError, match="eval_greedy"):
        make_plan(Request(algos=["diayn[eval_greedy=true]"], envs=["plane"]))


def test_one_skill_can_be_asked_for():
    trial = small_trial("diayn", "plane", skills=3, skill_reals=1)
    trial.agent.show(2, [-0.9])
    policy = trial.agent.policy()
    policy(trial.env.obs)
    assert (policy.labels == torch.tensor([2, 0])).all()


def test_the_skill_classifier_ignores_what_follows_an_episodes_end():
    honest = walks(0)._replace(lengths=np.full(128, 10))
    padded = honest._replace(obs=np.concatenate([honest.obs[:, :10], walks(5).obs[:, 10:]], axis=1))
    with torch.no_grad():
        assert judge(padded) == judge(honest)


def test_a_skill_lasts_exactly_one_episode_and_is_paid_for_the_states_that_it_led_to():
    trial = small_trial("diayn", "plane", rollout_steps=20, skill_reals=1, normalize_obs=False)
    steps = first_rollout(trial)
    skill = steps.extras[SKILL]
    assert torch.equal((skill[:, :, 1:] != skill[:, :, :-1]).any(-1), steps.first[..., 1:])
    assert steps.first[..., 15].all() and torch.equal(steps.next_obs[SKILL], skill)
    torch.testing.assert_close(steps.extras["reward"], trial.agent.reward(steps.next_obs, skill))


def test_the_reward_is_log_q_less_log_p():
    agent = small_trial("diayn", "plane", skills=2, skill_reals=2).agent
    outputs = torch.tensor([[[0, math.log(3), 0.5, 0, 0, 0]]])
    agent.discriminator = lambda obs: outputs
    log_q = math.log(0.75) - math.log(2 * math.pi) - 0.5
    reward = agent.reward(None, torch.tensor([[[0, 1, 0.5, 1]]]))
    assert reward.item() == pytest.approx(log_q - math.log(1 / 2 * 1 / 4))


def test_both_penalties_train_the_discriminator_which_cannot_see_the_skill():
    trial = small_trial("diayn", "plane", skill_reals=1)
    agent, steps = trial.agent, first_rollout(trial)
    penalties = agent.penalties(steps.next_obs, steps.extras[SKILL])
    for penalty in penalties:
        assert reached_by(penalty, q=agent.discriminator, policy=agent.network) == {"q"}
    blind = steps.next_obs | {SKILL: 0 * steps.next_obs[SKILL]}
    assert torch.equal(agent.penalties(blind, steps.extras[SKILL])[0], penalties[0])


@pytest.mark.drill
def test_diversity_is_never_ranked_with_returns_and_the_report_draws_the_skills(tmp_path):
    results, report = tmp_path / "results", tmp_path / "report"
    algos, small = ["diayn", "random"], {"preset": "smoke", "jobs": 1, "report": False}
    bench.run(algos=algos, envs=["empty"], out=results, **small)
    measures = bench.load_results(results).groupby("algo")["measure"].first().to_dict()
    assert measures == {"diayn": "inception score", "random": "return"}
    bench.report(results, out=report)
    assert "diayn" not in (report / "tables" / "aggregate.csv").read_text()
    assert "empty skills,,diayn" in (report / "tables" / "information.csv").read_text()
    for name in ("skills-empty-skills*.png", "visits-empty.png"):
        assert list((report / "figures").glob(name))
    with pytest.raises(bench.UsageError, match="different measures"):
        bench.compare("diayn", against=["random"], envs=["empty"], out=results)
