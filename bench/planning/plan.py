"""Turns a request into jobs. Whatever can be refused is refused here, before any training."""

import dataclasses
import json
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from algos.agent import Spec
from bench.counts import parse_count
from bench.errors import UsageError, unknown
from bench.planning.devices import choose_device
from bench.planning.job import Job
from bench.planning.limits import MOST_EVALUATIONS, MOST_SEEDS, require_at_most, require_feasible
from bench.planning.resources import Workload, estimate, takes_steps
from bench.planning.task_check import pace_of, probe
from bench.planning.variants import EVERY_ALGORITHM, Variant, expand_variants, require_matched
from bench.records.inputs import Code
from bench.registry.algorithms import algorithm_names
from bench.registry.fingerprint import Snapshot, Sources, is_users
from bench.registry.tasks import FoundTask, find_task
from bench.reproducing.saved_job import write_recipe
from bench.store.files import digest
from bench.store.result import RETURN, Protocol, RunKey, Tuning
from bench.suites.layers import Layers, home_suites, preset_of
from bench.suites.model import PresetName, Suite, TaskSpec
from bench.suites.reading import find_suite
from bench.training import external_trainer
from bench.training.adapters import trains_alone
from bench.training.skill_score import FEWEST_EPISODES
from bench.variant_syntax import parse_variant
from envs.adapter.pace import Pace
from envs.catalog import built_in

DEFAULT_SUITE = "discrete"

Guard: TypeAlias = Callable[[str, TaskSpec, Sources], None]
"""Is shown each task that is not built in, by name, before any of its code runs."""


@dataclass(frozen=True)
class Request:
    """What to train. `bench.run` explains the fields."""

    suite: str | Path | None = None
    algos: Sequence[str] = ()
    envs: Sequence[str] = ()
    preset: str = "standard"
    seeds: int | None = None
    steps: int | str | None = None
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    sweeps: Mapping[str, Mapping[str, Sequence[Any]]] = field(default_factory=dict)
    cohort_size: int | None = None
    device: str = "auto"
    elsewhere: bool = False
    """The jobs are for a cluster, so this machine's memory and cards do not matter."""
    first_seed: int = 0
    """Tuning starts far from 0, to stay off the seeds that are reported."""


@dataclass(frozen=True)
class TaskSetup:
    """A task, with the terms on which every algorithm meets it."""

    found: FoundTask
    spec: Spec
    protocol: Protocol
    layers: Layers
    blocks: list[list[int]]
    cohort_size: int
    pace: Pace | None


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    misfits: list[str] = field(default_factory=list)
    """Why some pairs are left out."""
    snapshot: Snapshot = field(default_factory=Snapshot)
    request: Request = Request()
    arenas: Sequence[TaskSetup] = ()

    @property
    def sources(self) -> Sources:
        """The code that the jobs' fingerprints were taken from."""
        return self.snapshot.sources


def make_plan(request: Request, guard: Guard | None = None) -> Plan:
    """The jobs, task by task."""
    suite, envs = suite_and_envs(request)
    preset_name = _preset_name(request)
    preset = preset_of(suite, preset_name)
    usual = (
        suite if suite and suite.algos else (*home_suites(envs[0]), find_suite(DEFAULT_SUITE))[0]
    )
    algos = preset.algos or usual.algos
    if algos == [EVERY_ALGORITHM]:  # Beside the suite's own rows, which may be variants.
        algos = [*usual.algos, *algos]
    variants = expand_variants(request.algos or algos, request.sweeps)
    require_matched(request.settings, variants, "--set")
    if suite is not None:
        _check_names(suite, variants)

    snapshot = Snapshot()
    aims = {variant.algorithm.agent.seeks for variant in variants}
    tasks = [
        {aim: _arena(layers, request, snapshot, aim, guard) for aim in aims}
        for layers in (Layers.of(env, suite, preset_name) for env in envs)
    ]
    if len({arenas[min(aims)].found.task.name for arenas in tasks}) < len(tasks):
        raise UsageError("two tasks have the same name. Name them apart in a suite file")
    jobs: list[Job] = []
    left_out: dict[tuple[str, str], list[str]] = {}
    for arenas in tasks:
        for variant in variants:
            arena = arenas[variant.algorithm.agent.seeks]
            if reason := _misfit(variant, arena, request):
                left_out.setdefault((variant.label, reason), []).append(arena.found.task.name)
            else:
                suites = [suite.name] if suite and arena.layers.env in suite.envs else []
                jobs += _jobs(variant, arena, request, suites, snapshot)

    misfits = [
        f"{label} cannot run on {', '.join(names)}: it {reason}"
        for (label, reason), names in left_out.items()
    ]
    placed = {job.run_key.algo for job in jobs}
    are_named = request.algos and EVERY_ALGORITHM not in request.algos
    for variant in variants:
        if variant.label not in placed and (are_named or not jobs):
            raise UsageError(next(m for m in misfits if m.startswith(f"{variant.label} cannot")))
    require_feasible(jobs, here=not request.elsewhere)
    return Plan(jobs, misfits, snapshot, request, [a for each in tasks for a in each.values()])


def baseline_job(plan: Plan, label: str, beside: RunKey) -> Job:
    """The first job that a shipped row would have in this plan, on the task of `beside`."""
    for job in plan.jobs:
        if (job.run_key.algo, job.run_key.task_key) == (label, beside.task_key):
            return job
    task = beside.env, beside.protocol
    arena = next(a for a in plan.arenas if (a.found.task.name, a.protocol) == task)
    (variant,) = expand_variants([label], {})
    if reason := _misfit(variant, arena, plan.request):
        raise UsageError(f"it {reason}")
    return next(_jobs(variant, arena, plan.request, [], plan.snapshot))


def suite_and_envs(request: Request) -> tuple[Suite | None, list[str]]:
    suite = _suite(request)
    preset = preset_of(suite, _preset_name(request))
    envs = list(dict.fromkeys(request.envs or preset.envs or (suite.envs if suite else ())))
    if not envs:
        raise UsageError("the suite has no tasks. List some under `envs`, or give --env")
    return suite, envs


def _preset_name(request: Request) -> PresetName:
    if request.preset not in typing.get_args(PresetName):
        raise unknown("preset", request.preset, typing.get_args(PresetName))
    return typing.cast(PresetName, request.preset)


def _suite(request: Request) -> Suite | None:
    if request.suite is None and request.envs:
        return None
    return find_suite(DEFAULT_SUITE if request.suite is None else request.suite)


def _check_names(suite: Suite, variants: Sequence[Variant]) -> None:
    """A suite may hold settings for algorithms that this run leaves out, but not for typos."""
    known = {*algorithm_names(), *(variant.algorithm.name for variant in variants)}
    has_files = any(".py" in reference for reference in suite.algos)
    for references in (*map(list, suite.settings_tables), list(suite.tuning)):
        for name in (parse_variant(reference)[0] for reference in references):
            could_be_a_file = ".py" in name or (has_files and len(variants) < len(suite.algos))
            if name not in known and not could_be_a_file:
                raise unknown("algorithm", name, known, f"in the settings of {suite.name}")


def _arena(
    layers: Layers, request: Request, snapshot: Snapshot, aim: str, guard: Guard | None
) -> TaskSetup:
    def term(name: str, given: int | str | None = None) -> int:
        flag = "--" + name.replace("_", "-")
        return layers.term(name) if given is None else parse_count(given, flag)

    task_spec, episodes = layers.task_spec(), term("eval_episodes")
    if "diversity" in (aim, task_spec.measure):
        task_spec = task_spec.model_copy(update={"measure": "diversity"})
        episodes = max(episodes, FEWEST_EPISODES)
    has_wrappers = bool(task_spec.wrappers or task_spec.eval_wrappers)
    if guard is not None and (has_wrappers or task_spec.source not in built_in()):
        guard(layers.env, task_spec, snapshot.sources)
    found = find_task(task_spec, None if task_spec.source == layers.env else layers.env)
    spec, max_episode_steps = probe(found)
    protocol = Protocol(
        task=found.identity(snapshot),
        steps=term("steps", request.steps),
        evaluations=require_at_most(term("evaluations"), MOST_EVALUATIONS, "evaluations"),
        eval_episodes=episodes,
        max_episode_steps=max_episode_steps,
        measure=found.task.measure.name if found.task.measure else RETURN,
    )
    seeds = require_at_most(term("seeds", request.seeds), MOST_SEEDS, "--seeds, a count of seeds,")
    size = term("cohort_size", request.cohort_size)
    numbers = range(request.first_seed, request.first_seed + seeds)
    blocks = [list(numbers[start : start + size]) for start in range(0, seeds, size)]
    return TaskSetup(found, spec, protocol, layers, blocks, size, pace_of(found))


def _misfit(variant: Variant, arena: TaskSetup, request: Request) -> str | None:
    if reason := variant.algorithm.misfit(arena.spec):
        return reason
    config = variant.algorithm.configure(_settings(variant, arena.layers, request))
    if variant.algorithm.agent.seeks == "diversity" and config.eval_greedy:
        return "needs eval_greedy = false, since greedy skills differ even before any training"
    return config.misfit(arena.spec)


def _settings(variant: Variant, layers: Layers, request: Request) -> dict[str, Any]:
    """Every setting of a row on a task, as plain JSON values."""
    algorithm = variant.algorithm
    tuned, its_own = layers.tuned_settings(algorithm.lineage), algorithm.setting_types
    settings = {key: value for key, value in tuned.items() if key in its_own}
    for tables in (*(layer.settings for layer in layers.own), request.settings):
        settings |= variant.settings_in(tables)
    config = algorithm.configure(settings | variant.overrides)
    try:
        return dict(json.loads(json.dumps(dataclasses.asdict(config), allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"{variant.label}: settings must be finite numbers, text or lists ({error})"
        ) from error


def _tuning(variant: Variant, layers: Layers) -> Tuning | None:
    for reference, table in layers.tuning.items():
        if variant.answers_to(reference):
            return Tuning(**table.model_dump())
    return Tuning() if layers.tuned_settings(variant.algorithm.lineage) else None


def _jobs(
    variant: Variant, arena: TaskSetup, request: Request, suites: list[str], snapshot: Snapshot
) -> Iterator[Job]:
    settings, steps = _settings(variant, arena.layers, request), arena.protocol.steps
    if steps < settings["num_envs"]:
        raise UsageError(
            f"{variant.label} steps {settings['num_envs']} environments at once, which a budget of "
            f"{steps} cannot pay for. Raise --steps, or lower {variant.algorithm.name}.num_envs"
        )
    algorithm = variant.algorithm
    files = snapshot.closure(
        [Path(external_trainer.__file__), *algorithm.files, *arena.found.files]
    )
    work, code = Workload(arena.spec, settings), snapshot.fingerprint(files)
    own_files = snapshot.closure(algorithm.files)
    own_code = snapshot.fingerprint(own_files)
    if algorithm.pickled:
        code, own_code = (digest([each, algorithm.pickled.code]) for each in (code, own_code))
    task_files = snapshot.closure(arena.found.files)
    task_code = Code(arena.found.spec.source, _users(task_files))
    is_ours = not algorithm.pickled and not is_users(own_files[0])  # It may be a file in algos/.
    algorithm_code = Code(algorithm.source, [*own_files[:is_ours], *_users(own_files)])
    trains = takes_steps(algorithm.agent, arena.protocol)
    size, blocks = arena.cohort_size, arena.blocks
    if trains_alone(algorithm.agent):
        size, blocks = 1, [[seed] for block in blocks for seed in block]
    device = choose_device(request.device, work, size, request.elsewhere)
    recipe, copies = write_recipe(algorithm, arena.found.spec, files, snapshot.sources)
    for seeds in blocks:
        run_key = RunKey(
            algo=variant.label,
            env=arena.found.task.name,
            seeds=seeds,
            suites=suites,
            protocol=arena.protocol,
            settings=settings,
            code=code,
            cohort_size=size,
            device=device,
            tuning=_tuning(variant, arena.layers),
            recipe=recipe,
            algo_code=own_code,
        )
        yield Job(
            run_key,
            variant.algorithm.source,
            arena.found.spec,
            estimate(work, arena.protocol, len(seeds), arena.found.task, arena.pace, trains),
            copies,
            task_code,
            algorithm_code,
            algorithm.defaults,
        )


def _users(files: Sequence[Path]) -> list[Path]:
    return [path for path in files if is_users(path)]
