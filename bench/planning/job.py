"""A job: one cohort to train, described so that any process can do it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from bench.errors import UsageError
from bench.records.inputs import Code
from bench.store.result import RunKey, Scale
from bench.suites.model import TaskSpec


class ResourceEstimate(NamedTuple):
    """What a job will take, roughly, judging by its settings."""

    seconds: float
    """On one core, with evaluation."""
    memory: float
    """In bytes, like the next two."""
    disk: float
    """For its result and its policies."""
    checkpoint: float
    evaluation_seconds: float = 0.0
    random_seconds: float = 0.0
    """For the random policy's score, which one job measures for its whole task."""
    nominal_seconds: float = 1.0
    """`seconds` without anything that was timed here, so that every machine gets the same."""


@dataclass(frozen=True, eq=False)
class Job:
    run_key: RunKey
    algorithm: str
    """What the registry finds the algorithm by."""
    task: TaskSpec
    needs: ResourceEstimate
    copies: dict[str, str] = field(default_factory=dict)
    """The user's files that the run_key's recipe refers to, for the results folder to keep."""
    task_code: Code = field(default_factory=Code)
    algorithm_code: Code = field(default_factory=Code)
    defaults: dict[str, Any] = field(default_factory=dict)
    """The algorithm's default hyperparameters."""
    scale: Scale | None = None
    """As far as it is known before training."""

    @property
    def known_files(self) -> list[Path]:
        """The source files that the run_key's fingerprint covers, beside Cohort's own."""
        return [*self.task_code.files, *self.algorithm_code.files]

    @property
    def is_stock(self) -> bool:
        """Whether it runs none of the user's code."""
        has_only_ours = self.run_key.recipe is not None and not self.copies
        return has_only_ours and bool(self.algorithm_code.files)

    def with_run_key(self, **changes: Any) -> "Job":
        return replace(self, run_key=self.run_key.model_copy(update=changes))


def parse_shard(text: str) -> tuple[int, int]:
    """`I/N`. Shard N is shard 0, so an array may count from 0 or from 1."""
    match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
    if match is None or not int(match[2]) or int(match[1]) > int(match[2]):
        raise UsageError(f"--shard takes I/N with I from 1 to N, like 2/8: got {text!r}")
    return int(match[1]), int(match[2])


def shard_of(jobs: Sequence[Job], index: int, count: int) -> list[Job]:
    """One of `count` shares of about equal time. It depends on the plan, and not on the machine."""
    loads, mine = [0.0] * min(count, len(jobs)), set()
    for job in sorted(jobs, key=lambda job: -job.needs.nominal_seconds):
        lightest = loads.index(min(loads))
        loads[lightest] += job.needs.nominal_seconds
        if lightest == (index - 1) % count:
            mine.add(job)
    return [job for job in jobs if job in mine]
