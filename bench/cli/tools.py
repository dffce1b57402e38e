"""The commands for working on an algorithm: `list`, `new`, `check`, `play` and `time`."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import bench
from bench.arguments import DEFAULT_RESULTS
from bench.cli.options import Algorithm, Out, Text, Texts, option, repeated
from bench.errors import unknown

KINDS = ("algos", "envs", "suites")


def list_(
    kind: Annotated[Text, Argument(metavar="algos|envs|suites", help="Default: all.")] = None,
    as_json: Annotated[bool, option("--json", "A JSON list, with every detail.")] = False,
) -> None:
    """Show the algorithms, tasks and suites."""
    if kind is not None and kind not in KINDS:
        raise unknown("list", kind, KINDS)
    from bench.registry.listing import list_algos, list_envs, list_suites

    makers = dict(zip(KINDS, (list_algos, list_envs, list_suites), strict=True))
    lists = {name: makers[name]() for name in ([kind] if kind else KINDS)}
    if as_json:
        entries = [entry | {"kind": name} for name in lists for entry in lists[name]]
        print(json.dumps(entries, indent=2, default=str))
    else:
        print("\n\n".join(_section(name, entries) for name, entries in lists.items()))


def _section(title: str, entries: list[dict[str, Any]]) -> str:
    width = max(len(entry["name"]) for entry in entries)
    lines = [f"{title}:"]
    for entry in entries:
        lines.append(f"  {entry['name']:{width}}  {entry['description']}")
        for reason in dict.fromkeys(entry.get("misfits", {}).values()):
            envs = [env for env, its_reason in entry["misfits"].items() if its_reason == reason]
            lines.append(f"  {'':{width}}    not on {', '.join(envs)}: it {reason}")
    return "\n".join(lines)


def new(
    name: Annotated[str, Argument(metavar="NAME", help="Like my-algo.")],
    start_from: Annotated[Text, option("--from A", "Copy this. Default: plain PyTorch.")] = None,
    off_policy: Annotated[bool, option("--off-policy", "Start from DQN, not PPO.")] = False,
) -> None:
    """Write a working file for a new algorithm."""
    made = bench.new(name, start_from, off_policy)
    baseline = start_from or ("dqn" if off_policy else "ppo")
    print(f"Wrote {os.path.relpath(made.path)}, with the class {made.class_name}. Edit it, then:")
    print(f"  python -m bench check {made.name}")
    print(f"  python -m bench compare {made.name} --against {baseline} --env cartpole")
    if start_from is None:
        print(
            "It makes one discrete choice. For other actions, start with --from ppo or --from sac."
        )


def check(
    algo: Algorithm,
    no_probes: Annotated[bool, option("--no-probes", "Do not test whether it learns.")] = False,
) -> int:
    """Test an algorithm, and say what is likely wrong with it."""
    checkup = bench.check(algo, probes=not no_probes)
    count = len(checkup.problems)
    print(f"{checkup.algo}: {count or 'no'} problem{'s' * (count != 1)} found.")
    return int(count > 0)


def play(
    env: Annotated[str, option("--env E", "A built-in task, a Gymnasium id or file.py:name.")],
    algo: Annotated[
        Text, option("--algo A", "expert, random or a trained one. Default: the expert, if any.")
    ] = None,
    suite: Annotated[Text, option("--suite FILE.toml", "The suite that defines the task.")] = None,
    results: Annotated[Path, option("--results DIR", "Where the policy is.")] = DEFAULT_RESULTS,
    seed: Annotated[int, option("--seed N", "Whose policy and episodes.")] = 0,
    episodes: Annotated[int, option("--episodes N", "How many to film.")] = 1,
    steps: Annotated[str, option("--steps N", "The most steps to film.")] = "1000",
    out: Annotated[Path | None, option("--out FILE.gif", "By default, TASK-ALGO.gif.")] = None,
) -> None:
    """Write a GIF of a trained policy, the expert or the random policy."""
    film = bench.play(
        env, algo, suite=suite, results=results, seed=seed, episodes=episodes, steps=steps, out=out
    )
    returns = ", ".join(f"{value:.4g}" for value in film.returns)
    print(f"Wrote {film.path}. Return: {returns}" + (" (cut short by --steps)" * film.is_cut))


def time(
    devices: Annotated[Texts, repeated("--device cpu|cuda", "Default: all at hand.")] = None,
    cases: Annotated[
        Texts,
        repeated("--case NAME", "A group (returns), a function (gae) or a pattern ('*.sample')."),
    ] = None,
    sizes: Annotated[Texts, repeated("--size small|medium|large", "Default: all.")] = None,
    out: Out = DEFAULT_RESULTS,
    list_only: Annotated[bool, option("--list", "Name the cases, and time nothing.")] = False,
) -> int:
    """Check and time the losses, returns and samplers."""
    from bench.timing.running import select, time

    if list_only:
        print("\n".join(select(cases or ())))
        return 0
    summary = time(devices or (), cases=cases or (), sizes=sizes or (), out=out)
    for fault in summary.faults:
        print(f"error: {fault}", file=sys.stderr)
    if summary.path is not None:
        print(f"\nTimings: {summary.path}")
    return int(bool(summary.faults))
