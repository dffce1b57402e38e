"""Compiled code is never older than anything that it uses."""

import os
import pickle
import subprocess
import sys
from importlib import import_module
from textwrap import dedent
from types import ModuleType

import numpy as np
import pytest

from envs import jit
from envs.catalog import built_in
from envs.control.cartpole import CartPole
from envs.dependencies import Dependencies
from tests.helpers import ROOT

HEADER = """
import enum, math, os, types, typing
import numba, numpy as np
from envs.jit import compiled
"""


def module_of(text):
    module = ModuleType("settings")
    exec(HEADER + dedent(text), vars(module))
    return module


def dependencies(settings, expression="settings.PAY", arguments=()):
    user = module_of(f"def pay(): return {expression}")
    user.settings = settings
    return Dependencies(user.pay, arguments)


EDITS = {
    "number": ("PAY = {}", 1.0, 100.0),
    "type of a number": ("PAY = {}", 1, True),
    "None": ("PAY = {}", None, False),
    "bytes": ("PAY = {}", b"a", b"b"),
    "complex": ("PAY = {}", 1j, 2j),
    "nesting": ("PAY = {}", ((1, 2), 3), (1, (2, 3))),
    "middle of an array": ("PAY = np.zeros(9999); PAY[5000] = {}", 1, 2),
    "shape": ("PAY = np.zeros({})", (2, 3), (3, 2)),
    "dtype": ("PAY = np.dtype('{}')", "f4", "f8"),
    "numba type": ("PAY = numba.{}", "float32", "float64"),
    "library function": ("from math import {} as PAY", "sin", "cos"),
    "ufunc": ("PAY = np.{}", "sin", "cos"),
    "library": ("import {} as PAY", "math", "cmath"),
    "inner module": ("PAY = types.ModuleType('inner'); PAY.PAY = {}", 1, 2),
    "enum": ("class PAY(enum.IntEnum): HIGH = {}", 1, 2),
    "enum member": ("PAY = enum.Enum('Level', dict(A=1, B=2)).{}", "A", "B"),
    "named tuple": ("PAY = typing.NamedTuple('T', [(n, int) for n in '{}'])(1, 2)", "ab", "ba"),
    "field default": ("class PAY(typing.NamedTuple): size: int = {}", 1, 2),
    "callee": ("@compiled\ndef PAY(): return {}", 1, 2),
    "callee's global": ("X = {}\n@compiled\ndef PAY(): return X", 1, 2),
    "callee's parameters": ("@compiled\ndef PAY({0}, {1}): return {0}", "ab", "ba"),
    "default": ("@compiled\ndef PAY(*, x={}): return x", 1, 2),
    "closure": ("PAY = compiled((lambda x: lambda: x)({}))", 1, 2),
    "dispatcher": ("X = {}\n@numba.njit\ndef PAY(n): return PAY(n - 1) if n else X", 1, 2),
    "option": ("PAY = numba.njit(error_model='{}')(lambda: 1)", "numpy", "python"),
    "locals": ("PAY = numba.njit(locals=dict(x=numba.{}))(lambda: 1)", "int8", "int64"),
    "signature": ("PAY = numba.njit('{}()')(lambda: 1.5)", "int64", "float64"),
}


@pytest.mark.parametrize(("text", "old", "new"), EDITS.values(), ids=EDITS)
def test_an_edit_changes_the_digest_and_loading_again_does_not(text, old, new):
    def digest(value):
        found = dependencies(module_of(text.format(*value if "{1}" in text else [value])))
        assert found.is_complete
        return found.digest

    assert digest(old) == digest(old) != digest(new)


@pytest.mark.parametrize("expression", ["getattr(settings, 'PAY')", "settings.read(settings)"])
def test_an_attribute_is_followed_however_it_is_reached(expression):
    text = "PAY = {}\nUNUSED = {}\nread = compiled(lambda module: module.PAY)"
    plain, unused, used = (
        dependencies(module_of(text.format(*values)), expression).digest
        for values in [(1, 1), (1, 2), (2, 1)]
    )
    assert plain == unused != used


@pytest.mark.parametrize(
    "text",
    [
        "class PAY: SIZE = 1",
        "PAY = types.SimpleNamespace(size=1)",
        "PAY = numba.vectorize(lambda x: x)",
        "def PAY(): 'An overload may stand for it.'",
        "def __getattr__(name): raise AttributeError(name)",
    ],
)
def test_what_cannot_be_read_is_not_taken_for_unchanged(text):
    assert not dependencies(module_of(text)).is_complete


ENV = """
import numpy as np
from gymnasium import spaces
from envs.compiled import CompiledEnv
from envs.jit import compiled
import prices

class Shop(CompiledEnv):
    fields = (("unused", float),)
    max_episode_steps = 1
    action_space = spaces.Discrete(3)
    observation_space = spaces.Box(0, 1, (1,))
    rules = prices.RULES
    start = staticmethod(compiled(lambda s, rules: None))
    observe = staticmethod(compiled(lambda s, obs, rules: None))

    @staticmethod
    @compiled
    def advance(s, action, rules):
        return (prices.PLAIN, prices.cached(), rules.pay)[action], True

def rewards():
    env = Shop(3)
    env.reset([0, 1, 2])
    return env.step(np.arange(3)).reward.tolist()
"""
PRICES = """
import collections, os, numba
PLAIN = float(os.environ["PLAIN"])
Rules = collections.namedtuple("Rules", os.environ["FIELDS"])
RULES = Rules(3.0, 4.0)

@numba.njit(cache=True)
def cached():
    return 2 * PLAIN
"""


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop.py").write_text(ENV)
    (tmp_path / "prices.py").write_text(PRICES)
    return tmp_path


@pytest.mark.drill
def test_a_later_process_reuses_machine_code_only_if_nothing_has_changed(shop):
    script = (
        "import shop, envs.jit; paid = shop.rewards(); (kernel,) = envs.jit._dispatchers.values();"
        "print((paid, len(kernel.stats.cache_hits)))"
    )

    def run(hash_seed, plain, fields):
        variables = {"PLAIN": plain, "FIELDS": fields, "PYTHONHASHSEED": hash_seed}
        variables |= {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(shop / "cache")}
        command = [sys.executable, "-c", script]
        return eval(subprocess.check_output(command, cwd=shop, env=os.environ | variables))

    assert run("1", "1", "pay fee") == ([1, 2, 3], 0)
    assert run("2", "1", "pay fee") == ([1, 2, 3], 1)
    assert run("1", "1", "fee pay") == ([1, 2, 4], 0)
    assert run("1", "50", "pay fee") == ([50, 100, 3], 0)


FACTORY = """
import sys, numpy as np
from envs.jit import compile_cached, compiled

def make(pay):
    @compiled
    def advance(size):  # Too large to be inlined.
        return np.full(size, pay).prod() + np.zeros(size + 1).std()
    return compile_cached(lambda size: advance(size) * advance(0))

print([make(float(pay))(3) for pay in sys.argv[1:]])
"""


@pytest.mark.drill
def test_cached_callees_that_share_a_name_are_not_mixed_up(tmp_path):
    (tmp_path / "factory.py").write_text(FACTORY)
    variables = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(tmp_path)}
    for pays, cubes in [("2", [8]), ("3", [27]), ("23", [8, 27])]:
        command = [sys.executable, "factory.py", *pays]
        assert eval(subprocess.check_output(command, cwd=tmp_path, env=variables)) == cubes


def test_a_value_that_is_changed_within_a_process_reaches_the_next_environment(shop, monkeypatch):
    monkeypatch.syspath_prepend(shop)
    monkeypatch.setenv("PLAIN", "1")
    monkeypatch.setenv("FIELDS", "pay fee")
    monkeypatch.setattr("numba.config.CACHE_DIR", str(shop / "cache"))
    try:
        module = import_module("shop")
        assert module.rewards() == [1, 2, 3]
        module.prices.PLAIN = 50.0
        assert module.rewards() == [50, 100, 3]
    finally:
        del sys.modules["shop"], sys.modules["prices"]


@pytest.mark.parametrize("kind", built_in().values(), ids=built_in())
def test_every_built_in_is_kept_on_disk(kind):
    env = kind()
    env.reset([0])
    assert env._kernel._dispatcher.stats.cache_path


def test_what_cannot_be_digested_is_not_kept_on_disk():
    module = module_of("double = numba.vectorize(lambda x: 2 * x)\ndef pay(): return double(2.0)")
    kernel = jit.compile_cached(module.pay)
    assert kernel() == 4
    assert kernel._dispatcher.stats.cache_path is None


@pytest.mark.parametrize("has_begun", [False, True])
def test_an_environment_can_be_pickled(has_begun):
    env = CartPole()
    if has_begun:
        env.reset([1])
    assert np.array_equal(pickle.loads(pickle.dumps(env)).reset([0]), env.reset([0]))
