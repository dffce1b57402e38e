"""Gives each column of a table its role, or says which options would."""

import fnmatch
import re
import shlex
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from bench.store.importing.curve import FINISHED, NOUNS, Options, unpacked
from bench.store.importing.numerals import is_number
from bench.store.importing.sheet import Sheet, folded, refusal
from bench.store.result import RETURN, TRAINING_RETURN

TRAINING_NAMES = "train return, training return, episodic return, ep_rew_mean"
NAMES = {
    "score": [
        "score, scores, return, returns, reward, mean return, mean reward, average return, "
        "episode return, episode reward, eval return, eval reward, eval score, eval mean reward, "
        "avg return, avg reward, mean score, total reward, final return, final score",
        f"{TRAINING_NAMES}, charts/episodic_return, rollout/ep_rew_mean",
        "success, success rate, eval success, eval success rate",
    ],
    "algo": ["algo, algorithm, alg, agent, method, algo name, algorithm name"],
    "env": ["env, environment, task, game, env id, env name, task name"],
    "seed": ["seed, random seed", "run, trial, run id, repeat, replicate"],
    "step": [
        "step, steps, timestep, timesteps, total timesteps, global step, env step, env steps",
        "frame, frames, env frames, total frames",
    ],
    "seconds": ["seconds, secs, time (s), training seconds, elapsed seconds"],
    "suites": ["suites, suite"],
    "status": ["status", "state, run status, run state, job status, job state"],
    **{role: [role] for role in ("budget", "measure", "random", "reference")},
    **{role: [role] for role in ("protocol", "revision", "record")},
}
"""For each role, groups of names. A group counts only where the table has none before it."""


def normalized(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


KNOWN = {normalized(n): group for role in NAMES for group in NAMES[role] for n in group.split(",")}


def _stack_runs(sheet: Sheet) -> None:
    """A W&B chart has a column "RUN - METRIC" for each run, and two more for its range."""
    cells = sheet.cells.fillna("")
    axes = {name: cells[name] for name in cells.columns if " - " not in name}
    runs: dict[str, dict[str, pd.Series[str]]] = {}
    for name in cells.columns.drop(list(axes)):
        run, _, metric = name.rpartition(" - ")
        if not metric.endswith(("__MIN", "__MAX")):
            runs.setdefault(run, dict(axes))[metric] = cells[name]
            if (cells.get(f"{name}__MIN", cells[name]) != cells[name]).any():
                sheet.notes.append(f"W&B averaged several runs or steps in {name!r}: one seed.")
    if "Step" in axes:
        sheet.notes.append("Steps are W&B's Step, which counts logging calls unless a run sets it.")
    frames = [pd.DataFrame(columns).assign(run=run) for run, columns in runs.items()]
    sheet.cells = pd.concat(frames or [cells]).drop(columns="_step", errors="ignore").fillna("")


class Format(NamedTuple):
    signature: list[str]
    """Patterns in lower case, each of which matches a column."""
    roles: dict[str, str]
    """Its own names, for the roles that `NAMES` leaves open."""
    is_log: bool = False
    """Whether each row holds only some metrics, so that an empty score was just not logged."""
    reshape: Callable[[Sheet], None] | None = None


FORMATS = {
    "Stable-Baselines3": Format(
        ["time?total?timesteps"],
        {"step": "time/total_timesteps", "seconds": "time/time_elapsed"},
        is_log=True,
    ),
    "TensorBoard": Format(["wall*time", "step", "value"], {"score": "Value"}),
    "W&B": Format(["* - *__min"], {}, is_log=True, reshape=_stack_runs),
    "DreamerV3": Format(["xs", "ys"], {"step": "xs", "score": "ys"}),
    "any other": Format([], {}),
}


def count_known(names: list[str], options: Options) -> int:
    """How much a line looks like the header. A name from `--column` outweighs all others."""
    found = set(map(normalized, names)) - {""}
    given = found.intersection(map(normalized, options.columns.values()))
    return len(KNOWN) * len(given) + len({KNOWN[name] for name in found & KNOWN.keys()})


def find_format(sheet: Sheet) -> Format:
    names = [name.lower() for name in sheet.cells.columns]
    return next(f for f in FORMATS.values() if all(fnmatch.filter(names, p) for p in f.signature))


def find_roles(sheet: Sheet, format: Format, options: Options) -> dict[str, str]:
    """The column that has each role. The sheet gains those that `--column` takes from its path."""
    given = options.columns
    if format.reshape and given.get("score") not in sheet.cells:
        format.reshape(sheet)
    of_path = {"@folder": sheet.path.absolute().parent.name, "@file": unpacked(sheet.path).stem}
    sheet.cells = sheet.cells.assign(**{k: v for k, v in of_path.items() if k in given.values()})
    names = list(sheet.cells.columns)
    found = {role: [n] if n in names else _named(names, n) for role, n in given.items()}
    free = [name for name in names if [name] not in found.values()]
    for role in (role for role in NAMES if role not in given):
        groups = [_named(free, *g.split(",")) for g in (*NAMES[role], format.roles.get(role, ""))]
        found[role] = [n for n in next(filter(None, groups), []) if _can_be(role, n, sheet)]
    roles = {role: matches[0] for role, matches in found.items() if len(matches) == 1}
    free, problems = [name for name in names if name not in roles.values()], []
    for role, matches in found.items():
        if len(matches) > 1:
            problem = f"the columns {' and '.join(map(repr, matches))} could each be the {role}"
        elif not matches and role in (*given, "score"):
            problem = f"no column is named {repr(given[role]) if role in given else 'score'}"
        elif not matches and role in ("algo", "env", "seed") and role not in options.names:
            problem = f"nothing names the {NOUNS[role]}"
        else:
            continue
        problems.append(f"{problem}. {advice(role, matches or free, sheet, options)}")
    if problems and not found["step"] and "step" not in given and _has_curves(sheet, roles):
        problems.append(f"nothing names the step. {advice('step', free, sheet, options)}")
    if problems:
        raise refusal(sheet.origin, problems, names)
    is_frames = "step" not in given and "frame" in normalized(roles.get("step", ""))
    if is_frames and not _has_curves(sheet, roles):
        del roles["step"]  # Beside final scores, frames state a budget in another unit.
    return roles


def _named(columns: list[str], *names: str) -> list[str]:
    wanted = set(map(normalized, names)) - {""}
    return [column for column in columns if normalized(column) in wanted]


def _can_be(role: str, name: str, sheet: Sheet) -> bool:
    """Some names have other uses: a reference may be a citation, and a state an observation."""
    if role in ("budget", "random", "reference"):
        return any(map(is_number, sheet.texts(name)))
    statuses = {*FINISHED, "failed", "crashed", "killed", "running"}
    return normalized(name) != "state" or bool(statuses & set(map(normalized, sheet.texts(name))))


def _has_curves(sheet: Sheet, roles: dict[str, str]) -> bool:
    """Whether some run has several scores."""
    names = [map(folded, sheet.texts(roles[r])) for r in ("algo", "env", "seed") if r in roles]
    has_lists = any(isinstance(cell, list) for cell in sheet.cells.iloc[0])
    return has_lists or len(sheet.cells) > max(len(set(zip(*names, strict=True))), 1)


def measure_of(name: str) -> str:
    """What a score is, by the name of its column."""
    words = set(re.split(r"[\W_]+", name.lower()))
    is_training = bool(words & {"train", "training", "rollout"})
    if "success" in normalized(name):
        return "training success rate" if is_training else "success rate"
    is_training |= normalized(name).endswith(tuple(map(normalized, TRAINING_NAMES.split(","))))
    return TRAINING_RETURN if is_training and not words & {"eval", "test"} else RETURN


def advice(role: str, columns: list[str], sheet: Sheet, options: Options) -> str:
    """The options that would settle a role, ready for a shell."""
    if role not in NOUNS:
        return "Rename or remove all but one"
    cells = {name: set(map(str, sheet.cells[name].explode().dropna())) for name in columns}
    numeric = [name for name in columns if any(map(is_number, cells[name]))]
    whole = [n for n in numeric if all(re.fullmatch(r"\d*(\.0+)?", cell) for cell in cells[n])]
    texts = [name for name in columns if name not in numeric]
    offered = {
        "seed": sorted(whole, key=lambda name: len(cells[name])) + texts,
        "step": sorted(whole, key=lambda name: -len(cells[name])),
        **dict.fromkeys(["score", "seconds"], sorted(numeric, key=whole.__contains__)),
    }.get(role, [*texts[:6], "@folder", "@file"])
    choices = [f"--column {shlex.quote(f'{role}={n}')}" for n in offered[:8] if n.strip()]
    if role in ("algo", "env", "seed") and role not in options.names | options.columns:
        choices.insert(0, f"--{role} {'N' if role == 'seed' else 'NAME'}")
    return f"Give {' or '.join(choices)}" if choices else f"Add a column for the {NOUNS[role]}"
