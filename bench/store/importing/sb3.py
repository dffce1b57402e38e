"""Stable-Baselines3's `evaluations.npz` and Monitor files, and what RL Zoo saves beside them."""

import csv
import heapq
import json
import logging
import math
import re
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from bench.errors import UsageError, one_line
from bench.store.importing.curve import Curve, mean, read_arrays, read_text, unpacked

log = logging.getLogger("bench")

USUAL_FRAME_SKIP = 4
SKIPPING_WRAPPERS = ("AtariWrapper", "AtariPreprocessing", "MaxAndSkipEnv", "MaxAndSkipObservation")


class Monitor(NamedTuple):
    name: str
    start: float
    env: str | None
    episodes: list[tuple[int, float, int, float]]
    """How often the run had been resumed, and each episode's end, length and return."""


def is_evaluations(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def is_monitor(path: Path) -> bool:
    return unpacked(path).name.lower().endswith("monitor.csv")


def read_run(files: list[Path], frame_skip: int | None) -> Curve:
    """One run, from files of one folder: its evaluations, or else its training returns."""
    folder = files[0].parent
    curve = Curve(str(folder if len(files) > 1 else files[0]), "sb3")
    _add_zoo_facts(curve, folder)
    evaluations = list(filter(is_evaluations, files))
    if len(evaluations) > 1:
        raise UsageError(f"{folder} has the evaluations of several runs. Import each file alone")
    if evaluations:
        _add_evaluations(curve, evaluations[0])
        if curve.env is not None:
            return curve
    monitors = [_read_monitor(path) for path in files if is_monitor(path)]
    envs = sorted({monitor.env for monitor in monitors if monitor.env})
    if len(envs) > 1:
        raise UsageError(
            f"{folder} has Monitor files of {' and '.join(envs)}. Import each run's files alone"
        )
    curve.env = curve.env or next(iter(envs), None)
    if not evaluations:
        _add_training_returns(curve, [m for m in monitors if m.episodes], frame_skip)
    return curve


def _add_training_returns(curve: Curve, monitors: list[Monitor], frame_skip: int | None) -> None:
    """Each parallel environment has a file, and a step is a step of any of them."""
    at_once = all(a.start <= b.episodes[-1][1] for a in monitors for b in monitors)
    if not at_once or len({re.sub(r"\d+", "", monitor.name) for monitor in monitors}) > 1:
        log.warning(
            "%s: its Monitor files are read as one run, though their names or times differ. "
            "If they are not one, import each alone",
            curve.origin,
        )
    episodes = list(heapq.merge(*(monitor.episodes for monitor in monitors)))
    frames = list(accumulate(length for *_, length, _ in episodes))
    skip = frame_skip or _frame_skip(curve, max(frames, default=0))
    steps = [math.ceil(count / skip) for count in frames]
    curve.set_training_returns(zip(steps, (value for *_, value in episodes), strict=True))
    if skip > 1:
        curve.notes.append(f"The Monitor files count frames, of which {skip} make a step.")
    if any(restarts for restarts, *_ in episodes):
        curve.notes.append("The Monitor files' clock restarts, so they are read as a resumed run.")


def _frame_skip(curve: Curve, frames: int) -> int:
    """Stable-Baselines3 puts the Monitor inside other wrappers, where it counts every frame."""
    wrappers, skips = curve.settings.get("env_wrapper"), []
    for wrapper in wrappers if isinstance(wrappers, list) else [wrappers]:
        for name, arguments in (wrapper if isinstance(wrapper, dict) else {wrapper: {}}).items():
            if str(name).endswith(SKIPPING_WRAPPERS):
                stated = arguments if isinstance(arguments, dict) else {}
                skips.append(stated.get("frame_skip", stated.get("skip")))
    if skips:
        return math.prod(max(n, 1) if isinstance(n, int) else USUAL_FRAME_SKIP for n in skips)
    is_no_frameskip = "NoFrameskip" in str(curve.env)
    is_frames = frames > 1.5 * curve.budget if curve.budget else is_no_frameskip
    skip = USUAL_FRAME_SKIP if is_frames and re.search("NoFrameskip|ALE/", str(curve.env)) else 1
    if is_frames or is_no_frameskip:
        log.warning(
            "%s: its episodes' lengths, %s in all, may be frames. Nothing states a frame skip, "
            "which is taken to be %d. If it is another, give --frame-skip N",
            *(curve.origin, f"{frames:,}", skip),
        )
    return skip


def _add_evaluations(curve: Curve, path: Path) -> None:
    with read_arrays(path, "an evaluations.npz") as arrays:
        if not {"timesteps", "results"} <= set(arrays):
            raise ValueError(f"it needs `timesteps` and `results`, and holds {list(arrays)}")
        steps, returns = arrays["timesteps"].astype(int), arrays["results"].astype(float)
        if returns.ndim == 3:  # Early versions kept an axis for the one environment.
            returns = returns.squeeze(2)
        if steps.ndim != 1 or returns.ndim != 2 or len(steps) != len(returns) or not returns.size:
            raise ValueError("`results` does not have a row of returns for each of `timesteps`")
        if steps[0] < 0 or (np.diff(steps) <= 0).any():
            raise ValueError("`timesteps` does not rise, so it may hold several runs")
    curve.steps, curve.scores = steps.tolist(), [mean(row) for row in returns.tolist()]
    curve.eval_episodes = returns.shape[1]


def _read_monitor(path: Path) -> Monitor:
    first, *lines = read_text(path).splitlines() or [""]
    try:
        header = json.loads(first.removeprefix("#"))
        start, env = float(header["t_start"]), str(header.get("env_id"))
    except (ValueError, TypeError, KeyError):
        raise UsageError(
            f'{path}, line 1: a Monitor file begins with #{{"t_start": ...}}, and this does not'
        ) from None
    rows, episodes, restarts, before = csv.DictReader(lines), [], 0, 0.0
    try:
        for row in rows:
            if lines[rows.line_num - 1].startswith(("#{", lines[0] or "#{")):
                continue  # A resumed run may write the two lines of the header again.
            seconds = float(row["t"])
            restarts += seconds < 0.9 * before  # A smaller step back is a corrected clock.
            episodes.append((restarts, start + seconds, int(row["l"]), float(row["r"])))
            before = seconds
    except (ValueError, TypeError, KeyError, csv.Error):
        raise UsageError(
            f"{path}, line {rows.line_num + 1}: an episode needs numbers under r, l and t"
        ) from None
    return Monitor(path.name, start, None if env == "None" else env, episodes)


def _add_zoo_facts(curve: Curve, folder: Path) -> None:
    saved = sorted(folder.glob("*/args.yml"))
    if len(saved) != 1:
        return
    args, config = _read_yaml(saved[0]), saved[0].with_name("config.yml")
    settings = _read_yaml(config) if config.is_file() else {}
    budgets = args.get("n_timesteps"), settings.pop("n_timesteps", None)  # -1 means the config's.
    curve.tool, curve.settings = "rl-zoo3", settings
    curve.algo, curve.env = (str(args[key]) if args.get(key) else None for key in ("algo", "env"))
    curve.seed = seed if isinstance(seed := args.get("seed"), int) and seed >= 0 else None
    curve.budget = next((int(n) for n in budgets if isinstance(n, int | float) and n > 0), None)
    curve.task = {key: args[key] for key in ("env_kwargs", "eval_env_kwargs") if args.get(key)}
    if args.get("trained_agent"):
        settings["trained_agent"] = True
        curve.notes.append("The run began from a trained agent, whose steps are not counted.")


class _InertLoader(yaml.SafeLoader):
    """Reads a Python object's tag as a name, and its arguments as plain data."""

    def construct_tagged(self, tag: str, node: yaml.Node) -> Any:
        name = tag.rpartition(":")[2]
        if isinstance(node, yaml.MappingNode):
            return {name: self.construct_mapping(node, deep=True)}
        if not isinstance(node, yaml.SequenceNode):
            return node.value or name
        items = self.construct_sequence(node, deep=True)
        if name == "collections.OrderedDict":
            return dict(*items)
        return items if name == "python/tuple" else {name: items}


yaml.add_multi_constructor("", _InertLoader.construct_tagged, Loader=_InertLoader)


def _read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return dict(json.loads(json.dumps(yaml.load(text, _InertLoader), default=str)))
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"{path} is not RL Zoo's YAML ({one_line(error)})") from None
