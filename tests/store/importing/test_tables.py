"""Tables as people save them."""

import pytest

from bench import UsageError, import_results, load_results
from bench.store.importing import curve
from tests.store.made import curves, files, store, trained

CLEAN = """\
algo,env,seed,step,score,seconds
ppo,cartpole,0,1000,21.5,0.25
ppo,cartpole,0,20000,1234.567,12.5
Müller,lava,1,1000,-0.125,1.5
Müller,lava,1,20000,480,30
"""
EXPECTED = {
    ("ppo", "cartpole", 0): {1000: 21.5, 20000: 1234.567},
    ("Müller", "lava", 1): {1000: -0.125, 20000: 480},
}
HEADER, *ROWS = CLEAN.splitlines()
SEMICOLONS = CLEAN.replace(",", ";")
EUROPEAN = SEMICOLONS.replace(".", ",")


def lines(*parts):
    return "\n".join(parts) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "scores.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return import_results(path, out=tmp_path / "out", **options)

    return read


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234,", "1.234,").replace("000;", ".000;"),
    "thousands spaces": EUROPEAN.replace("1234,", "1\u202f234,").replace("000;", "\xa0000;"),
    "thousands commas": CLEAN.replace("1234.567", '"1,234.567"').replace("20000", '"20,000"'),
    "quoted decimal commas": lines(*('"' + r.replace(";", '","') + '"' for r in EUROPEAN.split())),
    "tabs": CLEAN.replace(",", "\t"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": EUROPEAN.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without BOM": CLEAN.encode("utf-16-be"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "case and padding": lines(" ALGO , Env,Seed ,  STEP,Score,seconds ", *ROWS),
    "padded cells": CLEAN.replace(",", " , "),
    "synonyms": lines("Algorithm,Task,Run,Timestep,Return,Time (s)", *ROWS),
    "title": lines("Score, by algorithm", '"Exported";today', "", EUROPEAN),
    "separator line": lines("sep=;", SEMICOLONS),
    "empty rows": lines(HEADER, "", *ROWS[:2], "  ", ",,,,,", *ROWS[2:], "", ""),
    "remarks": lines("```csv", HEADER, "# first day", *ROWS, "```"),
    "other columns": lines(*(f"{i or ''},{row},note," for i, row in enumerate(CLEAN.split()))),
    "any order": lines(*(",".join(row.split(",")[::-1]) for row in [HEADER, *ROWS[::-1]])),
    "joined files": lines(HEADER, *ROWS[:3], "\ufeff" + HEADER, *ROWS[1:]),
    "other numerals": CLEAN.replace("20000", "2e4").replace("1000", "1k").replace("-", "−"),
    "wholes with a point": CLEAN.replace("000,", "000.0,").replace(",1,", ",1.0,"),
    "numbered runs": CLEAN.replace(",1,", ",run_1,").replace(",0,", ",Seed 0,"),
    "one accent apart": CLEAN.replace("ü", "u\u0308", 1),
    "colour codes": CLEAN.replace("ppo", "\x1b[32mppo\x1b[0m", 1),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_table_reads_the_same_however_it_was_saved(read, tmp_path, caplog, content):
    results = read(content)
    assert curves(tmp_path / "out") == EXPECTED
    assert sorted(result.seconds for result in results) == [[0.25, 12.5], [1.5, 30]]
    assert {(result.imported, result.protocol.steps) for result in results} == {("table", 20000)}
    assert not caplog.messages


REFUSED = {
    "": "is empty",
    HEADER: "line 1: there are no rows",
    lines(*ROWS): "line 1: no column is named score",
    lines("Title", "algo,env,seed,points", "a,b,0,1"): "line 2: no column is named score",
    lines("algo,env,seed,return,reward", "a,b,0,1,2"): "line 1: the columns 'return' and 'reward'",
    lines("env,seed,score", "b,0,1"): "nothing names the algorithm. Give --algo",
    lines("algo,env,score", "a,b,1"): "nothing names the seed. Give --seed",
    lines("algo,env,seed,score", "a,b,0,1", "a,b,0,2"): "line 3: line 2 has another .* the step",
    lines(HEADER, *ROWS, "ppo,cartpole,0,1000,9,1"): "line 6: line 2 has another score",
    lines(HEADER, *ROWS, "Total,,,,1700,"): "line 6: the env is empty",
    lines(HEADER, *ROWS, "ppo,cartpole,0,30000,4"): "line 6: the header has 6 cells",
    CLEAN.replace("21.5", "21,5"): "line 2: .* both separator and decimal mark",
    CLEAN.replace("21.5", "#DIV/0!"): "line 2: the score '#DIV/0!' is not a number",
    CLEAN.replace(",1,", ",1.5,"): "line 4: the seed '1.5' is not a whole number",
    CLEAN.replace(",1000,", ",-1,"): "line 2: the step '-1' is not a whole number",
    CLEAN.replace("ppo", '"ppo', 1): "line 2: a quotation mark is never closed",
    CLEAN.replace("ppo", "PPO", 1): "line 3: 'ppo' on 'cartpole' seems to continue .* 'PPO'",
    EUROPEAN.replace("21,5", "21.5"): "line 3: .* but line 2 has a decimal point",
    lines("algo;env;seed;score", "a;b;0;1.234"): "line 2: .* could be 1.234 or 1234",
    lines("algo\tenv\tseed\tscore", "a\tb\t0\t1,234"): "line 2: .* Give --decimal",
    lines("algo;env;seed;step;score", "a;b;0;100,000;5"): "line 2: .* could be 100000 or 100",
    CLEAN.encode("cp1252"): "line 4: this is not UTF-8",
    b"PK\x03\x04...": "is a workbook",
}


@pytest.mark.parametrize(("content", "message"), REFUSED.items(), ids=REFUSED.values())
def test_what_is_unclear_is_refused_with_its_place_and_cause(read, tmp_path, content, message):
    with pytest.raises(UsageError, match=rf"scores\.csv.*{message}"):
        read(content)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("decimal", "score"), [(".", 1.234), (",", 1234)])
def test_an_option_settles_the_decimal_mark(read, decimal, score):
    [result] = read(lines("algo;env;seed;score", "a;b;0;1.234"), decimal=decimal)
    assert result.scores == [[score]]


def test_a_table_over_the_size_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(curve, "LARGEST_FILE", 100)
    with pytest.raises(UsageError, match="the limit is"):
        read(CLEAN)


@pytest.mark.parametrize(("steps", "step"), [(None, 0), ("1M", 10**6)])
def test_final_scores_need_no_step(read, steps, step):
    results = read(lines("algorithm,task,seed,score", "a,b,0,1.5", "a,b,1,2.5"), steps=steps)
    assert [(r.steps, r.scores, r.seconds) for r in results] == [
        ([step], [[1.5]], []),
        ([step], [[2.5]], []),
    ]
    assert {result.protocol.steps for result in results} == {step}


def test_options_supply_missing_columns_and_never_merge_names(read, tmp_path):
    read(lines("step,score", "10,1", "20,2"), algo="a", env="b", seed=7)
    assert curves(tmp_path / "out") == {("a", "b", 7): {10: 1, 20: 2}}
    with pytest.raises(UsageError, match="--algo would give one name to"):
        read(CLEAN, algo="ppo")


def test_names_are_kept_exactly(read, caplog):
    names = ["NA", "null", "007", "PPO", "ppo", "../up", "'quoted'", "a, b"]
    rows = (f'"{name}",CartPole-v1,0,1' for name in names)
    results = read(lines("algo,env,seed,score", *rows))
    assert [(result.algo, result.env) for result in results] == [(n, "CartPole-v1") for n in names]
    assert "'PPO' and 'ppo' are imported as different names" in caplog.text


def test_a_seed_that_lacks_scores_is_never_dropped(read, caplog):
    cells = {0: ["1", "nan", "inf"], 1: ["1", "2", ""], 2: ["", "", ""], 3: ["", "2", "3"]}
    rows = (f"a,b,{seed},{10 * i + 10},{c}" for seed in cells for i, c in enumerate(cells[seed]))
    lost, blank, failed, sparse = read(lines("algo,env,seed,step,score", *rows))
    assert (lost.scores, lost.diverged) == ([[1, None, None]], {0: 20})
    assert (blank.scores, blank.diverged) == ([[1, 2, None]], {1: 30})
    assert failed.error is not None
    assert (sparse.steps, sparse.scores, sparse.diverged) == ([20, 30], [[2, 3]], {})
    assert len(caplog.messages) == 4


def test_optional_columns_give_scale_suite_and_measure(read):
    header = "algo,env,seed,episodic_return,random,reference,suite,budget"
    [result] = read(lines(header, "a,b,0,5,1,9,mine,100k"))
    assert (result.scale.random, result.scale.reference, result.suites) == (1, 9, ["mine"])
    assert (result.protocol.measure, result.protocol.steps) == ("training return", 100_000)


def test_seeds_pool_across_commands_unless_their_budgets_clearly_differ(read, caplog):
    def seed(number, last):
        return read(lines("algo,env,seed,step,score", f"a,b,{number},{last},1"))[0]

    first, longer, shorter = seed(0, 10_000), seed(1, 10_240), seed(2, 9_800)
    assert first.series == longer.series == shorter.series
    assert not caplog.messages
    assert seed(3, 5_000).protocol.id != first.protocol.id
    assert "budgets of 5,000 and 10,000 steps" in caplog.text


def test_importing_twice_changes_nothing_and_a_conflict_is_refused(read, tmp_path):
    read(CLEAN)
    before = files(tmp_path / "out")
    assert read(EUROPEAN) == []
    with pytest.raises(UsageError, match=r"line 2: ppo on cartpole, seed 0 has other scores in"):
        read(CLEAN.replace("21.5", "22.5") + "new,lava,0,20000,1,1\n")
    assert files(tmp_path / "out") == before


def test_one_bad_path_stops_all_of_them(tmp_path):
    (tmp_path / "good.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "worse.csv").write_text(lines(HEADER, "a,b,0,1,x,1"))
    for paths in ([tmp_path], [tmp_path / "good.csv", tmp_path / "missing.csv"]):
        with pytest.raises(UsageError, match=r"worse\.csv, line 2|no file or folder"):
            import_results(*paths, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_failed_write_takes_back_the_earlier_ones(read, tmp_path):
    blocker = tmp_path / "out" / "lava"
    blocker.parent.mkdir()
    blocker.touch()
    with pytest.raises(UsageError, match="cannot write"):
        read(CLEAN)
    assert list(files(tmp_path / "out")) == [blocker]


def test_a_table_neither_replaces_nor_joins_trained_results_of_its_name(read, tmp_path):
    store(tmp_path / "out", trained("ppo", "cartpole", budget=20000))
    read(CLEAN)
    ppo = load_results(tmp_path / "out").query("algo == 'ppo'")
    assert sorted(ppo.groupby("protocol")["seed"].nunique()) == [1, 3]
