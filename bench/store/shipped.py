"""The frozen results that come with Cohort, and their place beside a user's own."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from bench.store.files import slug
from bench.store.folder import read_folder
from bench.store.result import Result

_PACKAGE = Path(__file__).parents[1]
FOLDERS = [_PACKAGE / "baselines", _PACKAGE.parent / "results" / "baselines"]
"""In a wheel, and in a checkout."""
MARK = " (shipped)"


def shipped_folder() -> Path | None:
    return next((folder for folder in FOLDERS if folder.is_dir()), None)


def shipped_results(env: str, algo: str | None = None) -> list[Result]:
    """Those on one task. Reading them all would take a second."""
    if (folder := shipped_folder()) is None:
        return []
    return list(read_folder(folder / slug(env) / (slug(algo) if algo else "")).values())


def baselines_for(results: Sequence[Result], named: Collection[str] = ()) -> list[Result]:
    """The shipped rows that a report of `results` lacks: marked, and without their times.

    A task on which several shipped algorithms were trained, and nothing else, gets none: it has
    its own baselines. Variants come only if they are `named`.
    """
    own = _by_arena([result for result in results if result.imported is None])
    found = [result for env in {env for env, _ in own} for result in shipped_results(env)]
    shipped = _by_arena(found)
    wanted, lacking = [], set()
    for arena in sorted(own.keys() & shipped.keys()):
        trained, offered = ({result.algo for result in side[arena]} for side in (own, shipped))
        if len(trained) == 1 or trained - offered:
            wanted += shipped[arena]
            lacking |= offered - trained
    asked = {name.removesuffix(MARK) for name in named}
    lacking = {algo for algo in lacking if "[" not in algo or algo in asked}
    elsewhere: dict[str, object] = {"seconds": [], "phases": {}, "suites": []}
    return [
        result.model_copy(update={"algo": result.algo + MARK, **elsewhere})
        for result in wanted
        if result.algo in lacking
    ]


def _by_arena(results: Sequence[Result]) -> dict[tuple[str, str], list[Result]]:
    arenas = defaultdict(list)
    for result in results:
        arenas[result.env, result.protocol.id].append(result)
    return arenas
