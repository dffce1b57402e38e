"""Keeps our `envs` and `algos` importable from a project that has packages of those names.

Ours always win. The project's folders are added to their `__path__`, so that its own modules are
found too, and its `__init__.py` runs in our package when something of the project's is first asked
for.
"""

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

HOME = Path(__file__).resolve().parents[1]
"""The folder that holds Cohort's three packages."""
SHARED_NAMES = ("envs", "algos")

_adopted: set[Path] = set()


def install() -> None:
    sys.meta_path.insert(0, _Finder())
    for name in SHARED_NAMES:
        path = getattr(sys.modules.get(name), "__path__", None)
        if path is not None and str(HOME / name) not in path:  # The project's came first.
            sys.modules[name].__path__ = [str(HOME / name), *path]
            _adopted.update(Path(folder).resolve() for folder in path)


def adopt(name: str) -> None:
    """Take in the project's package of this name, if it has one."""
    package = sys.modules.get(name)
    if name not in SHARED_NAMES or package is None:
        return
    for folder in dict.fromkeys(Path(entry, name).resolve() for entry in sys.path):
        if folder.is_dir() and folder not in _adopted and not _is_cohorts(folder):
            _adopted.add(folder)
            package.__path__.append(str(folder))
            if (init := folder / "__init__.py").is_file():
                exec(compile(init.read_bytes(), init, "exec"), vars(package))


def _is_cohorts(folder: Path) -> bool:
    return (folder.parent / "bench" / Path(__file__).name).is_file()


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package not in SHARED_NAMES or "." in rest:
            return None
        if not rest:
            return importlib.util.spec_from_file_location(name, HOME / name / "__init__.py")
        vars(sys.modules[package]).setdefault("__getattr__", _Fallback(package))
        if not _is_our_module(name):
            adopt(package)
        return None


class _Fallback:
    """Answers `from envs import MyEnv`."""

    def __init__(self, package: str) -> None:
        self._package = package

    def __call__(self, name: str) -> Any:
        if not name.startswith("_") and not _is_our_module(f"{self._package}.{name}"):
            adopt(self._package)
        try:
            return vars(sys.modules[self._package])[name]
        except KeyError:
            raise AttributeError(f"module {self._package!r} has no attribute {name!r}") from None


def _is_our_module(name: str) -> bool:
    return PathFinder.find_spec(name, [str(HOME / name.partition(".")[0])]) is not None
