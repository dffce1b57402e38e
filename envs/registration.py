"""Gives the built-in environments their Gymnasium ids.

Their files are read and not imported, so that `import envs` never waits for numba.
"""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym

NOT_FAMILIES = ("adapter", "pictures")


def family_files() -> Iterator[Path]:
    """The modules in the families' folders."""
    # Not `envs.__path__`, which may also hold a user's own `envs` folder.
    for init in sorted(Path(__file__).parent.glob("*/__init__.py")):
        if init.parent.name not in NOT_FAMILIES:
            yield from sorted(init.parent.glob("[!_.]*.py"))


def register_built_ins() -> None:
    found = [(path.parent, node) for path in family_files() for node in _classes_in(path)]
    anywhere = {node.name: node for _, node in found}
    for family, node in found:
        # Two families may each have a base of one name, such as Game.
        nearby = {other.name: other for home, other in found if home == family}
        said = _attributes(node, anywhere | nearby)
        env_id = f"Cohort/{node.name}-v{said.get('version', 0)}"
        if _attributes(node, {}).get("name") and env_id not in gym.registry:
            gym.register(
                env_id,
                entry_point="envs.gymnasium_api:GymnasiumEnv",
                vector_entry_point="envs.gymnasium_api:GymnasiumVectorEnv",
                max_episode_steps=said.get("max_episode_steps"),
                kwargs={"task": said["name"]},
            )


def _classes_in(path: Path) -> list[ast.ClassDef]:
    try:
        return [
            node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.ClassDef)
        ]
    except SyntaxError:  # Importing it will say so.
        return []


def _attributes(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> dict[str, Any]:
    """A class's own and those of its bases among `classes`. One that is no literal is None."""
    found: dict[str, Any] = {}
    for base in reversed(node.bases):
        if isinstance(base, ast.Name) and base.id in classes and base.id != node.name:
            found |= _attributes(classes[base.id], classes)
    for line in node.body:
        match line:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                found[name] = value.value if isinstance(value, ast.Constant) else None
    return found
