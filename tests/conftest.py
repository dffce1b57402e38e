import pytest
import torch

from tests.fake_workers import Workers

torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    """The folder of shipped baselines, which starts empty."""
    monkeypatch.setattr("bench.store.baselines.FOLDERS", [tmp_path / "shipped"])
    return tmp_path / "shipped"


@pytest.fixture
def workers(monkeypatch, shipped):
    return Workers(monkeypatch)
