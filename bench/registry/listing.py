"""What there is to choose from, and which algorithms fit which tasks."""

import dataclasses
import inspect
from typing import Any

from algos.agent import Spec
from bench.errors import UsageError
from bench.registry.algorithms import algorithm_names, find_algorithm
from bench.suites.layers import home_suites
from bench.suites.reading import built_in_suites
from bench.training.torch_env import spec_of
from envs.catalog import built_in


def list_algos() -> list[dict[str, Any]]:
    """Each algorithm, with its default hyperparameters and the built-in tasks that it fits."""
    specs = {name: spec_of(env()) for name, env in built_in().items()}
    return [_describe_algorithm(name, specs) for name in algorithm_names()]


def list_envs() -> list[dict[str, Any]]:
    """Each built-in task."""
    return [
        {
            "name": name,
            "description": (inspect.getdoc(env) or "").partition("\n")[0],
            "family": env.__module__.split(".")[1],
            "actions": str(env().action_space),
            "suites": [suite.name for suite in home_suites(name)],
        }
        for name, env in built_in().items()
    ]


def list_suites() -> list[dict[str, Any]]:
    """Each built-in suite."""
    fields = {"name", "description", "algos", "envs"}
    return [suite.model_dump(include=fields) for suite in built_in_suites().values()]


def _describe_algorithm(name: str, specs: dict[str, Spec]) -> dict[str, Any]:
    try:
        algorithm = find_algorithm(name)
        settings = dataclasses.asdict(algorithm.configure({}))
    except UsageError as error:
        return {"name": name, "description": str(error), "error": str(error)}
    lack = algorithm.agent.lacks()
    reasons = {env: algorithm.misfit(spec) for env, spec in specs.items()}
    return {
        "name": name,
        "description": f"{algorithm.summary} It {lack}" if lack else algorithm.summary,
        "envs": [env for env, reason in reasons.items() if reason is None],
        "misfits": {env: reason for env, reason in reasons.items() if reason is not None},
        "settings": settings,
    }
