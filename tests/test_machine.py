import subprocess

import pytest

from bench import machine


def test_an_edit_to_code_marks_the_commit_and_one_to_results_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "HOME", tmp_path)
    assert machine.commit() is None
    (tmp_path / "results").mkdir()
    result, code = tmp_path / "results/row.json", tmp_path / "code.py"
    result.touch(), code.touch()
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "first"]):
        subprocess.run([*git, *arguments], cwd=tmp_path, check=True, capture_output=True)
    clean = machine.commit()
    result.write_text("{}")
    assert machine.commit() == clean and len(clean) == 12
    code.write_text("edited")
    assert machine.commit() == f"{clean}-dirty"


@pytest.mark.parametrize(
    ("info", "name"),
    [
        ("cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: Chip\n", "Chip (cpu family 25, model 1)"),
        ("cpu family\t: 26\nmodel\t\t: 2\nmodel name\t: Chip\n", "Chip (cpu family 26, model 2)"),
        ("processor\t: 0\nmodel name\t: Chip\npower management:\n", "Chip"),
    ],
)
def test_processors_of_one_name_are_told_apart(info, name, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CPU_INFO", tmp_path / "cpuinfo")
    machine.CPU_INFO.write_text(info)
    assert machine.hardware()["cpu"] == name
