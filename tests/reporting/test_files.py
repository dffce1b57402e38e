import csv
import io
import os
import re
import shutil
import subprocess
import sys

import pytest
from matplotlib.colors import to_hex
from PIL import Image

import bench
from bench.cli.app import main
from bench.reporting import build
from bench.reporting.options import Options
from bench.reporting.render.style import line_styles
from bench.reporting.study import make_study
from bench.reporting.view import View
from bench.store.timings import Duration, Timing, Timings, write_timings
from tests.helpers import ROOT
from tests.reporting.making import HIGH, LOW, Said, failure, result, stored

NAMES = ["=1+1 <script>alert(1)</script>", r"_a|b *c* $\frac{$ 5% & #", "[λ](figures/x.png)\n# 漢"]
TASK = "../../</script><b>"


def table(folder, name):
    with (folder / "tables" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built but not encoded, which is most of a report's time."""
    blank = io.BytesIO()
    Image.new("1", (3, 3)).save(blank, "png")
    monkeypatch.setattr(
        build, "encoded", lambda figure, brief: {"png": blank.getvalue(), "pdf": b""}
    )


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A report of results with awkward names, in `results` and `report` of one folder."""
    folder = tmp_path_factory.mktemp("written")
    results = [
        result(name, env, finals, metrics={"<i>loss": [[None, 2, 1]] * 5}, suites=[NAMES[1]])
        for name, finals in zip(NAMES, (HIGH, LOW, [-9, -7, -5, -3, -1]), strict=True)
        for env in (TASK, "maze")
    ]
    bench.report(stored(folder / "results", results), out=folder / "report")
    return folder


def test_every_table_and_figure_comes_in_two_formats(written):
    files = contents(written / "report")
    readme = files["README.md"].decode()
    linked = set(re.findall(r"(?<!\\)\]\(((?:figures|tables)/[^)]+)\)", readme))
    assert linked == files.keys() - {"README.md", "index.html"}
    for name, data in files.items():
        if name.endswith(".png"):
            pdf = files[name.replace(".png", ".pdf")]
            assert (data[1:4], pdf[:4]) == (b"PNG", b"%PDF")
            assert b"/Type3" not in pdf
        elif name.endswith(".csv"):
            assert rb"\toprule" in files[name.replace(".csv", ".tex")]
    rows = table(written / "report", "aggregate")
    assert list(rows[0])[:5] == ["algo", "metric", "estimate", "low", "high"]
    assert [row["metric"] for row in rows] == ["iqm", "mean", "median", "optimality_gap"] * 3


def test_a_brief_report_has_the_same_tables_in_under_half_the_bytes(written, tmp_path):
    bench.report(written / "results", out=tmp_path, brief=True)
    assert contents(tmp_path / "tables") == contents(written / "report" / "tables")
    full, brief = (sum(map(len, contents(f).values())) for f in (written / "report", tmp_path))
    assert brief < full / 2
    images = re.findall(r'<img src="([^"]+)"', (tmp_path / "index.html").read_text("utf-8"))
    assert {tmp_path / image for image in images} == set(tmp_path.glob("figures/*"))
    assert not any(
        b".pdf" in (tmp_path / page).read_bytes() for page in ("index.html", "README.md")
    )


@pytest.mark.drill
def test_another_process_and_folder_give_the_same_bytes_without_torch(written, tmp_path):
    for index, path in enumerate(sorted((written / "results").rglob("*.json"), reverse=True)):
        shutil.copy(path, tmp_path / f"{index}.json")
    (tmp_path / "matplotlibrc").write_text("font.size: 20\nsavefig.bbox: tight\n")
    script = (
        "import sys, bench; bench.report('.', out='again');"
        "assert not {'torch', 'numba', 'gymnasium'} & sys.modules.keys()"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONHASHSEED": "7"}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert contents(tmp_path / "again") == contents(written / "report")


def test_names_stay_text(written):
    assert sorted(path.name for path in written.iterdir()) == ["report", "results"]
    report = written / "report"
    assert table(report, "aggregate")[0]["algo"] == "'" + NAMES[0]
    page, readme = ((report / name).read_text("utf-8") for name in ("index.html", "README.md"))
    assert page.count("</script>") == 2
    assert "<script" not in readme
    assert r"| \_a\|b \*c\* \$\\frac{\$ 5% &amp; \# |" in readme
    latex = (report / "tables" / "aggregate.tex").read_text("utf-8")
    assert r"\_a\textbar{}b {*}c{*} \$\textbackslash{}frac\{\$ 5\% \& \#" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex")
def test_the_tables_compile(written, tmp_path):
    tables = (path.read_text("utf-8") for path in (written / "report" / "tables").glob("*.tex"))
    body = "\n\n".join(tables).replace("漢", "")  # pdfLaTeX has no Chinese.
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-800:]


def test_an_exported_table_gives_the_same_tables(tmp_path, undrawn):
    results = [
        result("ppo", "a", [1 / 3, 70, None], diverged={2: 500}),
        result("ppo", "a", LOW, budget=100),
        result("dqn", "a", HIGH),
        failure("dqn", "a", [5, 6]),
    ]
    bench.export(stored(tmp_path / "ours", results), csv=tmp_path / "scores.csv")
    assert main(["import", str(tmp_path / "scores.csv"), "--out", str(tmp_path / "back")]) == 0
    ours, back = (contents(bench.report(tmp_path / name).parent) for name in ("ours", "back"))
    for name in ("aggregate", "scores", "final", "improvement", "threshold", "cost"):
        assert ours[f"tables/{name}.csv"] == back[f"tables/{name}.csv"]


def test_a_new_report_removes_only_what_the_last_one_made(tmp_path, undrawn):
    results = stored(tmp_path / "in", [result("ppo", "a", HIGH), result("dqn[n=1]", "a", LOW)])
    out = bench.report(results, out=tmp_path / "out").parent
    (out / "figures" / "mine.png").touch()
    assert (out / "figures" / "improvement.png").exists()
    options = ["--algo", "dqn[n=1]", "--label", "dqn[n=1]=n=1", "--steps", "1k", "--width", "3.25"]
    assert main(["report", str(results), "--out", str(out), "--normalize", "none", *options]) == 0
    assert not (out / "figures" / "improvement.png").exists()
    assert (out / "figures" / "mine.png").exists()
    assert [table(out, "aggregate")[0][key] for key in ("algo", "estimate")] == ["n=1", "14.0"]


def test_a_readme_of_the_user_is_never_overwritten(tmp_path, capsys):
    (stored(tmp_path, [result("ppo", "a", HIGH)]) / "README.md").write_text("# My project")
    assert main(["report", str(tmp_path), "--out", str(tmp_path)]) == 2
    assert "would be overwritten" in capsys.readouterr().err
    assert (tmp_path / "README.md").read_text() == "# My project"


def test_nothing_but_failures_still_gives_a_report(tmp_path, undrawn):
    page = bench.report(stored(tmp_path, [failure("ppo", "a", [0, 1])]))
    assert "nothing to rank" in page.read_text("utf-8")
    assert table(page.parent, "aggregate") == []
    assert table(page.parent, "trouble")[0]["cause"] == "ValueError: no"


def test_timings_alone_give_a_report(tmp_path, undrawn):
    for cpu, seconds in (("Fast", 2e-6), ("Slow", 5e-3)):
        forward = Duration(median=seconds, spread=0)
        case = Timing(group="returns", name="gae", size="small", device="cpu", forward=forward)
        write_timings(tmp_path, Timings(cases=[case], hardware={"cpu": cpu}))
    out = bench.report(tmp_path).parent
    times = [table(out, name)[0]["forward_us"] for name in ("timings", "timings_2")]
    assert times == ["2.0", "5000.0"]


def test_an_algorithm_keeps_its_colour_in_every_suite():
    said = Said(
        *(result(algo, "a", HIGH, suites=["first"]) for algo in ("dqn", "ppo")),
        *(result(algo, "b", LOW, suites=["second"]) for algo in ("ppo", "sac")),
    )
    colours = set()
    for name in ("curves-steps-first", "curves-steps-second", "profiles-second"):
        legend = said.figures[name].draw().legends[0]
        entries = zip(legend.texts, legend.legend_handles, strict=True)
        colours |= {(text.get_text(), to_hex(line.get_color())) for text, line in entries}
    assert len(colours) == len({colour for _, colour in colours}) == 3


def test_when_pens_run_out_the_common_rows_keep_theirs_and_no_suite_repeats_one():
    finals = {"a": {"ppo": HIGH, "dqn": LOW}, "b": {"ppo": LOW, "dqn": HIGH}}
    results = [result(algo, env, f) for env, rows in finals.items() for algo, f in rows.items()]
    results += [result(f"{env}{index}", env, LOW) for env in finals for index in range(25)]
    study = make_study(results, Options())
    first, second = (View(study, [task]).styles for task in study.tasks)
    assert (first["ppo"], first["dqn"]) == (second["ppo"], second["dqn"])
    assert len(set(first.values())) == len(set(second.values())) == 27


def test_thirty_algorithms_all_look_different():
    styles = line_styles([str(index) for index in range(30)], grey="0").values()
    assert len({(pen.colour, pen.dashes) for pen in styles}) == 30
    assert len({(pen.colour, pen.marker) for pen in styles}) == 30


@pytest.mark.parametrize("count", [8, 37])
def test_a_suite_keeps_the_pens_of_the_report(count):
    names = [f"{index:02}" for index in range(count)]
    results = [result(name, "all", [1]) for name in names]
    results += [result(name, "ends", [1]) for name in (names[0], names[-1])]
    study = make_study(results, Options())
    ends = View(study, [task for task in study.tasks if len(task.entries) == 2]).styles
    assert len(set(ends.values())) == 2
    assert ends.items() <= View(study, study.tasks).styles.items()
