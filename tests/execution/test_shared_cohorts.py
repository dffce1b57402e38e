"""Settings that differ only in real numbers train in one cohort, and come out as they do alone."""

import threading

import pytest
import torch

import bench
from bench.execution.messages import Assignment, Finished, Stopped
from bench.execution.run_job import load_task, train
from bench.execution.shared_trial import why_not_shared
from bench.planning.plan import make_plan
from bench.planning.request import Request
from bench.planning.sharing import shared_cohorts
from bench.store.folder import read_folder
from tests.helpers import ROOT, same_bits, stored_scores

SWEEPS = {
    "dqn": {"lr": [1e-3, 5e-3], "gamma": [0.5, 0.99], "explore_fraction": [0.1, 0.9]},
    "ppo": {"clip": [0.01, 0.3], "gae_lambda": [0.5, 1.0], "entropy_coef": [0.0, 0.1]},
    "sac": {"lr": [1e-3, 5e-3], "target_blend": [0.01, 0.5]},
    f"{ROOT}/examples/plain_ppo.py": {"lr": [1e-3, 5e-3], "clip": [0.01, 0.3]},
    f"{ROOT}/examples/plain_dqn.py": {"gamma": [0.5, 0.99], "explore_fraction": [0.1, 0.9]},
}
MINE = """
import math
from dataclasses import dataclass

import torch

from algos import ppo


@dataclass(frozen=True)
class Config(ppo.Config):
    weight: float = 1.0


class Mine(ppo.PPO):
    config: Config

    def __init__(self, config, spec, rng):
        super().__init__(config, spec, rng)
        self.weight = config.weight

    def loss(self, batch):
        self.weight *= 0.9
        loss, metrics = super().loss(batch)
        return loss + metrics["entropy"] * ({}), metrics
"""


def plan(algo, sweep, **options):
    options = {"envs": ["cartpole"], "preset": "smoke", "steps": 1200} | options
    return make_plan(Request(algos=[algo], sweeps={algo: sweep}, **options)).jobs


def joined(*arguments, **options):
    jobs = plan(*arguments, **options)
    return shared_cohorts(jobs, jobs)


def trained(job, checkpoint=None, stop=None):
    job = job.with_run_key(scale=job.run_key.scale.model_copy(update={"random": 0.0}))
    return train(Assignment(job, checkpoint, 1e9), lambda event: None, stop or threading.Event())


def weights(finished, tmp_path):
    (tmp_path / "policy.pt").write_bytes(finished.policies)
    return torch.load(tmp_path / "policy.pt")["state"]


@pytest.fixture(autouse=True)
def denormals():
    yield
    torch.set_flush_denormal(False)  # A job turns it on for its process.


@pytest.fixture
def mine(tmp_path):
    def write(expression="self.weight"):
        (tmp_path / "mine.py").write_text(MINE.format(expression))
        return str(tmp_path / "mine.py")

    return write


@pytest.mark.parametrize("algo", SWEEPS, ids=lambda algo: algo.rpartition("/")[2])
def test_each_setting_has_the_losses_that_it_has_alone(algo):
    (job,) = joined(algo, SWEEPS[algo], envs=["pendulum" if algo == "sac" else "cartpole"])
    first = trained(job)
    results = [each.result for each in (first, *first.others)]
    assert [result.settings for result in results] == [m.run_key.settings for m in job.members]
    assert len({str(result.metrics) for result in results}) == len(results)

    alone, shared = trained(job.members[-2]).result, results[-2]
    assert (shared.path, shared.trained_with) == (alone.path, len(results) - 1)
    for name, curves in alone.metrics.items():
        assert shared.metrics[name][1][-1] == pytest.approx(curves[1][-1], rel=2e-3, abs=1e-5)


def test_a_resumed_cohort_and_one_that_lacks_members_give_the_same_bits(mine, tmp_path):
    jobs = plan(mine(), {"weight": [0.5, 1.0, 2.0]})
    whole = trained(*shared_cohorts(jobs, jobs)).others[-1]
    assert isinstance(weights(whole, tmp_path)["weight"], float)

    stop, (job,) = threading.Event(), shared_cohorts(jobs, jobs[1:])
    stop.is_set = iter([False] * 100 + [True]).__next__
    assert trained(job, tmp_path / "checkpoint", stop) == Stopped()
    resumed = trained(job, tmp_path / "checkpoint").others[-1]
    last = trained(*shared_cohorts(jobs, jobs[2:]))
    for other in (resumed, last):
        assert isinstance(other, Finished)
        assert same_bits(weights(other, tmp_path), weights(whole, tmp_path))


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("math.log(self.weight)", "needs one number"),
        ("self.weight if isinstance(self.weight, float) else 0", "would not take the updates"),
        ("self.weight * torch.rand(loss.shape)", "would not take the updates"),
    ],
)
def test_an_agent_that_would_go_wrong_is_found_out(mine, expression, reason):
    (job,) = joined(mine(expression), {"weight": [0.5, 2.0]})
    assert reason in why_not_shared(job, load_task(job))


def test_the_rule_that_groups_them():
    def sizes(*arguments, **options):
        return [len(job.members) for job in joined(*arguments, steps=50_000, **options)]

    rates = {"lr": [number / 1000 for number in range(1, 11)]}
    assert sizes("dqn", rates) == [8, 2]
    assert sizes("dqn", rates, seeds=7) == [3, 3, 3, 1, 8, 2]
    assert sizes("dqn", rates, cohort_size=8) == [4, 4, 2]
    assert sizes("dqn", {"lr": [0.1, 0.2], "n_step": [1, 3]}) == [2, 2]
    assert sizes("dqn", {"lr": [0.1, 0.2], "hidden": [[1024, 1024]]}) == [1, 1]

    jobs = plan("dqn", rates)
    assert [job.members for job in shared_cohorts(jobs, jobs[7:9])] == [jobs[7:8], jobs[8:9]]


@pytest.mark.parametrize(("expression", "shared"), [("self.weight", 1), ("float(self.weight)", 0)])
@pytest.mark.drill
def test_a_sweep_stores_each_row_whether_or_not_they_can_share(mine, tmp_path, expression, shared):
    algo, out = mine(expression), tmp_path / "out"
    options = {"envs": "cartpole", "preset": "smoke", "steps": 600, "jobs": 1, "report": False}
    summary = bench.run(algos=algo, sweeps={f"{algo}.weight": [0.5, 2.0]}, out=out, **options)
    assert not summary.failed and len(stored_scores(out)) == 4
    assert [result.trained_with for result in read_folder(out).values()] == [shared] * 2
    left = {path.suffix for path in (out / "cartpole").rglob("*.*") if path.is_file()}
    assert left == {".json", ".pt"}
    assert bench.load_policy(out, f"{algo}[weight=2.0]", "cartpole", seed=1)([0, 0, 0, 0]) in (0, 1)


def test_rows_that_come_to_the_same_settings_each_get_their_result():
    settings = {"dqn": {"lr": "cosine(1e-3, 0)", "epsilon": "linear(1, 0.1)"}}
    (job,) = joined("dqn", {"anneal_lr": [True, False]}, settings=settings)
    first = trained(job)
    assert [each.result.seeds for each in (first, *first.others)] == [[0, 1]] * 2


def test_a_job_with_a_checkpoint_of_its_own_goes_on_alone(workers, tmp_path, capsys):
    options = {"algos": "dqn", "envs": "cartpole", "seeds": 2, "out": tmp_path, "report": False}
    bench.run(sweeps={"dqn.lr": [0.1, 0.2, 0.3]}, **options)
    assert "joined into 1" in capsys.readouterr().err
    paths = list(read_folder(tmp_path))
    for path in paths:
        path.unlink()
    paths[0].with_suffix(".checkpoint").touch()
    bench.run(sweeps={"dqn.lr": [0.1, 0.2, 0.3]}, **options)
    assert "joined into 2" in capsys.readouterr().err
