"""What users' programs may rely on. To pin additions: `python -m tests.compatibility.surface`."""

import inspect
import json
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import typer

import algos.agent
import bench.stats
import envs
from bench.cli.app import app
from bench.registry.algorithms import algorithm_names, find_algorithm
from bench.suites.reading import built_in_suites
from envs.catalog import built_in

PINNED = Path(__file__).with_name("surface.json")


def parameters(function):
    """Each as `name`, `name=` if it is optional, and with `*` before it if it is keyword-only."""
    return [
        ("*" if p.kind in (p.KEYWORD_ONLY, p.VAR_KEYWORD) else "")
        + p.name
        + ("=" if p.default is not p.empty or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) else "")
        for p in inspect.signature(function).parameters.values()
    ]


def exported(package):
    """The functions and classes in an `__all__`, or defined in a module that is in one."""
    own = [name for name in vars(package) if not name.startswith("_")]
    for name in getattr(package, "__all__", own):
        if hasattr(package, "__path__") and find_spec(f"{package.__name__}.{name}"):
            yield from exported(import_module(f"{package.__name__}.{name}"))
            continue
        thing = getattr(package, name)
        if hasattr(package, "__all__") or getattr(thing, "__module__", None) == package.__name__:
            yield f"{package.__name__}.{name}", getattr(thing, "py_func", thing)


def functions():
    learners = [import_module(f"algos.{name.replace('-', '_')}") for name in algorithm_names()]
    for package in (bench, bench.stats, algos, envs, *learners):
        for name, thing in exported(package):
            yield name, thing
            if inspect.isclass(thing):
                own = (key for key in vars(thing) if not key.startswith("_"))
                yield from ((f"{name}.{key}", getattr(thing, key)) for key in own)


def surface():
    commands = typer.main.get_command(app).commands
    signatures = {
        name: parameters(thing)
        for name, thing in functions()
        if inspect.isfunction(thing)
        or (inspect.isclass(thing) and not issubclass(thing, Exception))
    }
    names = {
        "bench": bench.__all__,
        "algos.agent": algos.agent.__all__,
        "tasks": built_in(),
        "suites": built_in_suites(),
        **{f"settings of {name}": find_algorithm(name).setting_types for name in algorithm_names()},
        **{
            f"flags of {name}": [o for p in command.params for o in p.opts if o.startswith("-")]
            for name, command in commands.items()
        },
    }
    return {"signatures": signatures, "names": {key: sorted(value) for key, value in names.items()}}


def breaks(pinned, present):
    """How a program written against `pinned` could fail now."""
    for group, names in pinned["names"].items():
        if group not in present["names"]:
            yield f"{group}: gone"
        yield from (
            f"{group}: {n} is gone" for n in names if n not in present["names"].get(group, names)
        )
    for name, before in pinned["signatures"].items():
        if name not in present["signatures"] or not accepts(before, present["signatures"][name]):
            yield f"{name}({', '.join(before)}) no longer works"


def accepts(before, now):
    bare = {p.strip("*="): p for p in now}
    positional, still = ([p.strip("=") for p in ps if p[0] != "*"] for ps in (before, now))
    kept = all(p.strip("*=") in bare for p in before)
    optional = {p.strip("*=") for p in before if p.endswith("=")} | (
        bare.keys() - {p.strip("*=") for p in before}
    )
    return (
        kept
        and still[: len(positional)] == positional
        and all(bare[p].endswith("=") for p in optional)
    )


if __name__ == "__main__":
    lines = {
        part: ",\n".join(
            f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in table.items()
        )
        for part, table in surface().items()
    }
    PINNED.write_text(
        "{" + ",\n".join(f'"{part}": {{\n{text}\n}}' for part, text in lines.items()) + "}\n"
    )
