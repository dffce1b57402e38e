"""The kernels' cache is named after the text of their package."""

import ast
import shutil
import subprocess
import sys
from pathlib import Path

from algos.parts import kernels

FOLDER = Path(kernels.__file__).parent
IN_A_WORKER = """
from pathlib import Path
from bench.registry.loading import freeze
import importlib, sys

def checksum():
    sys.modules.pop("copied", None)
    return importlib.import_module("copied")._CHECKSUM

callee = Path("copied/activations.py").resolve()
planned, before = callee.read_text(), checksum()
callee.write_text(planned + "ONE = 2")
edited = checksum()
freeze({callee: planned})
assert edited != before == checksum()
"""


def test_kernels_use_nothing_of_ours_from_outside_their_package():
    nodes = [
        node for path in FOLDER.glob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    ]
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    names |= {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    ours = {name for name in names if name.startswith(("algos", "envs", "bench"))}
    assert ours and all(name.startswith(kernels.__name__) for name in ours)


def test_the_name_follows_the_text_that_a_worker_imports_and_not_the_file(tmp_path):
    shutil.copytree(FOLDER, tmp_path / "copied", ignore=shutil.ignore_patterns("__pycache__"))
    script = f"import sys; sys.path.insert(1, {str(FOLDER.parents[2])!r})\n{IN_A_WORKER}"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_kernel_from_elsewhere_is_not_kept_on_disk():
    assert kernels.kernel(lambda: 1).stats.cache_path is None
