"""`bench.tune`: search for hyperparameters, and write the best as a suite file."""

import shlex
from collections.abc import Container, Mapping, Sequence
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
from bench.stats.criteria import Metric, require_metric
from bench.stats.summary import tuning_budget
from bench.store.files import slug
from bench.store.result import Tuning
from bench.store.searches import write_search
from bench.suites.layers import Layers
from bench.suites.model import TuningProtocol
from bench.suites.reading import find_suite
from bench.text import counted, listed
from bench.variant_syntax import parse_variant, variant_label

if TYPE_CHECKING:
    from bench.planning.variants import Variant
    from bench.tuning.search import Candidate

CANDIDATES = 20


@dataclass(frozen=True)
class TuneSummary:
    candidates: list["Candidate"]
    """In the order in which they were tried. The first is the present hyperparameters or, under
    a protocol, the defaults."""
    best: "Candidate | None" = None
    """None if no candidate has a score. Nothing is written then."""
    budget: Tuning | None = None
    suite: Path | None = None


def tune(
    algo: str | type,
    *,
    candidates: int | None = None,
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
    metric: Metric = "final",
) -> TuneSummary:
    """Try `candidates` configurations of `algo`, and write the best to the suite file `write`.

    `only` names the hyperparameters to search, and those in `settings` stay fixed. A suite's
    tuning protocol supplies the candidates, seeds and tasks; without one there are 20 candidates.
    Their results lie beside `out`, where its reports do not see them. The rest is as for `run`.
    """
    asked = Request.of(locals(), out=_beside(Path(out)), first_seed=FIRST_TUNING_SEED)
    protocol = None if suite is None else find_suite(suite).tuning_protocol
    usual = protocol.candidates if protocol else CANDIDATES
    count = parse_count(usual if candidates is None else candidates, "--candidates")
    require_metric(metric)
    if not all(isinstance(env, str) for env in asked.envs):
        raise UsageError("tune writes a suite file, so name each task as text, like file.py:Class")
    if not (find_spec("optuna") and find_spec("tomlkit")):
        raise UsageError('tune needs an extra: pip install ".[tune]"')
    with Session(_under(protocol, asked)) as session:
        # Imported only now, so that the worker loads torch while this process does.
        from bench.tuning.design import design
        from bench.tuning.search import Search
        from bench.tuning.spaces import described, spaces_of
        from bench.tuning.suite_file import require_replaceable, write_suite
        from bench.tuning.tpe import tpe_candidates

        reference, variant, fixed = _subject(algo, asked.settings)
        spaces = spaces_of(variant.algorithm, fixed, as_list(only), reals=protocol is not None)
        if protocol is not None and not only:
            fixed = _own_defaults(variant, spaces, session.request) | fixed
        path = Path(write or Path(out, f"{slug(variant.label)}-tuned.toml"))
        require_replaceable(path)
        session.request = replace(session.request, algos=[reference], settings={reference: fixed})
        search = Search(session, variant, metric)
        if protocol is not None:
            session.say(_about(protocol, asked, count))
        for key, space in spaces.items():
            session.say(f"Searching {key}: {described(space)}")
        drawn = design(spaces, variant.algorithm.defaults, count) if protocol else []
        if dry_run:
            title = f"{'All' if drawn else 'The first of'} {count} candidates:"
            session.show(search.jobs(drawn) or search.present, title, share=True)
            return TuneSummary([])
        require_writable(path.parent, "--write" if write else "--out")
        require_writable(Path(out))
        tried = []
        for candidate in search.scored(drawn) if drawn else tpe_candidates(search, spaces, count):
            tried.append(candidate)
            session.say(f"Candidate {len(tried)} of {count}: {_line(candidate)}")

    scored = [candidate for candidate in tried if candidate.score is not None]
    summary, planner = TuneSummary(tried), session.planner
    if best := max(scored, key=lambda candidate: candidate.score or 0, default=None):
        budget = search.budget()
        envs = planner.suite.envs if protocol and planner.suite and not asked.envs else planner.envs
        write_suite(path, planner, envs, variant, fixed | best.settings, budget)
        write_search(out, search.record(tried, list(spaces)))
        summary = TuneSummary(tried, best, budget, path)
    if not quiet:
        print(_text(summary, variant.label))
    return summary


def _under(protocol: TuningProtocol | None, request: Request) -> Request:
    """With the protocol's seeds and tasks, unless others are asked for."""
    if protocol is None:
        return request
    seeds = protocol.seeds if request.seeds is None else request.seeds
    return replace(request, seeds=seeds, envs=request.envs or protocol.tasks)


def _own_defaults(variant: "Variant", spaces: Container[str], request: Request) -> dict[str, Any]:
    """In place of what it would keep of another's winner, since all have the same search."""
    algorithm, suite = variant.algorithm, find_suite(str(request.suite))
    borrowed = {
        key
        for layers in (Layers.of(str(env), suite, "standard") for env in request.envs)
        if layers.borrows(algorithm.lineage)
        for key in layers.tuned_settings(algorithm.lineage)
    }
    return {k: v for k, v in algorithm.defaults.items() if k in borrowed and k not in spaces}


def _about(protocol: TuningProtocol, request: Request, count: int) -> str:
    departures = {
        "--candidates": count != protocol.candidates,
        "--seeds": request.seeds not in (None, protocol.seeds),
        "--env": set(request.envs or protocol.tasks) != set(protocol.tasks),
        "--steps": request.steps is not None,
        "--preset": request.preset != "standard",
    }
    sizes = f"{counted(protocol.candidates, 'candidate')} of {counted(protocol.seeds, 'seed')}"
    text = f"The suite's tuning protocol is {sizes} on {', '.join(protocol.tasks)}."
    flags = [flag for flag, departs in departures.items() if departs]
    return f"{text} This search departs from it by {listed(flags)}." if flags else text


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
