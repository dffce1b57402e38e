"""The tuned learners reach known scores: the median of 10 seeds, each over 100 episodes."""

from statistics import median

import pytest

import bench

pytestmark = pytest.mark.slow


def final_median(folder, algo, env, steps):
    suite = folder / "suite.toml"
    suite.write_text(f'envs = ["{env}"]\nevaluations = 1\neval_episodes = 100\ncohort_size = 10')
    summary = bench.run(
        suite, algos=algo, steps=steps, seeds=10, out=folder, report=False, jobs=1, quiet=True
    )
    found = median(run.result.scores[run.row][-1] for run in summary.runs)
    print(f"{algo} on {env} at {steps}: {found:.4g}")
    return found


@pytest.mark.parametrize(
    ("algo", "env", "steps", "target"),
    [
        *[(algo, "pendulum", "20k", -170) for algo in ("ddpg", "ddpg-per", "td3", "sac")],
        ("ppo", "pendulum", "200k", -200),
        ("dqn", "mountaincar", "200k", -125),
        ("qrdqn", "mountaincar", "200k", -125),
        ("ppo", "mountaincar-continuous", "50k", 90),
        ("ppo-rnn", "tmaze", "50k", 0.9),
    ],
)
def test_a_learner_reaches_its_target(tmp_path, algo, env, steps, target):
    assert final_median(tmp_path, algo, env, steps) >= target


def test_without_memory_the_tmaze_is_a_guess(tmp_path):
    assert abs(final_median(tmp_path, "ppo", "tmaze", "50k")) < 0.15
