import subprocess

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
