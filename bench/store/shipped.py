"""The frozen results that come with Cohort, and their place beside a user's own."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from bench.store.folder import read_folder
from bench.store.result import Result

_PACKAGE = Path(__file__).parents[1]
FOLDERS = [_PACKAGE / "baselines", _PACKAGE.parent / "results" / "baselines"]
"""In a wheel, and in a checkout."""
MARK = " (shipped)"


def shipped_results() -> list[Result]:
    return [result for folder in FOLDERS for result in read_folder(folder).values()]


def baselines_for(results: Sequence[Result]) -> list[Result]:
    """The shipped rows that a report of `results` lacks: marked, and without their times.

    A task on which several shipped algorithms were trained, and nothing else, gets none: it has
    its own baselines.
    """
    own = _by_arena([result for result in results if result.imported is None])
    shipped = _by_arena(shipped_results())
    wanted, lacking = [], set()
    for arena in sorted(own.keys() & shipped.keys()):
        trained, offered = ({result.algo for result in side[arena]} for side in (own, shipped))
        if len(trained) == 1 or trained - offered:
            wanted += shipped[arena]
            lacking |= offered - trained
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
