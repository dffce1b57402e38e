"""`clean`, and the copies of users' code that a folder keeps."""

import shutil
from unittest.mock import Mock

import pytest

import bench
from bench.cli.app import main
from bench.execution.messages import Finished
from bench.execution.scheduler import Scheduler
from bench.planning.job import Job, ResourceEstimate
from bench.planning.request import Request
from bench.registry.bundle import CodeBundle
from bench.store.cache import ResultCache
from bench.store.inventory import removable, remove
from bench.store.result import Recipe
from bench.store.workspace import Workspace
from bench.suites.model import TaskSpec
from tests.store.made import files, store, trained

OLD, NEW, STRAY = "a" * 12, "b" * 12, "c" * 12


def made_from(source, **changes):
    recipe = Recipe(algorithm="user/mine.py:Mine", task={}, source=source)
    return trained(code=source, recipe=recipe, **changes)


def begun(folder, result):
    space = Workspace(folder / result.path)
    space.begin(result)
    return space


def kept(folder):
    return {path.name for path in (folder / "sources").iterdir()}


@pytest.fixture
def folder(tmp_path):
    """A superseded revision, the present one, and code that nothing refers to."""
    folder = tmp_path / "results"
    for name in (OLD, NEW, STRAY):
        (folder / "sources" / name / "user").mkdir(parents=True)
        (folder / "sources" / name / "user" / "mine.py").write_text(name)
    return store(folder, made_from(OLD, created="2020-01-01T00:00Z"), made_from(NEW))


def test_code_goes_with_the_last_result_that_refers_to_it(folder, capsys):
    before = files(folder)
    assert main(["clean", str(folder), "--dry-run"]) == 0
    shown = capsys.readouterr().out
    assert OLD in shown and STRAY in shown and NEW not in shown
    assert len(bench.clean(folder, dry_run=True)) == 1 and files(folder) == before
    assert main(["clean", str(folder), "--yes"]) == 0
    assert kept(folder) == {NEW}


def test_code_goes_when_no_cohort_does(folder):
    (folder / made_from(OLD).path).unlink()
    assert main(["clean", str(folder), "--yes"]) == 0
    assert kept(folder) == {NEW}


def test_an_interrupted_cohort_keeps_its_code(folder):
    begun(folder, made_from(STRAY, algo="dqn"))
    bench.clean(folder)
    assert kept(folder) == {NEW, STRAY}


def test_no_code_goes_once_a_run_is_live(folder):
    shown = removable(folder)
    live = begun(folder, trained("dqn"))
    assert live.claim()
    assert removable(folder)[1] == []
    removed, sources = remove(folder, *shown)
    assert (len(removed), sources, kept(folder)) == (1, [], {OLD, NEW, STRAY})


def test_no_code_goes_while_a_result_is_damaged(folder):
    (folder / made_from(NEW).path).write_text("{")
    bench.clean(folder)
    assert kept(folder) == {OLD, NEW, STRAY}


def test_a_folder_is_cleaned_from_above_and_not_from_within(folder, monkeypatch):
    monkeypatch.chdir(folder / "cartpole")
    assert len(bench.clean(".")) == 1 and kept(folder) == {OLD, NEW, STRAY}
    bench.clean("../..")
    assert kept(folder) == {NEW}


def test_what_is_not_the_folders_own_copy_stays(folder, tmp_path):
    (folder / "sources" / "notes").mkdir()
    bench.clean(folder)
    assert kept(folder) == {NEW, "notes"}
    other = store(tmp_path / "other", trained())
    (other / "sources").symlink_to(folder / "sources")
    bench.clean(other)
    assert kept(folder) == {NEW, "notes"}


def test_a_run_puts_back_the_code_that_went_as_it_began(tmp_path):
    result, needs = made_from(NEW), ResourceEstimate(1, 1, 1, 1)
    job = Job(
        result, "mine", TaskSpec(source="cartpole"), needs, CodeBundle({"user/mine.py": "code"})
    )

    def poll(timeout):
        shutil.rmtree(tmp_path / "sources")
        yield job, Finished(result, b"")

    Scheduler(Mock(running=[], size=1, poll=poll), ResultCache(tmp_path), Request(quiet=True)).run(
        [job]
    )
    assert (tmp_path / "sources" / NEW / "user" / "mine.py").read_text() == "code"
