"""Does one job in this process: builds its trial, and turns the end of it into a result."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from threading import Event
from typing import Any

import torch

from algos.parts.layers import MLP
from algos.parts.optimizer import Adam
from algos.parts.streams import Streams
from bench.errors import one_line
from bench.harness.checkpoint import Checkpoint, DamagedCheckpointError
from bench.harness.evaluation import random_score
from bench.harness.generators import seed_generators
from bench.harness.job import Job
from bench.harness.messages import Assignment, Finished, News, Notice, Progress, Started, Stopped
from bench.harness.outside import trial_class
from bench.harness.policies import policy_bytes
from bench.harness.provenance import provenance
from bench.harness.trial import Trial, Watcher
from bench.registry.algorithms import find_algorithm
from bench.registry.tasks import find_task
from bench.store.result import Curves, Details, Result, Scale

REPORT_SECONDS = 0.25

_random_scores: dict[tuple[str, str], float] = {}


class _PutDown(BaseException):
    """It is no `Exception`, so that it passes through an outside trainer's loop."""


def train(assignment: Assignment, tell: Callable[[News], None], stop: Event) -> Finished | Stopped:
    """Do a job, from its checkpoint if it has one. When `stop` is set, save it and put it down."""
    job, path = assignment.job, assignment.checkpoint
    prepare_process()
    if job.heading.device == "cuda":
        torch.cuda.set_device(assignment.card)
    tell(Started())
    checkpoint = None if path is None else Checkpoint(path, assignment.checkpoint_seconds)
    with closing(_resumed(job, checkpoint, tell)) as trial:
        try:
            trial.finish(_watcher(trial, checkpoint if trial.can_resume else None, tell, stop))
        except _PutDown:
            return Stopped()
        tell(_progress(trial, with_curves=True))
        return Finished(result_of(job, trial), policy_bytes(trial))


def prepare_process() -> None:
    """Make this process compute alike every time, and compile before any clock runs."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # Adam's moments for dead units decay into slow denormals.
    rng = Streams([0])
    network = MLP(1, [1], 1, rng)
    Adam(network.parameters(), lr=1.0).minimize(network(rng.normal((1, 1, 1))))


def build_trial(job: Job) -> Trial:
    heading, protocol = job.heading, job.heading.protocol
    algorithm = find_algorithm(job.algorithm)
    task = find_task(job.task, heading.env).task
    # Code that draws from the global generators must not depend on what ran here before.
    seed_generators(heading.seeds[0])
    return trial_class(algorithm.agent)(
        algorithm.agent, algorithm.configure(heading.settings), task, heading.seeds,
        protocol.steps, protocol.evaluations, protocol.eval_episodes, heading.device,
    )  # fmt: skip


def result_of(job: Job, trial: Trial) -> Result:
    """The result of a finished trial."""
    seeds, nothing = trial.seeds, [math.nan] * len(trial.seeds)
    scores, tiles = _curves(trial.scores), trial.evaluator.env.env.tiles
    names = dict.fromkeys(name for point in trial.points for name in point)
    return Result(
        **dict(job.heading),
        scale=_scale(job),
        steps=trial.grid,
        seconds=[round(seconds, 4) for seconds in trial.seconds],
        scores=scores,
        metrics={
            name: _curves([point.get(name, nothing) for point in trial.points], _digits(name))
            for name in names
        },
        details=(details := _details(trial)),
        tiles=["".join(row) for row in tiles] if details and tiles is not None else [],
        phases={phase: round(seconds, 4) for phase, seconds in trial.clock.seconds.items()},
        diverged={
            seed: trial.grid[curve.index(None)]
            for seed, curve in zip(seeds, scores, strict=True)
            if None in curve
        },
        notes=trial.notes,
        provenance=provenance(job.heading.device),
    )


def _details(trial: Trial) -> list[Details]:
    figures, paths = trial.figures(), trial.evaluator.paths
    details = [
        Details(
            figures={k: round(v[row], 6) for k, v in figures.items() if math.isfinite(v[row])},
            visits=trial.visits.by_cell(row) if trial.visits else [],
            paths=paths[row] if paths else [],
        )
        for row in range(len(trial.seeds))
    ]
    return details if any(each != Details() for each in details) else []


def _watcher(
    trial: Trial, checkpoint: Checkpoint | None, tell: Callable[[News], None], stop: Event
) -> Watcher:
    reported, evaluations = 0.0, 0

    def watch(*_: object) -> None:
        nonlocal reported, evaluations
        if len(trial.scores) > evaluations or time.monotonic() > reported + REPORT_SECONDS:
            tell(_progress(trial, with_curves=len(trial.scores) > evaluations))
            reported, evaluations = time.monotonic(), len(trial.scores)
        stopping = stop.is_set()
        if checkpoint and (stopping or checkpoint.is_due):
            _save(checkpoint, trial, tell)
        if stopping:
            raise _PutDown

    return watch


def _resumed(job: Job, checkpoint: Checkpoint | None, tell: Callable[[News], None]) -> Trial:
    trial = build_trial(job)
    try:
        if checkpoint is not None:
            checkpoint.restore(trial)
    except DamagedCheckpointError as error:
        tell(Notice(f"warning: {error}"))
        trial.close()
        return build_trial(job)
    if trial.steps:
        tell(Notice(f"resumed from step {trial.steps:,}"))
    return trial


def _save(checkpoint: Checkpoint, trial: Trial, tell: Callable[[News], None]) -> None:
    try:
        checkpoint.save(trial)
    except (OSError, RuntimeError) as error:  # torch reports a full disk as the latter.
        tell(Notice(f"warning: its checkpoint could not be saved ({one_line(error)})"))


def _progress(trial: Trial, with_curves: bool) -> Progress:
    so_far = zip(trial.grid, trial.scores, trial.points, strict=False) if with_curves else ()
    return Progress(trial.steps, {at: {"score": row, **point} for at, row, point in so_far} or None)


def _digits(metric: str) -> int:
    """An agent's figures are only looked at, and make up most of a file."""
    return 6 if metric.startswith("train_return") else 4


def _curves(points: list[list[float]], digits: int = 17) -> Curves:
    def stored(value: float) -> Any:
        return float(f"{value:.{digits}g}") if math.isfinite(value) else None

    return [[stored(value) for value in curve] for curve in zip(*points, strict=True)]


def _scale(job: Job) -> Scale:
    task = find_task(job.task, job.heading.env).task
    key = job.heading.env, job.heading.protocol.id
    if key not in _random_scores:
        _random_scores[key] = random_score(task)
    reference, source = task.reference() or (None, None)
    return Scale(random=_random_scores[key], reference=reference, source=source)
