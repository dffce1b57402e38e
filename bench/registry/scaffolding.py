"""`bench.new`: a first file for an algorithm, from plain PyTorch or as a copy of another."""

import ast
import keyword
import re
import sys
from pathlib import Path
from typing import NamedTuple

from bench.errors import UsageError, unknown
from bench.registry.algorithms import algorithm_names, find_algorithm, name_of
from bench.registry.fingerprint import HOME, PACKAGES

TEMPLATES = Path(__file__).with_name("templates")
ON_POLICY, OFF_POLICY = ("on_policy.py.txt", "PolicyGradient"), ("off_policy.py.txt", "QLearning")
LONGEST_NAME = 40


class NewAlgorithm(NamedTuple):
    name: str
    path: Path
    class_name: str


def new(name: str, start_from: str | None = None, off_policy: bool = False) -> NewAlgorithm:
    """Write one file: into `algos/` in a checkout, else into the current folder.

    It is PPO for one seed in plain PyTorch, DQN if `off_policy`, or a copy of `start_from`.
    """
    if off_policy and start_from is not None:
        raise UsageError("--off-policy and --from each say what to start from: drop one")
    name = name_of(name)
    stem, class_name = name.replace("-", "_"), "".join(map(str.capitalize, name.split("-")))
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or len(name) > LONGEST_NAME:
        raise UsageError(
            f"a name is up to {LONGEST_NAME} lower-case letters, digits and hyphens, and starts "
            f"with a letter, like my-algo: got {name!r}"
        )
    in_checkout = (HOME / "pyproject.toml").is_file() and Path.cwd().is_relative_to(HOME)
    path = (HOME / "algos" if in_checkout else Path.cwd()) / f"{stem}.py"
    if path.exists():
        raise UsageError(f"{path.name} exists already, and is left as it is. Choose another name")
    if name in algorithm_names() or _is_taken(stem, class_name):
        raise UsageError(f"the name {name!r} is taken by an algorithm or by Python. Choose another")
    text, old_class = _starting_point(start_from, off_policy)
    if class_name in _code_names(text) and class_name != old_class:
        class_name = f"My{class_name}"
    with path.open("x", encoding="utf-8") as file:
        file.write(_renamed(text, old_class, class_name, name, start_from))
    return NewAlgorithm(name, path, class_name)


def _is_taken(stem: str, class_name: str) -> bool:
    """A file of such a name would hide a module that Cohort needs."""
    is_module = stem in (
        *sys.stdlib_module_names,
        *sys.modules,
        *PACKAGES,
        "agent",
        "core",
        "parts",
        "plain",
    )
    return is_module or keyword.iskeyword(stem) or keyword.iskeyword(class_name)


def _starting_point(start_from: str | None, off_policy: bool) -> tuple[str, str]:
    if start_from is None:
        file, class_name = OFF_POLICY if off_policy else ON_POLICY
        return (TEMPLATES / file).read_text("utf-8"), class_name
    if start_from not in algorithm_names():
        raise unknown("algorithm", start_from, algorithm_names())
    original = find_algorithm(start_from)
    return original.files[0].read_text("utf-8"), original.agent.__name__


def _code_names(text: str) -> set[str]:
    nodes = ast.walk(ast.parse(text))
    return {getattr(node, "id", None) or getattr(node, "name", None) or "" for node in nodes}


def _renamed(text: str, old_class: str, new_class: str, name: str, parent: str | None) -> str:
    """The file, with its class renamed, and told its name and where it comes from."""
    tree, lines = ast.parse(text), text.splitlines(keepends=True)
    agent = next(n for n in tree.body if isinstance(n, ast.ClassDef) and n.name == old_class)
    uses = {n.lineno for n in ast.walk(tree) if isinstance(n, ast.Name) and n.id == old_class}
    for number in {agent.lineno, *uses}:
        lines[number - 1] = re.sub(rf"(?<![\w.]){old_class}\b", new_class, lines[number - 1])

    told = {"name": f'"{name}"  # Its label in results, and what --algo takes.'}
    if parent is not None:
        told["based_on"] = f'"{parent}"  # It takes that one\'s tuned settings.'
    for node in agent.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in told:
            lines[node.lineno - 1] = ""
    first, has_docstring = agent.body[0], ast.get_docstring(agent) is not None
    at = (first.end_lineno or first.lineno) if has_docstring else agent.lineno
    added = [f"{' ' * first.col_offset}{key} = {value}\n" for key, value in told.items()]
    is_spaced = has_docstring and at < len(lines) and not lines[at].strip()
    lines[at + is_spaced : at + is_spaced] = added
    return "".join(lines)
