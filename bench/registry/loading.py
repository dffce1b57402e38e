"""Importing users' files, and holding a worker to the code that its plan was made from."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from bench.errors import UsageError, one_line, unknown
from bench.registry.fingerprint import HOME, PACKAGES, Snapshot, Sources, import_root, is_users
from bench.store.files import digest

_frozen: Sources = {}
_loaded_from: dict[Path, dict[Path, bytes]] = {}
"""For each file that was loaded, its text then and that of the user's files that it imports."""


def freeze(sources: Sources) -> None:
    """From now on import these files from the given text, whatever is then on disk."""
    _frozen.update(sources)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def split_file_reference(reference: str) -> tuple[Path, str] | None:
    """The file and the name in `file.py:name`, or None for a reference of another kind."""
    if reference.endswith(".py"):
        return Path(reference).expanduser(), ""
    file, _, name = reference.rpartition(":")
    return (Path(file).expanduser(), name) if file.endswith(".py") else None


def load_file(path: Path) -> ModuleType:
    """Import a file that may import its neighbours. After an edit to any, it runs afresh."""
    if path.resolve() not in _frozen and not path.is_file():
        raise unknown("file", str(path), map(str, path.parent.glob("*.py")))
    path = path.resolve()
    root = import_root(path)
    package = path.parent.relative_to(root).parts
    with explained(path.name):
        if root == HOME and package and package[0] in PACKAGES:
            _forget_if_edited(path)
            return importlib.import_module(".".join([*package, path.stem]))
        sys.path[:0] = [
            f for f in dict.fromkeys(map(str, (root, path.parent))) if f not in sys.path
        ]
        _forget_if_edited(path)
        if package:
            importlib.import_module(".".join(package))
        # A name of its own, because the file's may be taken: `random.py`, or our `algos/ppo.py`.
        name = ".".join([*package, f"_{digest(str(path))}"])
        if name not in sys.modules:
            _execute(name, path)
    return sys.modules[name]


def member(module: ModuleType, name: str, choices: Sequence[str]) -> Any:
    """What `file.py:name` names. Without a name, the only one of `choices`."""
    file = Path(module.__file__ or "").name
    if not name and len(choices) != 1:
        raise UsageError(f"say what to take from {file}, as in {file}:{(*choices, 'Name')[0]}")
    if name and not hasattr(module, name):
        raise unknown("name", name, choices, f"in {file}")
    return getattr(module, name or choices[0])


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Turn whatever a file raises while it loads into one line, with the place of the fault."""
    try:
        yield
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"{what} could not be loaded: {one_line(error)}{place(error)}") from error


def place(error: BaseException) -> str:
    """The deepest line of an algorithm's or a user's code that an error passed through."""
    if isinstance(error, SyntaxError):  # Its message has the place.
        return ""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        if path.is_file() and (is_users(path.resolve()) or path.parent == HOME / "algos"):
            return f" ({path.name}, line {frame.lineno})"
    return ""


def _forget_if_edited(path: Path) -> None:
    """Drop the modules of a file and of its neighbours, if one has changed since it was loaded."""
    known = _loaded_from.get(path)
    if _frozen or (known and all(_text(file) == text for file, text in known.items())):
        return
    neighbours = filter(is_users, Snapshot().closure([path])) if is_users(path) else ()
    texts = {file: _text(file) for file in [path, *neighbours]}
    earlier = (pair for loaded in _loaded_from.values() for pair in loaded.items())
    edited = {file for file, text in earlier if texts.get(file, text) != text}
    _loaded_from[path] = texts
    for file in edited:  # Bytecode would hide an edit made within the same second.
        with suppress(OSError):
            Path(importlib.util.cache_from_source(str(file))).unlink()
    for name, module in list(sys.modules.items()) if edited else ():
        source = getattr(module, "__dict__", {}).get("__file__")
        if name != "__main__" and isinstance(source, str) and Path(source).resolve() in texts:
            del sys.modules[name]
            package, _, stem = name.rpartition(".")
            getattr(sys.modules.get(package), "__dict__", {}).pop(stem, None)
    importlib.invalidate_caches()


def _text(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _execute(name: str, path: Path) -> None:
    spec = importlib.util.spec_from_file_location(name, path, loader=_Loader(name, str(path)))
    assert spec is not None and spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise


class _Loader(SourceFileLoader):
    """Compiles from source. Cached bytecode would hide an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        path = Path(self.path).resolve()
        source = _frozen[path] if path in _frozen else path.read_bytes()
        return compile(source, self.path, "exec", dont_inherit=True)

    def get_source(self, fullname: str) -> str | None:
        path = Path(self.path).resolve()
        return _frozen[path] if path in _frozen else super().get_source(fullname)


class _SourceFinder:
    """Has the frozen files, and all of the user's, compiled from source."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.origin is not None and type(spec.loader) is SourceFileLoader:
            file = Path(spec.origin).resolve()
            if file in _frozen or is_users(file):
                spec.loader = _Loader(name, spec.origin)
        return spec


_FINDER = _SourceFinder()
