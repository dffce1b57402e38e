"""A job: one cohort to train, described so that any process can do it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from bench.harness.inputs import Code
from bench.store.result import Heading, Scale
from bench.suites.model import TaskSpec


class Needs(NamedTuple):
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
    heading: Heading
    algorithm: str
    """What the registry finds the algorithm by."""
    task: TaskSpec
    needs: Needs
    copies: dict[str, str] = field(default_factory=dict)
    """The user's files that the heading's recipe refers to, for the results folder to keep."""
    task_code: Code = field(default_factory=Code)
    algorithm_code: Code = field(default_factory=Code)
    defaults: dict[str, Any] = field(default_factory=dict)
    """The algorithm's default hyperparameters."""
    scale: Scale | None = None
    """As far as it is known before training."""

    @property
    def known_files(self) -> list[Path]:
        """The source files that the heading's fingerprint covers, beside Cohort's own."""
        return [*self.task_code.files, *self.algorithm_code.files]

    @property
    def is_stock(self) -> bool:
        """Whether it runs none of the user's code."""
        has_only_ours = self.heading.recipe is not None and not self.copies
        return has_only_ours and bool(self.algorithm_code.files)

    def with_heading(self, **changes: Any) -> "Job":
        return replace(self, heading=self.heading.model_copy(update=changes))
