"""Programs and stored results of a release keep working in every later one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import bench
from bench.store.folder import read_folder
from bench.training.checkpoint import Checkpoint
from tests.compatibility.surface import PINNED, accepts, breaks, surface
from tests.helpers import small_trial

FORMAT_1 = Path(__file__).with_name("format-1")
"""Never make these again: a later format adds a folder of its own, and a migration."""


def test_no_pinned_name_signature_or_flag_has_gone():
    assert list(breaks(json.loads(PINNED.read_text()), surface())) == []


@pytest.mark.parametrize(
    ("now", "works"),
    [
        (["a", "b=", "c=", "*k=", "*more="], True),
        (["a=", "b=", "k="], True),
        (["b=", "a", "*k="], False),
        (["a", "b", "*k="], False),
        (["a", "*b=", "*k="], False),
        (["a", "b="], False),
        (["a", "b=", "*k=", "*needed"], False),
    ],
)
def test_only_a_compatible_change_of_signature_passes(now, works):
    assert accepts(["a", "b=", "*k="], now) == works


def test_stored_results_open_whole():
    results = read_folder(FORMAT_1)
    assert len(results) == len(list(FORMAT_1.rglob("*-seeds-*.json"))) > 0
    for path, result in results.items():
        stored = json.loads(path.read_text())
        assert result.model_dump(mode="json", exclude_unset=True) == stored
        assert result.path == path.relative_to(FORMAT_1)  # So a run would still reuse it.


def test_stored_results_make_a_report(tmp_path):
    assert "ppo-rnn" in bench.report(FORMAT_1, out=tmp_path).read_text()


@pytest.mark.parametrize(
    "case", json.loads((FORMAT_1 / "actions.json").read_text()), ids=lambda case: case["algo"]
)
def test_stored_policies_choose_as_they_did(case):
    policy = bench.load_policy(FORMAT_1, case["algo"], case["env"], seed=1)
    chosen = [policy(np.array(obs, np.float32)) for obs in case["observations"]]
    np.testing.assert_allclose(chosen, case["actions"], atol=1e-4)


@pytest.mark.parametrize(("algo", "env"), [("ppo", "cartpole"), ("ddpg-per", "pendulum")])
def test_stored_checkpoints_open_and_go_on(tmp_path, algo, env):
    path = Path(shutil.copy(FORMAT_1 / f"{algo}.checkpoint", tmp_path))
    trial = small_trial(algo, env, evaluations=2)
    Checkpoint(path, seconds=60).restore(trial)
    assert 80 < trial.steps < 160 and len(trial.scores) == 2
    assert np.isfinite(trial.finish().scores).all() and len(trial.scores) == 3
