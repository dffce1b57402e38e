"""A folder that the first release made from a script, with the user's own environment."""

import shutil
import sys
from pathlib import Path

import pytest

import bench

FOLDER = Path(__file__).with_name("format-1-users-code")
"""Never make it again."""


def test_its_files_and_its_pickled_class_still_reproduce():
    # A pickle holds bytecode, which only the Python that wrote it can run.
    algos = ["from_file.py:FromFile", *(["FromScript"] if sys.version_info[:2] == (3, 11) else [])]
    rows = bench.reproduce(FOLDER, algos=algos, jobs=1, quiet=True).rows
    assert {row.algo: row.verdict for row in rows} == dict.fromkeys(algos, "identical")


@pytest.mark.drill
def test_a_run_shows_its_results_but_trains_again_and_says_why(tmp_path, capsys):
    out = shutil.copytree(FOLDER, tmp_path / "out")
    assert "FromScript" in bench.report(out).read_text()
    (code,) = {path.parent for path in out.rglob("from_file.py")}
    request = {"algos": f"{code}/from_file.py", "envs": f"{code}/walk.py", "preset": "smoke"}
    assert bench.run(**request, steps=32, seeds=1, out=out, report=False).trained == 1
    assert "from an earlier release, and has no record" in capsys.readouterr().err
