import pytest

from tests.fake_workers import Workers


@pytest.fixture(autouse=True)
def shipped(tmp_path, monkeypatch):
    """The folder of shipped baselines, which starts empty."""
    monkeypatch.setattr("bench.store.baselines.FOLDERS", [tmp_path / "shipped"])
    return tmp_path / "shipped"


@pytest.fixture
def workers(monkeypatch):
    return Workers(monkeypatch)
