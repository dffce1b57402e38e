"""Cohort: is my algorithm better than the baselines, and at what cost?

The names below are imported on first use, so that `--help` and reports never wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bench import _shadowing
from bench.columns import tolerate_any_encoding
from bench.errors import UsageError as UsageError

if TYPE_CHECKING:  # Editors and type checkers cannot follow `_HOMES`.
    from bench.checking.checkup import check as check
    from bench.comparing.comparer import compare as compare
    from bench.harness.playing import play as play
    from bench.harness.policies import load_policy as load_policy
    from bench.harness.reproduction import reproduce as reproduce
    from bench.harness.runner import run as run
    from bench.registry.scaffolding import new as new
    from bench.reporting.build import report as report
    from bench.reporting.exports import export as export
    from bench.store.cleaning import clean as clean
    from bench.store.frames import load_metrics as load_metrics
    from bench.store.frames import load_results as load_results
    from bench.store.importing.importer import import_results as import_results
    from bench.store.inventory import status as status
    from bench.timing.running import time as time
    from bench.tuning.tuner import tune as tune

_HOMES = {
    "check": "bench.checking.checkup",
    "clean": "bench.store.cleaning",
    "compare": "bench.comparing.comparer",
    "export": "bench.reporting.exports",
    "import_results": "bench.store.importing.importer",
    "load_metrics": "bench.store.frames",
    "load_policy": "bench.harness.policies",
    "load_results": "bench.store.frames",
    "new": "bench.registry.scaffolding",
    "play": "bench.harness.playing",
    "report": "bench.reporting.build",
    "reproduce": "bench.harness.reproduction",
    "run": "bench.harness.runner",
    "status": "bench.store.inventory",
    "time": "bench.timing.running",
    "tune": "bench.tuning.tuner",
}

__all__ = ["UsageError", *_HOMES]
__version__ = "0.1.0"

_shadowing.install()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    tolerate_any_encoding()  # Most of them print.
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
