"""Splits a plan between the tasks of a job array."""

import re
from collections.abc import Sequence

from bench.errors import UsageError
from bench.harness.job import Job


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
