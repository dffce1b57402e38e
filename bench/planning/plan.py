"""Turns a request into jobs. Whatever can be refused is refused here, before any training."""

import dataclasses
import json
import math
import typing
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from algos.agent import Trainer
from algos.parts.scheduled import scheduled_in
from bench.errors import UsageError, unknown
from bench.planning.devices import GpuRoom, choose_device
from bench.planning.job import Job
from bench.planning.limits import require_feasible
from bench.planning.recipe import bundle_of, recipe_of
from bench.planning.request import Request
from bench.planning.resources import Workload, estimate, takes_steps
from bench.planning.task_setup import Guard, TaskSetup
from bench.planning.variants import EVERY_ALGORITHM, Variant, expand_variants, require_matched
from bench.registry.algorithms import algorithm_names
from bench.registry.bundle import rewritten_task
from bench.registry.env_lookup import named_sources
from bench.registry.fingerprint import Snapshot, is_users
from bench.store.result import RunKey, Tuning
from bench.suites.layers import Layers, home_suites, preset_of
from bench.suites.model import PresetName, Suite
from bench.suites.reading import find_suite
from bench.training import external_trainer
from bench.training.adapters import trains_alone
from bench.variant_syntax import parse_variant

DEFAULT_SUITE = "discrete"
TRAINING_LOOP = Path(external_trainer.__file__)
"""It imports all the rest of the harness that a result depends on."""


class Plan(NamedTuple):
    jobs: list[Job]
    unsupported: list[str]
    """Why some algorithms are left out on some tasks."""


def make_plan(request: Request) -> Plan:
    return Planner(request).plan()


class Planner:
    """Makes all the plans of one command, from one reading of its code and its tasks."""

    def __init__(self, request: Request, guard: Guard | None = None) -> None:
        self.request, self.snapshot, self._guard = request, Snapshot(), guard
        has_suite = request.suite is not None or not request.envs
        self.suite = (
            find_suite(DEFAULT_SUITE if request.suite is None else request.suite)
            if has_suite
            else None
        )
        if request.preset not in typing.get_args(PresetName):
            raise unknown("preset", request.preset, typing.get_args(PresetName))
        self._preset_name = typing.cast(PresetName, request.preset)
        self._preset = preset_of(self.suite, self._preset_name)
        listed = request.envs or self._preset.envs or (self.suite.envs if self.suite else ())
        self._sources = named_sources(listed)
        self.envs = list(self._sources)
        if not self.envs:
            raise UsageError("the suite has no tasks. List some under `envs`, or give --env")
        self._setups: dict[tuple[str, str], TaskSetup] = {}
        self._gpu_room = GpuRoom(request.device, request.out)

    def plan(self, **changes: Any) -> Plan:
        """The jobs, task by task. `changes` to the request may concern its algorithms and seeds."""
        request = replace(self.request, **changes)
        variants = expand_variants(request.algos or self._default_algos(), request.sweeps)
        require_matched(request.settings, variants, "--set")
        if self.suite is not None:
            _check_names(self.suite, variants)
        if len({self._setup(env, variants[0]).name for env in self.envs}) < len(self.envs):
            raise UsageError("two tasks have the same name. Name them apart in a suite file")

        jobs: list[Job] = []
        left_out: dict[tuple[str, str], list[str]] = {}
        for env in self.envs:
            for variant in variants:
                task = self._setup(env, variant)
                try:
                    jobs += self._jobs(variant, task, request)
                except _UnsupportedError as reason:
                    left_out.setdefault((variant.label, str(reason)), []).append(task.name)

        lines = {
            key: f"{key[0]} cannot run on {', '.join(envs)}: {key[1]}"
            for key, envs in left_out.items()
        }
        are_named = request.algos and EVERY_ALGORITHM not in request.algos
        for (label, _), line in lines.items():
            if all(job.run_key.algo != label for job in jobs) and (are_named or not jobs):
                raise UsageError(line)
        require_feasible(jobs, here=request.cluster is None)
        return Plan(jobs, list(lines.values()))

    def baseline_job(self, label: str, beside: RunKey) -> Job:
        """The first job that a shipped row would have here, on the task of `beside`."""
        setups = self._setups.values()
        task = next(t for t in setups if (t.name, t.protocol) == (beside.env, beside.protocol))
        return next(self._jobs(expand_variants([label], {})[0], task, self.request))

    def _default_algos(self) -> list[str]:
        suites = [self.suite] if self.suite and self.suite.algos else home_suites(self.envs[0])
        usual = (*suites, find_suite(DEFAULT_SUITE))[0].algos
        algos = self._preset.algos or usual
        # `*` comes beside the suite's own rows, which may be variants.
        return [*usual, *algos] if algos == [EVERY_ALGORITHM] else algos

    def _setup(self, env: str, variant: Variant) -> TaskSetup:
        key = env, (seeks := variant.algorithm.agent.seeks)
        if key not in self._setups:
            layers = Layers.of(env, self.suite, self._preset_name, self._sources[env])
            self._setups[key] = TaskSetup.of(
                layers, seeks, self.request, self.snapshot, self._guard
            )
        return self._setups[key]

    def _jobs(self, variant: Variant, task: TaskSetup, request: Request) -> Iterator[Job]:
        algorithm, snapshot = variant.algorithm, self.snapshot
        settings, seeds = _hyperparameters(variant, task, request), task.seeds(request)
        size, work = task.cohort_size(request), Workload(task.spec, settings)
        is_cut_short = (request.stop_at or math.inf) < task.protocol.steps
        if is_cut_short and issubclass(algorithm.agent, Trainer):
            raise UsageError(f"{variant.label} owns its loop, so --stop-at could not resume it")
        size = 1 if trains_alone(algorithm.agent) else size
        own_files, task_files = (
            snapshot.closure(algorithm.files),
            snapshot.closure(task.found.files),
        )
        files = snapshot.closure([TRAINING_LOOP, *own_files, *task_files])
        bundle = bundle_of(algorithm, task.found.spec, files, snapshot)
        spec = rewritten_task(task.found.spec, bundle.portable)
        pickled = [algorithm.pickled.code] if algorithm.pickled else []
        run_key = RunKey(
            algo=variant.label,
            env=task.name,
            seeds=[seeds[0]],
            suites=[self.suite.name] if self.suite and task.layers.env in self.suite.envs else [],
            protocol=task.protocol,
            settings=settings,
            code=snapshot.fingerprint(files, *pickled),
            cohort_size=size,
            device=choose_device(request.device, work, size, request.cluster is not None),
            tuning=_tuning(variant, task.layers),
            recipe=recipe_of(algorithm, spec, bundle),
            algo_code=snapshot.fingerprint(own_files, *pickled),
            capability=spec.capability,
        )
        reference = bundle.portable(algorithm.source)
        names = [
            [name for path in paths if (name := bundle.name_of(path))]
            for paths in (
                filter(is_users, task_files),
                [*own_files[: not pickled], *filter(is_users, own_files)],
            )
        ]
        trains = takes_steps(algorithm.agent, task.protocol)
        device = run_key.device
        for start in range(0, len(seeds), size):
            block = list(seeds[start : start + size])
            needs = estimate(work, task.protocol, len(block), task.found.task, task.pace, trains)
            if start == 0 and device == "cuda" and request.cluster is None:  # The largest block.
                device = self._gpu_room.device_for(run_key, needs.gpu_memory)
            key = run_key.model_copy(update={"seeds": block, "device": device})
            yield Job(
                key, reference, spec, needs, bundle, names[0], names[1], algorithm.defaults,
                most_seeds=size if trains_alone(algorithm.agent) or task.limits(request) else None,
            )  # fmt: skip


class _UnsupportedError(UsageError):
    """An algorithm does not fit a task."""


def _check_names(suite: Suite, variants: Sequence[Variant]) -> None:
    """A suite may hold hyperparameters for algorithms that this run leaves out, but no typos."""
    known = {*algorithm_names(), *(variant.algorithm.name for variant in variants)}
    has_files = any(".py" in reference for reference in suite.algos)
    for references in (*map(list, suite.settings_tables), list(suite.tuning)):
        for name in (parse_variant(reference)[0] for reference in references):
            could_be_a_file = ".py" in name or (has_files and len(variants) < len(suite.algos))
            if name not in known and not could_be_a_file:
                raise unknown("algorithm", name, known, f"in the `settings` of {suite.name}")


def _hyperparameters(variant: Variant, task: TaskSetup, request: Request) -> dict[str, Any]:
    """All of a row's on a task, as plain JSON values, if the algorithm fits the task."""
    algorithm, layers = variant.algorithm, task.layers
    if reason := algorithm.misfit(task.spec):
        raise _UnsupportedError(f"it {reason}")
    tuned, its_own = layers.tuned_settings(algorithm.lineage), algorithm.setting_types
    settings = {key: value for key, value in tuned.items() if key in its_own}
    for tables in (*(layer.settings for layer in layers.own), request.settings):
        settings = algorithm.overlaid(settings, variant.settings_in(tables))
    config = algorithm.configure(algorithm.overlaid(settings, variant.overrides))
    if algorithm.agent.seeks == "diversity" and config.eval_greedy:
        reason = "needs eval_greedy = false, since greedy skills differ even before any training"
    if reason := reason or config.misfit(task.spec):
        raise _UnsupportedError(f"it {reason}")
    if task.protocol.steps < config.num_envs:
        raise UsageError(
            f"{variant.label} steps {config.num_envs} parallel environments, more than the budget "
            f"of {task.protocol.steps}. Raise --steps, or lower {algorithm.name}.num_envs"
        )
    try:
        schedules = {name: str(value) for name, value in scheduled_in(config).items()}
        return dict(json.loads(json.dumps(dataclasses.asdict(config) | schedules, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"{variant.label}: hyperparameters must be finite numbers, text or lists ({error})"
        ) from error


def _tuning(variant: Variant, layers: Layers) -> Tuning | None:
    for reference, table in layers.tuning.items():
        if variant.matches(reference):
            return Tuning(**table.model_dump())
    lineage = variant.algorithm.lineage
    return Tuning() if layers.tuned_settings(lineage) and not layers.borrows(lineage) else None
