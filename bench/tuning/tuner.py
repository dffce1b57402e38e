"""`bench.tune`: search for hyperparameters, and write the best as a suite file."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.arguments import DEFAULT_RESULTS, as_list
from bench.counts import parse_count
from bench.errors import UsageError
from bench.execution.session import Session
from bench.planning.limits import require_writable
from bench.planning.request import FIRST_TUNING_SEED, Request
from bench.stats.summary import tuning_budget
from bench.store.files import slug
from bench.store.result import Tuning
from bench.variant_syntax import parse_variant, variant_label

if TYPE_CHECKING:
    from bench.planning.variants import Variant
    from bench.tuning.search import Candidate

CANDIDATES = 20


@dataclass(frozen=True)
class TuneSummary:
    candidates: list["Candidate"]
    """In the order in which they were tried. The first is the present hyperparameters."""
    best: "Candidate | None" = None
    """None if no candidate has a score. Nothing is written then."""
    budget: Tuning | None = None
    suite: Path | None = None


def tune(
    algo: str | type,
    *,
    candidates: int = CANDIDATES,
    only: str | Sequence[str] = (),
    write: str | Path | None = None,
    suite: str | Path | None = None,
    envs: str | Sequence[str] = (),
    preset: str = "standard",
    seeds: int | None = None,
    steps: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    cohort_size: int | None = None,
    device: str = "auto",
    out: str | Path = DEFAULT_RESULTS,
    dry_run: bool = False,
    cluster: str | None = None,
    time_limit: float | None = None,
    quiet: bool = False,
) -> TuneSummary:
    """Try `candidates` configurations of `algo`, and write the best to the suite file `write`.

    `only` names the hyperparameters to search, and those in `settings` stay fixed. Candidates'
    results lie beside `out`, where its reports do not see them. The rest is as for `run`.
    """
    request = Request.of(locals(), out=_beside(Path(out)), first_seed=FIRST_TUNING_SEED)
    count = parse_count(candidates, "--candidates")
    if not (find_spec("optuna") and find_spec("tomlkit")):
        raise UsageError('tune needs an extra: pip install ".[tune]"')
    with Session(request) as session:
        # Imported only now, so that the worker loads torch while this process does.
        from bench.tuning.search import Search
        from bench.tuning.spaces import described, spaces_of
        from bench.tuning.suite_file import require_replaceable, write_suite

        reference, variant, fixed = _subject(algo, request.settings)
        spaces = spaces_of(variant.algorithm, fixed, as_list(only))
        path = Path(write or Path(out, f"{slug(variant.label)}-tuned.toml"))
        require_replaceable(path)
        session.request = replace(request, algos=[reference], settings={reference: fixed})
        search = Search(session, variant, spaces)
        for key, space in spaces.items():
            session.say(f"Searching {key}: {described(space)}")
        if dry_run:
            session.show(search.present, f"The first of {count} candidates:")
            return TuneSummary([])
        require_writable(path.parent, "--write" if write else "--out")
        tried = []
        for candidate in search.run(count):
            tried.append(candidate)
            session.say(f"Candidate {len(tried)} of {count}: {_line(candidate)}")

    scored = [candidate for candidate in tried if candidate.score is not None]
    summary = TuneSummary(tried)
    if best := max(scored, key=lambda candidate: candidate.score or 0, default=None):
        budget = search.budget()
        write_suite(path, session.planner, variant, fixed | best.settings, budget)
        summary = TuneSummary(tried, best, budget, path)
    if not quiet:
        print(_text(summary, variant.label))
    return summary


def _beside(out: Path) -> Path:
    """The candidates' folder. Reports read every folder within `out`."""
    return Path(f"{out.resolve() if out.name in ('', '..') else out}-tuning")


def _subject(
    algo: str | type, settings: Mapping[str, Mapping[str, Any]]
) -> tuple[str, "Variant", dict[str, Any]]:
    """The algorithm without its variant, and the hyperparameters that the user has fixed."""
    from bench.planning.variants import Variant, expand_variants, require_matched
    from bench.registry.algorithms import reference_to

    algo = reference_to(algo)
    asked, *others = expand_variants([algo], {})
    if others:
        raise UsageError("tune takes one algorithm")
    if asked.algorithm.pickled:
        raise UsageError(f"a suite file cannot name {asked.label}. Put it in a file of its own")
    require_matched(settings, [asked], "--set")
    fixed = asked.algorithm.checked(asked.settings_in(settings) | asked.overrides)
    return parse_variant(algo)[0], Variant(asked.algorithm, {}), fixed


def _line(candidate: "Candidate") -> str:
    what = variant_label("", candidate.settings)[1:-1] or "the present hyperparameters"
    if candidate.score is None:
        return f"no score for {what}: {candidate.problem}"
    return f"{candidate.score:z.3f} with {what}"


def _text(summary: TuneSummary, name: str) -> str:
    if summary.best is None:
        return "\nNo candidate has a score, so no suite file was written."
    return (
        f"\nFirst: {_line(summary.candidates[0])}\nBest:  {_line(summary.best)}\n"
        f"{name} is {tuning_budget(summary.budget)}.\n"
        "The best of several scores is biased upwards. Measure it on the reported seeds:\n"
        f"  python -m bench run --suite {shlex.quote(str(summary.suite))}"
    )
