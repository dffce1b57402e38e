"""The commands on a card. `tests/algos` holds each cohort agent to its values on the CPU."""

import io

import pytest
import torch

from algos.plain import PlainModule
from bench.registry.algorithms import algorithm_names, find_algorithm
from bench.store.folder import read_folder
from bench.training.adapters import trains_alone
from bench.training.checkpoint import Checkpoint
from bench.training.policy_file import policy_bytes
from tests.helpers import ROOT, bench_command, small_trial

pytestmark = pytest.mark.cuda

OUTSIDERS = [name for name in algorithm_names() if trains_alone(find_algorithm(name).agent)]
EXAMPLES = [str(path) for path in sorted((ROOT / "examples").glob("*.py"))]


@pytest.mark.parametrize("algo", OUTSIDERS + EXAMPLES, ids=lambda algo: algo.rpartition("/")[2])
def test_single_seed_agents_and_trainers_run(algo):
    task = "pendulum" if algo.endswith(("sac", "td3", "sac.py")) else "cartpole"
    num_envs = 4 if issubclass(find_algorithm(algo).agent, PlainModule) else 1
    trial = small_trial(
        algo, task, seeds=[0], budget=1200, device="cuda", num_envs=num_envs
    ).finish()
    assert trial.steps == 1200 and not trial.diverged.any()
    assert torch.load(io.BytesIO(policy_bytes(trial)), weights_only=True)


def test_a_checkpoint_keeps_the_cards_generator(tmp_path):
    trial, checkpoint = small_trial("ppo", device="cuda"), Checkpoint(tmp_path / "state", 0)
    checkpoint.save(trial)
    drawn = torch.rand(4, device="cuda")
    checkpoint.restore(trial)
    assert torch.equal(torch.rand(4, device="cuda"), drawn)


def test_a_run_learns_and_records_its_card(tmp_path):
    rows = "--algo", "ppo", "--algo", "dqn", "--env", "catch", "--seeds", 5
    done = bench_command("run", *rows, "--device", "cuda", "--out", tmp_path, "--no-report")
    assert done.returncode == 0, done.stderr
    results = list(read_folder(tmp_path).values())
    assert len(results) == 2
    for result in results:
        assert result.device == "cuda" and result.provenance["hardware"]["gpu"]
        assert sum(curve[-1] for curve in result.scores) / 5 > 0.5  # Random play scores below 0.
