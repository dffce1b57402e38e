"""Gives each column of a table its role, or says which options would."""

import re
import shlex
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from bench.errors import UsageError
from bench.store.importing.curve import NOUNS, Options, plain_name
from bench.store.importing.numerals import is_numeral
from bench.store.importing.sheet import Sheet
from bench.store.result import RETURN, TRAINING_RETURN

FOLDER, FILE = "@folder", "@file"
"""Names that `--column` takes for the table's folder and for its file."""
RUN = "run"
MOST_OFFERED = 8

TRAINING_NAMES = (
    "train return, training return, episodic return, charts/episodic_return, ep_rew_mean, "
    "rollout/ep_rew_mean"
)
RUN_NAMES = "run, trial, run id, repeat, replicate"
FRAME_NAMES = "frame, frames, env frames, total frames"
NAMES = {
    "algo": ["algo, algorithm, alg, agent, method, algo name, algorithm name"],
    "env": ["env, environment, task, game, env id, env name, task name"],
    "seed": ["seed, random seed", RUN_NAMES],
    "step": [
        "step, steps, timestep, timesteps, total timesteps, global step, env step, env steps",
        FRAME_NAMES,
    ],
    "score": [
        "score, scores, return, returns, reward, mean return, mean reward, average return, "
        "episode return, episode reward, eval return, eval reward, eval score, eval mean reward, "
        "avg return, avg reward, mean score, total reward, final return, final score",
        TRAINING_NAMES,
        "success, success rate, eval success, eval success rate",
    ],
    "seconds": ["seconds, secs, time (s), training seconds, elapsed seconds"],
    "suites": ["suites, suite"],
    "status": ["status", "state, run status, run state, job status, job state"],
    **{role: [role] for role in ("budget", "measure", "random", "reference")},
    **{role: [role] for role in ("protocol", "revision", "record")},
}
"""For each role, groups of names. A group counts only where the table has none before it."""


class Format(NamedTuple):
    """Another tool's table."""

    marks: str
    """The columns by which it is recognised."""
    roles: dict[str, str]
    """Its own names, for the roles that `NAMES` leaves open."""
    is_log: bool = False
    """Whether each row holds only some metrics, so that an empty score was just not logged."""


FORMATS = {
    "Stable-Baselines3": Format(
        "time/total_timesteps",
        {"step": "time/total_timesteps", "seconds": "time/time_elapsed"},
        is_log=True,
    ),
    "TensorBoard": Format("Wall time, Step, Value", {"score": "Value"}),
    "DreamerV3": Format("xs, ys", {"step": "xs", "score": "ys"}),
}


class Layout(NamedTuple):
    sheet: Sheet
    """With a row for each score."""
    roles: dict[str, str]
    """The column that has each role."""
    measure: str
    is_log: bool
    has_named_runs: bool
    """Whether the seed's column holds runs' names, and not numbers."""


def bare(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _bares(names: str) -> set[str]:
    return set(map(bare, names.split(","))) - {""}


MEANINGS = {
    name: (role, group) for role in NAMES for group in NAMES[role] for name in _bares(group)
} | {bare(name): (role, name) for f in FORMATS.values() for role, name in f.roles.items()}


def count_known(names: list[str], options: Options) -> int:
    """How much a line looks like the header. A name from `--column` outweighs all others."""
    found = set(map(bare, names)) - {""}
    given = found.intersection(map(bare, options.columns.values()))
    return len(MEANINGS) * len(given) + len({MEANINGS[name] for name in found & MEANINGS.keys()})


def find_layout(sheet: Sheet, options: Options) -> Layout:
    names = list(sheet.cells.columns)
    lines = [name for name in names if " - " in name]
    is_chart = bool(lines) and (lines == names[1:] or any(n.endswith("__MIN") for n in lines))
    if is_chart and set(lines).isdisjoint(options.columns.values()):
        sheet = _unstack_chart(sheet)
    present = set(map(bare, names))
    tool = next((f for f in FORMATS.values() if _bares(f.marks) <= present), Format("", {}))
    roles, sheet = _find_roles(sheet, tool, options)
    score, notes = roles["score"], list(sheet.notes)
    if tool is FORMATS["TensorBoard"] and bare(score) == "value":
        score = plain_name(sheet.path).stem.rpartition("tag-")[2]
        notes.append(f"TensorBoard's values are read as the {_measure(score)}, by the file's name.")
    if options.frame_skip:
        notes.append(f"The table counts frames, of which {options.frame_skip} make a step.")
    elif "frame" in bare(roles.get("step", "")):
        notes.append("Each of the table's frames counts as a step, since no frame skip was given.")
    if is_chart and roles.get("step") == "Step":
        notes.append("Steps are W&B's Step, which counts logging calls unless the run set it.")
    sheet = replace(sheet, notes=notes).exploded(list(dict.fromkeys(roles.values())))
    seeds = set(sheet.texts(roles["seed"])) if "seed" in roles else set()
    is_of_runs = "seed" in options.columns or bare(roles.get("seed", "")) in _bares(RUN_NAMES)
    has_names = is_chart or (is_of_runs and 2 * sum(map(is_numeral, seeds)) < len(seeds))
    return Layout(sheet, roles, _measure(score), tool.is_log or is_chart, has_names)


def _unstack_chart(sheet: Sheet) -> Sheet:
    """A W&B chart has a column "RUN - METRIC" for each run, and two more for its range."""
    cells, notes = sheet.cells.fillna(""), []
    axes = {name: cells[name] for name in cells.columns if " - " not in name}
    runs: dict[str, dict[str, pd.Series[str]]] = {}
    for name in cells.columns.drop(list(axes)):
        run, _, metric = name.rpartition(" - ")
        if metric != "_step" and not metric.endswith(("__MIN", "__MAX")):
            runs.setdefault(run, dict(axes))[metric] = cells[name]
            if (cells.get(f"{name}__MIN", cells[name]) != cells[name]).any():
                notes.append(f"W&B averaged several runs or steps in {name!r}, which is one seed.")
    frames = [pd.DataFrame(columns).assign(**{RUN: run}) for run, columns in runs.items()]
    return replace(sheet, cells=pd.concat(frames).fillna(""), notes=notes) if frames else sheet


def _measure(name: str) -> str:
    words = re.split(r"[\W_]+", name.lower())
    is_training = bool({"train", "training", "rollout"} & set(words))
    if "success" in bare(name):
        return "training success rate" if is_training else "success rate"
    is_training |= bare(name).endswith(tuple(_bares(TRAINING_NAMES)))
    return TRAINING_RETURN if is_training and not {"eval", "test"} & set(words) else RETURN


def _find_roles(sheet: Sheet, tool: Format, options: Options) -> tuple[dict[str, str], Sheet]:
    """The roles, and the sheet with a column for the folder or file if `--column` names one."""
    of_path = {FOLDER: sheet.path.absolute().parent.name, FILE: plain_name(sheet.path).stem}
    wanted = {name: text for name, text in of_path.items() if name in options.columns.values()}
    sheet = replace(sheet, cells=sheet.cells.assign(**wanted))
    names, roles = list(sheet.cells.columns), {}
    problems: dict[str, tuple[str, list[str]]] = {}
    for role, name in options.columns.items():
        matches = [name] if name in names else [n for n in names if bare(n) == bare(name) != ""]
        if len(matches) == 1:
            roles[role] = matches[0]
        else:
            problems[role] = f"no column is named {name!r}", []
    free = [name for name in names if name not in roles.values()]
    for role in (role for role in NAMES if role not in options.columns):
        for group in (*NAMES[role], tool.roles.get(role, "")):
            matches = [n for n in free if bare(n) in _bares(group) and _can_be(role, n, sheet)]
            if len(matches) == 1:
                roles[role] = matches[0]
            elif matches:
                problems[role] = f"the columns {quoted(matches)} could each be the {role}", matches
            if matches:
                break
    if "score" not in roles:
        problems.setdefault("score", ("no column is named score, or return", []))
    has_lists = "score" in roles and isinstance(sheet.cells[roles["score"]].iloc[0], list)
    for role in options.open_roles(roles):
        if role != "step" or ((problems or has_lists) and _has_curves(sheet, roles)):
            problems.setdefault(role, (f"nothing names the {NOUNS[role]}", []))
    if problems:
        unused = [name for name in names if name not in roles.values()]
        lines = [
            f"{problem}. {offer(role, matches or _suited(role, unused, sheet), options)}"
            for role, (problem, matches) in problems.items()
        ]
        raise refusal(sheet, sheet.origin, lines)
    is_frames = "step" not in options.columns and bare(roles.get("step", "")) in _bares(FRAME_NAMES)
    if is_frames and not _has_curves(sheet, roles):
        del roles["step"]  # Beside final scores, frames state a budget in another unit.
    return roles, sheet


def _can_be(role: str, name: str, sheet: Sheet) -> bool:
    """Some names have other uses: a reference may be a citation, and a state an observation."""
    if role in ("budget", "random", "reference"):
        return any(map(is_numeral, sheet.texts(name)))
    if bare(name) == "state":
        words = {"finished", "complete", "completed", "failed", "crashed", "killed", "running"}
        return not words.isdisjoint(map(bare, sheet.texts(name)))
    return True


def _has_curves(sheet: Sheet, roles: dict[str, str]) -> bool:
    """Whether some run has several scores."""
    names = [sheet.texts(roles[role]) for role in ("algo", "env", "seed") if role in roles]
    runs = set(zip(*names, strict=True))
    has_lists = sheet.cells.head(1).map(lambda cell: isinstance(cell, list)).to_numpy().any()
    return bool(has_lists) or len(sheet.cells) > max(len(runs), 1)


def _suited(role: str, names: list[str], sheet: Sheet) -> list[str]:
    """The columns whose cells suit a role, the likeliest first."""
    cells = {name: sheet.cells[name].explode().dropna().astype(str).unique() for name in names}
    numeric = [name for name in names if any(map(is_numeral, cells[name]))]
    if role in ("algo", "env"):
        is_free = [name for name in names if name not in numeric and any(cells[name])]
        return is_free + [RUN] * (role == "algo" and RUN in sheet.cells and RUN not in is_free)
    whole = [n for n in numeric if all(re.fullmatch(r"\d*(\.0+)?", cell) for cell in cells[n])]
    if role == "seed":
        return sorted(whole, key=lambda name: len(cells[name]))
    if role == "step":
        return sorted(whole, key=lambda name: -len(cells[name]))
    return sorted(numeric, key=whole.__contains__)


def offer(role: str, names: list[str], options: Options) -> str:
    """The options that would settle a role, ready for a shell."""
    if role not in NOUNS:
        return "Rename or remove all but one"
    choices = [f"--column {shlex.quote(f'{role}={name}')}" for name in names[:MOST_OFFERED]]
    if role in options.open_roles(options.columns) and role != "step":
        choices.insert(0, f"--{role} {'N' if role == 'seed' else 'NAME'}")
        if options.has_many_tables:
            choices.insert(0, f"--column {role}={FOLDER if role == 'algo' else FILE}")
    return f"Give {' or '.join(choices)}" if choices else f"Add a column for the {NOUNS[role]}"


def refusal(sheet: Sheet, place: str, problems: list[str]) -> UsageError:
    lines = [*problems, f"the columns are {', '.join(map(repr, sheet.cells))}"]
    printable = (line if line.isprintable() else repr(line) for line in lines)
    return UsageError(f"{place}: " + "\n  ".join(printable))


def quoted(names: Iterable[str]) -> str:
    return " and ".join(map(repr, names))
