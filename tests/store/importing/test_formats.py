"""Other tools' tables, JSON, and `--column`."""

import bz2
import gzip
import json
import lzma
import shlex

import numpy as np
import pytest

from bench import UsageError, export, import_results, report
from bench.cli.app import main
from tests.store.made import curves, store, trained, write_monitor

NAMES = {"algo": "a", "env": "e", "seed": 0}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def write(tmp_path):
    def write(text, name="scores.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pack = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
        path.write_bytes(pack.get(path.suffix, bytes)(text.encode()))
        return path

    return write


@pytest.fixture
def read(write, out):
    return lambda text, name="scores.csv", **options: import_results(
        write(text, name), out=out, **options
    )


def chart(axis, runs, rows, metric="rollout/ep_rew_mean"):
    """As W&B exports it. A row is the axis, and then a value for each run."""
    header = [axis, *(f"{run} - {metric}{end}" for run in runs for end in ("", "__MIN", "__MAX"))]
    cells = [[step, *(value for value in values for _ in range(3))] for step, *values in rows]
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in [header, *cells])


PROGRESS = "time/total_timesteps,rollout/ep_rew_mean,eval/mean_reward,time/time_elapsed\n"
TOOLS = {
    "SB3's progress": (
        "time/fps,rollout/ep_rew_mean,time/total_timesteps\n9,,64\n9,17.5,128\n9,19,192\n",
        {128: 17.5, 192: 19},
        "training return",
    ),
    "SB3's only evaluation comes first": (PROGRESS + "90,,33,\n128,17,,1\n", {90: 33}, "return"),
    "SB3 evaluates as a rollout ends": (
        PROGRESS + "64,5,,1\n128,,33,\n128,17,,2\n192,19,,3\n",
        {128: 33},
        "return",
    ),
    "frames": (",frame,episode_reward\n0,0,1.5\n1,4000,7\n", {0: 1.5, 4000: 7}, "return"),
    "frames beside steps": ("frame,step,reward\n0,0,1\n400,100,7\n", {0: 1, 100: 7}, "return"),
    "frames beside a final score": ("frames,score\n200M,7\n", {0: 7}, "return"),
    "success": ("step,success\n0,0.0\n50,0.75\n", {0: 0, 50: 0.75}, "success rate"),
    "success beside a return": ("step,success,reward\n50,0.75,9\n", {50: 9}, "return"),
    "TensorBoard": (
        "Wall time,Step,Value\n1.7e9,64,-3.5\n1.8e9,96,2\n",
        {64: -3.5, 96: 2},
        "return",
    ),
    "W&B": (chart("Step", ["b"], [(1, 5), (2, 6)]), {1: 5, 2: 6}, "training return"),
    "a row for each metric": (
        "step,loss,return\n1,0.5,\n1,,5\n2,0.4,\n2,,6\n3,0.3,\n",
        {1: 5, 2: 6},
        "return",
    ),
    "a citation": ("score,reference\n4,Mnih et al.\n", {0: 4}, "return"),
}


@pytest.mark.parametrize(("text", "scores", "measure"), TOOLS.values(), ids=TOOLS)
def test_other_tools_tables_need_no_column_option(read, out, caplog, text, scores, measure):
    [result] = read(text, **NAMES)
    assert curves(out) == {("a", "e", 0): scores}
    assert result.protocol.measure == measure
    assert not caplog.messages


def test_a_tensorboard_download_takes_its_measure_from_its_tag(read):
    name = "run-eval_1-tag-rollout_ep_rew_mean.csv"
    [result] = read("Wall time,Step,Value\n1.7e9,64,3\n", name, **NAMES)
    assert result.protocol.measure == "training return"


def test_a_frame_skip_turns_a_tables_frames_into_steps(read):
    [result] = read("frame,score\n0,1\n4000,7\n", frame_skip=4, **NAMES)
    assert (result.steps, result.protocol.steps) == ([0, 1000], 1000)


def test_each_run_of_a_chart_is_a_seed_and_a_note_gives_its_number(read, out):
    runs = ["ppo - seed 3", "run-7", "calm-sea-2"]
    rows = [(10, 1, "", 5), (20, 2, 4, ""), (30, "", "", "")]
    *_, named = read(chart("global_step", runs, rows), algo="a", env="e")
    assert curves(out) == {
        ("a", "e", 0): {10: 1, 20: 2},
        ("a", "e", 1): {20: 4},
        ("a", "e", 2): {10: 5},
    }
    assert "'calm-sea-2' is stored as seed 2" in named.notes[-1]
    with pytest.raises(UsageError, match="seed 0 has other scores"):
        read(chart("global_step", ["other"], [(20, 5)]), algo="a", env="e")


def test_named_runs_are_numbered_across_files(write, tmp_path, out):
    write("step,score\n1,5\n", "runs/calm.csv")
    write("step,score\n1,6\n", "runs/wild.csv")
    import_results(tmp_path / "runs", out=out, algo="a", env="e", columns={"seed": "@file"})
    assert curves(out) == {("a", "e", 0): {1: 5}, ("a", "e", 1): {1: 6}}


def test_a_charts_runs_may_be_algorithms_and_are_never_merged(read, out):
    text = chart("Step", ["ppo", "dqn"], [(1, 5, 4), (2, 7, 6)], metric="test/gain")
    with pytest.raises(UsageError, match="--column score=test/gain"):
        read(text, **NAMES)
    with pytest.raises(UsageError, match="--seed would give one name"):
        read(text, columns={"score": "test/gain"}, **NAMES)
    read(text, columns={"score": "test/gain", "algo": "run"}, env="e", seed=0)
    read(text, columns={"score": "ppo - test/gain"}, **NAMES)
    ppo, dqn = {1: 5, 2: 7}, {1: 4, 2: 6}
    assert curves(out) == {("ppo", "e", 0): ppo, ("dqn", "e", 0): dqn, ("a", "e", 0): ppo}


def test_a_charts_mean_over_a_group_is_marked(read):
    text = chart("Step", ["Group: ppo"], [(1, 5)]).replace('"5","5","5"', '"5","1","9"')
    assert "averaged several runs" in read(text, **NAMES)[0].notes[0]


ROWS = [
    ("who", "where", "n", "t", "gain", "wall"),
    ("a", "e", 2, 10, 1.5, 3),
    ("a", "e", 2, 20, -0.1, 4),
]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
LISTS = RECORDS[0] | {"t": [10.0, 20.0], "gain": [1.5, -0.1], "wall": [3, 4], "layers": [8, 8, 8]}
COLUMNS = dict(zip(("algo", "env", "seed", "step", "score", "seconds"), ROWS[0], strict=True))


def delimited(separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in ROWS)


SAVED = {
    "commas.json": delimited(","),
    "semicolons.dat": "Score by task and seed\n\n" + delimited(";"),
    "tabs": delimited("\t"),
    "pipes.txt": delimited("|"),
    "colons.log": delimited(":"),
    "spaces.out": "# " + delimited("   "),
    "table.md": delimited(" | ").replace("\n", "\n---|---|---|---|---|---\n", 1),
    "gpu_monitor.csv": delimited(","),
    "packed.csv.gz": delimited(","),
    "packed.tsv.bz2": delimited("\t"),
    "records.csv": json.dumps(RECORDS, indent=2),
    "records.json.xz": json.dumps(RECORDS),
    "lists.json": json.dumps([LISTS]),
    "object.json": json.dumps(LISTS),
    "lines.txt": "\n".join(map(json.dumps, RECORDS)),
    "log.jsonl.gz": "\n".join(map(json.dumps, [{"lr": 1}, *RECORDS, {"t": 30, "loss": 1}])),
}


@pytest.mark.parametrize(("name", "text"), SAVED.items(), ids=SAVED)
def test_columns_make_any_table_importable_whatever_its_suffix(read, out, caplog, name, text):
    [result] = read(text, name, columns=COLUMNS)
    assert curves(out) == {("a", "e", 2): {10: 1.5, 20: -0.1}}
    assert result.seconds == [3, 4]
    assert not caplog.messages


def test_xs_and_ys_are_steps_and_scores(read, out):
    run = {"task": "walk", "method": "m", "seed": 0, "xs": [100.0, 200.0], "ys": [0.1 + 0.2, 1.234]}
    runs = [run, run | {"seed": 1, "ys": [5, None]}, run | {"seed": 2, "xs": [], "ys": []}]
    _, lost, failed = read(json.dumps(runs), "scores.json.gz")
    assert curves(out)["m", "walk", 0] == {100: 0.1 + 0.2, 200: 1.234}
    assert (lost.diverged, failed.error) == ({1: 200}, "the table has no score for it")


def test_nested_keys_are_columns(read, out):
    text = json.dumps([{"config": {"seed": 4}, "eval": {"return": 2.5}}])
    read(text, algo="a", env="e", columns={"seed": "config.seed"})
    assert curves(out) == {("a", "e", 4): {0: 2.5}}


BAD_JSON = {
    '[{"xs": [1, 2], "ys": [1]}]': "record 1: 'xs' and 'ys' are not lists of one length",
    '{"score": 1}\n{"score": ': "line 2: this is not JSON",
    '[{"score": 1, "score": 2}]': "the key 'score' twice",
    '[{"score": "high"}]': "record 1: the score 'high' is not a number",
    "[[1, 2]]": "must hold records",
    '// exported\n[{"score": 1}]': "line 1: this is not JSON",
    "[]": "must hold records",
    "[{}]": "no column is named score",
}


@pytest.mark.parametrize(("text", "message"), BAD_JSON.items(), ids=BAD_JSON.values())
def test_unclear_json_is_refused(read, text, message):
    with pytest.raises(UsageError, match=rf"scores\.json.*{message}"):
        read(text, "scores.json", **NAMES)


def test_a_row_of_totals_is_not_read_as_a_score(read):
    with pytest.raises(UsageError, match="line 4: remove the summary row"):
        read("Wall time,Step,Value\n1.7e9,64,3\n1.8e9,96,2\nTotal,160,5\n", **NAMES)


def test_a_respelled_name_does_not_turn_frames_into_final_scores(read):
    with pytest.raises(UsageError, match="seems to continue the run"):
        read("algo,frame,score\nMINE,0,1\nmine,400,7\n", env="e", seed=0)


def test_a_damaged_archive_is_named(write, out):
    path = write("score\n1\n", "scores.csv.gz")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UsageError, match=r"cannot read .*scores\.csv\.gz"):
        import_results(path, out=out, **NAMES)


def test_a_column_overrides_the_usual_names_and_sets_the_measure(read):
    text = "step,Epoch,score,train/Success\n100,1,9,0.5\n"
    [result] = read(text, columns={"step": "epoch", "score": "train/Success"}, **NAMES)
    assert (result.steps, result.scores) == ([1], [[0.5]])
    assert result.protocol.measure == "training success rate"


def test_a_refusal_lists_the_columns_and_prints_options_that_settle_it(write, out, capsys):
    path = write("who;rep;env frames seen;it's $gain\nm;1;10;1.5\nm;1;20;2.5\n")
    command = ["import", str(path), "--out", str(out), "--env", "e"]
    assert main(command) == 2
    *problems, columns = capsys.readouterr().err.splitlines()
    assert all(repr(name) in columns for name in ("who", "rep", "env frames seen", "it's $gain"))
    assert not any("--env" in line or "env=" in line for line in problems)
    for line in problems:
        choices = line.partition("Give ")[2].split(" or ")
        command += shlex.split(next(choice for choice in choices if "--column" in choice))
    assert main(command) == 0
    assert curves(out) == {("m", "e", 1): {10: 1.5, 20: 2.5}}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("epoch,score\n1,5\n2,6\n", "Give --column step=epoch"),
        ("step,lr,score\n1,0.1,5\n1,0.2,6\n", "they differ in 'lr'"),
        ("return,reward\n1,2\n", "--column score=return or --column score=reward"),
        ('[{"t": [1, 2], "score": [5, 6]}]', "Give --column step=t"),
        ("x|y\n1|2.5\n", "Give --column score=y"),
    ],
)
def test_a_refusal_never_asks_for_an_option_that_was_given(read, text, wanted):
    with pytest.raises(UsageError, match=wanted) as refusal:
        read(text, **NAMES)
    assert "the columns are" in str(refusal.value)
    for role in NAMES:
        assert f"--{role}" not in str(refusal.value)
        assert f"{role}=" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--column score", "takes ROLE=NAME"),
        ("--column scor=gain", "Did you mean 'score'"),
        ("--column score=gain --column score=t", "two columns"),
        ("--column score=gian", "no column is named 'gian'. Give --column score=gain"),
        ("--frame-skip 0", "must be 1 or more"),
    ],
)
def test_a_wrong_option_is_explained(write, out, capsys, options, message):
    assert main(["import", str(write(delimited(","))), "--out", str(out), *options.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_column_is_refused_where_there_is_no_table(tmp_path, out):
    path = write_monitor(tmp_path / "monitor.csv", [(1.0, 10, 1.0)])
    with pytest.raises(UsageError, match="--column is for tables"):
        import_results(path, out=out, columns={"score": "r"}, **NAMES)


def test_folders_and_files_name_algorithms_and_tasks_only_when_asked(write, tmp_path, out):
    write("step,reward,seed\n0,1,1\n9,2,1\n", "all/sac/walk.csv")
    write("step,success,seed\n9,0.5,2\n", "all/td3/push.v2.csv.gz")
    write("{}", "all/sac/config.json")
    with pytest.raises(UsageError, match=r"(?s)--column algo=@folder.*--column env=@file"):
        import_results(tmp_path / "all", out=out)
    import_results(tmp_path / "all", out=out, columns={"algo": "@folder", "env": "@file"})
    assert curves(out) == {("sac", "walk", 1): {0: 1, 9: 2}, ("td3", "push.v2", 2): {9: 0.5}}


@pytest.mark.parametrize("column", ["status", "State"])
def test_only_finished_runs_count(read, out, caplog, column):
    good = ["finished", "Done", "COMPLETED", "ok", ""]
    bad = ["killed", "Error", "running", "failed", "timed out", "OOM", "preempted", "zombie"]
    rows = [f"{seed},100,7,{word}" for seed, word in enumerate(good)]
    rows += [f"{seed},40,1,{word}" for seed, word in enumerate(bad, len(good))]
    results = read(
        "\n".join([f"seed,step,score,{column}", "0,40,1,running", *rows]), algo="a", env="e"
    )
    assert [result.error is None for result in results] == [True] * len(good) + [False] * len(bad)
    assert {result.protocol.steps for result in results} == {100}
    assert len(caplog.messages) == len(bad)
    assert all(repr(word.lower()) in caplog.text for word in bad)


@pytest.mark.parametrize(
    "name", ["lr", "batchSize", "reward_scale", "optimizer_name", "time_limit"]
)
def test_a_hyperparameter_that_differs_among_pooled_seeds_is_named(write, out, caplog, name):
    header = f"algo,env,seed,score,{name}\n"
    paths = write(header + "a,e,0,1,8\n", "0.csv"), write(header + "a,e,1,2,16\n", "1.csv")
    results = import_results(*paths, out=out)
    [warning] = caplog.messages
    assert f"differ in {name!r} (16, 8)" in warning
    assert all(name in result.notes[0] for result in results)


def test_columns_that_are_expected_to_differ_give_no_warning(read, caplog):
    read(
        ",algo,env,seed,score,lr,wall_time,Run Name,std\n"
        "0,a,e,0,1,0.001,5,x,1\n1,a,e,1,2,1e-3,6,y,2\n2,a,f,0,1,0.1,7,z,3\n3,b,e,0,1,0.5,8,w,4\n"
    )
    assert not caplog.messages


SCALES = "algo,env,seed,step,score,random,reference\n"


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("b,e,0,1,5,0,70", "reference score 70, but 20"),
        ("b,e,0,1,5,-3,20", "random score -3, but 0"),
        ("a,e,0,2,5,0,70", "two reference scores, 20 and 70"),
    ],
)
def test_two_scales_for_one_task_are_refused(read, out, second, message):
    with pytest.raises(UsageError, match=f"line 3: .*{message}"):
        read(f"{SCALES}a,e,0,1,5,0,20\n{second}\n")
    assert not out.exists()


def test_a_scale_must_agree_with_earlier_imports_of_its_task(read):
    read(f"{SCALES}a,e,0,1,5,0,20\n")
    assert len(read(f"{SCALES}b,e,0,1,5,0,20.0\nb,f,0,1,5,0,70\nc,e,0,1,5,,\n")) == 3
    with pytest.raises(UsageError, match="reference score 70, but 20"):
        read(f"{SCALES}d,e,0,1,5,0,70\n")


@pytest.mark.parametrize("row", ["a,e,1,1,-1.5e308,,", "a,e,1,1,5,0,1e-308"])
def test_scores_too_large_to_draw_give_a_message(read, out, row):
    read(f"{SCALES}a,e,0,1,5,,\n{row}\n")
    with pytest.raises(UsageError, match=r"'a' on 'e' .* too large to report"):
        report(out)


@pytest.mark.parametrize("normalize", ["reference", "minmax", "none"])
def test_exported_matrices_come_back_as_the_same_scores(tmp_path, out, normalize):
    results = trained(), trained("dqn"), trained(env="lava"), trained("dqn", "lava", seeds=[4, 5])
    first, second = tmp_path / "first.npz", tmp_path / "second.npz"
    export(store(tmp_path / "trained", *results), npz=first, normalize=normalize)
    imported = import_results(first, out=out)
    assert len(imported) == 11
    assert (imported[0].protocol.measure == "return") == (normalize == "none")
    export(out, npz=second, normalize="none" if normalize == "none" else "reference")
    with np.load(first) as before, np.load(second) as after:
        assert curves(out)["ppo", "lava", 2] == {0: before["ppo"][2, 1]}
        np.testing.assert_equal(dict(after), dict(before))


def test_other_arrays_are_listed(tmp_path, out):
    np.savez(tmp_path / "theirs.npz", ppo=np.ones((2, 3)))
    with pytest.raises(UsageError, match=r"needs `timesteps` and `results`, and holds \['ppo'\]"):
        import_results(tmp_path / "theirs.npz", out=out)
