"""The one order in which budgets and hyperparameters resolve, whichever command asks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from bench.suites.model import (
    EnvTable,
    Preset,
    PresetName,
    RunOptions,
    Suite,
    TaskSpec,
    TuningTable,
)
from bench.suites.reading import built_in_suites, is_built_in
from envs.adapter.libraries import extra_of

DEFAULTS = RunOptions(steps=100_000, seeds=5, cohort_size=5, evaluations=20, eval_episodes=20)
PRESETS: dict[PresetName, Preset] = {
    "smoke": Preset(steps=2000, seeds=2, evaluations=2, eval_episodes=4),
    "standard": Preset(),
    "full": Preset(seeds=10, algos=["*"]),
}
FULL_BUDGET_FACTOR = 5
"""The `full` preset multiplies a task's budget by this, unless the suite gives it one."""
VOID_A_REFERENCE = {
    "kwargs",
    "eval_kwargs",
    "max_episode_steps",
    "eval_wrappers",
    "measure",
    "reference",
}
"""A built-in suite's reference score does not hold once a user has set any of these."""


def preset_of(suite: Suite | None, name: PresetName) -> Preset:
    """A preset, with the suite's changes to it."""
    changes = suite.preset.get(name) if suite else None
    return PRESETS[name].model_copy(
        update=changes.model_dump(exclude_unset=True) if changes else {}
    )


def home_suites(env: str) -> list[Suite]:
    """The built-in suites that list a task, or are named after its library.

    They give it its standard budget and tuned settings.
    """
    return [suite for suite in built_in_suites().values() if _is_home(suite, env)]


@dataclass(frozen=True)
class Layers:
    """All that is said about one task. A later layer overrides an earlier one."""

    env: str
    tuned: list[RunOptions]
    """From the built-in suites. A derived algorithm inherits these settings."""
    own: list[RunOptions]
    """From the user's suite file, and then the preset."""

    @classmethod
    def of(cls, env: str, suite: Suite | None, preset: PresetName, source: str = "") -> "Layers":
        """`source` is that of an environment that was given as an object, and is called `env`."""
        own = [] if suite is None or is_built_in(suite) else _tables([suite], env)
        own += [EnvTable(source=source)] if source else []
        tuned = [DEFAULTS, *_built_in_layers(source or _source_in(own) or env)]
        if suite is not None and not suite.tuned:
            tuned = [layer.model_copy(update={"settings": {}, "tuning": {}}) for layer in tuned]
        last = preset_of(suite, preset)
        if preset == "full" and last.steps is None:
            steps = FULL_BUDGET_FACTOR * cls(env, tuned, own).count("steps")
            last = last.model_copy(update={"steps": steps})
        return cls(env, tuned, [*own, last])

    def count(self, name: str) -> int:
        values: list[int | None] = [getattr(layer, name) for layer in self.tuned + self.own]
        return next(value for value in reversed(values) if value is not None)

    def task_spec(self) -> TaskSpec:
        said: dict[str, Any] = {"source": self.env}
        for layer in self.tuned + self.own:
            new = layer.model_dump(include=set(TaskSpec.model_fields), exclude_unset=True)
            if layer in self.own and new.keys() & VOID_A_REFERENCE:
                said = {key: said[key] for key in said if not key.startswith("reference")}
            said |= new
        return TaskSpec(**said)

    @property
    def tuning(self) -> dict[str, TuningTable]:
        """What the suite files record of their tuning, by algorithm. The user's come first."""
        own, built_in = (
            {
                name: table
                for s in layers
                if isinstance(s, Suite)
                for name, table in s.tuning.items()
            }
            for layers in (self.own, self.tuned)
        )
        # Settings of the user's own are not those that the built-in suite's budget has bought.
        changed = {name for layer in self.own for name in layer.settings}
        return own | {name: built_in[name] for name in built_in if name not in {*own, *changed}}

    @property
    def searched(self) -> set[str]:
        """The algorithms whose search a built-in suite records."""
        return {name for each in self.tuned if isinstance(each, Suite) for name in each.tuning}

    def borrows(self, lineage: Sequence[str]) -> bool:
        """Whether an algorithm had no search, and takes the winner of one that it derives from."""
        *ancestors, own = lineage
        return own not in self.searched and not self.searched.isdisjoint(ancestors)

    def tuned_settings(self, lineage: Sequence[str]) -> dict[str, Any]:
        """For an algorithm and those that it derives from, the most distant first.

        One with a recorded search inherits nothing, since it was searched without that.
        """
        start = max((at for at, name in enumerate(lineage) if name in self.searched), default=0)
        names = lineage[start:]
        return _merged(layer.settings.get(name, {}) for name in names for layer in self.tuned)


def _built_in_layers(env: str) -> list[RunOptions]:
    """A task keeps the budget and hyperparameters of the one that it is made from."""
    layers = []
    for home in home_suites(env):
        layers += _tables([home], _listed_as(home, env) or env)
    source = _source_in(layers)
    return [*_built_in_layers(source), *layers] if source not in ("", env) else layers


def _source_in(layers: list[RunOptions]) -> str:
    return next((layer.source for layer in layers if isinstance(layer, TaskSpec)), "")


def _is_home(suite: Suite, env: str) -> bool:
    return _listed_as(suite, env) is not None or suite.name == extra_of(env)


def _listed_as(suite: Suite, env: str) -> str | None:
    """A Gymnasium id may be given without its version."""
    return next((name for name in suite.envs if env in (name, name.rpartition("-v")[0])), None)


def _tables(suites: list[Suite], env: str) -> list[RunOptions]:
    return [*suites, *(suite.env[env] for suite in suites if env in suite.env)]


def _merged(tables: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {key: value for table in tables for key, value in table.items()}
