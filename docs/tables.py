"""Writes the manual's tables from the registry: `python -m docs.tables`.

A table stands under a line like `<!-- generated: tasks -->`.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from gymnasium import Space, spaces

from bench.counts import format_count
from bench.registry.algorithms import algorithm_names, find_algorithm
from bench.registry.listing import list_algos
from bench.suites.layers import Layers, home_suites
from bench.suites.reading import built_in_suites
from envs.catalog import built_in

PAGES = sorted(Path(__file__).parent.glob("*.md"))
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n)(?:\|.*\n)*")

Rows = Iterator[tuple[object, ...]]


def algorithms() -> Rows:
    yield "Name", "What it is", "Built-in tasks", "On the others, it"
    listed = {entry["name"]: entry for entry in list_algos()}
    for name in algorithm_names():
        fits, misfits = listed[name]["envs"], dict.fromkeys(listed[name]["misfits"].values())
        link = f"[`{name}`](../algos/{name.replace('-', '_')}.py)"
        yield link, find_algorithm(name).summary, len(fits), ", or ".join(misfits)


def tasks() -> Rows:
    yield "Task", "Gymnasium id", "Observation", "Action", "Step cap", "Budget", "Suites"
    for name, kind in built_in().items():
        env, budget = kind(), Layers.of(name, None, "standard").count("steps")
        yield (
            f"`{name}`", f"`Cohort/{kind.__name__}-v0`",
            described(env.observation_space), described(env.action_space),
            env.max_episode_steps, format_count(budget),
            ", ".join(f"`{suite.name}`" for suite in home_suites(name)),
        )  # fmt: skip


def suites() -> Rows:
    yield "Suite", "What it is", "Rows", "Tasks"
    for name, suite in built_in_suites().items():
        link = f"[`{name}`](../bench/suites/{name}.toml)"
        yield link, suite.description, len(suite.algos), len(suite.envs)


def described(space: Space[object]) -> str:
    if isinstance(space, spaces.Dict):
        return ", ".join(f"`{key}`" for key in space)
    if isinstance(space, spaces.Discrete):
        return f"1 of {space.n}"
    first, *others = space.shape or (1,)
    return "×".join(map(str, (first, *others))) if others else f"{first} real{'s' * (first > 1)}"


def current(page: Path) -> str:
    """The page, with its tables as the registry has them now."""
    makers = {maker.__name__: maker for maker in (algorithms, tasks, suites)}

    def table(found: re.Match[str]) -> str:
        header, *rows = makers[found[2]]()
        lines = (" | ".join(map(str, row)) for row in (header, ["---"] * len(header), *rows))
        return found[1] + "".join(f"| {line} |\n" for line in lines)

    return GENERATED.sub(table, page.read_text("utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(current(page), "utf-8")
