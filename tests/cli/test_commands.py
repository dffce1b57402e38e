"""The commands and the functions that `bench` exports say the same."""

import ast
import inspect
from pathlib import Path
from unittest.mock import create_autospec

import pytest

import bench
from bench.cli.app import main
from tests.helpers import bench_command

SHARED = "--env a --env b --steps 1k --set ppo.hidden=[8,8] --cohort-size 2 --time-limit 1.5"


class CalledError(Exception):
    pass


@pytest.fixture
def changed(monkeypatch):
    """The arguments of a command line's call that differ from its function's defaults."""

    def changed(line):
        name = line.split()[0]
        function = getattr(bench, name)
        spy = create_autospec(function, side_effect=CalledError)
        with monkeypatch.context() as patch, pytest.raises(CalledError):
            patch.setattr(inspect.getmodule(function), name, spy)
            main(line.split())
        parameters = inspect.signature(function).parameters
        given = spy.call_args.kwargs | {"out": Path(spy.call_args.kwargs["out"])}
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in given.items()
            if value != parameters[key].default and value not in ({}, [])
        }

    return changed


@pytest.mark.parametrize(
    ("line", "own"),
    [
        ("run", {}),
        ("run --no-report --sweep ppo.lr=1,2", {"report": False, "sweeps": {"ppo.lr": [1, 2]}}),
        ("tune ppo --trials 3", {"algo": "ppo", "candidates": 3}),
        (
            "compare ppo --against dqn --algo a2c --no-shipped",
            {"algo": "ppo", "against": ["dqn", "a2c"], "shipped": False},
        ),
    ],
)
def test_a_command_passes_on_what_is_given_and_has_its_functions_defaults(changed, line, own):
    assert changed(line) == own
    assert changed(f"{line} {SHARED}") == own | {
        "envs": ["a", "b"],
        "steps": "1k",
        "settings": {"ppo.hidden": [8, 8]},
        "cohort_size": 2,
        "time_limit": 1.5,
    }


def test_type_checkers_and_completion_see_every_export():
    imports = ast.walk(ast.parse(inspect.getsource(bench)))
    typed = {
        alias.asname: node.module
        for node in imports
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname
    }
    assert typed == bench._HOMES | {"UsageError": "bench.errors"}
    assert set(bench.__all__) <= set(dir(bench))


def test_output_survives_an_encoding_without_its_characters():
    done = bench_command("list", "algos", environment={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "ppo" in done.stdout and "\\u03" in done.stdout, done.stderr
