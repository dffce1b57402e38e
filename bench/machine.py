"""This machine: its cores and memory, in a container too, and what a result says of it."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

import bench
from bench._shadowing import HOME

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
CPU_INFO = Path("/proc/cpuinfo")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [int(q) / int(period) for q, period in _limits("cpu.max") if q.isdigit()]
    old_style = zip(_limits("cpu.cfs_quota_us"), _limits("cpu.cfs_period_us"), strict=False)
    quotas += [int(q) / int(period) for (q,), (period,) in old_style if q.isdigit()]
    return max(int(min([cores or 1, *quotas])), 1)


def total_memory() -> int:
    limits = [*_limits("memory.max"), *_limits("memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(int(n) for (n,) in limits if n.isdigit())])


def free_memory() -> int:
    return min(psutil.virtual_memory().available, total_memory())


def _limits(name: str) -> Iterator[list[str]]:
    """The words in a control file of this process's Linux cgroups, and of those above them."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError):
                    yield (CGROUPS / controllers / folder / name).read_text().split()


LIBRARIES = (
    "torch", "numpy", "numba", "gymnasium",
    "ale-py", "minatar", "minigrid", "mujoco", "stable-baselines3",
)  # fmt: skip


@cache
def provenance(device: str = "cpu") -> dict[str, Any]:
    return {"versions": versions(), "hardware": hardware(device), "commit": commit()}


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "cohort-rl": bench.__version__}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def hardware(device: str = "cpu") -> dict[str, str]:
    found = {"system": f"{platform.system()} {platform.machine()}", "cpu": _processor()}
    if device == "cuda":
        import torch

        found["gpu"] = torch.cuda.get_device_name()
    return found


def commit() -> str | None:
    """Cohort's commit, with `-dirty` after an edit, if it runs from a checkout."""
    if not (HOME / ".git").exists():
        return None
    try:
        head = _git("rev-parse", "--short=12", "HEAD")
        # Renewing the shipped results changes tracked files as it goes, and that is no edit.
        edits = _git("status", "--porcelain", "-uno", "--", ":!results", ":!reports")
    except (OSError, subprocess.CalledProcessError):
        return None
    return f"{head}-dirty" if edits else head


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.check_output(command, cwd=HOME, text=True, stderr=subprocess.DEVNULL).strip()


def _processor() -> str:
    """Virtual machines give one name to processors that differ in speed and in rounding."""
    with suppress(OSError):
        facts = dict(re.findall(r"^(.+?)\s*: (.*)", CPU_INFO.read_text(), re.MULTILINE))
        if name := facts.get("model name"):
            numbers = [f"{key} {facts[key]}" for key in ("cpu family", "model") if key in facts]
            return f"{name} ({', '.join(numbers)})" if numbers else name
    return platform.processor() or platform.machine()


def end_descendants(pid: int) -> None:
    """Kill what a worker has started: a simulator that hangs would not notice that it has gone."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
