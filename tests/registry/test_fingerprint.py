import shutil

import pytest

from bench.registry.fingerprint import Snapshot, fingerprint_of
from tests.helpers import ROOT, bench_command


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "tools").mkdir()
    (tmp_path / "main.py").write_text("import numpy\nfrom tools import used\nRATE = 1\n")
    (tmp_path / "tools" / "__init__.py").write_text("")
    (tmp_path / "tools" / "used.py").write_text("def f():\n    from .deep import DEPTH\n")
    (tmp_path / "tools" / "deep.py").write_text("DEPTH = 1\n")
    (tmp_path / "tools" / "unused.py").write_text("IDLE = 1\n")
    return tmp_path


def fingerprint(project):
    snapshot = Snapshot()
    return snapshot.fingerprint(snapshot.closure([project / "main.py"]))


@pytest.mark.parametrize(
    ("file", "addition", "counts"),
    [
        ("main.py", "RATE = 2", True),
        ("tools/deep.py", "DEPTH = 2", True),
        ("tools/__init__.py", "READY = True", True),
        ("tools/unused.py", "IDLE = 2", False),
        ("main.py", '\n\n# A comment.\n"""A docstring."""', False),
    ],
)
def test_an_edit_counts_if_it_changes_code_that_is_imported(project, file, addition, counts):
    before = fingerprint(project)
    (project / file).write_text((project / file).read_text() + addition)
    assert (fingerprint(project) != before) == counts


@pytest.mark.drill
def test_an_edit_to_a_checkout_retrains_what_it_touches(tmp_path):
    for package in ("bench", "envs", "algos"):
        shutil.copytree(ROOT / package, tmp_path / package)

    def edit(file, addition):
        (tmp_path / file).write_text((tmp_path / file).read_text() + addition)

    def trained():
        algos = ["--algo=ppo", "--algo=dqn", "--algo=qrdqn", "--algo=newcomer"]
        options = ["--env=cartpole", "--env=lava", "--steps=64", "--seeds=1", "--no-report"]
        done = bench_command("run", *algos, *options, "--preset=smoke", cwd=tmp_path, root=tmp_path)
        assert done.returncode == 0, done.stderr
        lines = (line for line in done.stderr.splitlines() if line.startswith("["))
        return {line.partition("] ")[2].partition(",")[0] for line in lines}

    (tmp_path / "algos/newcomer.py").write_text(
        "from algos.random import Random\nclass Newcomer(Random): pass\n"
    )
    (tmp_path / "algos/broken.py").write_text("this is not Python")
    assert len(trained()) == 8
    edit("algos/ppo.py", "# Only a comment.\n")
    edit("algos/dqn.py", "EDITED = True\n")
    edit("envs/grid/lava.py", "EDITED = True\n")
    assert trained() == {
        "dqn on cartpole", "qrdqn on cartpole",
        "dqn on lava", "qrdqn on lava", "ppo on lava", "newcomer on lava",
    }  # fmt: skip


SYNTAX = r'''
class A: pass
def f(a, /, *b, c=(1, 2), **d):
    for x, y in {1: 'é\u200b\U0001fae8', **d}.items():
        yield f"{x!r:>{y}} {d['k']:.3f}{c=} " 'it\'s' f"""{"a" if b else ""}\n{{}}"""
    match a:
        case [1, *rest] | {"k": None, **rest} if (n := len(rest)): return lambda: -1e400, b"\0", ...
'''


def test_fingerprints_do_not_depend_on_the_version_of_python():
    """CI has one Python, so this is the value that 3.11, 3.12 and 3.13 were seen to give."""
    assert fingerprint_of(SYNTAX) == "17af44fbebe5"


@pytest.mark.parametrize(
    ("one", "other"),
    [("x = 0", "x = False"), ("x = ''", "x = None"), ("f'{a}b'", "f'b{a}'"), ("f'{a}'", "f'{a!r}'"),
     ("from . import a", "from .. import a"), ("def f(*, a=1, b): 1", "def f(*, a, b=1): 1")],
)  # fmt: skip
def test_different_code_has_a_different_fingerprint(one, other):
    assert fingerprint_of(one) != fingerprint_of(other)
