"""Follows docs/adding-an-algorithm.md word for word, outside the checkout."""

import re
import shlex

import pytest

from bench.cli.app import main
from tests.helpers import ROOT


@pytest.mark.drill
def test_the_guide_leads_from_new_to_a_verdict_and_a_policy(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    guide = (ROOT / "docs/adding-an-algorithm.md").read_text("utf-8")
    for language, block in re.findall(r"```(sh|diff|python)\n(.*?)```", guide, re.DOTALL):
        if language == "sh":
            assert main(shlex.split(block.removeprefix("python -m bench "))) == 0, block
        elif language == "diff":
            old, new = (line[1:] for line in block.splitlines())
            text = (tmp_path / "my_algo.py").read_text("utf-8")
            assert old in text
            (tmp_path / "my_algo.py").write_text(text.replace(old, new), "utf-8")
        else:
            exec(block, {})
    said = capsys.readouterr().out
    assert "my-algo: no problems found" in said
    assert "my-algo is better than random" in said
